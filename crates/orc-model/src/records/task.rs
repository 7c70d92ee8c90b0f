//! A task, and the selection of tasks that a command is about.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;
use strum::{Display, EnumString};

use crate::agent::Usage;
use crate::conflict::{Conflict, TurnWait};
use crate::names::{Branch, FlowId, PatchSetId, RepoName, TaskId};
use crate::sandbox::{DenialRecord, JobDenials};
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
    /// Whether its author allows it to change what the existing tests expect.
    pub changes_tests: bool,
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
    /// What the sandbox has refused its jobs.
    pub denials: Vec<DenialRecord>,
    /// The task that goes first, while this one waits for its turn on the same files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waits_for_turn: Option<TurnWait>,
    /// The conflict that it has to have reworked.
    #[serde(skip)]
    pub conflict: Option<Conflict>,
    /// How often its finished work has conflicted since a person last sent it back.
    #[serde(skip)]
    pub conflict_count: u32,
    /// The denials that it waits for, if it is held for any.
    #[serde(skip)]
    pub denied: Option<JobDenials>,
    /// Whether a dependency or its parent keeps it from starting.
    #[serde(skip)]
    pub waiting: bool,
    /// Whether the user has taken it, so that it goes to no worker.
    #[serde(skip)]
    pub is_taken: bool,
    /// The lock file that keeps it from landing, if it is held for one.
    #[serde(skip)]
    pub blocking_lock_file: Option<PathBuf>,
    /// The task that it is held for, if that one's work reached only the branch of an abandoned flow.
    #[serde(skip)]
    pub abandoned_dependency: Option<TaskId>,
    /// The number of attempts when a person last sent it back. The limit counts from there.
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
    /// A worker builds on the patch set.
    Work,
    /// A worker builds on the patch set, and ports it by hand if it no longer applies.
    Rework,
    /// The worker is done, and only the checks remain to be run.
    Check,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Note {
    pub at: String,
    pub author: String,
    pub text: String,
}

/// The tasks that a command is about. A field that is `None` excludes no task.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub tasks: Option<Vec<TaskId>>,
    pub flow: Option<FlowId>,
    pub repos: Option<Vec<RepoName>>,
}
