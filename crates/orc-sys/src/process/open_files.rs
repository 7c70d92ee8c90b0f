//! The limit on how many files this process may have open.
//!
//! The usual limit of 1024 is too low for orc, whose proxy takes up to six files for each
//! connection of each job. Jobs keep the user's limit, as they would have outside orc.

use std::sync::LazyLock;

use rustix::process::{Resource, getrlimit, setrlimit};

/// The limits to try, in this order. Some versions of macOS refuse the first.
const RAISED_LIMITS: [u64; 2] = [65536, 10240];

/// Returns the limit with which this process was started, or `None` if there was none.
pub(super) fn original_limit() -> Option<u64> {
    static ORIGINAL: LazyLock<Option<u64>> = LazyLock::new(|| getrlimit(Resource::Nofile).current);
    *ORIGINAL
}

/// Raises the limit on open files, as far as that is allowed.
pub fn raise_open_files_limit() {
    let Some(original) = original_limit() else {
        return;
    };
    for count in RAISED_LIMITS {
        if set_limit(count.max(original)).is_ok() {
            return;
        }
    }
}

/// Sets the limit to `count`, or to the most that the hard limit allows.
pub(super) fn set_limit(count: u64) -> rustix::io::Result<()> {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = Some(count.min(limit.maximum.unwrap_or(u64::MAX)));
    setrlimit(Resource::Nofile, limit)
}
