//! Polls a condition until it holds or a deadline passes.

use std::time::{Duration, Instant};

pub(crate) const DEADLINE: Duration = Duration::from_secs(120);

const MIN_PAUSE: Duration = Duration::from_millis(2);
const MAX_PAUSE: Duration = Duration::from_millis(50);

/// Returns whether `condition` became true before the deadline.
pub(crate) fn eventually(deadline: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > deadline {
            return false;
        }
        // The pause grows, so that a short wait ends promptly and a long one costs little.
        let pause = start.elapsed() / 20;
        std::thread::sleep(pause.clamp(MIN_PAUSE, MAX_PAUSE));
    }
    true
}

/// Waits for `condition`, and fails the test if it never holds.
#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(
        eventually(DEADLINE, condition),
        "gave up waiting until {what}"
    );
}
