//! Deletes the mirrors and pools that a node no longer needs. The next job recreates them.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use orc_git::Repo;
use orc_git::layout::RepoLocation;
use orc_model::config::Config;
use orc_model::error::Result;
use orc_sys::files::{self, IoContext};
use orc_sys::host::Host;
use sha2::{Digest, Sha256};

/// The extension of the folder beside a pool that holds the trees which could not be saved.
pub const UNSAVED: &str = "unsaved";
/// The extension of the file beside a mirror that each of its jobs touches and locks. The file is
/// never deleted, because a job may be waiting for the lock.
const USED: &str = "used";
/// The file in a mirror whose age is the age of the mirror.
const CREATED_STAMP: &str = ".made";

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
    let pool = host.state_home()?.join("pools").join(pool_id(&root));
    // A tree that was set aside still reads the mirror's objects.
    let has_unsaved_trees = !files::children(&pool.with_extension(UNSAVED)).is_empty();
    let holds_work = has_unsaved_trees || has_unfetched_work(host, &root)?;
    if is_idle || !holds_work {
        remove_atomically(&pool)?;
    }
    if !holds_work {
        remove_atomically(&root)?;
    }
    Ok(())
}

fn is_older_than(file: &Path, age: Duration) -> bool {
    let Ok(modified) = file.metadata().and_then(|metadata| metadata.modified()) else {
        return false;
    };
    modified.elapsed().is_ok_and(|elapsed| elapsed > age)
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
