//! Decides how long to leave one agent alone after a failure of its model, and when to give it up.

use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use orc_model::agent::{Failure, Reset};
use orc_model::error::{Code, Error, Result};
use orc_sys::retry;

const LONGEST_PAUSE: Duration = Duration::from_secs(600);

/// A rate limit passes. An endpoint that stays away for this many pauses, about an hour's worth, is
/// likely wrong.
const MAX_UNANSWERED: u32 = 12;

/// A token that is still out of date after this many pauses belongs to a dead login.
const MAX_STALE_TOKENS: u32 = 2;

/// Workers that meet the same limit one after the other work out resets that are this close.
const SAME_RESET: SignedDuration = SignedDuration::from_mins(1);

pub struct Backoff {
    pauses: retry::Backoff,
    /// How many of the latest pauses, in a row, were for an endpoint that did not answer.
    unanswered: u32,
    /// How many pauses were for a token that was out of date, since the model last answered.
    stale_tokens: u32,
    /// This is by the wall clock, which goes on while a laptop sleeps.
    until: Option<Timestamp>,
}

impl Backoff {
    pub fn new(first_pause: Duration) -> Self {
        Self {
            pauses: retry::Backoff::new(first_pause, 2.0, LONGEST_PAUSE),
            unanswered: 0,
            stale_tokens: 0,
            until: None,
        }
    }

    /// Returns the end of the pause that is under way.
    pub fn paused_until(&self) -> Option<Timestamp> {
        self.until.filter(|until| *until > Timestamp::now())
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
        if let Some((code, remedy)) = self.reason_to_stop(failure) {
            return Err(Error::needs_person(code, failure.to_string())
                .hint(format!("{remedy}; no task has lost an attempt")));
        }
        // A limit that outlasts its reset gets the usual pauses.
        if let Failure::UsageLimit {
            reset: Some(reset), ..
        } = failure
            && let Some(moment) = moment_of(reset)
        {
            return Ok(self.pause_until(moment));
        }
        // Workers that ran side by side have met the same limit.
        if self.paused_until().is_some() {
            return Ok(None);
        }
        let pause = self.pauses.next_pause();
        self.until = Timestamp::now().checked_add(pause).ok();
        self.unanswered = match failure {
            Failure::Unreachable(_) => self.unanswered + 1,
            _ => 0,
        };
        self.stale_tokens += u32::from(matches!(failure, Failure::StaleToken(_)));
        Ok(Some(pause))
    }

    /// Returns the code and the remedy of a failure that no pause will cure.
    fn reason_to_stop(&self, failure: &Failure) -> Option<(Code, &'static str)> {
        let sign_in = (
            Code::AgentAuth,
            "sign in to the agent again, or fix its key",
        );
        let has_had_last_try =
            self.stale_tokens >= MAX_STALE_TOKENS && self.paused_until().is_none();
        match failure {
            Failure::Auth(_) => Some(sign_in),
            Failure::StaleToken(_) if has_had_last_try => Some(sign_in),
            Failure::Account(_) => Some((
                Code::AgentAccount,
                "add credit to the agent's account, or raise its limit",
            )),
            Failure::UnknownModel(_) => Some((
                Code::AgentModel,
                "check the model and the endpoint in the agent's `args` and in its own settings",
            )),
            Failure::Unreachable(_) if self.unanswered >= MAX_UNANSWERED => Some((
                Code::AgentUnreachable,
                "check the network and the agent's endpoint",
            )),
            _ => None,
        }
    }

    /// Pauses until `moment`. Returns the pause in whole seconds, unless it is under way already.
    fn pause_until(&mut self, moment: Timestamp) -> Option<Duration> {
        let earlier = self.paused_until();
        self.until = earlier.max(Some(moment));
        if earlier.is_some_and(|earlier| moment.duration_since(earlier) < SAME_RESET) {
            return None;
        }
        self.unanswered = 0;
        let left = moment.duration_since(Timestamp::now());
        Some(Duration::from_secs(left.as_secs_f64().ceil() as u64))
    }
}

/// Returns when `reset` is, unless that has passed or its time zone is unknown.
fn moment_of(reset: &Reset) -> Option<Timestamp> {
    let zone = match reset.zone() {
        Some(name) => TimeZone::get(name).ok()?,
        None => TimeZone::system(),
    };
    reset.moment(&Timestamp::now().to_zoned_datetime(zone))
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

    #[test]
    fn a_reset_replaces_a_short_pause_and_one_that_has_passed_does_not() {
        let limit = |hours| Failure::UsageLimit {
            message: String::new(),
            reset: Some(Reset::At(
                Timestamp::now() + SignedDuration::from_hours(hours),
            )),
        };
        let first = Duration::from_secs(100);
        let mut backoff = Backoff::new(first);
        assert_eq!(backoff.after_failure(&limit(-1)).unwrap(), Some(first));
        assert!(backoff.after_failure(&limit(5)).unwrap() > Some(LONGEST_PAUSE));
        assert_eq!(backoff.after_failure(&limit(4)).unwrap(), None);
    }

    #[test]
    fn a_token_that_stays_out_of_date_is_a_dead_login() {
        let stale = Failure::StaleToken(String::new());
        let mut backoff = Backoff::new(Duration::from_secs(100));
        for _ in 0..MAX_STALE_TOKENS {
            assert!(backoff.after_failure(&stale).unwrap().is_some());
            // Another worker has lost the same race.
            assert_eq!(backoff.after_failure(&stale).unwrap(), None);
            backoff.until = None;
        }
        assert_eq!(
            backoff.after_failure(&stale).unwrap_err().code,
            Code::AgentAuth
        );
    }
}
