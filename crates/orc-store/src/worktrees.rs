//! The worktrees of MCP clients. Each is bound to a task, which no worker gets for as long as that lasts.

use std::path::Path;

use orc_model::config::Autonomy;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid, PatchSetId, RepoName, TaskId, WorktreeId};
use orc_model::records::{EventKind, Worktree, WorktreeStatus};
use orc_model::task::Change;
use rusqlite::{Row, params};

use crate::row::Columns;
use crate::{Db, now};

pub struct NewWorktree<'a> {
    pub id: &'a WorktreeId,
    pub task: &'a TaskId,
    pub owns_task: bool,
    pub reference: Option<&'a str>,
    pub slot: &'a Path,
    pub base: &'a Oid,
    pub autonomy: Autonomy,
}

/// Its status follows from its task, so that the two cannot disagree, whichever front end has acted.
///
/// A flow's task is on the base if the gate put it there, or if the flow's latest move of the base since then was a
/// landing. Pull requests leave no such move when a person merges them, so for those the flow's status decides.
const SELECT: &str = "
    SELECT worktrees.*, tasks.repo, CASE
        WHEN tasks.status != 'closed' THEN 'active'
        WHEN resolution != 'landed' AND NOT coalesce(
            (SELECT message FROM events WHERE events.task = tasks.id AND kind LIKE 'closed:%' ORDER BY id DESC LIMIT 1)
            LIKE '`%` has this change already', FALSE) THEN 'rejected'
        WHEN part.flow IS NULL THEN 'merged'
        WHEN part.reverted THEN 'on_branch'
        WHEN (SELECT status FROM flows WHERE id = tasks.flow) = 'completed' THEN 'merged'
        WHEN NOT (
            SELECT later.reverts FROM cargo JOIN moves own ON own.id = cargo.move AND own.state = 'made'
            JOIN moves later ON later.id = own.id OR (later.id > own.id AND later.flow = tasks.flow)
            WHERE cargo.patch_set = tasks.patch_set AND later.state = 'made' AND later.pull IS NULL
              AND later.repo = part.repo AND later.branch = part.base
            ORDER BY later.id DESC LIMIT 1) THEN 'merged'
        ELSE 'on_branch' END AS progress
    FROM worktrees JOIN tasks ON tasks.id = task
    LEFT JOIN flow_repos part ON part.flow = tasks.flow AND part.repo = tasks.repo";

fn worktree(row: &Row) -> rusqlite::Result<Worktree> {
    let (id, repo, slot): (WorktreeId, RepoName, std::path::PathBuf) =
        (row.name("id")?, row.name("repo")?, row.name("slot")?);
    Ok(Worktree {
        path: slot.join(repo.as_str()),
        branch: Branch::new(format!("slate/{id}")),
        status: if row.get("cleaned")? {
            WorktreeStatus::Cleaned
        } else {
            row.word("progress")?
        },
        created_at: row.get("created_at")?,
        task_id: row.get("reference")?,
        task: row.name("task")?,
        base: row.name("base")?,
        autonomy: row.word("autonomy")?,
        owns_task: row.get("owns_task")?,
        id,
        repo,
        slot,
    })
}

impl Db<'_> {
    /// Takes the task, which must be ready.
    pub fn add_worktree(&self, new: &NewWorktree) -> Result<Worktree> {
        let NewWorktree {
            id,
            task,
            owns_task,
            reference,
            slot,
            base,
            autonomy,
        } = new;
        self.execute(
            "INSERT INTO worktrees (id, task, owns_task, reference, slot, base, autonomy, created_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            params![id.as_str(), task.as_str(), owns_task, reference, slot.to_string_lossy(), base.as_str(), autonomy.to_string(), now()],
        )?;
        self.change(task, &Change::Lease, "")?;
        self.renew_attempts(task)?;
        self.event(task, EventKind::Worktree, &format!("{id} made"))?;
        self.worktree(id)
    }

    pub fn worktree(&self, id: &WorktreeId) -> Result<Worktree> {
        self.one(
            &format!("{SELECT} WHERE worktrees.id = ?"),
            [id.as_str()],
            worktree,
        )?
        .ok_or_else(|| {
            Error::usage(
                Code::UnknownWorktree,
                format!("there is no worktree `{id}`"),
            )
            .hint("`list_worktrees` gives the ids")
        })
    }

    /// How far the worktree's work has come. Unlike its status, this outlasts its cleanup.
    pub fn progress_of(&self, id: &WorktreeId) -> Result<WorktreeStatus> {
        let found = self.one(
            &format!("{SELECT} WHERE worktrees.id = ?"),
            [id.as_str()],
            |row| row.word("progress"),
        )?;
        Ok(found.unwrap_or(WorktreeStatus::Cleaned))
    }

    pub fn worktrees(&self) -> Result<Vec<Worktree>> {
        self.all(&format!("{SELECT} ORDER BY worktrees.rowid"), [], worktree)
    }

    pub fn worktree_of(&self, task: &TaskId) -> Result<Option<Worktree>> {
        self.one(
            &format!("{SELECT} WHERE task = ? AND NOT worktrees.cleaned"),
            [task.as_str()],
            worktree,
        )
    }

    pub fn set_worktree_base(&self, id: &WorktreeId, base: &Oid) -> Result<()> {
        self.execute(
            "UPDATE worktrees SET base = ? WHERE id = ?",
            [base.as_str(), id.as_str()],
        )
        .map(drop)
    }

    /// Work that was touched at a level is judged at that level at most.
    pub fn limit_worktree(&self, id: &WorktreeId, autonomy: Autonomy) -> Result<()> {
        let sql = "UPDATE worktrees SET autonomy = ?1 WHERE id = ?2 AND autonomy > ?1";
        self.execute(sql, [&autonomy.to_string(), id.as_str()])
            .map(drop)
    }

    /// The summary goes into the commit, so it is fixed once somebody has decided.
    pub fn summarize(&self, id: &PatchSetId, summary: &str) -> Result<()> {
        let sql = "UPDATE patch_sets SET summary = ?1
                   WHERE id = ?2 AND NOT EXISTS (SELECT 1 FROM decisions WHERE patch_set = ?2)";
        self.execute(sql, [summary, id.as_str()]).map(drop)
    }

    pub fn worktree_cleaned(&self, worktree: &Worktree) -> Result<()> {
        self.execute(
            "UPDATE worktrees SET cleaned = 1 WHERE id = ?",
            [worktree.id.as_str()],
        )
        .map(drop)
    }
}
