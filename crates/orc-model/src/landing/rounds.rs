//! Decides whether a flow's landing tries again, waits or gives up after each round.
//!
//! A round builds the candidates, checks them and lands them.

use std::time::Duration;

use crate::error::{Code, Error, Result};

/// After this many stale rounds in a row, it is for the user to stop what keeps moving a branch.
const MAX_STALE_ROUNDS: usize = 5;

/// How one round ended.
#[derive(Debug)]
pub enum Round {
    /// Nothing is left to land.
    Done,
    /// Some pull requests have merged, and others may be left.
    Merged,
    /// Something has changed, so the candidates have to be built again.
    Stale,
    /// The pull requests are not ready, for these reasons.
    NotReady(Vec<String>),
}

/// What to do about pull requests that are not ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfNotReady {
    /// Waits for up to this long. The time starts anew after each merge.
    Wait(Duration),
    Fail,
}

/// What follows a round.
#[derive(Debug, PartialEq, Eq)]
pub enum AfterRound {
    Finish,
    /// The next round starts at once.
    Repeat,
    /// The next round starts after a pause. There is a notice if the reasons to wait have changed.
    Pause {
        notice: Option<String>,
    },
}

/// What a landing remembers from one round to the next.
#[derive(Debug)]
pub struct Rounds {
    if_not_ready: IfNotReady,
    stale_in_a_row: usize,
    /// How far into the landing the last merge was.
    last_merge: Duration,
    /// The reasons to wait that the user was last told.
    announced: String,
}

impl Rounds {
    pub fn new(if_not_ready: IfNotReady) -> Self {
        Self {
            if_not_ready,
            stale_in_a_row: 0,
            last_merge: Duration::ZERO,
            announced: String::new(),
        }
    }

    /// Returns what follows `round`, which ended `elapsed` into the landing. An error ends the landing.
    pub fn after(&mut self, round: Round, elapsed: Duration) -> Result<AfterRound> {
        match round {
            Round::Done => Ok(AfterRound::Finish),
            Round::Merged => {
                self.stale_in_a_row = 0;
                self.last_merge = elapsed;
                Ok(AfterRound::Repeat)
            }
            Round::Stale => self.after_stale_round(),
            Round::NotReady(reasons) => {
                self.stale_in_a_row = 0;
                self.wait_for(reasons.join("; "), elapsed)
            }
        }
    }

    fn after_stale_round(&mut self) -> Result<AfterRound> {
        self.stale_in_a_row += 1;
        if self.stale_in_a_row < MAX_STALE_ROUNDS {
            return Ok(AfterRound::Repeat);
        }
        let message = "a base branch keeps moving while the checks run";
        Err(Error::failed(Code::TargetMoving, message).hint("run `orc land` again"))
    }

    fn wait_for(&mut self, reasons: String, elapsed: Duration) -> Result<AfterRound> {
        let may_wait = match self.if_not_ready {
            IfNotReady::Wait(limit) => elapsed.saturating_sub(self.last_merge) < limit,
            IfNotReady::Fail => false,
        };
        if !may_wait {
            let message = format!("not ready to merge: {reasons}");
            let error = Error::needs_person(Code::NotReady, message);
            return Err(error.hint("run `orc land` again later"));
        }
        if reasons == self.announced {
            return Ok(AfterRound::Pause { notice: None });
        }
        let notice = Some(format!("waiting: {reasons}"));
        self.announced = reasons;
        Ok(AfterRound::Pause { notice })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: Duration = Duration::from_secs(60);

    fn not_ready(reason: &str) -> Round {
        Round::NotReady(vec![reason.into()])
    }

    #[test]
    fn only_stale_rounds_in_a_row_end_the_landing() {
        let mut rounds = Rounds::new(IfNotReady::Fail);
        let mut after = |round| rounds.after(round, Duration::ZERO);
        after(Round::Stale).unwrap();
        after(Round::Merged).unwrap();
        for _ in 1..MAX_STALE_ROUNDS {
            assert_eq!(after(Round::Stale).unwrap(), AfterRound::Repeat);
        }
        assert_eq!(after(Round::Stale).unwrap_err().code, Code::TargetMoving);
    }

    #[test]
    fn the_time_to_wait_starts_anew_after_a_merge() {
        let mut rounds = Rounds::new(IfNotReady::Wait(LIMIT));
        rounds.after(Round::Merged, LIMIT).unwrap();
        rounds.after(not_ready("CI"), LIMIT + LIMIT / 2).unwrap();
        let late = rounds.after(not_ready("CI"), LIMIT * 2);
        assert_eq!(late.unwrap_err().code, Code::NotReady);
    }

    #[test]
    fn a_landing_that_may_not_wait_fails_at_once() {
        let refused = Rounds::new(IfNotReady::Fail).after(not_ready("CI"), Duration::ZERO);
        assert_eq!(refused.unwrap_err().message, "not ready to merge: CI");
    }

    #[test]
    fn the_reasons_to_wait_are_announced_when_they_change() {
        let mut rounds = Rounds::new(IfNotReady::Wait(LIMIT));
        let mut after = |reason| rounds.after(not_ready(reason), Duration::ZERO).unwrap();
        let pause = |notice: Option<&str>| AfterRound::Pause {
            notice: notice.map(Into::into),
        };
        assert_eq!(after("CI"), pause(Some("waiting: CI")));
        assert_eq!(after("CI"), pause(None));
        assert_eq!(after("a review"), pause(Some("waiting: a review")));
    }
}
