//! Decides how long to leave a model alone that is overloaded or out of reach.

use std::time::{Duration, Instant};

use orc_model::agent::Failure;
use orc_model::error::{Code, Error, Result};
use orc_sys::retry;

const LONGEST_PAUSE: Duration = Duration::from_secs(600);

/// A rate limit passes. An endpoint that stays away for this many pauses, about an hour's worth, is
/// likely wrong.
const MAX_UNANSWERED: u32 = 12;

pub struct Backoff {
    pauses: retry::Backoff,
    /// How many of the latest pauses, in a row, were for an endpoint that did not answer.
    unanswered: u32,
    until: Option<Instant>,
}

impl Backoff {
    pub fn new(first_pause: Duration) -> Self {
        Self {
            pauses: retry::Backoff::new(first_pause, 2.0, LONGEST_PAUSE),
            unanswered: 0,
            until: None,
        }
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.until?.checked_duration_since(Instant::now())
    }

    /// Starts again from `first_pause`, once the model has answered. A pause that is under way runs
    /// to its end.
    pub fn reset(&mut self, first_pause: Duration) {
        *self = Self {
            until: self.until,
            ..Self::new(first_pause)
        };
    }

    /// Takes note of a failure, and returns the pause if it starts one. An error is a reason to
    /// stop trying.
    pub fn after_failure(&mut self, failure: &Failure) -> Result<Option<Duration>> {
        let is_unreachable = matches!(failure, Failure::Unreachable(_));
        if matches!(failure, Failure::Auth(_)) {
            return Err(Error::needs_person(Code::AgentAuth, failure.to_string())
                .hint("sign in to the agent again, or fix its key; no task has lost an attempt"));
        }
        if is_unreachable && self.unanswered >= MAX_UNANSWERED {
            return Err(
                Error::needs_person(Code::AgentUnreachable, failure.to_string()).hint(
                    "check the network and the agent's endpoint; no task has lost an attempt",
                ),
            );
        }
        // Workers that ran side by side have met the same limit.
        if self.time_left().is_some() {
            return Ok(None);
        }
        let pause = self.pauses.next_pause();
        self.until = Some(Instant::now() + pause);
        self.unanswered = if is_unreachable {
            self.unanswered + 1
        } else {
            0
        };
        Ok(Some(pause))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_limit_and_only_an_absent_endpoint_ends_them() {
        let mut backoff = Backoff::new(Duration::from_secs(100));
        let mut next = |failure: &Failure| {
            backoff.until = None;
            backoff
                .after_failure(failure)
                .map(|pause| pause.unwrap().as_secs())
        };
        let limit = Failure::RateLimit(String::new());
        for seconds in [100, 200, 400] {
            assert_eq!(next(&limit).unwrap(), seconds);
        }
        for _ in 0..30 {
            assert_eq!(next(&limit).unwrap(), 600);
        }
        // The long rate limit does not count against the endpoint.
        let absent = Failure::Unreachable(String::new());
        for _ in 0..MAX_UNANSWERED {
            next(&absent).unwrap();
        }
        assert_eq!(next(&absent).unwrap_err().code, Code::AgentUnreachable);
    }
}
