//! The rows of imported backlogs, and the writes by which tasks follow them.

use orc_model::beads::{Bead, Standing};
use orc_model::error::Result;
use orc_model::names::{Branch, RepoName, TaskId};
use orc_model::records::{EventKind, Task};
use rusqlite::{Row, params};

use crate::row::{Columns, to_json};
use crate::{Db, now};

/// orc's copy of a row of a backlog, as it was last read.
#[derive(Debug, PartialEq, Eq)]
pub struct BeadCopy {
    pub key: String,
    pub text: String,
    /// The folder of the `bd` that the row came from.
    pub tracker: Option<String>,
    /// The last state of the bead that its task has followed.
    pub standing: Standing,
    /// How many of its task's notes have been seen in it.
    pub notes_seen: u32,
}

/// Reads a row of `beads`, which is orc's copy of one row of an imported backlog.
fn read_copy(row: &Row) -> rusqlite::Result<BeadCopy> {
    Ok(BeadCopy {
        key: row.get("key")?,
        text: row.get("text")?,
        tracker: row.get("tracker")?,
        standing: row.json("standing")?,
        notes_seen: row.get("notes_seen")?,
    })
}

impl Db<'_> {
    /// Returns the copy of the backlog's row with `key`.
    pub fn bead_copy(&self, key: &str) -> Result<Option<BeadCopy>> {
        self.one("SELECT * FROM beads WHERE key = ?", [key], read_copy)
    }

    /// Returns the copies of all rows, in the order in which they were first read.
    pub fn bead_copies(&self) -> Result<Vec<BeadCopy>> {
        self.all("SELECT * FROM beads ORDER BY seq", [], read_copy)
    }

    /// Returns the keys of the rows that came from `tracker`.
    pub fn bead_keys_from_tracker(&self, tracker: &str) -> Result<Vec<String>> {
        self.names("SELECT key FROM beads WHERE tracker = ?", [tracker])
    }

    /// Stores the copy of a row, and whether its `bead` has closed or failed.
    ///
    /// `bead` is `None` for a row that is not an issue. That counts as closed, so it blocks
    /// nothing.
    ///
    /// If the key looks like one of orc's task ids, that id is never given to a new task.
    pub fn put_bead_copy(&self, copy: &BeadCopy, bead: Option<&Bead>) -> Result<()> {
        self.execute(
            "INSERT INTO beads (key, text, tracker, standing, notes_seen, closed, failed)
             VALUES (?, ?, ?, ?, ?, ?, ?)
             ON CONFLICT DO UPDATE
             SET text = ?2, tracker = ?3, standing = ?4, notes_seen = ?5, closed = ?6, failed = ?7",
            params![
                copy.key,
                copy.text,
                copy.tracker,
                to_json(&copy.standing),
                copy.notes_seen,
                bead.is_none_or(Bead::is_closed),
                bead.is_some_and(Bead::has_failed)
            ],
        )?;
        self.reserve_task_id(&copy.key)
    }

    /// Raises the counter of task ids past `key`, if that has the form `t-<number>`.
    ///
    /// Even a row that does not become a task has an id, which orc must not give to a new task.
    fn reserve_task_id(&self, key: &str) -> Result<()> {
        if let Some(number) = key.strip_prefix("t-")
            && let Ok(number) = number.parse::<u32>()
        {
            let sql = "INSERT INTO counters VALUES ('t', ?1)
                       ON CONFLICT DO UPDATE SET last = max(last, ?1)";
            self.execute(sql, [number])?;
        }
        Ok(())
    }

    pub fn forget_bead_copy(&self, key: &str) -> Result<()> {
        self.execute("DELETE FROM beads WHERE key = ?", [key])
    }

    /// Saves those fields of a task that its bead decides.
    pub fn revise_task(&self, task: &Task) -> Result<()> {
        self.execute(
            "UPDATE tasks SET title = ?, description = ?, acceptance = ?, priority = ?, repo = ?,
                              base = ?, metadata = ?, updated_at = ?
             WHERE id = ?",
            params![
                task.title,
                task.description,
                to_json(&task.acceptance),
                task.priority,
                task.repo.as_ref().map(RepoName::as_str),
                task.base.as_ref().map(Branch::as_str),
                to_json(&task.metadata),
                now(),
                task.id.as_str()
            ],
        )?;
        self.event(&task.id, EventKind::Edited, &task.title)
    }

    /// Sets the parent of `id` to the first of `candidates` that is a task, or to none.
    pub fn choose_parent(&self, id: &TaskId, candidates: &[TaskId]) -> Result<()> {
        let sql = "
            UPDATE tasks SET parent = (
                SELECT value FROM json_each(?2)
                WHERE EXISTS (SELECT 1 FROM tasks other WHERE other.id = value)
                ORDER BY key LIMIT 1)
            WHERE id = ?1";
        self.execute(sql, [id.as_str(), &to_json(&candidates)])
    }
}
