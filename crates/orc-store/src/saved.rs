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
    /// Whether it holds work that will not land with its task, such as a stash or ignored files.
    /// Such an entry stays listed after the task has landed.
    pub has_asides: bool,
    /// Whether its commit has files that git ignores.
    pub has_ignored_files: bool,
}

pub(crate) fn read_saved(row: &Row) -> rusqlite::Result<Saved> {
    Ok(Saved {
        id: row.text("id")?,
        repo: row.text("repo")?,
        git_ref: row.get("ref")?,
        commit: row.text("commit_id")?,
        task: row.optional_text("task")?,
        flow: row.optional_text("flow")?,
        reason: row.get("reason")?,
        has_ignored_files: row.get("has_ignored_files")?,
        at: row.get("at")?,
    })
}

impl Db<'_> {
    /// Lists saved work, in place of any entry for the same ref.
    pub fn add_saved(&self, new: &NewSaved) -> Result<SavedId> {
        let id: SavedId = self.next_id("sv")?;
        self.execute(
            "REPLACE INTO saved VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                id.as_str(),
                new.repo.as_str(),
                new.git_ref,
                new.commit.as_str(),
                new.task.map(TaskId::as_str),
                new.flow.map(FlowId::as_str),
                new.reason,
                new.has_asides,
                now(),
                new.has_ignored_files
            ],
        )?;
        Ok(id)
    }

    /// Returns all saved work, oldest first.
    pub fn all_saved(&self) -> Result<Vec<Saved>> {
        self.all("SELECT * FROM saved ORDER BY rowid", [], read_saved)
    }

    /// Returns the saved work, oldest first, without what has landed with its task since.
    pub fn unlanded_saved(&self) -> Result<Vec<Saved>> {
        let sql = "SELECT saved.* FROM saved LEFT JOIN tasks ON tasks.id = task
                   WHERE has_asides OR resolution IS NOT 'landed' ORDER BY saved.rowid";
        self.all(sql, [], read_saved)
    }

    /// Returns the saved work that is exactly a patch set that has landed.
    pub fn saved_and_landed(&self) -> Result<Vec<Saved>> {
        let sql = "SELECT saved.* FROM saved
                   JOIN tasks ON tasks.id = saved.task
                   JOIN patch_sets ON patch_sets.id = patch_set
                   WHERE resolution = 'landed' AND head = commit_id";
        self.all(sql, [], read_saved)
    }

    pub fn forget_saved(&self, id: &SavedId) -> Result<()> {
        self.execute("DELETE FROM saved WHERE id = ?", [id.as_str()])
    }
}
