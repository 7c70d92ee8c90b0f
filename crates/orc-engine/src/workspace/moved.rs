//! Carries on in a workspace that has been moved, renamed or copied.

use std::path::{Path, PathBuf};

use orc_model::names::RepoName;

use super::Workspace;
use crate::error::Result;
use crate::files::Lock;
use crate::store::{self, ROOT};
use crate::tree::Slot;

impl Workspace {
    pub(super) fn follow_move(&self) -> Result<()> {
        let here = self.root().to_string_lossy();
        let recorded = || self.store.read(|db| db.meta(ROOT));
        if recorded()?.as_deref() == Some(&here) {
            return Ok(());
        }
        let _alone = Lock::wait(&self.store.dir().join("recovery.lock"))?;
        let old = recorded()?.map_or_else(|| self.root().into(), PathBuf::from);
        let renamed = self.repos.first().filter(|_| self.place.lone).zip(old.file_name());
        let renamed = renamed.map(|(repo, name)| (RepoName::new(name.to_string_lossy()), &repo.name));
        let old_store = self.store.dir().strip_prefix(self.root()).map(|inside| old.join(inside).join(store::FILE));
        // A symlink left at the old place is still a move.
        let is_copy =
            old_store.is_ok_and(|store| store.exists()) && old.canonicalize().is_ok_and(|old| old != self.root());

        self.relink_worktrees(&old)?;
        for slot in self.store.read(|db| db.reserved_slots())?.iter().filter(|_| !is_copy) {
            Slot::follow_move(slot, &old, self.root(), renamed.as_ref())?;
        }
        self.store.write(|db| {
            renamed.iter().try_for_each(|(old, new)| db.rename_repo(old, new))?;
            if is_copy {
                db.leave_pool()?;
            }
            db.forget_views()?;
            db.set_meta(ROOT, &here)
        })
    }

    /// Git records both ends of a linked worktree as absolute paths.
    fn relink_worktrees(&self, old_root: &Path) -> Result<()> {
        for repo in &self.repos {
            for checkout in repo.checkouts()?.iter().filter(|checkout| checkout.git.dir() != repo.git_dir()) {
                let moved = checkout.path.strip_prefix(old_root).map(|inside| self.root().join(inside));
                moved.iter().filter(|path| path.is_dir()).try_for_each(|path| checkout.relink(path))?;
            }
        }
        Ok(())
    }
}
