//! The linked worktrees in which the user works on tasks.

use std::path::PathBuf;

use orc_model::error::Result;
use orc_model::names::{Branch, Oid, PatchSetId, RepoName, TaskId};
use orc_model::submission::Submission;
use rusqlite::{Row, params};

use crate::Db;
use crate::row::{Columns, to_json};

#[derive(Clone, Debug)]
pub struct TaskWorktree {
    pub task: TaskId,
    /// Names the folder in the pool that holds the home of its `setup`.
    pub id: String,
    pub repo: RepoName,
    pub branch: Branch,
    /// It is relative to the root of the workspace.
    pub path: PathBuf,
    /// The commit of the target on which `start` was built, if that is known.
    pub base: Option<Oid>,
    /// The commit at which orc created the branch.
    pub start: Oid,
    /// The files as orc left them, which differ from `start` if they have a conflict. It is `None`
    /// until the worktree is ready.
    pub prepared_tree: Option<Oid>,
    /// The user's last commit that has gone into a patch set.
    pub submitted: Option<Oid>,
}

fn read_task_worktree(row: &Row) -> rusqlite::Result<TaskWorktree> {
    Ok(TaskWorktree {
        task: row.text("task")?,
        id: row.get("id")?,
        repo: row.text("repo")?,
        branch: row.text("branch")?,
        path: row.text("path")?,
        base: row.optional_text("base")?,
        start: row.text("start")?,
        prepared_tree: row.optional_text("prepared_tree")?,
        submitted: row.optional_text("submitted")?,
    })
}

impl Db<'_> {
    /// Stores the worktree, in place of any other of the same task.
    pub fn put_task_worktree(&self, worktree: &TaskWorktree) -> Result<()> {
        self.execute(
            "REPLACE INTO task_worktrees VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                worktree.task.as_str(),
                worktree.id,
                worktree.repo.as_str(),
                worktree.branch.as_str(),
                worktree.path.to_string_lossy(),
                worktree.base.as_ref().map(Oid::as_str),
                worktree.start.as_str(),
                worktree.prepared_tree.as_ref().map(Oid::as_str),
                worktree.submitted.as_ref().map(Oid::as_str)
            ],
        )
    }

    pub fn task_worktree(&self, task: &TaskId) -> Result<Option<TaskWorktree>> {
        let sql = "SELECT * FROM task_worktrees WHERE task = ?";
        self.one(sql, [task.as_str()], read_task_worktree)
    }

    /// Returns the tasks that have a worktree, although the user no longer has them.
    pub fn tasks_with_leftover_worktree(&self) -> Result<Vec<TaskId>> {
        let sql = "SELECT task FROM task_worktrees JOIN tasks ON tasks.id = task WHERE NOT taken";
        self.names(sql, [])
    }

    pub fn forget_task_worktree(&self, task: &TaskId) -> Result<()> {
        self.execute("DELETE FROM task_worktrees WHERE task = ?", [task.as_str()])
    }

    /// Lets workers have a task again that the user has taken. The caller then changes its state.
    pub fn hand_back(&self, task: &TaskId) -> Result<()> {
        self.execute("UPDATE tasks SET taken = 0 WHERE id = ?", [task.as_str()])
    }

    pub fn set_submission(&self, id: &PatchSetId, submission: &Submission) -> Result<()> {
        let sql = "UPDATE patch_sets SET submission = ? WHERE id = ?";
        self.execute(sql, [&to_json(submission), id.as_str()])
    }
}
