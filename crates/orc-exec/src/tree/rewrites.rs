//! Carries the files that a hook has rewritten out of one tree, and into another.

use std::path::PathBuf;

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::names::Oid;

use super::Slot;

/// This many paths fit on any command line.
const PATHS_PER_COMMAND: usize = 500;

impl Slot {
    /// Commits the files of a tree that was checked out at `base`. Returns `None` if they are
    /// unchanged.
    ///
    /// The commit is not saved work, so only the slot's pin keeps it from `git gc`.
    pub fn rewritten_files(&self, repo: &Repo, base: &Oid) -> Result<Option<Oid>> {
        let snapshot = self.snapshot(repo, base, &self.pin_ref(), "Rewritten by a hook")?;
        Ok(snapshot.head)
    }

    /// Makes `paths` what they are in `commit`, and leaves the rest of the tree as it is.
    pub fn overwrite(&self, repo: &Repo, commit: &Oid, paths: &[PathBuf]) -> Result<()> {
        self.require_folder(&self.tree(&repo.name))?;
        for batch in paths.chunks(PATHS_PER_COMMAND) {
            self.control(repo).check_out(commit, batch)?;
        }
        Ok(())
    }
}
