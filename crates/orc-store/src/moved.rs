//! What changes in the store when its workspace has moved.

use orc_model::error::Result;
use orc_model::names::RepoName;

use crate::Db;

impl Db<'_> {
    pub fn rename_repo(&self, old: &RepoName, new: &RepoName) -> Result<()> {
        let tables = [
            "bases",
            "flow_repos",
            "tasks",
            "patch_sets",
            "saved",
            "moves",
            "pulls",
            "feedback",
        ];
        let rename = |table| {
            self.execute(
                &format!("UPDATE {table} SET repo = ? WHERE repo = ?"),
                [new.as_str(), old.as_str()],
            )
        };
        tables
            .into_iter()
            .try_for_each(|table| rename(table).map(drop))
    }

    /// For a copy of a store: the pool, and what is unsaved in it, stay with the original.
    pub fn leave_pool(&self) -> Result<()> {
        self.execute(
            "UPDATE meta SET value = lower(hex(randomblob(5))) WHERE key = 'id'",
            [],
        )?;
        self.execute("UPDATE tasks SET status = 'open' WHERE status = 'in_progress' AND id IN (SELECT task FROM worktrees WHERE NOT cleaned)", [])?;
        self.execute("UPDATE worktrees SET cleaned = 1", [])?;
        self.execute("UPDATE attempts SET slot = NULL, unsaved = 0", [])
            .map(drop)
    }

    pub fn forget_views(&self) -> Result<()> {
        self.execute("UPDATE flows SET viewed = 0", []).map(drop)
    }
}
