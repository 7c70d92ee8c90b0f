//! Moves a client's tree out of sight when the client is done, so that the next one can reuse its
//! files and caches.

use std::path::PathBuf;

use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_sys::files;
use orc_sys::files::IoContext;

use super::slot::Slot;

impl Slot {
    pub(super) fn hidden_tree(&self) -> PathBuf {
        self.orc_path("parked")
    }

    /// Moves the tree away, so that a client that still writes at its path gets an error.
    pub fn hide_tree(&self, repo: &RepoName) -> Result<()> {
        let tree = self.tree(repo);
        if !tree.exists() {
            return Ok(());
        }
        let hidden = self.hidden_tree();
        files::remove(&hidden)?;
        std::fs::rename(&tree, hidden).at("move", &tree)
    }

    /// Moves a hidden tree back, if the slot has one.
    pub fn unhide_tree(&self, repo: &RepoName) -> Result<()> {
        let hidden = self.hidden_tree();
        if !hidden.exists() {
            return Ok(());
        }
        let tree = self.tree(repo);
        files::remove(&tree)?;
        std::fs::rename(&hidden, tree).at("move", &hidden)
    }
}
