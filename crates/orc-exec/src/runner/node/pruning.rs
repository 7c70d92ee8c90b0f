//! Deletes the mirrors, pools and objects that a node no longer needs. The next job recreates them.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use orc_git::Repo;
use orc_git::layout::RepoLocation;
use orc_model::config::Config;
use orc_model::error::Result;
use orc_sys::files::{self, IoContext, is_older_than};
use orc_sys::host::Host;
use sha2::{Digest, Sha256};

/// The extension of the folder beside a pool that holds the trees which could not be saved.
pub const UNSAVED: &str = "unsaved";
/// The extension of the file beside a mirror that each of its jobs touches and locks. The file is
/// never deleted, because a job may be waiting for the lock.
const USED: &str = "used";
/// The file in a mirror whose age is the age of the mirror.
const CREATED_STAMP: &str = ".made";
/// The file in a mirror whose age is the time since its garbage was last collected.
const COLLECTED_STAMP: &str = ".collected";

const DAY: Duration = Duration::from_secs(24 * 3600);
const MAX_IDLE: Duration = DAY.saturating_mul(14);
/// Even a mirror in use is recreated at this age, because it collects the commits of every attempt
/// and the repos that have left its workspace.
const MAX_AGE: Duration = DAY.saturating_mul(90);

/// Keeps the mirror at `root` from being pruned for as long as the returned file is open.
pub fn lock_in_use(root: &Path) -> Result<File> {
    let path = root.with_extension(USED);
    files::create_parent(&path)?;
    let file = File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(&path)
        .at("open", &path)?;
    file.lock_shared().at("lock", &path)?;
    file.set_modified(SystemTime::now()).at("touch", &path)?;
    let stamp = root.join(CREATED_STAMP);
    if !stamp.exists() {
        files::write(&stamp, "")?;
    }
    Ok(file)
}

/// Returns the name of the pool for the mirror at `root`.
///
/// It depends on the path, because nodes may share a home folder with each other and with the user.
pub fn pool_id(root: &Path) -> String {
    let root = root.canonicalize().unwrap_or_else(|_| root.into());
    let hash = Sha256::digest(root.as_os_str().as_encoded_bytes());
    format!("node-{}", hex::encode(&hash[..5]))
}

/// Prunes every mirror in `mirrors_dir` that is idle or old.
pub fn prune(host: &Host, mirrors_dir: &Path) {
    for path in files::children(mirrors_dir) {
        if path.extension().is_some_and(|extension| extension == USED) {
            // A failure costs only disk space, and the next job tries again.
            let _ = prune_mirror(host, &path);
        }
    }
}

/// Deletes the old objects that no ref names from the `repos` of the mirror at `root`, at most once
/// a day. This is what bounds a mirror that is never idle, or that holds unfetched work.
pub fn collect_garbage(host: &Host, root: &Path, repos: &[Repo]) -> Result<()> {
    let stamp = root.join(COLLECTED_STAMP);
    let last = if stamp.exists() {
        stamp.clone()
    } else {
        root.join(CREATED_STAMP)
    };
    if !is_older_than(&last, DAY) || has_unsaved_trees(&pool_of(host, root)?) {
        return Ok(());
    }
    files::replace(&stamp, "")?;
    for repo in repos {
        repo.collect_garbage_of_mirror()?;
    }
    Ok(())
}

fn pool_of(host: &Host, root: &Path) -> Result<PathBuf> {
    Ok(host.state_home()?.join("pools").join(pool_id(root)))
}

/// Returns whether a tree of `pool` has been set aside. It still reads the mirror's objects.
fn has_unsaved_trees(pool: &Path) -> bool {
    !files::children(&pool.with_extension(UNSAVED)).is_empty()
}

/// Deletes the mirror that `used_file` belongs to, and its pool, if it is idle or old and no job is
/// using it. A mirror that holds work which orc has not fetched stays, and loses only its pool if
/// it is idle.
fn prune_mirror(host: &Host, used_file: &Path) -> Result<()> {
    let Some(_lock) = files::Lock::try_take(used_file)? else {
        return Ok(());
    };
    let root = used_file.with_extension("");
    let is_idle = is_older_than(used_file, MAX_IDLE);
    if !is_idle && !is_older_than(&root.join(CREATED_STAMP), MAX_AGE) {
        return Ok(());
    }
    let pool = pool_of(host, &root)?;
    let holds_work = has_unsaved_trees(&pool) || has_unfetched_work(host, &root)?;
    if is_idle || !holds_work {
        remove_atomically(&pool)?;
    }
    if !holds_work {
        remove_atomically(&root)?;
    }
    Ok(())
}

/// Returns whether a repo of the mirror at `root` has a ref under `refs/orc/saved`. Such a ref is
/// deleted once orc has stored the work.
fn has_unfetched_work(host: &Host, root: &Path) -> Result<bool> {
    let host = Arc::new(host.clone());
    let defaults = Config::default();
    for folder in files::children(root) {
        let Some(location) = RepoLocation::at(&folder) else {
            continue;
        };
        let settings = defaults.repo(&location.name);
        let repo = Repo::new(&host, &location, settings, defaults.run.git_timeout.0);
        if !repo.git.refs(&["refs/orc/saved"])?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Renames the folder before removing it, so that a kill leaves no half of it in use.
fn remove_atomically(folder: &Path) -> Result<()> {
    let renamed = folder.with_extension("pruned");
    files::remove(&renamed)?;
    if folder.exists() {
        std::fs::rename(folder, &renamed).at("remove", folder)?;
    }
    files::remove(&renamed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mirror_loses_its_old_garbage_and_keeps_unfetched_work() {
        let folder = tempfile::tempdir().unwrap();
        let home = ("HOME".into(), folder.path().into());
        let env = [home, ("PATH".into(), "/usr/bin:/bin:/usr/local/bin".into())];
        let host = Host::new(folder.path(), "orc".into(), env).unwrap();
        let root = folder.path().join("mirror");
        let _in_use = lock_in_use(&root).unwrap();
        let path = root.join("app");
        Repo::create_mirror(&host, &path, "sha1").unwrap();
        let open = || {
            let location = RepoLocation::at(&path).unwrap();
            let defaults = Config::default();
            let settings = defaults.repo(&location.name);
            Repo::new(&Arc::new(host.clone()), &location, settings, DAY)
        };
        let repo = open();
        let empty_tree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904".to_owned().into();
        let commit = |message| repo.git.scratch_commit(&empty_tree, &[], message).unwrap();
        let (work, garbage) = (commit("work"), commit("garbage"));
        repo.git.set_ref("refs/orc/saved/node/1", &work).unwrap();
        drop(repo);
        let mut old_files = files::children(&path.join(".git/objects/pack"));
        old_files.push(root.join(CREATED_STAMP));
        for file in old_files {
            let long_ago = SystemTime::now() - MAX_IDLE;
            File::open(file).unwrap().set_modified(long_ago).unwrap();
        }

        collect_garbage(&host, &root, &[open()]).unwrap();

        let has = |commit: &str| open().git.resolve(commit).unwrap().is_some();
        assert!(has(work.as_str()) && !has(garbage.as_str()));
    }
}
