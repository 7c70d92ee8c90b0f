//! Defines a task's states, and the only function that changes them, [`State::after`].

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

use crate::error::{Code, Error, Result};
use crate::limits;

pub const DEFAULT_PRIORITY: u8 = 2;
const MAX_TITLE: usize = limits::TITLE.max;

/// Returns `title` as one line without control characters, or an error if it is empty or too long.
///
/// A title becomes a commit's subject and the value of an environment variable.
pub fn valid_title(title: &str) -> Result<String> {
    let title = crate::text::plain(title)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    if title.is_empty() || title.chars().count() > MAX_TITLE {
        return Err(Error::usage(
            Code::BadTitle,
            format!("a title needs 1 to {MAX_TITLE} characters"),
        )
        .hint("put the rest in the description"));
    }
    Ok(title)
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    JsonSchema,
    Display,
    EnumString,
    EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Open,
    InProgress,
    Review,
    Queued,
    Blocked,
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Resolution {
    Landed,
    /// There was nothing to land, or a person closed the task.
    Done,
    Rejected,
    /// It has landed, and has been taken off again, alone or with its flow.
    Reverted,
}

/// Why a task waits for a person.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display, EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    Decision,
    Checkout,
    NoChange,
    Checks,
    Worker,
    Malformed,
    Sync,
    Conflict,
    Timeout,
    /// The checks fail on the target without the task's change.
    Target,
    /// A job has failed because the sandbox refused it something.
    Denied,
    /// The task's tree could not be made ready, or its work could not be read back.
    Setup,
    /// The gate could not make or land the commit, as when signing fails.
    Gate,
    /// A task that this one depends on was rejected or given up.
    Dependency,
    /// Its bead is someone else's, or is blocked or deferred in the tracker.
    Tracker,
    /// Its worker has asked a question, which is the whole message.
    Question,
    /// Somebody has stopped it with `orc task stop`.
    Stopped,
    /// The user works on it by hand.
    Taken,
    /// The agent that it needs cannot be used, while the run's other agents can.
    Agent,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Attention {
    pub code: Reason,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct State {
    pub status: Status,
    pub resolution: Option<Resolution>,
    /// Whether it was closed without its work being done. The tasks that depend on it then wait for a person.
    pub given_up: bool,
    pub attention: Option<Attention>,
    /// Whether its own commit was reverted. After the revert of a whole flow, the flow's branch
    /// still has the task's work.
    #[serde(skip)]
    pub commit_reverted: bool,
}

/// Something that happens to a task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// A worker or an MCP client takes the task.
    Lease,
    /// The user hands in their own work on a task that they have taken.
    Submit,
    /// The task becomes ready again, because its work was sent back or interrupted.
    Release,
    /// The task's work is approved, and enters the landing queue.
    Ship,
    /// The task stops until a person acts. The text tells them why.
    Hold(Reason, String),
    /// A task that was held or closed is reopened, by a person or because its dependencies can be met again.
    Retry,
    Close(Resolution),
    /// Closes the task without its work being done.
    GiveUp,
    /// The task's flow has been taken off the base, and the task's work with it.
    Revert,
    /// The flow of a reverted task has landed again.
    LandAgain,
    /// The task's own commit has been reverted.
    RevertCommit,
}

impl State {
    pub const OPEN: Self = Self {
        status: Status::Open,
        resolution: None,
        given_up: false,
        attention: None,
        commit_reverted: false,
    };

    pub fn reason(&self) -> Option<Reason> {
        self.attention.as_ref().map(|attention| attention.code)
    }

    /// Tells whether the task has closed with its work undone, because it was rejected, given up or
    /// reverted by itself.
    pub fn is_undone(&self) -> bool {
        self.given_up || self.commit_reverted || self.resolution == Some(Resolution::Rejected)
    }

    /// Tells whether a person has stopped or taken the task. What its worker leaves is then still
    /// the task's work, although the worker has lost its lease.
    pub fn is_stopped_or_taken(&self) -> bool {
        matches!(self.reason(), Some(Reason::Stopped | Reason::Taken))
    }

    /// Returns whether the task's commit is on its target branch.
    ///
    /// That holds after the revert of its flow too, as the flow's branch still has the commit.
    pub fn has_landed(&self) -> bool {
        !self.commit_reverted
            && matches!(
                self.resolution,
                Some(Resolution::Landed | Resolution::Reverted)
            )
    }

    /// Returns the state after `change`, or `None` if that change is not allowed in this state.
    pub fn after(&self, change: &Change) -> Option<Self> {
        if !self.allows(change) {
            return None;
        }
        let mut next = Self::OPEN;
        match change {
            Change::Release | Change::Retry => {}
            Change::Lease | Change::Submit => next.status = Status::InProgress,
            Change::Ship => next.status = Status::Queued,
            Change::Hold(reason, message) => {
                next.status = status_while_held(*reason);
                next.attention = Some(Attention {
                    code: *reason,
                    message: message.clone(),
                });
            }
            Change::Close(resolution) => {
                next.status = Status::Closed;
                next.resolution = Some(*resolution);
            }
            Change::Revert => {
                next.status = Status::Closed;
                next.resolution = Some(Resolution::Reverted);
            }
            Change::RevertCommit => {
                next.status = Status::Closed;
                next.resolution = Some(Resolution::Reverted);
                next.commit_reverted = true;
            }
            Change::LandAgain => {
                next.status = Status::Closed;
                next.resolution = Some(Resolution::Landed);
            }
            Change::GiveUp => {
                next.status = Status::Closed;
                next.resolution = Some(Resolution::Done);
                next.given_up = true;
            }
        }
        Some(next)
    }

    fn allows(&self, change: &Change) -> bool {
        use Status::{Blocked, Closed, InProgress, Open, Queued, Review};

        let is_held = self.attention.is_some();
        match change {
            Change::Lease => self.status == Open && !is_held,
            Change::Release | Change::Ship => match self.status {
                InProgress | Review | Queued | Blocked => true,
                // A worker with a malformed result may have left work, on which a person can decide.
                Open => self.reason() == Some(Reason::Malformed),
                Closed => false,
            },
            Change::Submit => matches!(self.status, Blocked | Review | Queued),
            Change::Hold(Reason::Taken, _) => self.status != Closed,
            Change::Hold(reason, _) => match self.status {
                InProgress | Queued => true,
                Open => match reason {
                    Reason::Tracker => true,
                    // A worker may block a child of its task that has not started, and the
                    // scheduler holds a task before it starts if it has no agent.
                    Reason::Worker | Reason::Agent => !is_held,
                    // A task is open for a moment between two attempts.
                    Reason::Stopped => !is_held,
                    // Another reason to wait is not replaced, since the user would then never see it.
                    Reason::Dependency => !is_held || self.reason() == Some(Reason::Dependency),
                    _ => false,
                },
                Blocked => *reason == Reason::Tracker,
                Review | Closed => false,
            },
            Change::Retry => match self.status {
                Blocked => true,
                Open => is_held,
                Closed => !self.has_landed(),
                InProgress | Review | Queued => false,
            },
            Change::Close(_) | Change::GiveUp => self.status != Closed,
            Change::Revert | Change::RevertCommit => self.resolution == Some(Resolution::Landed),
            Change::LandAgain => self.resolution == Some(Resolution::Reverted) && self.has_landed(),
        }
    }
}

/// Returns the status of a task that waits for a person because of `reason`.
fn status_while_held(reason: Reason) -> Status {
    match reason {
        Reason::Decision => Status::Review,
        Reason::Checkout => Status::Queued,
        Reason::Malformed | Reason::Dependency | Reason::Agent => Status::Open,
        _ => Status::Blocked,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn held(reason: Reason) -> State {
        State::OPEN
            .after(&Change::Lease)
            .unwrap()
            .after(&Change::Hold(reason, "why".into()))
            .unwrap()
    }

    #[test]
    fn each_reason_has_its_status() {
        assert_eq!(held(Reason::Decision).status, Status::Review);
        assert_eq!(held(Reason::Checkout).status, Status::Queued);
        assert_eq!(held(Reason::Malformed).status, Status::Open);
        assert_eq!(held(Reason::Timeout).status, Status::Blocked);
    }

    #[test]
    fn a_malformed_result_is_not_leased_until_it_is_retried() {
        let flagged = held(Reason::Malformed);
        assert_eq!(flagged.after(&Change::Lease), None);
        assert_eq!(flagged.after(&Change::Retry), Some(State::OPEN));
    }

    #[test]
    fn a_failed_dependency_replaces_no_other_reason_to_wait() {
        let hold = Change::Hold(Reason::Dependency, "why".into());
        assert_eq!(State::OPEN.after(&hold), Some(held(Reason::Dependency)));
        assert_eq!(held(Reason::Malformed).after(&hold), None);
        assert_eq!(held(Reason::Timeout).after(&hold), None);
    }

    #[test]
    fn only_landed_work_is_reverted_and_only_reverted_work_lands_again() {
        let closed = |resolution| State::OPEN.after(&Change::Close(resolution)).unwrap();
        let landed = closed(Resolution::Landed);
        let reverted = landed.after(&Change::Revert).unwrap();
        assert_eq!(reverted.resolution, Some(Resolution::Reverted));
        assert_eq!(landed.after(&Change::LandAgain), None);
        assert_eq!(reverted.after(&Change::LandAgain), Some(landed));
        assert_eq!(closed(Resolution::Done).after(&Change::Revert), None);
    }

    #[test]
    fn a_task_that_was_reverted_by_itself_can_be_retried_but_does_not_return_with_its_flow() {
        let landed = State::OPEN.after(&Change::Close(Resolution::Landed));
        let reverted = landed.unwrap().after(&Change::RevertCommit).unwrap();
        assert_eq!(reverted.after(&Change::Retry), Some(State::OPEN));
        assert_eq!(reverted.after(&Change::LandAgain), None);
        assert_eq!(reverted.after(&Change::RevertCommit), None);
    }

    #[test]
    fn landed_work_stays_closed() {
        let landed = State::OPEN
            .after(&Change::Close(Resolution::Landed))
            .unwrap();
        for change in [
            Change::Lease,
            Change::Release,
            Change::Ship,
            Change::Retry,
            Change::Close(Resolution::Done),
        ] {
            assert_eq!(landed.after(&change), None);
        }
    }
}
