//! The list of saved work. Each entry names a ref in its repo.

use orc_model::error::Result;
use orc_model::names::{FlowId, Oid, RepoName, SavedId, TaskId};
use orc_model::records::Saved;
use rusqlite::{Row, params};

use crate::row::Columns;
use crate::{Db, now};

pub struct NewSaved<'a> {
    pub repo: &'a RepoName,
    pub git_ref: &'a str,
    pub commit: &'a Oid,
    pub task: Option<&'a TaskId>,
    pub flow: Option<&'a FlowId>,
    pub reason: &'a str,
    /// Whether it holds more than what its task may go on to land.
    pub has_asides: bool,
}

fn saved(row: &Row) -> rusqlite::Result<Saved> {
    Ok(Saved {
        id: row.name("id")?,
        repo: row.name("repo")?,
        git_ref: row.get("ref")?,
        commit: row.name("commit_id")?,
        task: row.maybe("task")?,
        flow: row.maybe("flow")?,
        reason: row.get("reason")?,
        at: row.get("at")?,
    })
}

impl Db<'_> {
    pub fn add_saved(&self, new: &NewSaved) -> Result<SavedId> {
        let id: SavedId = self.next_id("sv")?;
        self.execute(
            "REPLACE INTO saved VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                id.as_str(),
                new.repo.as_str(),
                new.git_ref,
                new.commit.as_str(),
                new.task.map(TaskId::as_str),
                new.flow.map(FlowId::as_str),
                new.reason,
                new.has_asides,
                now()
            ],
        )?;
        Ok(id)
    }

    /// Oldest first. Without `all`, what belongs to a task that went on to land is left out.
    pub fn saved(&self, all: bool) -> Result<Vec<Saved>> {
        let sql = "SELECT saved.* FROM saved LEFT JOIN tasks ON tasks.id = task
                   WHERE ? OR has_asides OR resolution IS NOT 'landed' ORDER BY saved.rowid";
        self.all(sql, [all], saved)
    }

    /// Saved work that is exactly a patch set that landed.
    pub fn saved_and_landed(&self) -> Result<Vec<Saved>> {
        let sql =
            "SELECT saved.* FROM saved JOIN tasks ON tasks.id = saved.task JOIN patch_sets ON patch_sets.id = patch_set
                   WHERE resolution = 'landed' AND head = commit_id";
        self.all(sql, [], saved)
    }

    pub fn forget_saved(&self, id: &SavedId) -> Result<()> {
        self.execute("DELETE FROM saved WHERE id = ?", [id.as_str()])
            .map(drop)
    }
}
