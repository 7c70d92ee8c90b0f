//! A task's states, and the one place where they change.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

use crate::error::{Code, Error, Result};
use crate::limits;

pub const DEFAULT_PRIORITY: u8 = 2;
const MAX_TITLE: usize = limits::TITLE.max;

/// A title is a commit's subject and a variable's value, so it is one plain line.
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
    /// It has landed with its flow, and the flow has been taken off the base again.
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
    /// The task's tree could not be made ready, or its work could not be read back.
    Setup,
    /// The gate could not make or land the commit, as when signing fails.
    Gate,
    /// A task that this one depends on was rejected or given up.
    Dependency,
    /// Its bead is someone else's, or is blocked or deferred in the tracker.
    Tracker,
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
}

/// Something that happens to a task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Lease,
    /// Back to the ready tasks: after an `iterate`, or an interruption.
    Release,
    Ship,
    /// Stops until a person acts.
    Hold(Reason, String),
    Retry,
    Close(Resolution),
    /// Closes the task without its work being done.
    GiveUp,
}

impl State {
    pub const OPEN: Self = Self {
        status: Status::Open,
        resolution: None,
        given_up: false,
        attention: None,
    };

    pub fn reason(&self) -> Option<Reason> {
        self.attention.as_ref().map(|attention| attention.code)
    }

    /// Tells whether the task has closed with its work undone, because it was rejected or given up.
    pub fn is_undone(&self) -> bool {
        self.given_up || self.resolution == Some(Resolution::Rejected)
    }

    /// Tells whether the task's commit is on its target. That of a reverted task is still on its flow's branch.
    pub fn has_landed(&self) -> bool {
        matches!(
            self.resolution,
            Some(Resolution::Landed | Resolution::Reverted)
        )
    }

    /// The state after `change`, or `None` where it cannot happen.
    pub fn after(&self, change: &Change) -> Option<Self> {
        use Status::*;
        let plain = |status| {
            Some(Self {
                status,
                ..Self::OPEN
            })
        };
        match (self.status, change) {
            (Open, Change::Lease) if self.attention.is_none() => plain(InProgress),
            (InProgress | Review | Queued | Blocked, Change::Release) => plain(Open),
            (InProgress | Review | Queued | Blocked, Change::Ship) => plain(Queued),
            (Open, Change::Release | Change::Ship) if self.reason() == Some(Reason::Malformed) => {
                plain(if *change == Change::Ship {
                    Queued
                } else {
                    Open
                })
            }
            (Open, Change::Hold(Reason::Worker, _)) if self.attention.is_none() => Self {
                status: InProgress,
                ..Self::OPEN
            }
            .after(change),
            (InProgress | Queued, Change::Hold(code, message)) => Some(Self {
                status: match code {
                    Reason::Decision => Review,
                    Reason::Checkout => Queued,
                    Reason::Malformed | Reason::Dependency => Open,
                    _ => Blocked,
                },
                attention: Some(Attention {
                    code: *code,
                    message: message.clone(),
                }),
                ..Self::OPEN
            }),
            (Open | Blocked, Change::Hold(code @ Reason::Tracker, message)) => {
                let attention = Some(Attention {
                    code: *code,
                    message: message.clone(),
                });
                Some(Self {
                    status: Blocked,
                    attention,
                    ..Self::OPEN
                })
            }
            (Blocked, Change::Retry) => plain(Open),
            (Open, Change::Retry) if self.attention.is_some() => plain(Open),
            (Closed, Change::Retry) if !self.has_landed() => plain(Open),
            (Closed, Change::Close(_) | Change::GiveUp) => None,
            (_, Change::GiveUp) => Some(Self {
                status: Closed,
                resolution: Some(Resolution::Done),
                given_up: true,
                attention: None,
            }),
            (_, Change::Close(resolution)) => Some(Self {
                status: Closed,
                resolution: Some(*resolution),
                ..Self::OPEN
            }),
            _ => None,
        }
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
