//! The clock of every deadline. It stands still while this process is stopped or the machine sleeps.
//!
//! No system says for how long a process was stopped. So a thread reads the system's clock several
//! times a second, and a long gap between two readings is time in which the process did not run.
//!
//! A pause that waits for the outside world, such as one after a rate limit, is no deadline and uses
//! the system's clock.

use std::ops::Add;
use std::sync::LazyLock;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use parking_lot::Mutex;

/// How often the clock's thread reads the system's clock.
const READ_INTERVAL: Duration = Duration::from_millis(200);

/// The most that the gap between two readings counts for. On a machine that is too busy to keep the
/// interval, the clock runs slow but never stops, so every deadline still comes.
const LONGEST_STEP: Duration = Duration::from_millis(400);

static CLOCK: LazyLock<Mutex<Clock>> = LazyLock::new(|| {
    std::thread::spawn(|| {
        loop {
            std::thread::sleep(READ_INTERVAL);
            Instant::now();
        }
    });
    Mutex::new(Clock::starting_at(std::time::Instant::now()))
});

struct Clock {
    last_reading: std::time::Instant,
    time_run: Duration,
}

impl Clock {
    fn starting_at(reading: std::time::Instant) -> Self {
        Self {
            last_reading: reading,
            time_run: Duration::ZERO,
        }
    }

    /// Takes a new `reading` of the system's clock, and returns for how long the process has run.
    fn advance_to(&mut self, reading: std::time::Instant) -> Duration {
        let gap = reading.saturating_duration_since(self.last_reading);
        self.last_reading = reading;
        self.time_run += gap.min(LONGEST_STEP);
        self.time_run
    }
}

/// Like `std::time::Instant`, but it counts only the time in which this process has run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(Duration);

impl Instant {
    /// Returns the present instant. The first call starts a thread, so a process that has yet to
    /// enter a user namespace must not make it.
    pub fn now() -> Self {
        let mut clock = CLOCK.lock();
        Self(clock.advance_to(std::time::Instant::now()))
    }

    pub fn elapsed(self) -> Duration {
        Self::now().0.saturating_sub(self.0)
    }

    /// Returns how long it is until this instant, or zero if it has passed.
    pub fn time_left(self) -> Duration {
        self.0.saturating_sub(Self::now().0)
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, time: Duration) -> Self {
        Self(self.0.saturating_add(time))
    }
}

/// Like [`Receiver::recv_timeout`], but time spent stopped does not count towards `limit`.
pub fn recv_timeout<T>(receiver: &Receiver<T>, limit: Duration) -> Result<T, RecvTimeoutError> {
    let deadline = Instant::now() + limit;
    loop {
        match receiver.recv_timeout(deadline.time_left()) {
            Err(RecvTimeoutError::Timeout) if Instant::now() < deadline => {}
            result => return result,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn regular_readings_count_in_full_and_a_stop_counts_as_one_step() {
        let start = std::time::Instant::now();
        let mut clock = Clock::starting_at(start);
        for count in 1..=10 {
            let time = READ_INTERVAL * count;
            assert_eq!(clock.advance_to(start + time), time);
        }
        let after_stop = READ_INTERVAL * 10 + LONGEST_STEP;
        assert_eq!(clock.advance_to(start + HOUR), after_stop);
        assert_eq!(
            clock.advance_to(start + HOUR + READ_INTERVAL),
            after_stop + READ_INTERVAL
        );
    }

    #[test]
    fn a_wait_for_a_message_that_never_comes_ends() {
        let (_sender, receiver) = std::sync::mpsc::channel::<()>();
        assert_eq!(
            recv_timeout(&receiver, Duration::from_millis(1)),
            Err(RecvTimeoutError::Timeout)
        );
    }
}
