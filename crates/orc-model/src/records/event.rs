//! The entries in the history of a task or a flow.

use std::fmt;

use serde::{Serialize, Serializer};
use strum::{EnumString, IntoStaticStr};

use crate::names::TaskId;
use crate::task::{Reason, Resolution};

#[derive(Clone, Debug, Serialize)]
pub struct Event {
    pub at: String,
    /// The task that the event is about, or `None` if it is about a flow as a whole.
    pub task: Option<TaskId>,
    pub kind: EventKind,
    pub message: String,
}

/// What an event records. The store and `--json` both hold the text that `Display` gives.
#[derive(Clone, Debug, PartialEq, Eq, IntoStaticStr, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum EventKind {
    /// A task was created.
    Created,
    /// A task's title, description or criteria were replaced.
    Edited,
    /// A task was given a flow branch of its own.
    Flow,
    /// A worktree was created for an MCP client.
    Worktree,
    /// An agent was started.
    Attempt,
    /// A remote job was placed on a node.
    Placed,
    /// A worker reported a status through `bd`.
    Worker,
    /// An agent ended.
    Result,
    /// Work was recorded as a patch set.
    PatchSet,
    /// Files that git ignores were left out of a patch set.
    Ignored,
    /// A git hook changed a patch set.
    Hook,
    /// A regression test failed without the fix, as it should.
    Red,
    /// The checks ran on a patch set.
    Checks,
    /// The sandbox refused a job something.
    Denied,
    /// A decision was made on a patch set.
    Decision,
    /// A task entered the landing queue.
    Queued,
    /// A task became open again.
    Reopened,
    /// A task began to wait for a person. Its text is `held:<reason>`.
    #[strum(disabled)]
    Held(Reason),
    /// A task was closed. Its text is `closed:<resolution>`.
    #[strum(disabled)]
    Closed(Resolution),
    /// A flow, or a task with its flow, was taken off the base branch again.
    Reverted,
    /// A reverted task landed again with its flow.
    LandedAgain,
    /// A flow's branches and worktrees were created.
    Started,
    /// A flow's status changed.
    Status,
    /// A flow entered another phase.
    Phase,
    /// A flow's plan was read again.
    Plan,
    /// QA ran on a flow.
    Qa,
    /// A flow's branch was rebuilt without commits that the remote has withdrawn.
    Replayed,
    /// A pull request was opened or changed its state.
    Pull,
    /// A flow got another base branch in one repo.
    Retargeted,
    /// A merge that the forge made of unchecked trees passed the checks afterwards.
    MergeChecked,
    /// A flow landed on a local branch.
    Landed,
    /// A flow's landing was pushed.
    Pushed,
    /// A repo was dropped from a flow. The message is the repo's name.
    Dropped,
    /// A flow's branch and worktree were removed from one repo. The message is the repo's name.
    Cleaned,
    /// A kind that another version of orc has stored. It is shown as it is.
    #[strum(disabled)]
    Unknown(String),
}

impl From<String> for EventKind {
    fn from(text: String) -> Self {
        let known = match text.split_once(':') {
            Some(("held", reason)) => reason.parse().map(Self::Held),
            Some(("closed", resolution)) => resolution.parse().map(Self::Closed),
            _ => text.parse(),
        };
        known.unwrap_or(Self::Unknown(text))
    }
}

impl fmt::Display for EventKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Held(reason) => write!(f, "held:{reason}"),
            Self::Closed(resolution) => write!(f, "closed:{resolution}"),
            Self::Unknown(text) => f.write_str(text),
            simple => f.write_str(simple.into()),
        }
    }
}

impl Serialize for EventKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kinds_keep_their_stored_text() {
        for (text, kind) in [
            ("patch_set", EventKind::PatchSet),
            ("merge_checked", EventKind::MergeChecked),
            ("qa", EventKind::Qa),
            ("held:no_change", EventKind::Held(Reason::NoChange)),
            ("closed:landed", EventKind::Closed(Resolution::Landed)),
            ("held:later", EventKind::Unknown("held:later".into())),
            ("held", EventKind::Unknown("held".into())),
        ] {
            assert_eq!(EventKind::from(text.to_owned()), kind);
            assert_eq!(serde_json::to_value(&kind).unwrap(), text);
        }
    }
}
