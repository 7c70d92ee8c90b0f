//! What the store holds, in the shapes that `--json` prints.

mod check;
mod event;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use strum::{Display, EnumString};

pub use self::check::{CheckEnd, CheckResult, CheckRun};
pub use self::event::{Event, EventKind};
use crate::agent::Usage;
use crate::commit_message;
use crate::commit_message::{PATCH_SET_TRAILER, TASK_TRAILER};
use crate::config::Autonomy;
use crate::names::{
    AttemptId, Branch, DecisionId, FlowId, Oid, Owner, PatchSetId, RepoName, SavedId, TaskId,
    WorktreeId,
};
use crate::policy::Verdict;
use crate::task::State;
use crate::task_kind::TaskKind;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Task {
    pub id: TaskId,
    pub title: String,
    pub description: String,
    #[serde(flatten)]
    pub state: State,
    pub priority: u8,
    pub repo: Option<RepoName>,
    pub flow: Option<FlowId>,
    pub parent: Option<TaskId>,
    pub depends_on: Vec<TaskId>,
    pub notes: Vec<Note>,
    pub acceptance: Vec<String>,
    pub touchpoints: Vec<String>,
    pub slice: Option<u32>,
    pub agent: Option<String>,
    /// The branch that it lands on outside a flow, where that is not its repo's base.
    pub base: Option<Branch>,
    /// Free keys and values, as beads have them.
    pub metadata: serde_json::Map<String, serde_json::Value>,
    pub created_at: String,
    pub updated_at: String,
    pub attempts: u32,
    /// Of all its attempts.
    pub usage: Usage,
    /// Its latest work.
    pub patch_set: Option<PatchSetId>,
    #[serde(skip)]
    pub waiting: bool,
    #[serde(skip)]
    pub attempts_before: u32,
    #[serde(skip)]
    pub next_step: Step,
    #[serde(skip)]
    pub kind: TaskKind,
}

/// What the next lease of a task does with its latest patch set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Step {
    /// A worker builds on it.
    Work,
    /// The same, and the worker carries it over by hand if it no longer applies.
    Rework,
    /// The worker is done, and only the checks are owed.
    Check,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Note {
    pub at: String,
    pub author: String,
    pub text: String,
}

/// Which tasks a command is about. An absent part leaves none out.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub tasks: Option<Vec<TaskId>>,
    pub flow: Option<FlowId>,
    pub repos: Option<Vec<RepoName>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FlowStatus {
    InProgress,
    PartlyLanded,
    Completed,
    Abandoned,
}

/// Numbered as the registry counts them.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    JsonSchema,
    Display,
    EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    #[default]
    Triage = 1,
    Rfc = 2,
    Plan = 3,
    Start = 4,
    Implement = 5,
    Qa = 6,
    Ship = 7,
    Address = 8,
    Cleanup = 9,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Flow {
    pub id: FlowId,
    pub branch: Branch,
    pub status: FlowStatus,
    pub phase: Phase,
    /// In merge order.
    #[serde(rename = "repos", serialize_with = "repo_names")]
    #[schemars(with = "Vec<RepoName>")]
    pub parts: Vec<Part>,
    pub title: Option<String>,
    /// The SHA-256 of the cross-repo contract, as it was frozen.
    pub contract_hash: Option<String>,
    pub created_at: String,
    pub updated_at: String,
    #[serde(skip)]
    pub suffix: Option<String>,
    /// The name of its folders under `.orc`.
    #[serde(skip)]
    pub folder: String,
    #[serde(skip)]
    pub starter: Option<Owner>,
    #[serde(skip)]
    pub context: String,
    #[serde(skip)]
    pub contract: Option<String>,
}

fn repo_names<S: Serializer>(parts: &[Part], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(parts.iter().map(|part| &part.repo))
}

impl Flow {
    pub fn is_live(&self) -> bool {
        matches!(
            self.status,
            FlowStatus::InProgress | FlowStatus::PartlyLanded
        )
    }

    pub fn part(&self, repo: &RepoName) -> Option<&Part> {
        self.parts.iter().find(|part| part.repo == *repo)
    }

