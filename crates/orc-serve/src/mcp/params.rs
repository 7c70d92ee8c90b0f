//! What the methods take. The comments on the fields are what a model reads in the schemas.

use std::num::NonZeroU64;
use std::path::PathBuf;

use orc_model::names::{DecisionId, PatchSetId, RepoName, TaskId, WorktreeId};
use orc_model::policy::Verdict;
use schemars::JsonSchema;
use serde::Deserialize;

macro_rules! params {
    ($(struct $name:ident { $($(#[$meta:meta])* $field:ident: $type:ty,)* })*) => {$(
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name { $($(#[$meta])* pub $field: $type,)* }
    )*};
}

params! {
    struct ListWorktrees {
        /// The `next_cursor` of the page before, or empty for the first page.
        cursor: Option<String>,
        /// At most this many on a page; 200 by default, and up to 1,000.
        limit: Option<usize>,
    }

    struct Create {
        /// Any reference. The id of a ready task takes that task, which then closes with the merge.
        task_id: Option<String>,
        /// The repo to work in. Needed only where the workspace has several.
        repo: Option<RepoName>,
        /// One line, for the subject of the commit that will land. A task that is taken keeps its own.
        title: Option<String>,
    }

    struct InWorktree {
        /// The `id` that `create_worktree` gave.
        worktree_id: WorktreeId,
    }

    struct GetWorktree {
        /// The `id` that `create_worktree` gave.
        worktree_id: WorktreeId,
        /// The `next_cursor` of a patch set, for the next page of its diff.
        cursor: Option<String>,
        /// At most this many bytes of the diff, and up to 200,000.
        limit: Option<usize>,
    }

    struct ReadFile {
        /// The `id` that `create_worktree` gave.
        worktree_id: WorktreeId,
        /// From the top of the worktree.
        path: PathBuf,
        /// The `next_cursor` of the page before, or empty for the first page.
        cursor: Option<String>,
        /// At most this many bytes on a page, and up to 1 MiB.
        limit: Option<usize>,
    }

    struct WriteFile {
        /// The `id` that `create_worktree` gave.
        worktree_id: WorktreeId,
        /// From the top of the worktree.
        path: PathBuf,
        /// The whole new text of the file.
        content: String,
    }

    struct RunCommand {
        /// The `id` that `create_worktree` gave.
        worktree_id: WorktreeId,
        /// A command line for `sh`.
        command: String,
        /// When to stop the command; 60 by default.
        timeout_seconds: Option<NonZeroU64>,
    }

    struct Commit {
        /// The `id` that `create_worktree` gave.
        worktree_id: WorktreeId,
        /// The commit message.
        message: String,
    }

    struct ProposeDiff {
        /// The `id` that `create_worktree` gave.
        worktree_id: WorktreeId,
        /// A unified diff against the worktree's base, with `a/` and `b/` paths.
        diff: String,
        /// What changes and why, for the body of the commit.
        summary: Option<String>,
    }

    struct Submit {
        /// The `id` that `create_worktree` gave.
        worktree_id: WorktreeId,
        /// What changes and why, for the body of the commit.
        summary: Option<String>,
    }

    struct Evaluate {
        /// The `id` that `submit_patch_set` gave.
        patch_set_id: PatchSetId,
    }

    struct Decide {
        /// The latest patch set of a worktree or a task.
        patch_set_id: PatchSetId,
        /// `ship` approves it, `iterate` sends it back, and `reject` ends its task.
        decision: Verdict,
        /// Why; with `iterate`, what has to change.
        rationale: String,
    }

    struct GateMerge {
        /// The `id` that `create_worktree` gave.
        worktree_id: WorktreeId,
        /// The `id` of a `ship` decision, as `evaluate` gives it.
        ship_decision_id: DecisionId,
    }

    struct AddTask {
        /// One line, for the subject of the commit that will land.
        title: String,
        /// What whoever does it should know.
        description: Option<String>,
        /// What must hold when it is done.
        #[serde(default)]
        acceptance: Vec<String>,
        /// From 0, the most urgent, to 4; 2 by default.
        priority: Option<u8>,
        /// The repo to work in; by default the one that the server runs in, or none.
        repo: Option<RepoName>,
        /// The flow on whose branch it lands, instead of the base.
        flow: Option<String>,
        /// The ids of tasks that must close first.
        #[serde(default)]
        depends_on: Vec<TaskId>,
        /// The agent that `orc run` gives it to.
        agent: Option<String>,
    }

    struct ListTasks {
        /// Whether to include closed tasks.
        #[serde(default)]
        all: bool,
        /// Only this repo's tasks.
        repo: Option<RepoName>,
        /// Only this flow's tasks.
        flow: Option<String>,
        /// The `next_cursor` of the page before, or empty for the first page.
        cursor: Option<String>,
        /// At most this many on a page; 200 by default, and up to 1,000.
        limit: Option<usize>,
    }

    struct Status {
        /// Only this flow, by its branch or id.
        flow: Option<String>,
        /// The `next_cursor` of the page before, or empty for the first page.
        cursor: Option<String>,
        /// At most this many items of each list on a page; 200 by default, and up to 1,000.
        limit: Option<usize>,
    }
}
