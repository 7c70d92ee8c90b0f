//! Puts a client's tree out of sight when the client is done, and keeps it warm for the next.

use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_sys::files;
use orc_sys::files::IoContext;

use super::Slot;

impl Slot {
    pub(super) fn parked(&self) -> std::path::PathBuf {
        self.own("parked")
    }

    /// Afterwards nothing is at the tree's path, so a client that writes there by mistake gets an error.
    pub fn park(&self, repo: &RepoName) -> Result<()> {
        let tree = self.tree(repo);
        if !tree.exists() {
            return Ok(());
        }
        files::remove(&self.parked())?;
        std::fs::rename(&tree, self.parked()).at("move", &tree)
    }

    pub fn unpark(&self, repo: &RepoName) -> Result<()> {
        if !self.parked().exists() {
            return Ok(());
        }
        files::remove(&self.tree(repo))?;
        std::fs::rename(self.parked(), self.tree(repo)).at("move", self.parked())
    }
}
