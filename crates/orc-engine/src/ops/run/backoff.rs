//! How long to leave a model alone that is overloaded or out of reach.

use std::time::{Duration, Instant};

use orc_model::agent::Failure;
use orc_model::error::{Code, Error, Result};

const LONGEST: Duration = Duration::from_secs(600);

/// A rate limit passes. An endpoint that stays away for this many pauses, about an hour's worth, is likely wrong.
const UNREACHABLE_PAUSES: u32 = 12;

#[derive(Default)]
pub struct Backoff {
    pauses: u32,
    /// How many of the latest pauses, in a row, were for an endpoint that did not answer.
    unanswered: u32,
    until: Option<Instant>,
}

impl Backoff {
    pub fn left(&self) -> Option<Duration> {
        self.until?.checked_duration_since(Instant::now())
    }

    pub fn reset(&mut self) {
        (self.pauses, self.unanswered) = (0, 0);
    }

    /// Heeds a setback, and gives the pause if it starts one. An error is a reason to stop the run.
    pub fn heed(&mut self, failure: &Failure, first: Duration) -> Result<Option<Duration>> {
        let stop = |code, hint| Err(Error::needs_person(code, failure.to_string()).hint(hint));
        match failure {
            Failure::Auth(_) => stop(
                Code::AgentAuth,
                "sign in to the agent again, or mend its key; no task has lost an attempt",
            ),
            Failure::Unreachable(_) if self.unanswered >= UNREACHABLE_PAUSES => stop(
                Code::AgentUnreachable,
                "check the network and the agent's endpoint; no task has lost an attempt",
            ),
            // Workers that ran side by side have met the same limit.
            _ if self.left().is_some() => Ok(None),
            _ => {
                let pause = first
                    .saturating_mul(1 << self.pauses.min(20))
                    .min(LONGEST.max(first));
                (self.pauses, self.until) = (self.pauses + 1, Some(Instant::now() + pause));
                self.unanswered = if matches!(failure, Failure::Unreachable(_)) {
                    self.unanswered + 1
                } else {
                    0
                };
                Ok(Some(pause))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_limit_and_only_an_absent_endpoint_ends_them() {
        let (mut backoff, first) = (Backoff::default(), Duration::from_secs(100));
        let mut next = |failure: &Failure| {
            backoff.until = None;
            backoff
                .heed(failure, first)
                .map(|pause| pause.unwrap().as_secs())
        };
        let limit = Failure::RateLimit(String::new());
        assert_eq!(
            [(); 5].map(|()| next(&limit).unwrap()),
            [100, 200, 400, 600, 600]
        );
        assert_eq!([(); 30].map(|()| next(&limit).unwrap()), [600; 30]);
        let absent = Failure::Unreachable(String::new());
        assert!(
            (0..UNREACHABLE_PAUSES).all(|_| next(&absent).is_ok()),
            "a long rate limit does not count against it"
        );
        assert_eq!(next(&absent).unwrap_err().code, Code::AgentUnreachable);
    }
}
