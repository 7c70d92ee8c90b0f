//! Places where a test can have orc die. A release build has none.

use std::sync::atomic::{AtomicU64, Ordering};

/// The number of places to pass until the fatal one; 0 for never.
static LEFT: AtomicU64 = AtomicU64::new(0);

/// Reads `ORC_CRASH_AT`.
pub fn arm(setting: Option<&std::ffi::OsStr>) {
    if let Some(place) = setting
        .filter(|_| cfg!(debug_assertions))
        .and_then(|text| text.to_str()?.parse().ok())
    {
        LEFT.store(place, Ordering::SeqCst);
    }
}

pub fn point() {
    if cfg!(debug_assertions)
        && LEFT.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| {
            left.checked_sub(1)
        }) == Ok(1)
    {
        let _ = signal_hook::low_level::raise(signal_hook::consts::SIGKILL);
    }
}
