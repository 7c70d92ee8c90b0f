//! Describes what a forge reports about a pull request: its state, its CI and its reviews.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, EnumString, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PullState {
    Open,
    Merged,
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CheckState {
    Pending,
    Passed,
    Failed,
    /// The job was stopped before it had a result, which says nothing about the code.
    Cancelled,
}

/// The latest result of a commit status or a CI job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub name: String,
    pub state: CheckState,
    pub url: Option<String>,
    /// Whatever the forge has on why it failed.
    pub details: String,
    /// Whether the base's protection names this check.
    #[serde(default)]
    pub required: bool,
    /// The id under which the forge keeps the job's log. A commit status has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job_id: Option<u64>,
}

impl Check {
    /// Returns a check that is not required, and of which nothing more is known.
    pub fn new(name: String, state: CheckState) -> Self {
        Self {
            name,
            state,
            url: None,
            details: String::new(),
            required: false,
            job_id: None,
        }
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reviews {
    /// There is no review, and the forge requires none.
    #[default]
    NotRequired,
    Awaited,
    Approved,
    ChangesRequested,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Readiness {
    /// A required check that has not reported yet is listed as pending.
    pub checks: Vec<Check>,
    pub reviews: Reviews,
    /// Whether the base takes only branches that are up to date, and this one is not.
    #[serde(default)]
    pub behind: bool,
    /// Whether the pull request is in the forge's merge queue.
    #[serde(default)]
    pub queued: bool,
    /// The URLs of the open issues and pull requests that have to close before this one can merge.
    #[serde(default)]
    pub blocked_by: Vec<String>,
}

impl Readiness {
    /// Returns the checks that decide whether the pull request may merge.
    ///
    /// Those are the ones that the base requires. A base that requires none has not said which are
    /// optional, so there every check counts unless it was cancelled. `own_status` is the commit
    /// status that orc sets itself, which is no CI.
    pub fn deciding_checks(&self, own_status: &str) -> Vec<&Check> {
        let mut checks: Vec<&Check> = self.checks.iter().collect();
        checks.retain(|check| check.name != own_status);
        if checks.iter().any(|check| check.required) {
            checks.retain(|check| check.required);
        } else {
            checks.retain(|check| check.state != CheckState::Cancelled);
        }
        checks
    }
}
