//! Waits between tries, with pauses that grow.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use orc_model::error::Result;

use crate::process::Cancel;

/// An endless series of growing pauses. The caller decides what to retry, and how often.
#[derive(Debug)]
pub struct Backoff {
    policy: ExponentialBuilder,
    pauses: ExponentialBackoff,
}

impl Backoff {
    /// Starts at `first`, and multiplies each pause by `factor` up to `longest`.
    ///
    /// A `first` that is above `longest` is kept, because a user may have configured it.
    pub fn new(first: Duration, factor: f32, longest: Duration) -> Self {
        let policy = ExponentialBuilder::new()
            .with_min_delay(first)
            .with_factor(factor)
            .with_max_delay(longest.max(first))
            .without_max_times();
        Self {
            policy,
            pauses: policy.build(),
        }
    }

    /// Makes every pause the same.
    pub fn constant(pause: Duration) -> Self {
        Self::new(pause, 1.0, pause)
    }

    /// Returns the next pause, for a caller that waits in its own way.
    pub fn next_pause(&mut self) -> Duration {
        let pause = self.pauses.next().expect("the series has no end");
        // The library multiplies in `f32`, so its result is rounded to whole milliseconds.
        let millis = (pause.as_micros() + 500) / 1000;
        Duration::from_millis(u64::try_from(millis).unwrap_or(u64::MAX))
    }

    /// Sleeps for the next pause. Returns an `interrupted` error as soon as `cancel` is cancelled.
    pub fn sleep(&mut self, cancel: &Cancel) -> Result<()> {
        cancel.sleep(self.next_pause())
    }

    /// Sleeps for the next pause, for work that must finish even after Ctrl-C.
    pub fn sleep_uninterrupted(&mut self) {
        std::thread::sleep(self.next_pause());
    }

    /// Goes back to the first pause.
    pub fn reset(&mut self) {
        self.pauses = self.policy.build();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn doubling(first: u64, longest: u64) -> Backoff {
        let millis = Duration::from_millis;
        Backoff::new(millis(first), 2.0, millis(longest))
    }

    #[test]
    fn pauses_grow_up_to_the_longest_and_start_again_after_a_reset() {
        let mut backoff = doubling(100, 500);
        for expected in [100, 200, 400, 500, 500] {
            assert_eq!(backoff.next_pause(), Duration::from_millis(expected));
        }
        backoff.reset();
        assert_eq!(backoff.next_pause(), Duration::from_millis(100));
    }

    #[test]
    fn a_constant_pause_does_not_drift() {
        let pause = Duration::from_millis(5);
        let mut backoff = Backoff::constant(pause);
        for _ in 0..1000 {
            assert_eq!(backoff.next_pause(), pause);
        }
    }

    #[test]
    fn a_first_pause_above_the_longest_is_kept() {
        assert_eq!(doubling(900, 500).next_pause(), Duration::from_millis(900));
    }

    #[test]
    fn a_cancelled_sleep_ends_at_once() {
        let cancel = Cancel::new().unwrap();
        cancel.cancel();
        assert!(doubling(3_600_000, 0).sleep(&cancel).is_err());
    }
}
