//! Single values that the store holds under a key.

use orc_model::error::Result;

use crate::Db;

/// The key of the root at which the workspace was last seen.
pub const ROOT: &str = "root";

/// The key of the name that the repo had then, if it is used outside a workspace.
pub const LONE_REPO: &str = "lone_repo";

impl Db<'_> {
    pub fn meta(&self, key: &str) -> Result<Option<String>> {
        self.value("SELECT value FROM meta WHERE key = ?", [key])
    }

    pub fn set_meta(&self, key: &str, value: &str) -> Result<()> {
        self.execute("REPLACE INTO meta VALUES (?, ?)", [key, value])
    }
}
