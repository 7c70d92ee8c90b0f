//! Where a bead stands in its tracker, and what a change of that does to its task.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Bead, MARK};
use crate::task::{Change, Reason, Resolution, State, Status};

/// The words by which `bd` takes the reason for a closing to mean failure.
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

/// Which store looks at a bead, and when.
pub struct Viewer {
    pub store: String,
    pub now: Timestamp,
}

impl Viewer {
    /// The value under [`MARK`] that goes with `status`, for those that would keep orc from a bead.
    pub fn mark(&self, status: &str) -> Option<String> {
        ["in_progress", "blocked"]
            .contains(&status)
            .then(|| format!("{status}@{}", self.store))
    }

    pub fn has_marked(&self, bead: &Bead) -> bool {
        let mark = bead
            .metadata
            .get(MARK)
            .and_then(|mark| mark.as_str()?.split_once('@'));
        mark.is_some_and(|(_, store)| store == self.store)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Free,
    /// Not orc's to run, and why.
    Held(String),
    Closed,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Reaction {
    Apply(Vec<Change>),
    /// orc has landed the task or has it in hand, so the tracker's change does not apply now.
    Keep,
}

impl Bead {
    /// Whether it has stopped holding back the beads that it blocks.
    pub fn is_closed(&self) -> bool {
        ["closed", "tombstone", "pinned"].contains(&&*self.status)
    }

    pub fn has_failed(&self) -> bool {
        let reason = self.close_reason.to_lowercase();
        self.is_closed() && FAILURES.iter().any(|word| reason.contains(word))
    }

    pub fn standing(&self, viewer: &Viewer) -> Standing {
        let is_own = viewer
            .mark(&self.status)
            .is_some_and(|own| self.metadata.get(MARK) == Some(&own.into()));
        let is_deferred = !self.defer_until.is_empty()
            && !self
                .defer_until
                .parse()
                .is_ok_and(|until: Timestamp| until <= viewer.now);
        if self.is_closed() {
            Standing::Closed
        } else if !self.is_work {
            Standing::Held("it is not work for an agent any more".into())
        } else if self.status != "open" && !is_own {
            let with = if self.assignee.is_empty() {
                String::new()
            } else {
                format!(", with {}", self.assignee)
            };
            Standing::Held(format!("it is {} in the tracker{with}", self.status))
        } else if is_deferred {
            Standing::Held(format!(
                "it is deferred until {} in the tracker",
                self.defer_until
            ))
        } else {
            Standing::Free
        }
    }
}

impl Standing {
    /// What to do to a task in `state` whose bead has come to this from `before`.
    pub fn reaction(&self, before: &Self, state: &State) -> Reaction {
        let hold = |why: &String| Change::Hold(Reason::Tracker, why.clone());
        let is_held = state.reason() == Some(Reason::Tracker);
        Reaction::Apply(match (self, state.status) {
            _ if self == before => vec![],
            (Self::Closed, Status::Closed) => vec![],
            (_, Status::Closed) if *before != Self::Closed => vec![],
            (_, Status::Closed) if state.has_landed() => return Reaction::Keep,
            (Self::Free, Status::Closed) => vec![Change::Retry],
            (Self::Held(why), Status::Closed) => vec![Change::Retry, hold(why)],
            (Self::Free, _) if is_held => vec![Change::Release],
            (Self::Free, _) => vec![],
            (Self::Closed, Status::Open | Status::Blocked) => vec![Change::Close(Resolution::Done)],
            (Self::Held(why), status) if is_held || status == Status::Open => vec![hold(why)],
            _ => return Reaction::Keep,
        })
    }
}
