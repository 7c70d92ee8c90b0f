//! The state of a bead in its tracker, and what a change of that does to its task.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::bead::Bead;
use super::fields::MARK;
use crate::task::{Change, Reason, Resolution, State, Status};

/// If a bead's close reason has one of these words, `bd` treats the bead as failed.
const FAILURES: &[&str] = &[
    "abandoned",
    "aborted",
    "blocked",
    "canceled",
    "cancelled",
    "error",
    "failed",
    "rejected",
    "timeout",
    "won't fix",
    "wontfix",
];

/// The id of this workspace's store and the current time.
///
/// Both decide whether orc may work on a bead: another store may have claimed it, or it may be
/// deferred until later.
pub struct Viewer {
    pub store: String,
    pub now: Timestamp,
}

impl Viewer {
    /// Returns the value of [`MARK`] that orc writes together with `status`.
    ///
    /// Only a status that would otherwise keep orc away from the bead gets a mark.
    pub fn mark(&self, status: &str) -> Option<String> {
        match status {
            "in_progress" | "blocked" => Some(format!("{status}@{}", self.store)),
            _ => None,
        }
    }

    /// Returns the name under which this store claims beads. Each store has its own, since `bd`
    /// lets the same name claim a bead twice.
    pub fn actor(&self) -> String {
        format!("orc-{}", self.store)
    }

    /// Returns whether `bead` is assigned to this store.
    pub fn has_claimed(&self, bead: &Bead) -> bool {
        bead.assignee == self.actor()
    }

    /// Returns whether this store wrote the mark that `bead` has.
    pub fn has_marked(&self, bead: &Bead) -> bool {
        let Some(Value::String(mark)) = bead.metadata.get(MARK) else {
            return false;
        };
        mark.split_once('@')
            .is_some_and(|(_status, store)| store == self.store)
    }
}

/// Whether the tracker lets orc work on a bead.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Free,
    /// orc must not run it, for this reason.
    Held(String),
    Closed,
}

/// What happens to a task when its bead changes in the tracker.
#[derive(Debug, PartialEq, Eq)]
pub enum Reaction {
    Apply(Vec<Change>),
    /// orc has landed the task or is working on it, so the tracker's change does not apply now.
    Keep,
}

impl Bead {
    /// Returns whether it has stopped holding back the beads that it blocks.
    pub fn is_closed(&self) -> bool {
        matches!(self.status.as_str(), "closed" | "tombstone" | "pinned")
    }

    pub fn has_failed(&self) -> bool {
        let reason = self.close_reason.to_lowercase();
        self.is_closed() && FAILURES.iter().any(|word| reason.contains(word))
    }

    /// Returns whether the tracker lets orc work on this bead, and if not, why.
    pub fn standing(&self, viewer: &Viewer) -> Standing {
        if self.is_closed() {
            return Standing::Closed;
        }
        if !self.is_work {
            return Standing::Held("it is not work for an agent any more".into());
        }
        if self.status != "open" && !self.status_was_set_by(viewer) {
            let mut reason = format!("it is {} in the tracker", self.status);
            if !self.assignee.is_empty() {
                reason += &format!(", with {}", self.assignee);
            }
            return Standing::Held(reason);
        }
        if self.is_deferred_at(viewer.now) {
            let until = &self.defer_until;
            return Standing::Held(format!("it is deferred until {until} in the tracker"));
        }
        Standing::Free
    }

    fn status_was_set_by(&self, viewer: &Viewer) -> bool {
        if self.status == "in_progress" && viewer.has_claimed(self) {
            return true;
        }
        viewer
            .mark(&self.status)
            .is_some_and(|mark| self.metadata.get(MARK) == Some(&mark.into()))
    }

    fn is_deferred_at(&self, now: Timestamp) -> bool {
        match self.defer_until.parse::<Timestamp>() {
            Ok(until) => now < until,
            // A date that cannot be read defers the bead for ever.
            Err(_) => !self.defer_until.is_empty(),
        }
    }
}

impl Standing {
    /// Returns what to do to a task in `state` whose bead has changed from `before` to `self`.
    pub fn reaction(&self, before: &Self, state: &State) -> Reaction {
        if self == before {
            Reaction::Apply(Vec::new())
        } else if state.status == Status::Closed {
            self.reaction_of_closed_task(before, state)
        } else {
            self.reaction_of_unclosed_task(state)
        }
    }

    /// A closed task is opened again only if its bead was reopened and its work has not landed.
    fn reaction_of_closed_task(&self, before: &Self, state: &State) -> Reaction {
        match self {
            Self::Closed => Reaction::Apply(Vec::new()),
            _ if *before != Self::Closed => Reaction::Apply(Vec::new()),
            _ if state.has_landed() => Reaction::Keep,
            Self::Free => Reaction::Apply(vec![Change::Retry]),
            Self::Held(why) => Reaction::Apply(vec![Change::Retry, hold(why)]),
        }
    }

    fn reaction_of_unclosed_task(&self, state: &State) -> Reaction {
        let is_held_by_tracker = state.reason() == Some(Reason::Tracker);
        match self {
            Self::Free if is_held_by_tracker => Reaction::Apply(vec![Change::Release]),
            Self::Free => Reaction::Apply(Vec::new()),
            Self::Closed if matches!(state.status, Status::Open | Status::Blocked) => {
                Reaction::Apply(vec![Change::Close(Resolution::Done)])
            }
            Self::Held(why) if is_held_by_tracker || state.status == Status::Open => {
                Reaction::Apply(vec![hold(why)])
            }
            Self::Closed | Self::Held(_) => Reaction::Keep,
        }
    }
}

fn hold(why: &str) -> Change {
    Change::Hold(Reason::Tracker, why.into())
}
