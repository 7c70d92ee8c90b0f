//! The reverts of single tasks.

use orc_model::error::Result;
use orc_model::names::{Branch, FlowId, Oid, PatchSetId, RepoName, TaskId};
use orc_model::records::Task;
use orc_model::task::Change;
use orc_model::task_kind::TaskKind;
use rusqlite::{Row, params};

use crate::Db;
use crate::row::Columns;

/// What is to become of a task once its revert has landed.
#[derive(Clone, Debug)]
pub struct TaskRevert {
    pub task: TaskId,
    pub reopens: bool,
    pub author: String,
    /// The note that tells the next worker why.
    pub note: String,
    /// The flow and the base with which the task lands where the revert is, if it runs again.
    pub next_flow: Option<FlowId>,
    pub next_base: Option<Branch>,
}

fn read_task_revert(row: &Row) -> rusqlite::Result<TaskRevert> {
    Ok(TaskRevert {
        task: row.text("task")?,
        reopens: row.get("reopens")?,
        author: row.get("author")?,
        note: row.get("note")?,
        next_flow: row.optional_text("next_flow")?,
        next_base: row.optional_text("next_base")?,
    })
}

impl Db<'_> {
    /// Records that `patch_set` reverts a task. The task does not change until that has landed.
    pub fn add_task_revert(&self, patch_set: &PatchSetId, revert: &TaskRevert) -> Result<()> {
        self.execute(
            "INSERT INTO task_reverts VALUES (?, ?, ?, ?, ?, ?, ?, 0)",
            params![
                patch_set.as_str(),
                revert.task.as_str(),
                revert.reopens,
                revert.author,
                revert.note,
                revert.next_flow.as_ref().map(FlowId::as_str),
                revert.next_base.as_ref().map(Branch::as_str)
            ],
        )
    }

    /// Marks the task that `patch_set` reverts, if there is one, and reopens it if that was asked
    /// for. `place` says where the revert is.
    pub fn finish_task_revert(&self, patch_set: &PatchSetId, place: &str) -> Result<()> {
        let sql = "SELECT * FROM task_reverts WHERE patch_set = ? AND NOT made";
        let Some(revert) = self.one(sql, [patch_set.as_str()], read_task_revert)? else {
            return Ok(());
        };
        let sql = "UPDATE task_reverts SET made = 1 WHERE patch_set = ?";
        self.execute(sql, [patch_set.as_str()])?;
        self.change(&revert.task, &Change::RevertCommit, place)?;
        self.note(&revert.task, &revert.author, &revert.note)?;
        if revert.reopens {
            let why = format!("reopened by {}", revert.author);
            self.change(&revert.task, &Change::Retry, &why)?;
        }
        Ok(())
    }

    /// Makes a reverted task that has been reopened start afresh, on the branch that has its revert.
    pub(crate) fn restart_reverted_task(&self, task: &Task) -> Result<()> {
        let sql = "SELECT * FROM task_reverts WHERE task = ? AND made ORDER BY rowid DESC LIMIT 1";
        if let Some(revert) = self.one(sql, [task.id.as_str()], read_task_revert)? {
            let (flow, base) = (revert.next_flow.as_ref(), revert.next_base.as_ref());
            self.move_task(task, task.repo.as_ref(), flow, base)?;
        }
        // The regression test has gone with the fix.
        if let TaskKind::PassTest { .. } = task.kind {
            self.set_kind(&task.id, &TaskKind::WriteTest)?;
        }
        self.start_over(&task.id)
    }

    /// Returns whether a revert of the task has ever landed.
    pub fn was_task_reverted(&self, task: &TaskId) -> Result<bool> {
        let sql = "SELECT 1 FROM task_reverts WHERE task = ? AND made LIMIT 1";
        let found: Option<i64> = self.value(sql, [task.as_str()])?;
        Ok(found.is_some())
    }

    /// Returns the commits with which people have reverted tasks in `repo`.
    pub fn commits_of_task_reverts(&self, repo: &RepoName) -> Result<Vec<Oid>> {
        let sql = "SELECT head FROM task_reverts JOIN patch_sets ON id = patch_set
                   WHERE made AND repo = ?";
        self.names(sql, [repo.as_str()])
    }
}
