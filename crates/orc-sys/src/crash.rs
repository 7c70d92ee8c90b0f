//! Points at which a test can have orc killed, to check recovery. A release build has none.

use std::ffi::OsStr;
use std::sync::atomic::{AtomicU64, Ordering};

/// Counts down to the crash point at which the process is killed. It is 0 if no crash is wanted.
static POINTS_LEFT: AtomicU64 = AtomicU64::new(0);

/// Reads from `setting`, the value of `ORC_CRASH_AT`, at which crash point to kill the process.
pub(crate) fn configure(setting: Option<&OsStr>) {
    if cfg!(debug_assertions)
        && let Some(text) = setting.and_then(OsStr::to_str)
        && let Ok(number) = text.parse()
    {
        POINTS_LEFT.store(number, Ordering::SeqCst);
    }
}

/// Kills this process if this is the point that the test has asked for.
pub fn point() {
    if !cfg!(debug_assertions) {
        return;
    }
    let count_down = |left: u64| left.checked_sub(1);
    let before = POINTS_LEFT.fetch_update(Ordering::SeqCst, Ordering::SeqCst, count_down);
    if before == Ok(1) {
        let _ = signal_hook::low_level::raise(signal_hook::consts::SIGKILL);
    }
}