    /// The parts whose branch and worktree are still there.
    pub fn standing(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| !part.cleaned)
    }
}

/// A flow in one of its repos.
#[derive(Clone, Debug)]
pub struct Part {
    pub repo: RepoName,
    pub branch: Branch,
    pub base: Branch,
    /// From the root of the workspace.
    pub worktree: PathBuf,
    pub start: Oid,
    pub adopted: Option<Oid>,
    pub landed: Option<Oid>,
    /// Whether what had landed has been taken off the base again.
    pub reverted: bool,
    pub cleaned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Ok,
    Decomposed,
    Error,
    Malformed,
    Timeout,
    /// Stopped from outside, at no cost in attempts.
    Interrupted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Worker,
    /// This and the rest only read. Their runs cost money, and none of the task's attempts.
    Reviewer,
    Planner,
    Investigator,
    Qa,
}

#[derive(Clone, Debug, Serialize)]
pub struct Attempt {
    pub id: AttemptId,
    pub task: TaskId,
    pub number: u32,
    pub agent: String,
    pub role: Role,
    pub autonomy: Autonomy,
    /// `None` while it runs.
    pub outcome: Option<Outcome>,
    pub usage: Usage,
    pub started_at: String,
    pub ended_at: Option<String>,
    #[serde(skip)]
    pub owner: Owner,
    #[serde(skip)]
    pub slot: Option<PathBuf>,
    #[serde(skip)]
    pub base: Option<Oid>,
    #[serde(skip)]
    pub unsaved: bool,
    pub session: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PatchSet {
    pub id: PatchSetId,
    pub task: Option<TaskId>,
    pub flow: Option<FlowId>,
    pub attempt: Option<AttemptId>,
    pub repo: RepoName,
    pub base: Oid,
    pub head: Oid,
    pub files: Vec<String>,
    pub summary: String,
    pub checks: Vec<CheckResult>,
    pub created_at: String,
}

impl PatchSet {
    /// Returns the message of the commit that lands it for `task`.
    pub fn commit_message(&self, task: &Task) -> String {
        let trailers = [
            (TASK_TRAILER, task.id.as_str()),
            (PATCH_SET_TRAILER, self.id.as_str()),
        ];
        commit_message::compose(
            &task.title,
            &commit_message::agent_text(&self.summary),
            &trailers,
        )
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Decision {
    pub id: DecisionId,
    pub patch_set: PatchSetId,
    #[serde(rename = "decision")]
    pub verdict: Verdict,
    pub author: String,
    pub by_person: bool,
    pub why: String,
    pub at: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Saved {
    pub id: SavedId,
    pub repo: RepoName,
    #[serde(rename = "ref")]
    pub git_ref: String,
    pub commit: Oid,
    pub task: Option<TaskId>,
    pub flow: Option<FlowId>,
    pub reason: String,
    pub at: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum WorktreeStatus {
    Active,
    // The work is on a flow's branch, and the base does not have it yet.
    OnBranch,
    Merged,
    Rejected,
    Cleaned,
}

/// An MCP client's tree.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Worktree {
    pub id: WorktreeId,
    pub path: PathBuf,
    /// In the tree's private git directory.
    pub branch: Branch,
    pub status: WorktreeStatus,
    pub created_at: String,
    pub repo: RepoName,
    /// The reference that the client gave.
    pub task_id: Option<String>,
    /// The task that its work belongs to.
    pub task: TaskId,
    pub base: Oid,
    #[serde(skip)]
    pub autonomy: Autonomy,
    #[serde(skip)]
    pub owns_task: bool,
    #[serde(skip)]
    pub slot: PathBuf,
}

#[derive(Clone)]
pub struct RemoteJob {
    pub id: String,
    /// The attempt's id, or the key of the checks.
    pub purpose: String,
    pub owner: Owner,
    pub secret: String,
}

impl Attempt {
    pub fn label(&self) -> String {
        match self.role {
            Role::Worker => format!("attempt {}", self.number),
            Role::Reviewer => format!("the review of attempt {}", self.number),
            role => format!("the {role}'s run"),
        }
    }
}
