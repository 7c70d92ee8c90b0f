//! The arguments and the result of `orc qa`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use orc_model::names::{Branch, Oid, RepoName};
use orc_model::records::Task;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::workspace::RepoChoice;

#[derive(Debug, Default)]
pub struct Request {
    /// Narrows the repos whose own checks run. The verdict of a narrowed run does not move the flow
    /// on.
    pub repos: RepoChoice,
    /// Has an agent test the acceptance criteria, whatever the configuration says.
    pub walk: bool,
    pub agent: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Pass,
    Fail,
    /// There was nothing to run.
    Unchecked,
}

impl Verdict {
    /// Returns the verdict that `steps` add up to. With no step, nothing was checked, which is not
    /// a pass.
    pub(super) fn of(steps: &[Step]) -> Self {
        if steps.is_empty() {
            Self::Unchecked
        } else if steps.iter().all(|step| step.passed) {
            Self::Pass
        } else {
            Self::Fail
        }
    }
}

/// What a step tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    /// One of a repo's own checks.
    Check,
    /// Whether the services start.
    Service,
    /// A check across the repos.
    Across,
    /// An acceptance criterion, which an agent tests.
    Acceptance,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub kind: Kind,
    pub repo: Option<RepoName>,
    /// The command, or the acceptance criterion.
    pub name: String,
    pub passed: bool,
    /// How it failed, or what the agent saw.
    pub detail: String,
    pub log: Option<PathBuf>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    pub flow: Branch,
    pub verdict: Verdict,
    /// The commits that were checked: each branch of the flow, merged with what has been fetched.
    pub commits: BTreeMap<RepoName, Oid>,
    pub steps: Vec<Step>,
    pub evidence: PathBuf,
    pub at: String,
    /// The tasks that are to fix its failures.
    #[serde(skip_deserializing)]
    pub tasks: Vec<Task>,
}

impl Report {
    pub(super) fn failed_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| !step.passed)
    }
}
