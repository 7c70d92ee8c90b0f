//! Gives a running orc a folder in a repo's git directory, and clears up after one that has died.
//!
//! `orc/processes/<id>/` holds the objects that no commit has yet, and a record of each running git
//! command that may take a lock. Its owner holds a file lock in it, so any other orc can tell
//! whether the owner is alive.

use std::path::{Path, PathBuf};
use std::time::Duration;

use orc_model::error::Result;
use orc_sys::files;
use orc_sys::files::{IoContext, Lock};
use tempfile::TempDir;

use super::pack_files::{self, PROCESS_ID_LENGTH};
use super::stale::{self, Remaining};
use crate::layout::git_dir::pointer_content;

/// The file whose lock the owner of a folder holds for as long as it lives.
const ALIVE: &str = "alive";

#[derive(Debug)]
pub(crate) struct ProcessDir {
    pub id: String,
    pub path: PathBuf,
    common_dir: PathBuf,
    _alive: Lock,
}

impl ProcessDir {
    /// Creates this process's folder in the git directory `common_dir`, with an object folder that
    /// borrows the repo's objects. It holds the lock that shows other orc processes that this one
    /// is alive.
    pub fn create(common_dir: &Path) -> Result<Self> {
        let id = random_hex(PROCESS_ID_LENGTH)?;
        let path = processes_folder(common_dir).join(&id);
        // Until its lock is held, another orc would take the folder for that of a dead process.
        let _clearing = clearing_lock(common_dir)?;
        let alive = Lock::wait(&path.join(ALIVE))?;
        files::write(
            &path.join("objects/info/alternates"),
            pointer_content("", &common_dir.join("objects")),
        )?;
        files::create_dir(&path.join("objects/pack"))?;
        Ok(Self {
            id,
            path,
            common_dir: common_dir.into(),
            _alive: alive,
        })
    }

    /// Returns the object folder that this process writes to. It borrows the repo's objects, and
    /// `git gc` does not know it.
    pub fn objects(&self) -> PathBuf {
        self.path.join("objects")
    }

    /// Deletes the loose objects in this folder that are older than `age`, and leaves this
    /// process's packs of that age to `git gc`.
    pub fn release_older_than(&self, age: Duration) -> Result<()> {
        let mut own_files = Vec::new();
        for folder in files::children(&self.objects()) {
            // Loose objects are in folders that are named by the first two digits of their ids.
            if files::file_name(&folder).len() == 2 {
                own_files.extend(files::children(&folder));
            }
        }
        for keep in pack_files::find(&self.common_dir, ".keep") {
            if keep.owner == self.id {
                own_files.push(keep.path);
            }
        }
        for file in own_files {
            if files::is_older_than(&file, age) {
                files::remove(&file)?;
            }
        }
        Ok(())
    }

    /// Makes a folder that is removed when it is dropped, or else with the rest after a crash.
    pub fn temp_dir(&self) -> Result<TempDir> {
        tempfile::Builder::new()
            .prefix("tmp-")
            .tempdir_in(&self.path)
            .at("write in", &self.path)
    }
}

impl Drop for ProcessDir {
    fn drop(&mut self) {
        // What cannot be removed now is left to the next orc, as after a crash.
        let _ = pack_files::release(&self.common_dir, &self.id);
        let _ = files::remove(&self.path);
    }
}

fn processes_folder(common_dir: &Path) -> PathBuf {
    common_dir.join("orc/processes")
}

/// Takes the lock that lets only one orc at a time clear up, so that none removes a lock that git
/// has taken anew since another removed it.
pub(crate) fn clearing_lock(common_dir: &Path) -> Result<Lock> {
    Lock::wait(&common_dir.join("orc/clearing.lock"))
}

pub(crate) fn is_alive(common_dir: &Path, id: &str) -> bool {
    Lock::is_held(&processes_folder(common_dir).join(id).join(ALIVE))
}

pub(crate) fn random_hex(digits: usize) -> Result<String> {
    let mut bytes = vec![0; digits / 2];
    getrandom::fill(&mut bytes)
        .map_err(|error| std::io::Error::other(error.to_string()))
        .at("get", "random bytes")?;
    Ok(hex::encode(bytes))
}

/// Removes the locks, the `.keep` files and the folders that dead orc processes have left in a
/// repo.
pub(crate) fn clear_up(common_dir: &Path) -> Result<()> {
    let own_ref_locks = stale::locks_below(&common_dir.join("refs/orc"));
    let processes = processes_folder(common_dir);
    let is_dead = |folder: &PathBuf| !Lock::is_held(&folder.join(ALIVE));
    if own_ref_locks.is_empty() && !files::children(&processes).iter().any(is_dead) {
        return Ok(());
    }
    let _clearing = clearing_lock(common_dir)?;
    // Only orc writes these refs, so their locks need no record.
    stale::remove_unless_live(common_dir, &own_ref_locks)?;
    for folder in files::children(&processes) {
        if !is_dead(&folder) {
            continue;
        }
        let process_id = files::file_name(&folder);
        pack_files::release(common_dir, &process_id)?;
        // The records stay for as long as a lock that they name may be live.
        if stale::clear_recorded(common_dir, &folder)? == Remaining::Nothing {
            files::remove(&folder)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn a_process_releases_only_its_own_old_objects() {
        let repo = tempfile::tempdir().unwrap();
        let process = ProcessDir::create(repo.path()).unwrap();
        let keep = |owner: &str| {
            let name = format!("objects/pack/{}{owner}00.keep", pack_files::PREFIX);
            repo.path().join(name)
        };
        let released = [keep(&process.id), process.objects().join("ab/old")];
        let others = keep(&"f".repeat(PROCESS_ID_LENGTH));
        let alternates = process.objects().join("info/alternates");
        for path in released.iter().chain([&others, &alternates]) {
            files::write(path, "").unwrap();
            let file = File::open(path).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        let recent = process.objects().join("ab/new");
        files::write(&recent, "").unwrap();

        process
            .release_older_than(Duration::from_secs(3600))
            .unwrap();

        assert!(released.iter().all(|path| !path.exists()));
        assert!(others.exists() && alternates.exists() && recent.exists());
    }
}
