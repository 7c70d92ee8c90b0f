//! The worktrees of MCP clients. Each is bound to a task, which no worker gets in the meantime.

use std::path::{Path, PathBuf};

use orc_model::config::Autonomy;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid, RepoName, TaskId, WorktreeId};
use orc_model::records::{EventKind, Worktree, WorktreeStatus};
use orc_model::task::Change;
use rusqlite::{Row, params};

use crate::row::Columns;
use crate::{Db, now};

pub struct NewWorktree<'a> {
    pub id: &'a WorktreeId,
    pub task: &'a TaskId,
    /// Whether the task was created for this worktree.
    pub owns_task: bool,
    /// The client's own name for the work.
    pub reference: Option<&'a str>,
    pub slot: &'a Path,
    pub base: &'a Oid,
    pub autonomy: Autonomy,
}

/// Selects worktrees with their `progress`. That follows from the task, so that the two cannot
/// disagree, whichever front end has acted.
///
/// A flow's task is on the base if the gate put it there, or if the flow's latest move of the base
/// since then was a landing. Pull requests leave no such move when a person merges them, so for
/// those the flow's status decides.
const SELECT_WORKTREES: &str = "
    SELECT worktrees.*, tasks.repo, CASE
        WHEN tasks.status != 'closed' THEN 'active'
        -- The task closed without landing, and not because the target had its change already.
        WHEN resolution != 'landed' AND NOT coalesce(
            (SELECT already_on_target FROM events
             WHERE events.task = tasks.id AND kind LIKE 'closed:%'
             ORDER BY id DESC LIMIT 1), FALSE) THEN 'rejected'
        -- The task is in no flow, so it landed on the base itself.
        WHEN part.flow IS NULL THEN 'merged'
        WHEN part.reverted THEN 'on_branch'
        WHEN (SELECT status FROM flows WHERE id = tasks.flow) = 'completed' THEN 'merged'
        -- The latest move of the base, from the task's own landing on, was not a revert. If there
        -- is no such move, the subquery is NULL and this arm does not match.
        WHEN NOT (
            SELECT later.reverts FROM cargo
            JOIN moves own ON own.id = cargo.move AND own.state = 'made'
            JOIN moves later ON later.id = own.id OR (later.id > own.id AND later.flow = tasks.flow)
            WHERE cargo.patch_set = tasks.patch_set AND later.state = 'made' AND later.pull IS NULL
              AND later.repo = part.repo AND later.branch = part.base
            ORDER BY later.id DESC LIMIT 1) THEN 'merged'
        ELSE 'on_branch' END AS progress
    FROM worktrees JOIN tasks ON tasks.id = task
    LEFT JOIN flow_repos part ON part.flow = tasks.flow AND part.repo = tasks.repo";

/// Reads a row that `SELECT_WORKTREES` selects. The worktree's path and branch are not stored, but
/// follow from its slot and its id.
fn read_worktree(row: &Row) -> rusqlite::Result<Worktree> {
    let id: WorktreeId = row.text("id")?;
    let repo: RepoName = row.text("repo")?;
    let slot: PathBuf = row.text("slot")?;
    let status = if row.get("cleaned")? {
        WorktreeStatus::Cleaned
    } else {
        row.parsed("progress")?
    };
    Ok(Worktree {
        path: slot.join(repo.as_str()),
        branch: Branch::new(format!("slate/{id}")),
        status,
        created_at: row.get("created_at")?,
        task_id: row.get("reference")?,
        task: row.text("task")?,
        base: row.text("base")?,
        autonomy: row.parsed("autonomy")?,
        owns_task: row.get("owns_task")?,
        id,
        repo,
        slot,
    })
}

impl Db<'_> {
    /// Records a worktree, and puts its task in progress. The task must be ready.
    ///
    /// The task also gets its full number of attempts again.
    pub fn add_worktree(&self, new: &NewWorktree) -> Result<Worktree> {
        self.execute(
            "INSERT INTO worktrees (id, task, owns_task, reference, slot, base, autonomy,
                                    created_at)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                new.id.as_str(),
                new.task.as_str(),
                new.owns_task,
                new.reference,
                new.slot.to_string_lossy(),
                new.base.as_str(),
                new.autonomy.to_string(),
                now()
            ],
        )?;
        self.change(new.task, &Change::Lease, "")?;
        self.renew_attempts(new.task)?;
        self.event(new.task, EventKind::Worktree, &format!("{} made", new.id))?;
        self.worktree(new.id)
    }

    /// Returns the worktree, or fails with `unknown_worktree`.
    pub fn worktree(&self, id: &WorktreeId) -> Result<Worktree> {
        let sql = format!("{SELECT_WORKTREES} WHERE worktrees.id = ?");
        let found = self.one(&sql, [id.as_str()], read_worktree)?;
        found.ok_or_else(|| {
            let message = format!("there is no worktree `{id}`");
            Error::usage(Code::UnknownWorktree, message).hint("`list_worktrees` gives the ids")
        })
    }

    /// Returns how far the worktree's work has come. Unlike its status, this outlasts its cleanup.
    pub fn progress_of(&self, id: &WorktreeId) -> Result<WorktreeStatus> {
        let sql = format!("{SELECT_WORKTREES} WHERE worktrees.id = ?");
        let progress = self.one(&sql, [id.as_str()], |row| row.parsed("progress"))?;
        Ok(progress.unwrap_or(WorktreeStatus::Cleaned))
    }

    /// Returns all worktrees, oldest first, including those that have been cleaned up.
    pub fn worktrees(&self) -> Result<Vec<Worktree>> {
        let sql = format!("{SELECT_WORKTREES} ORDER BY worktrees.rowid");
        self.all(&sql, [], read_worktree)
    }

    /// Returns the task's worktree, unless it has been cleaned up.
    pub fn worktree_of(&self, task: &TaskId) -> Result<Option<Worktree>> {
        let sql = format!("{SELECT_WORKTREES} WHERE task = ? AND NOT worktrees.cleaned");
        self.one(&sql, [task.as_str()], read_worktree)
    }

    pub fn set_worktree_base(&self, id: &WorktreeId, base: &Oid) -> Result<()> {
        let sql = "UPDATE worktrees SET base = ? WHERE id = ?";
        self.execute(sql, [base.as_str(), id.as_str()])
    }

    /// Lowers the worktree's autonomy to `autonomy`, and never raises it.
    ///
    /// Work that was touched at some level is decided on at that level at most.
    pub fn lower_worktree_autonomy(&self, id: &WorktreeId, autonomy: Autonomy) -> Result<()> {
        let sql = "UPDATE worktrees SET autonomy = ?1 WHERE id = ?2 AND autonomy > ?1";
        self.execute(sql, [&autonomy.to_string(), id.as_str()])
    }

    /// Records that the worktree has been removed.
    pub fn worktree_cleaned(&self, worktree: &Worktree) -> Result<()> {
        let sql = "UPDATE worktrees SET cleaned = 1 WHERE id = ?";
        self.execute(sql, [worktree.id.as_str()])
    }
}
