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
use super::records::LockRecord;

/// Programs other than git take these locks too, and hold them for a moment. A lock has to last
/// this long to be stale.
const MIN_STALE_AGE: Duration = Duration::from_secs(1);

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
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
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

/// Removes the locks that the records in the folder of a dead process account for. Returns whether
/// none is left.
pub(crate) fn clear_recorded(common_dir: &Path, process_dir: &Path) -> Result<bool> {
    let mut is_clear = true;
    for record in LockRecord::files_in(process_dir) {
        is_clear &= clear_record(common_dir, &record)?;
    }
    Ok(is_clear)
}

/// Removes the locks that the record of one killed command accounts for. Returns whether none is
/// left.
pub(crate) fn clear_record(common_dir: &Path, file: &Path) -> Result<bool> {
    let Some((record, last_heartbeat)) = LockRecord::read(file) else {
        return Ok(true);
    };
    let mut locks = Vec::new();
    for place in &record.places {
        if is_lock(place) {
            locks.push(common_dir.join(place));
        } else {
            locks.extend(locks_below(&common_dir.join(place)));
        }
    }
    locks.retain(|lock| identity(lock).is_some_and(|it| record.covers(last_heartbeat, it.written)));
    remove_unless_live(common_dir, &locks)
}

/// Removes those of orc's `locks` that no process can be holding. Returns whether none is left.
pub(crate) fn remove_unless_live(common_dir: &Path, locks: &[PathBuf]) -> Result<bool> {
    let first_seen = Instant::now();
    let seen: Vec<_> = locks
        .iter()
        .filter_map(|lock| Some((lock, identity(lock)?)))
        .collect();
    let mut is_clear = true;
    for (lock, first) in seen {
        let is_same = || identity(lock) == Some(first);
        // The second measure holds where the clock of the file system is ahead of this machine's.
        let age = || {
            first
                .written
                .elapsed()
                .unwrap_or_default()
                .max(first_seen.elapsed())
        };
        while is_same() && age() < MIN_STALE_AGE {
            std::thread::sleep(Duration::from_millis(10));
        }
        if !is_same() {
            continue;
        }
        if may_be_held(common_dir, lock, first.written) {
            is_clear = false;
        } else if is_same() {
            // Git writes the new list of packed refs beside the lock, and refuses to work while
            // that file is there.
            if lock.ends_with("packed-refs.lock") {
                files::remove(&lock.with_extension("new"))?;
            }
            files::remove(lock)?;
        }
    }
    Ok(is_clear)
}
