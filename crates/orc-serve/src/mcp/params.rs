//! The parameters of each method. A model reads the comments on their fields in the schemas.

use std::num::NonZeroU64;
use std::path::PathBuf;

use orc_model::names::{DecisionId, PatchSetId, RepoName, TaskId, WorktreeId};
use orc_model::policy::Verdict;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// The ids that any call may name, which are read before its own parameters are parsed.
#[derive(Clone, Default, Deserialize)]
pub struct NamedIds {
    pub worktree_id: Option<WorktreeId>,
    pub patch_set_id: Option<PatchSetId>,
    pub task_id: Option<TaskId>,
}

impl NamedIds {
    /// Returns no ids for malformed arguments, since that call will be refused anyway.
    pub fn of(arguments: &Value) -> Self {
        Self::deserialize(arguments).unwrap_or_default()
    }
}

/// The `cursor` and `limit` of a call that returns a list.
#[derive(Default, Deserialize)]
pub struct PageRequest {
    pub cursor: Option<String>,
    pub limit: Option<usize>,
}

impl PageRequest {
    pub fn of(arguments: &Value) -> Self {
        Self::deserialize(arguments).unwrap_or_default()
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListWorktrees {
    /// The `next_cursor` of the previous page, or empty for the first page.
    pub cursor: Option<String>,
    /// At most this many on a page; 200 by default, and up to 1,000.
    pub limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Create {
    /// Any reference. The id of a ready task takes that task, which then closes with the merge.
    pub task_id: Option<String>,
    /// The repo to work in. Needed only where the workspace has several.
    pub repo: Option<RepoName>,
    /// One line, for the subject of the commit that will land. A task that is taken keeps its own.
    pub title: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InWorktree {
    /// The `id` that `create_worktree` returned.
    pub worktree_id: WorktreeId,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetWorktree {
    /// The `id` that `create_worktree` returned.
    pub worktree_id: WorktreeId,
    /// The `next_cursor` of a patch set, for the next page of its diff.
    pub cursor: Option<String>,
    /// At most this many bytes of the diff, and up to 200,000.
    pub limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadFile {
    /// The `id` that `create_worktree` returned.
    pub worktree_id: WorktreeId,
    /// The path, relative to the top of the worktree.
    pub path: PathBuf,
    /// The `next_cursor` of the previous page, or empty for the first page.
    pub cursor: Option<String>,
    /// At most this many bytes on a page, and up to 1 MiB.
    pub limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WriteFile {
    /// The `id` that `create_worktree` returned.
    pub worktree_id: WorktreeId,
    /// The path, relative to the top of the worktree.
    pub path: PathBuf,
    /// The whole new text of the file.
    pub content: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunCommand {
    /// The `id` that `create_worktree` returned.
    pub worktree_id: WorktreeId,
    /// A command line for `sh`.
    pub command: String,
    /// When to stop the command; 60 by default.
    pub timeout_seconds: Option<NonZeroU64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Commit {
    /// The `id` that `create_worktree` returned.
    pub worktree_id: WorktreeId,
    /// The commit message.
    pub message: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProposeDiff {
    /// The `id` that `create_worktree` returned.
    pub worktree_id: WorktreeId,
    /// A unified diff against the worktree's base, with `a/` and `b/` paths.
    pub diff: String,
    /// What changes and why, for the body of the commit.
    pub summary: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Submit {
    /// The `id` that `create_worktree` returned.
    pub worktree_id: WorktreeId,
    /// What changes and why, for the body of the commit.
    pub summary: Option<String>,
    /// The existing tests that the task requires you to change. A reviewer then decides on them.
    #[serde(default)]
    pub changed_tests: Vec<String>,
    /// Why those tests have to change.
    pub reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Evaluate {
    /// The `id` that `submit_patch_set` returned.
    pub patch_set_id: PatchSetId,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Decide {
    /// The latest patch set of a worktree or a task.
    pub patch_set_id: PatchSetId,
    /// `ship` approves it, `iterate` sends it back, and `reject` ends its task.
    pub decision: Verdict,
    /// Why; with `iterate`, what has to change.
    pub rationale: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GateMerge {
    /// The `id` that `create_worktree` returned.
    pub worktree_id: WorktreeId,
    /// The `id` of a `ship` decision, as `evaluate` gives it.
    pub ship_decision_id: DecisionId,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddTask {
    /// One line, for the subject of the commit that will land.
    pub title: String,
    /// What whoever does it should know.
    pub description: Option<String>,
    /// What must hold when it is done.
    #[serde(default)]
    pub acceptance: Vec<String>,
    /// From 0, the most urgent, to 4; 2 by default.
    pub priority: Option<u8>,
    /// The repo to work in; by default the one that the server runs in, or none.
    pub repo: Option<RepoName>,
    /// The flow on whose branch it lands, instead of the base.
    pub flow: Option<String>,
    /// The ids of tasks that must close first.
    #[serde(default)]
    pub depends_on: Vec<TaskId>,
    /// The agent that `orc run` gives it to.
    pub agent: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AnswerTask {
    /// The id of the task whose worker has asked.
    pub task_id: TaskId,
    /// The answer, which the worker gets as it is.
    pub message: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditTask {
    /// The id of the task.
    pub task_id: TaskId,
    /// Its new title. Only a reviewer may change it.
    pub title: Option<String>,
    /// Its whole description, which has to begin with the present one unless you are the reviewer.
    pub description: Option<String>,
    /// All its criteria, including the present ones unless you are the reviewer.
    pub acceptance: Option<Vec<String>>,
    /// From 0, the most urgent, to 4.
    pub priority: Option<u8>,
    /// All the tasks that must close first, including the present ones unless you are the reviewer.
    pub depends_on: Option<Vec<TaskId>>,
    /// The agent that `orc run` gives it to.
    pub agent: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OneTask {
    /// The id of the task.
    pub task_id: TaskId,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListTasks {
    /// Whether to include closed tasks.
    #[serde(default)]
    pub all: bool,
    /// Only this repo's tasks.
    pub repo: Option<RepoName>,
    /// Only this flow's tasks.
    pub flow: Option<String>,
    /// The `next_cursor` of the previous page, or empty for the first page.
    pub cursor: Option<String>,
    /// At most this many on a page; 200 by default, and up to 1,000.
    pub limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Status {
    /// Only this flow, by its branch or id.
    pub flow: Option<String>,
    /// The `next_cursor` of the previous page, or empty for the first page.
    pub cursor: Option<String>,
    /// At most this many items of each list on a page; 200 by default, and up to 1,000.
    pub limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Report {
    /// When the period begins, such as `8h`, `yesterday` or `2026-03-01T18:00:00Z`; `24h` by default. For later pages, pass the `since` of the first.
    pub since: Option<String>,
    /// The `next_cursor` of the previous page, or empty for the first page.
    pub cursor: Option<String>,
    /// At most this many items of each list on a page; 200 by default, and up to 1,000.
    pub limit: Option<usize>,
}
