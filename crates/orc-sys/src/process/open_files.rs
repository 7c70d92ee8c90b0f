//! The limit on how many files this process may have open.

use rustix::process::{Resource, getrlimit, setrlimit};

/// Raises the limit on open files, which is often 1024, as far towards `count` as is allowed.
pub fn allow_open_files(count: u64) {
    let mut limit = getrlimit(Resource::Nofile);
    // `None` means that there is no limit.
    if limit.current.is_none_or(|current| current >= count) {
        return;
    }
    limit.current = Some(count.min(limit.maximum.unwrap_or(u64::MAX)));
    let _ = setrlimit(Resource::Nofile, limit);
}
