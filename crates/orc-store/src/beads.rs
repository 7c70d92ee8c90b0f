//! The rows of imported backlogs, and the writes by which tasks follow them.

use orc_model::beads::{Bead, Standing};
use orc_model::error::Result;
use orc_model::names::{Branch, RepoName, TaskId};
use orc_model::records::{EventKind, Task};
use orc_model::task::Change;
use rusqlite::{Row, params};

use crate::row::{Columns, json};
use crate::{Db, now};

/// orc's copy of a row.
#[derive(Debug, PartialEq, Eq)]
pub struct Copied {
    pub key: String,
    pub text: String,
    pub tracker: Option<String>,
    pub standing: Standing,
    pub notes_seen: u32,
}

fn copied(row: &Row) -> rusqlite::Result<Copied> {
    Ok(Copied {
        key: row.get("key")?,
        text: row.get("text")?,
        tracker: row.get("tracker")?,
        standing: row.json("standing")?,
        notes_seen: row.get("notes_seen")?,
    })
}

impl Db<'_> {
    pub fn copy(&self, key: &str) -> Result<Option<Copied>> {
        self.one("SELECT * FROM beads WHERE key = ?", [key], copied)
    }

    /// In the order in which they were first read.
    pub fn copies(&self) -> Result<Vec<Copied>> {
        self.all("SELECT * FROM beads ORDER BY seq", [], copied)
    }

    pub fn keys_from(&self, tracker: &str) -> Result<Vec<String>> {
        self.names("SELECT key FROM beads WHERE tracker = ?", [tracker])
    }

    pub fn put_copy(&self, copy: &Copied, bead: Option<&Bead>) -> Result<()> {
        let (closed, failed) =
            bead.map_or((true, false), |bead| (bead.is_closed(), bead.has_failed()));
        self.execute(
            "INSERT INTO beads (key, text, tracker, standing, notes_seen, closed, failed) VALUES (?, ?, ?, ?, ?, ?, ?)
             ON CONFLICT DO UPDATE SET text = ?2, tracker = ?3, standing = ?4, notes_seen = ?5, closed = ?6, failed = ?7",
            params![copy.key, copy.text, copy.tracker, json(&copy.standing), copy.notes_seen, closed, failed],
        )?;
        // A row that is no task has an id all the same, which orc must not give out.
        if let Some(number) = copy
            .key
            .strip_prefix("t-")
            .and_then(|number| number.parse::<u32>().ok())
        {
            let sql = "INSERT INTO counters VALUES ('t', ?1) ON CONFLICT DO UPDATE SET last = max(last, ?1)";
            self.execute(sql, [number])?;
        }
        Ok(())
    }

    pub fn forget_copy(&self, key: &str) -> Result<()> {
        self.execute("DELETE FROM beads WHERE key = ?", [key])
            .map(drop)
    }

    /// Saves the fields that a bead decides.
    pub fn revise_task(&self, task: &Task) -> Result<()> {
        self.execute(
            "UPDATE tasks SET title = ?, description = ?, acceptance = ?, priority = ?, repo = ?, base = ?, metadata = ?,
                              updated_at = ? WHERE id = ?",
            params![
                task.title,
                task.description,
                json(&task.acceptance),
                task.priority,
                task.repo.as_ref().map(RepoName::as_str),
                task.base.as_ref().map(Branch::as_str),
                json(&task.metadata),
                now(),
                task.id.as_str()
            ],
        )?;
        self.event(&task.id, EventKind::Edited, &task.title)
    }

    /// Makes the first of `candidates` that is a task its parent.
    pub fn choose_parent(&self, id: &TaskId, candidates: &[TaskId]) -> Result<()> {
        self.execute(
            "UPDATE tasks SET parent = (SELECT value FROM json_each(?2) WHERE EXISTS
                                          (SELECT 1 FROM tasks other WHERE other.id = value) ORDER BY key LIMIT 1)
             WHERE id = ?1",
            [id.as_str(), &json(&candidates)],
        )
        .map(drop)
    }

    /// Changes a task's state as its tracker says. The caller refreshes the graph, once for all of them.
    pub fn follow_tracker(&self, id: &TaskId, change: &Change) -> Result<()> {
        let task = self.task(id)?;
        let Some(after) = task.state.after(change) else {
            return Ok(());
        };
        self.put_state(id, &after)?;
        match change {
            Change::Hold(reason, why) => self.event(id, EventKind::Held(*reason), why),
            Change::Close(resolution) => {
                self.event(id, EventKind::Closed(*resolution), "closed in the tracker")
            }
            _ => self.event(id, EventKind::Reopened, "open in the tracker"),
        }?;
        task.flow
            .iter()
            .try_for_each(|flow| self.refresh_phase(flow))
    }
}
