//! Takes a snapshot together with what its files do not show: a git operation under way, or work in
//! a stash.

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::unfinished::Unfinished;

use super::{Slot, Snapshot};

impl Slot {
    /// Takes a [`snapshot`](Self::snapshot), and also saves the commits that a rebase, a merge or a
    /// stash had not yet applied to the files. Returns what was unfinished, if anything was.
    pub fn snapshot_with_unfinished(
        &self,
        repo: &Repo,
        base: &Oid,
        name: &str,
        message: &str,
    ) -> Result<(Snapshot, Option<Unfinished>)> {
        let control = self.control(repo);
        if !self.contains_folder(&control.folder().join(".git")) {
            return Ok((self.snapshot(repo, base, name, message)?, None));
        }
        let pending = control.fetch_pending_work()?;
        let snapshot = self.snapshot(repo, base, name, message)?;
        let tree = repo.git.tree_of(snapshot.head.as_ref().unwrap_or(base))?;
        Ok((snapshot, control.unfinished(tree, pending)?))
    }
}
