//! The rules of a run's loop: when workers and the gate start, how long the loop sleeps, and when the run ends.

use std::time::Duration;

use crate::error::Code;

/// Nothing announces that an invalid configuration has been fixed, so the run looks again.
const CONFIG_RETRY: Duration = Duration::from_secs(1);

/// The views of a large flow take a while to write, so changes that come close together share one write.
const VIEWS_INTERVAL: Duration = Duration::from_secs(1);

/// What a run does when it has nothing to work on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhenIdle {
    Exit,
    /// It waits for more work, as `orc run --watch` does.
    Watch,
}

/// What the loop does after a round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// The run ends, once its own threads have ended.
    Finish,
    /// The loop sleeps until the store changes or a thread ends, or at most for this long.
    Wait(Option<Duration>),
}

/// What is known of a round before any worker starts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    pub has_ready_task: bool,
    /// Whether the agents cannot go on, as when the budget is used up.
    pub is_stopped: bool,
    /// How much longer an overloaded model is left alone.
    pub pause: Option<Duration>,
}

impl Demand {
    /// Returns how the round ends if no worker may start in it.
    pub fn early_end(self) -> Option<Next> {
        if self.is_stopped {
            return Some(Next::Finish);
        }
        if self.has_ready_task && self.pause.is_some() {
            return Some(Next::Wait(self.pause));
        }
        None
    }
}

/// What is still under way once a round has started all that it can.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outstanding {
    /// Whether this process or another has a lease on a task in the run's scope.
    pub has_leased_task: bool,
    /// Whether a task in the scope waits for its turn behind one that is under way.
    pub waits_for_turn: bool,
}

/// Returns what follows a round that has started all that it can.
pub fn after_round(when_idle: WhenIdle, outstanding: Outstanding) -> Next {
    match when_idle {
        WhenIdle::Watch => Next::Wait(None),
        // A task that another process works on may be the last dependency of one of this run's.
        WhenIdle::Exit if outstanding.has_leased_task => Next::Wait(None),
        WhenIdle::Exit if outstanding.waits_for_turn => Next::Wait(None),
        WhenIdle::Exit => Next::Finish,
    }
}

/// Returns what follows a round in which the configuration on disk could not be used.
pub fn after_unusable_config(when_idle: WhenIdle, has_threads: bool) -> Next {
    if when_idle == WhenIdle::Watch || has_threads {
        return Next::Wait(Some(CONFIG_RETRY));
    }
    Next::Finish
}

/// Returns the longest that the loop may sleep, or `None` if only an event should wake it.
///
/// `due_in` is the time until the views are written, or held tasks are polled for.
pub fn sleep_limit(next: Next, due_in: Option<Duration>) -> Option<Duration> {
    match (next, due_in) {
        (Next::Wait(Some(limit)), Some(due_in)) => Some(limit.min(due_in)),
        (Next::Wait(Some(limit)), None) => Some(limit),
        (Next::Wait(None) | Next::Finish, _) => due_in,
    }
}

/// Returns how long it is until the views may be written again, or `None` if they may be written now.
pub fn views_due_in(since_last_write: Option<Duration>) -> Option<Duration> {
    VIEWS_INTERVAL.checked_sub(since_last_write?)
}

/// Returns whether a thread that has failed with `code` takes the whole run down.
///
/// An interruption or an edit of the configuration does not, because the next round sees it and acts on it.
pub fn is_fatal(code: Code) -> bool {
    !matches!(code, Code::Interrupted | Code::ConfigChanged)
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn seconds(count: u64) -> Option<Duration> {
        Some(Duration::from_secs(count))
    }

    #[test]
    fn a_pause_delays_the_run_only_if_a_task_is_ready() {
        let paused = Demand {
            pause: seconds(30),
            ..Demand::default()
        };
        assert_eq!(paused.early_end(), None);
        let ready = Demand {
            has_ready_task: true,
            ..paused
        };
        assert_eq!(ready.early_end(), Some(Next::Wait(seconds(30))));
    }

    #[test]
    fn a_stopped_run_does_not_wait_out_a_pause() {
        let stopped = Demand {
            has_ready_task: true,
            is_stopped: true,
            pause: seconds(30),
        };
        assert_eq!(stopped.early_end(), Some(Next::Finish));
    }

    #[test]
    fn a_run_ends_when_no_process_has_a_lease() {
        let leased = Outstanding {
            has_leased_task: true,
            ..Outstanding::default()
        };
        assert_eq!(after_round(WhenIdle::Exit, leased), Next::Wait(None));
        let nothing = Outstanding::default();
        assert_eq!(after_round(WhenIdle::Exit, nothing), Next::Finish);
        assert_eq!(after_round(WhenIdle::Watch, nothing), Next::Wait(None));
    }

    #[test]
    fn a_run_waits_for_a_turn_that_another_process_has() {
        let waiting = Outstanding {
            waits_for_turn: true,
            ..Outstanding::default()
        };
        assert_eq!(after_round(WhenIdle::Exit, waiting), Next::Wait(None));
    }

    #[test]
    fn an_unusable_configuration_ends_a_run_only_once_its_threads_have_ended() {
        let retry = Next::Wait(Some(CONFIG_RETRY));
        assert_eq!(after_unusable_config(WhenIdle::Exit, true), retry);
        assert_eq!(after_unusable_config(WhenIdle::Exit, false), Next::Finish);
        assert_eq!(after_unusable_config(WhenIdle::Watch, false), retry);
    }

    #[test]
    fn the_loop_wakes_for_whatever_is_due_first() {
        assert_eq!(sleep_limit(Next::Wait(seconds(5)), seconds(1)), seconds(1));
        assert_eq!(sleep_limit(Next::Wait(seconds(1)), seconds(5)), seconds(1));
        assert_eq!(sleep_limit(Next::Wait(seconds(5)), None), seconds(5));
        assert_eq!(sleep_limit(Next::Finish, seconds(1)), seconds(1));
        assert_eq!(sleep_limit(Next::Wait(None), None), None);
    }

    #[test]
    fn the_views_are_written_at_most_once_in_an_interval() {
        assert_eq!(views_due_in(None), None);
        assert_eq!(views_due_in(Some(Duration::ZERO)), Some(VIEWS_INTERVAL));
        assert_eq!(views_due_in(Some(VIEWS_INTERVAL * 2)), None);
    }

    #[test]
    fn an_edit_of_the_configuration_is_not_fatal() {
        assert!(!is_fatal(Code::ConfigChanged));
        assert!(is_fatal(Code::DiskFull));
    }
}
