//! Deletes the mirrors and pools that a node no longer needs. The next job that wants one makes it anew.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use orc_git::Repo;
use orc_git::layout::RepoLocation;
use orc_model::config::Config;
use orc_model::error::Result;
use orc_sys::files;
use orc_sys::files::IoContext;
use orc_sys::host::Host;
use sha2::{Digest, Sha256};

/// The extension of the folder beside a pool that holds the trees which could not be saved.
pub const UNSAVED: &str = "unsaved";
/// That of the file beside a mirror that each of its jobs touches and holds. It stays, as a job may be waiting on it.
const USED: &str = "used";
/// In a mirror, a file as old as it is.
const MADE: &str = ".made";

const DAY: Duration = Duration::from_secs(24 * 3600);
const UNUSED_FOR: Duration = DAY.saturating_mul(14);
/// One that is in use collects the commits of every attempt, and the repos that have left its workspace.
const RENEWED_AFTER: Duration = DAY.saturating_mul(90);

/// Keeps the mirror at `root` from being pruned for as long as the file is open.
pub fn hold(root: &Path) -> Result<File> {
    let path = root.with_extension(USED);
    files::create_parent(&path)?;
    let file = File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(&path)
        .at("open", &path)?;
    file.lock_shared()
        .and_then(|()| file.set_modified(SystemTime::now()))
        .at("lock", &path)?;
    if !root.join(MADE).exists() {
        files::write(&root.join(MADE), "")?;
    }
    Ok(file)
}

/// Names the pool of the mirror at `root`. Several nodes may share a home folder, with each other and with the user.
pub fn pool_id(root: &Path) -> String {
    let root = root.canonicalize().unwrap_or_else(|_| root.into());
    format!(
        "node-{}",
        hex::encode(&Sha256::digest(root.as_os_str().as_encoded_bytes())[..5])
    )
}

/// What cannot be removed costs disk and no work, and the next job tries again.
pub fn prune(host: &Host, dir: &Path) {
    for used in files::children(dir)
        .iter()
        .filter(|path| path.extension().is_some_and(|end| end == USED))
    {
        let _ = prune_one(host, used);
    }
}

fn prune_one(host: &Host, used: &Path) -> Result<()> {
    let Some(_alone) = files::Lock::try_take(used)? else {
        return Ok(());
    };
    let root = &used.with_extension("");
    let is_unused = is_older(used, UNUSED_FOR);
    if !is_unused && !is_older(&root.join(MADE), RENEWED_AFTER) {
        return Ok(());
    }
    let pool = host.state_home()?.join("pools").join(pool_id(root));
    // A tree that was set aside reads the mirror's objects.
    let is_needed = !files::children(&pool.with_extension(UNSAVED)).is_empty()
        || has_unfetched_work(host, root)?;
    if is_unused || !is_needed {
        remove_whole(&pool)?;
    }
    if is_needed {
        Ok(())
    } else {
        remove_whole(root)
    }
}

fn is_older(file: &Path, age: Duration) -> bool {
    file.metadata()
        .and_then(|file| file.modified())
        .is_ok_and(|at| at.elapsed().is_ok_and(|since| since > age))
}

fn has_unfetched_work(host: &Host, root: &Path) -> Result<bool> {
    let (host, defaults) = (Arc::new(host.clone()), Config::default());
    for found in files::children(root)
        .iter()
        .filter_map(|folder| RepoLocation::at(folder))
    {
        let repo = Repo::new(
            &host,
            &found,
            defaults.repo(&found.name),
            defaults.run.git_timeout.0,
        );
        if !repo.git.refs(&["refs/orc/saved"])?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// By way of another name, so that a job that is killed here leaves no half of it in use.
fn remove_whole(folder: &Path) -> Result<()> {
    let doomed = folder.with_extension("pruned");
    files::remove(&doomed)?;
    if folder.exists() {
        std::fs::rename(folder, &doomed).at("remove", folder)?;
    }
    files::remove(&doomed)
}
