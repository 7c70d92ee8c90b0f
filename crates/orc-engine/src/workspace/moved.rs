//! Carries on in a workspace that has been moved, renamed or copied.

use std::path::{Path, PathBuf};

use orc_exec::tree::Slot;
use orc_git::layout::RepoLocation;
use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_store::{self, LONE_REPO, ROOT};
use orc_sys::files::Lock;

use super::Workspace;

impl Workspace {
    pub(super) fn follow_move(&self) -> Result<()> {
        let here = self.root().to_string_lossy();
        let recorded = || self.store.read(|db| db.meta(ROOT));
        let recorded_name = || self.store.read(|db| db.meta(LONE_REPO));
        let lone = self.place.members.first().filter(|_| self.place.lone);
        // The name of a bare repo need not be that of the root, so only the store knows what it was.
        let bare = lone.filter(|repo| repo.bare_top.is_some());
        let has_same_name = match bare {
            Some(repo) => recorded_name()?.as_deref() == Some(repo.name.as_str()),
            None => true,
        };
        if has_same_name && recorded()?.as_deref() == Some(&here) {
            return Ok(());
        }
        let _alone = Lock::wait(&self.store.dir().join("recovery.lock"))?;
        let old_root = recorded()?.map_or_else(|| self.root().into(), PathBuf::from);
        let old_name = recorded_name()?.or(old_root
            .file_name()
            .map(|name| name.to_string_lossy().into_owned()));
        let renamed = lone
            .zip(old_name)
            .map(|(repo, name)| (RepoName::new(name), &repo.name));
        let renamed = renamed.filter(|(old, new)| old != *new);
        // The root of a bare repo also changes when `orc.toml` is put in another of its folders. No file has moved then.
        let has_stayed = bare.is_some_and(|repo| {
            repo.common_dir.parent() == Some(&old_root)
                || RepoLocation::repo_at(&old_root)
                    .is_some_and(|found| found.common_dir == repo.common_dir)
        });
        let old = if has_stayed {
            self.root().into()
        } else {
            old_root
        };
        let old_store = self
            .store
            .dir()
            .strip_prefix(self.root())
            .map(|inside| old.join(inside).join(orc_store::FILE));
        // A symlink left at the old place is still a move.
        let is_copy = old_store.is_ok_and(|store| store.exists())
            && old.canonicalize().is_ok_and(|old| old != self.root());

        if !has_stayed {
            self.relink_worktrees(&old)?;
        }
        if !is_copy && (!has_stayed || renamed.is_some()) {
            for slot in self.store.read(|db| db.reserved_slots())? {
                Slot::follow_move(&slot, &old, self.root(), renamed.as_ref())?;
            }
        }
        self.store.write(|db| {
            renamed
                .iter()
                .try_for_each(|(old, new)| db.rename_repo(old, new))?;
            if is_copy {
                db.leave_pool()?;
            }
            db.forget_views()?;
            if let Some(repo) = lone {
                db.set_meta(LONE_REPO, repo.name.as_str())?;
            }
            db.set_meta(ROOT, &here)
        })
    }

    /// Git records both ends of a linked worktree as absolute paths.
    fn relink_worktrees(&self, old_root: &Path) -> Result<()> {
        for repo in self.repos() {
            for checkout in repo
                .checkouts()?
                .iter()
                .filter(|checkout| checkout.git.dir() != repo.git_dir())
            {
                let moved = checkout
                    .path
                    .strip_prefix(old_root)
                    .map(|inside| self.root().join(inside));
                moved
                    .iter()
                    .filter(|path| path.is_dir())
                    .try_for_each(|path| checkout.relink(path))?;
            }
        }
        Ok(())
    }
}
