//! Patch sets, each of which is one version of a change.

use orc_model::error::{Code, Error, Result};
use orc_model::names::{AttemptId, FlowId, Oid, PatchSetId, RepoName, TaskId};
use orc_model::records::{EventKind, PatchSet};
use orc_model::text::count;
use orc_model::worker_commits::WorkerCommit;
use rusqlite::{Row, params};

use crate::row::{Columns, to_json};
use crate::{Db, now};

pub struct NewPatchSet<'a> {
    pub task: Option<&'a TaskId>,
    pub flow: Option<&'a FlowId>,
    pub attempt: Option<&'a AttemptId>,
    pub repo: &'a RepoName,
    pub base: &'a Oid,
    pub head: &'a Oid,
    pub files: &'a [String],
    pub summary: &'a str,
}

/// Selects patch sets with the results of their latest checks.
const SELECT: &str = "SELECT patch_sets.*, coalesce(results, '[]') AS results,
                      (SELECT artifact FROM attempts WHERE attempts.id = attempt) AS artifact
                      FROM patch_sets
                      LEFT JOIN check_runs ON check_runs.id = checks";

/// Reads a row that `SELECT` selects, which is a patch set with the results of its latest checks.
fn read_patch_set(row: &Row) -> rusqlite::Result<PatchSet> {
    Ok(PatchSet {
        id: row.text("id")?,
        task: row.optional_text("task")?,
        flow: row.optional_text("flow")?,
        attempt: row.optional_text("attempt")?,
        repo: row.text("repo")?,
        base: row.text("base")?,
        head: row.text("head")?,
        files: row.json("files")?,
        summary: row.get("summary")?,
        checks: row.json("results")?,
        evidence: row.json("evidence")?,
        created_at: row.get("created_at")?,
        submission: row.json("submission")?,
        commits: row.json("commits")?,
        artifact: row.get("artifact")?,
    })
}

impl Db<'_> {
    /// Stores a patch set under a new id, with an event if it belongs to a task. It does not become
    /// the task's latest work until [`set_latest_patch_set`](Self::set_latest_patch_set).
    pub fn add_patch_set(&self, new: &NewPatchSet) -> Result<PatchSet> {
        let id: PatchSetId = self.next_id("ps")?;
        self.execute(
            "INSERT INTO patch_sets (id, task, flow, attempt, repo, base, head, files,
                                     summary, created_at)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                id.as_str(),
                new.task.map(TaskId::as_str),
                new.flow.map(FlowId::as_str),
                new.attempt.map(AttemptId::as_str),
                new.repo.as_str(),
                new.base.as_str(),
                new.head.as_str(),
                to_json(&new.files),
                new.summary,
                now()
            ],
        )?;
        if let Some(task) = new.task {
            let message = format!("{id} changes {}", count(new.files.len(), "file"));
            self.event(task, EventKind::PatchSet, &message)?;
        }
        self.patch_set(&id)
    }

    pub fn find_patch_set(&self, id: &PatchSetId) -> Result<Option<PatchSet>> {
        let sql = format!("{SELECT} WHERE patch_sets.id = ?");
        self.one(&sql, [id.as_str()], read_patch_set)
    }

    /// Returns the patch set, or fails with `unknown_patch_set`.
    pub fn patch_set(&self, id: &PatchSetId) -> Result<PatchSet> {
        self.find_patch_set(id)?.ok_or_else(|| {
            let message = format!("there is no patch set `{id}`");
            Error::usage(Code::UnknownPatchSet, message)
        })
    }

    /// Returns the task's patch sets, oldest first.
    pub fn patch_sets(&self, task: &TaskId) -> Result<Vec<PatchSet>> {
        let sql = format!("{SELECT} WHERE task = ? ORDER BY patch_sets.rowid");
        self.all(&sql, [task.as_str()], read_patch_set)
    }

    /// Returns the task's patch set that a person has looked at, and has not yet decided on.
    pub fn shown_patch_set(&self, task: &TaskId) -> Result<Option<PatchSetId>> {
        let sql = "SELECT shown_patch_set FROM tasks WHERE id = ? AND shown_patch_set IS NOT NULL";
        self.one(sql, [task.as_str()], |row| row.text("shown_patch_set"))
    }

    /// Records which patch set a person has been shown, so that their decision cannot apply to a
    /// newer one that they have not seen.
    pub fn set_shown_patch_set(&self, task: &TaskId, shown: Option<&PatchSetId>) -> Result<()> {
        let sql = "UPDATE tasks SET shown_patch_set = ? WHERE id = ?";
        self.execute(sql, params![shown.map(PatchSetId::as_str), task.as_str()])
    }

    /// Replaces the commits whose messages the patch set lands with, unless there has been a
    /// decision on it.
    pub fn set_commits(&self, id: &PatchSetId, commits: &[WorkerCommit]) -> Result<()> {
        let sql = "UPDATE patch_sets SET commits = ?1
                   WHERE id = ?2 AND NOT EXISTS (SELECT 1 FROM decisions WHERE patch_set = ?2)";
        self.execute(sql, [&to_json(&commits), id.as_str()])
    }

    /// Records what the worker of `attempt` says that it has changed. That is the body of the
    /// commit if the worker has written no message.
    pub fn set_artifact(&self, attempt: &AttemptId, artifact: &str) -> Result<()> {
        let sql = "UPDATE attempts SET artifact = ? WHERE id = ?";
        self.execute(sql, [artifact, attempt.as_str()])
    }

    /// Replaces the summary, unless there has been a decision. The summary goes into the commit.
    pub fn summarize(&self, id: &PatchSetId, summary: &str) -> Result<()> {
        let sql = "UPDATE patch_sets SET summary = ?1
                   WHERE id = ?2 AND NOT EXISTS (SELECT 1 FROM decisions WHERE patch_set = ?2)";
        self.execute(sql, [summary, id.as_str()])
    }
}
