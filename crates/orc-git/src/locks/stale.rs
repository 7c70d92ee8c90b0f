//! Removes the locks that orc's git commands left when they were killed.
//!
//! A lock is removed only if it is orc's and no process can be holding it. It is orc's if it locks
//! a ref under `refs/orc/`, or if a record shows that a killed command may have taken this very
//! lock at the time when it was made.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use orc_model::error::Result;
use orc_sys::files;

use super::holders::may_be_held;
use super::records::{FoundRecord, LockRecord};

/// Programs other than git take these locks too, and hold them for a moment. A lock has to last
/// this long to be stale.
const MIN_STALE_AGE: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// What is left of some locks once the stale ones have been removed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Remaining {
    Nothing,
    /// A running process may hold at least one of them.
    LiveLocks,
}

/// Tells one lock file from the next one of the same name.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Identity {
    inode: u64,
    written: SystemTime,
}

fn identity(lock: &Path) -> Option<Identity> {
    let found = lock.symlink_metadata().ok()?;
    Some(Identity {
        inode: found.ino(),
        written: found.modified().ok()?,
    })
}

pub(super) fn is_lock(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "lock")
}

/// Returns every lock file in `folder` and the folders below it.
pub fn locks_below(folder: &Path) -> Vec<PathBuf> {
    let mut locks = Vec::new();
    let mut pending = vec![folder.to_owned()];
    while let Some(folder) = pending.pop() {
        let Ok(entries) = std::fs::read_dir(folder) else {
            continue;
        };
        for entry in entries.flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push(entry.path());
            } else if is_lock(&entry.path()) {
                locks.push(entry.path());
            }
        }
    }
    locks.sort();
    locks
}

/// Removes the locks that the records in the folder of a dead process account for.
pub(crate) fn clear_recorded(common_dir: &Path, process_dir: &Path) -> Result<Remaining> {
    let mut remaining = Remaining::Nothing;
    for record in LockRecord::files_in(process_dir) {
        if clear_record(common_dir, &record)? == Remaining::LiveLocks {
            remaining = Remaining::LiveLocks;
        }
    }
    Ok(remaining)
}

/// Removes the locks that the record of one killed command accounts for.
pub(crate) fn clear_record(common_dir: &Path, file: &Path) -> Result<Remaining> {
    let Some(found) = FoundRecord::read(file) else {
        return Ok(Remaining::Nothing);
    };
    let mut locks = Vec::new();
    for place in &found.record.places {
        if is_lock(place) {
            locks.push(common_dir.join(place));
        } else {
            locks.extend(locks_below(&common_dir.join(place)));
        }
    }
    locks.retain(|path| identity(path).is_some_and(|lock| found.was_running_at(lock.written)));
    remove_unless_live(common_dir, &locks)
}

/// Removes those of orc's `locks` that no process can be holding.
pub(crate) fn remove_unless_live(common_dir: &Path, locks: &[PathBuf]) -> Result<Remaining> {
    // All locks are looked at first, so that they age together during the waits below.
    let seen_at = Instant::now();
    let mut seen = Vec::new();
    for path in locks {
        if let Some(identity) = identity(path) {
            seen.push(SeenLock {
                path,
                identity,
                seen_at,
            });
        }
    }

    let mut remaining = Remaining::Nothing;
    for lock in seen {
        while lock.is_still_there() && lock.age() < MIN_STALE_AGE {
            std::thread::sleep(POLL_INTERVAL);
        }
        if !lock.is_still_there() {
            continue;
        }
        if may_be_held(common_dir, lock.path, lock.identity.written) {
            remaining = Remaining::LiveLocks;
            continue;
        }
        // Looking through the processes takes time, in which another git may have taken the lock.
        if lock.is_still_there() {
            lock.remove()?;
        }
    }
    Ok(remaining)
}

/// A lock file as it was when orc first saw it.
struct SeenLock<'a> {
    path: &'a Path,
    identity: Identity,
    seen_at: Instant,
}

impl SeenLock<'_> {
    /// Tells whether the lock has been neither released nor written since.
    fn is_still_there(&self) -> bool {
        identity(self.path) == Some(self.identity)
    }

    /// Returns the time since the lock was written. It is at least the time since orc saw the lock,
    /// because the clock of the file system may be ahead of this machine's.
    fn age(&self) -> Duration {
        let since_written = self.identity.written.elapsed().unwrap_or_default();
        since_written.max(self.seen_at.elapsed())
    }

    /// Deletes the lock file. The caller has made sure that it is orc's and that no process holds
    /// it.
    fn remove(&self) -> Result<()> {
        // Git writes the new list of packed refs beside the lock, and refuses to work while that
        // file is there.
        if self.path.ends_with("packed-refs.lock") {
            files::remove(&self.path.with_extension("new"))?;
        }
        files::remove(self.path)
    }
}
