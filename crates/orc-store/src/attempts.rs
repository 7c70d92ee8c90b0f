//! Attempts, each of which is one run of an agent on a task.

use std::path::{Path, PathBuf};

use orc_model::config::Autonomy;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{AttemptId, Oid, Owner, TaskId};
use orc_model::records::{Attempt, EventKind, Outcome, Role, Task};
use rusqlite::{Row, params};

use crate::events::with_detail;
use crate::row::Columns;
use crate::usage::read_usage;
use crate::{Db, now};

pub struct NewAttempt<'a> {
    pub task: &'a Task,
    pub owner: &'a Owner,
    pub agent: &'a str,
    pub role: Role,
    pub autonomy: Autonomy,
    /// The slot and the base commit, for a task with a repo.
    pub place: Option<(&'a Path, &'a Oid)>,
}

/// Reads a row of `attempts`, with the tokens and the cost that it records.
fn read_attempt(row: &Row) -> rusqlite::Result<Attempt> {
    Ok(Attempt {
        id: row.text("id")?,
        task: row.text("task")?,
        number: row.get("number")?,
        agent: row.get("agent")?,
        role: row.parsed("role")?,
        autonomy: row.parsed("autonomy")?,
        outcome: row.optional_parsed("outcome")?,
        usage: read_usage(row)?,
        started_at: row.get("started_at")?,
        ended_at: row.get("ended_at")?,
        owner: row.text("owner")?,
        slot: row.optional_text("slot")?,
        base: row.optional_text("base")?,
        unsaved: row.get("unsaved")?,
        session: row.get("session")?,
    })
}

impl Db<'_> {
    /// Records that an agent has started on a task. If it has a tree, its work counts as unsaved
    /// until [`mark_saved`](Self::mark_saved).
    pub fn begin_attempt(&self, new: &NewAttempt) -> Result<Attempt> {
        let id: AttemptId = self.next_id("at")?;
        // An agent that only reads shares the number of the attempt before it.
        let number = match new.role {
            Role::Worker => new.task.attempts + 1,
            _ => new.task.attempts,
        };
        self.execute(
            "INSERT INTO attempts (id, task, number, owner, agent, role, autonomy, slot, base,
                                   unsaved, started_at)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                id.as_str(),
                new.task.id.as_str(),
                number,
                new.owner.as_str(),
                new.agent,
                new.role.to_string(),
                new.autonomy.to_string(),
                new.place.map(|(slot, _)| slot.to_string_lossy()),
                new.place.map(|(_, base)| base.as_str()),
                new.place.is_some(),
                now()
            ],
        )?;
        let attempt = self.attempt(&id)?;
        let message = format!("{} started, by {}", attempt.label(), new.agent);
        self.event(&new.task.id, EventKind::Attempt, &message)?;
        Ok(attempt)
    }

    pub(crate) fn find_attempt(&self, id: &str) -> Result<Option<Attempt>> {
        self.one("SELECT * FROM attempts WHERE id = ?", [id], read_attempt)
    }

    pub fn attempt(&self, id: &AttemptId) -> Result<Attempt> {
        self.find_attempt(id.as_str())?
            .ok_or_else(|| Error::failed(Code::Store, format!("the store has no attempt {id}")))
    }

    /// Returns the task's attempts in every role, oldest first.
    pub fn attempts(&self, task: &TaskId) -> Result<Vec<Attempt>> {
        let sql = "SELECT * FROM attempts WHERE task = ? ORDER BY rowid";
        self.all(sql, [task.as_str()], read_attempt)
    }

    /// Returns the attempts that are running, or whose work is still only in their slot.
    pub fn running_or_unsaved_attempts(&self) -> Result<Vec<Attempt>> {
        let sql = "SELECT * FROM attempts WHERE unsaved OR outcome IS NULL";
        self.all(sql, [], read_attempt)
    }

    /// Returns the slots that nobody else may take: their work is unsaved, a client has it, or an
    /// attempt that was interrupted or has asked a question will continue there.
    pub fn reserved_slots(&self) -> Result<Vec<PathBuf>> {
        let sql = "
            SELECT slot FROM attempts WHERE (unsaved OR outcome IS NULL) AND slot IS NOT NULL
            UNION SELECT slot FROM worktrees WHERE NOT cleaned
            UNION SELECT slot FROM tasks JOIN attempts ON attempts.id = continues
                  WHERE continues IS NOT NULL AND status != 'closed' AND slot IS NOT NULL";
        self.names(sql, [])
    }

    /// Returns the task's last attempt by a worker if it is to be continued, because it was
    /// interrupted or stopped to ask a question.
    pub fn interrupted_attempt(&self, task: &TaskId) -> Result<Option<Attempt>> {
        let sql = "SELECT 1 FROM tasks WHERE id = ? AND continues IS NOT NULL";
        if !self.exists(sql, [task.as_str()])? {
            return Ok(None);
        }
        let mut attempts = self.attempts(task)?.into_iter();
        let last = attempts.rfind(|attempt| attempt.role == Role::Worker);
        Ok(last.filter(|last| last.outcome.is_some_and(Outcome::is_continued)))
    }

    /// Returns whether a later attempt, on any task, has run in the slot of `attempt`.
    pub fn is_slot_reused(&self, attempt: &AttemptId) -> Result<bool> {
        let sql = "SELECT 1 FROM attempts earlier JOIN attempts later
                   ON later.rowid > earlier.rowid AND later.slot = earlier.slot
                   WHERE earlier.id = ?";
        self.exists(sql, [attempt.as_str()])
    }

    /// Records the agent's own id for the conversation, with which it can be resumed.
    pub fn set_session(&self, id: &AttemptId, session: Option<&str>) -> Result<()> {
        let sql = "UPDATE attempts SET session = ? WHERE id = ?";
        self.execute(sql, params![session, id.as_str()])
    }

    /// Records how an attempt ended, unless that is known already.
    ///
    /// A worker's attempt is also counted against its task. One that was interrupted or has asked a
    /// question is not, and becomes the attempt that the next run continues.
    pub fn end_attempt(&self, attempt: &Attempt, outcome: Outcome, detail: &str) -> Result<()> {
        let sql = "UPDATE attempts SET outcome = ?, ended_at = ? WHERE id = ? AND outcome IS NULL";
        if !self.changes_rows(sql, [&outcome.to_string(), &now(), attempt.id.as_str()])? {
            return Ok(());
        }
        let task = attempt.task.as_str();
        if attempt.role == Role::Worker {
            if outcome.is_continued() {
                let sql = "UPDATE tasks SET continues = ? WHERE id = ?";
                self.execute(sql, [attempt.id.as_str(), task])?;
            } else {
                let sql = "UPDATE tasks SET attempts = attempts + 1, continues = NULL WHERE id = ?";
                self.execute(sql, [task])?;
            }
        }
        let message = with_detail(format!("{} ended {outcome}", attempt.label()), detail);
        self.event(&attempt.task, EventKind::Result, &message)
    }

    /// Records that the attempt's slot no longer holds work that is nowhere else.
    pub fn mark_saved(&self, id: &AttemptId) -> Result<()> {
        let sql = "UPDATE attempts SET unsaved = 0 WHERE id = ?";
        self.execute(sql, [id.as_str()])
    }
}
