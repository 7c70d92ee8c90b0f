//! Carries on in a workspace that has been moved, renamed or copied.

use std::path::{Path, PathBuf};

use orc_exec::tree::{RenamedRepo, Slot};
use orc_git::layout::RepoLocation;
use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_store::{LONE_REPO, ROOT};
use orc_sys::files::Lock;

use super::Workspace;

/// What has happened to the workspace's files since the store last saw its root.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RootChange {
    Moved,
    /// The original is still at the old root.
    Duplicated,
    /// No file has moved. The root of a bare repo also changes when `orc.toml` is put in another
    /// of its folders.
    Reassigned,
}

impl Workspace {
    /// Updates the store, the worktrees and the pool if the root, or the name of a lone repo, is no
    /// longer the one that the store has.
    pub(crate) fn follow_move(&self) -> Result<()> {
        if self.is_where_last_seen()? {
            return Ok(());
        }
        let _lock = Lock::wait(&self.store.dir().join("recovery.lock"))?;
        let old_root = match self.store.read(|db| db.meta(ROOT))? {
            Some(root) => PathBuf::from(root),
            None => self.root().into(),
        };
        let renamed = self.lone_repo_rename(&old_root)?;
        let change = self.root_change(&old_root);

        if change != RootChange::Reassigned {
            self.relink_worktrees(&old_root)?;
        }
        match change {
            RootChange::Moved => self.move_slots(&old_root, renamed.as_ref())?,
            RootChange::Reassigned if renamed.is_some() => {
                self.move_slots(self.root(), renamed.as_ref())?;
            }
            RootChange::Reassigned | RootChange::Duplicated => {}
        }
        self.store.write(|db| {
            if let Some((old, new)) = &renamed {
                db.rename_repo(old, new)?;
            }
            if change == RootChange::Duplicated {
                db.leave_pool()?;
            }
            db.forget_views()?;
            if let Some(repo) = self.place.lone_repo() {
                db.set_meta(LONE_REPO, repo.name.as_str())?;
            }
            db.set_meta(ROOT, &self.root().to_string_lossy())
        })
    }

    fn lone_bare_repo(&self) -> Option<&RepoLocation> {
        let repo = self.place.lone_repo();
        repo.filter(|repo| repo.bare_top.is_some())
    }

    /// Returns whether the root, and the name of a lone bare repo, are still those that the store
    /// has recorded.
    fn is_where_last_seen(&self) -> Result<bool> {
        // The name of a bare repo need not be that of the root, so it can change on its own.
        if let Some(repo) = self.lone_bare_repo() {
            let old_name = self.store.read(|db| db.meta(LONE_REPO))?;
            if old_name.as_deref() != Some(repo.name.as_str()) {
                return Ok(false);
            }
        }
        let old_root = self.store.read(|db| db.meta(ROOT))?;
        Ok(old_root.is_some_and(|old| old == self.root().to_string_lossy()))
    }

    /// Returns the old and the new name of a lone repo, if they differ.
    fn lone_repo_rename(&self, old_root: &Path) -> Result<Option<(RepoName, &RepoName)>> {
        let Some(repo) = self.place.lone_repo() else {
            return Ok(None);
        };
        let recorded = self.store.read(|db| db.meta(LONE_REPO))?;
        let old_name = match (recorded, old_root.file_name()) {
            (Some(name), _) => RepoName::new(name),
            (None, Some(folder)) => RepoName::new(folder.to_string_lossy()),
            (None, None) => return Ok(None),
        };
        if old_name == repo.name {
            return Ok(None);
        }
        Ok(Some((old_name, &repo.name)))
    }

    /// Tells how the root came to differ from `old_root`: a bare repo got another folder as its
    /// root, the workspace was copied and the old store is still there, or it was moved.
    fn root_change(&self, old_root: &Path) -> RootChange {
        if let Some(repo) = self.lone_bare_repo()
            && belongs_to_bare_repo(old_root, repo)
        {
            return RootChange::Reassigned;
        }
        let has_old_store = match self.store.dir().strip_prefix(self.root()) {
            Ok(inside) => old_root.join(inside).join(orc_store::FILE).exists(),
            Err(_) => false,
        };
        // If only a symlink is left at the old place, it is still a move.
        if has_old_store && old_root.canonicalize().is_ok_and(|old| old != self.root()) {
            RootChange::Duplicated
        } else {
            RootChange::Moved
        }
    }

    /// Points the slots that hold work at the repos in their new place.
    fn move_slots(&self, old_root: &Path, renamed: Option<&(RepoName, &RepoName)>) -> Result<()> {
        let renamed = renamed.map(|(old_name, new_name)| RenamedRepo { old_name, new_name });
        for slot in self.store.read(|db| db.reserved_slots())? {
            Slot::follow_move(&slot, old_root, self.root(), renamed)?;
        }
        Ok(())
    }

    /// Repairs the linked worktrees that have moved along, as git records absolute paths for them.
    fn relink_worktrees(&self, old_root: &Path) -> Result<()> {
        for repo in self.repos() {
            for checkout in repo.checkouts()?.iter() {
                let is_linked = checkout.git.dir() != repo.git_dir();
                if is_linked && let Ok(inside) = checkout.path.strip_prefix(old_root) {
                    let new_path = self.root().join(inside);
                    if new_path.is_dir() {
                        checkout.relink(&new_path)?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// Returns whether `folder` holds the bare repo `repo`, or is a checkout of it.
fn belongs_to_bare_repo(folder: &Path, repo: &RepoLocation) -> bool {
    repo.common_dir.parent() == Some(folder)
        || RepoLocation::repo_at(folder).is_some_and(|found| found.common_dir == repo.common_dir)
}
