//! Adds, repairs and removes linked worktrees.

use std::path::Path;
use std::sync::Arc;

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use orc_sys::files::{IoContext, Lock};
use orc_sys::{crash, files};

use super::checkout::Checkout;
use crate::layout::RepoLocation;
use crate::layout::git_dir::{is_managed_worktree, pointer_content};
use crate::{Git, Repo};

/// In a worktree's git directory, the lock that git holds while it first writes the files.
const FIRST_CHECKOUT_LOCK: &str = "orc-filling";

impl Checkout {
    /// Applies the change of `commit` to the files and the index, with markers where it conflicts.
    /// It makes no commit.
    pub fn apply_with_conflicts(&self, commit: &Oid) -> Result<()> {
        let command = self.git.command(["cherry-pick", "--no-commit"]).arg(commit);
        command.expecting(&[0, 1])?;
        Ok(())
    }

    /// Points the worktree at `path` and its git directory at each other, after a move or the loss
    /// of the `.git` file.
    pub fn relink(&self, path: &Path) -> Result<()> {
        link_worktree(self.git.dir(), path)
    }
}

impl Repo {
    /// Checks an existing branch out in a new linked worktree.
    ///
    /// Its submodules are checked out too, and it gets the files that `.worktreeinclude` names.
    pub fn add_worktree(&self, path: &Path, branch: &Branch) -> Result<Checkout> {
        files::create_parent(path)?;
        self.register_worktree(path, branch)?;
        crash::point();
        let Some(checkout) = self.checkout_at(path)? else {
            let message = format!("git did not register the worktree {}", path.display());
            return Err(Error::failed(Code::Git, message));
        };
        let lock = Lock::wait(&checkout.git.dir().join(FIRST_CHECKOUT_LOCK))?;
        let git = checkout.git.clone().holding(&Arc::new(lock));
        self.check_out_tree(&git, "HEAD")?;
        self.update_submodules(&git, None, "HEAD")?;
        self.include_in_worktree(&checkout)?;
        Ok(checkout)
    }

    /// Has git create the worktree's git directory and its `.git` file, but none of the tracked
    /// files. The caller writes those, after the repo's admin lock has been released.
    fn register_worktree(&self, path: &Path, branch: &Branch) -> Result<()> {
        let admin = self.admin_lock()?;
        // The caller has seen that no existing checkout has the branch. `--force` overrides those
        // whose folders are gone.
        self.git
            .command(["worktree", "add", "--quiet", "--force"])
            .args(["--no-checkout", "--"])
            .arg(path)
            .arg(branch)
            .holding(&admin)?
            .run()
    }

    /// Restores the lost `.git` files of orc's worktrees. Without that file, git in a worktree acts
    /// on an enclosing repo.
    pub fn relink_worktrees(&self) -> Result<()> {
        let lacks_dot_git = |folder: &Path| {
            is_managed_worktree(folder)
                && folder.is_dir()
                && folder.join(".git").symlink_metadata().is_err()
        };
        for worktree in self.linked_worktrees() {
            if !lacks_dot_git(worktree.folder()) {
                continue;
            }
            // A worktree that is being added or removed looks the same, until the lock is free.
            let _admin = self.admin_lock()?;
            if lacks_dot_git(worktree.folder()) && worktree.dir().exists() {
                link_worktree(worktree.dir(), worktree.folder())?;
            }
        }
        Ok(())
    }

    /// Tells whether `path` holds the files of a worktree whose git directory is gone.
    /// `git worktree repair` cannot help then, but [`Self::reregister`] can.
    pub fn has_forgotten_worktree(&self, path: &Path) -> Result<bool> {
        let is_linked =
            RepoLocation::at(path).is_some_and(|found| found.common_dir == self.git_dir());
        if is_linked || path.join(".git").is_dir() || files::children(path).is_empty() {
            return Ok(false);
        }
        Ok(self.checkout_at(path)?.is_none())
    }

    /// Makes a worktree again of a folder whose git directory has been pruned. Its files then count
    /// as edits to `commit`. It is on `branch` if that is at `commit` and checked out nowhere else.
    pub fn reregister(
        &self,
        path: &Path,
        branch: &Branch,
        commit: &Oid,
    ) -> Result<Option<Checkout>> {
        let is_branch_free =
            self.tip(branch)?.as_ref() == Some(commit) && self.checkout_of(branch)?.is_none();
        let head = if is_branch_free {
            Head::On(branch)
        } else {
            Head::Detached(commit)
        };
        let _admin = self.admin_lock()?;
        let staged = self.own_file("worktree.new");
        files::reset_dir(&staged)?;
        // From here, as from its final place, the repo is two folders up.
        files::write(&staged.join("commondir"), "../..\n")?;
        self.write_head(&self.git.for_tree(&staged, path), head)?;
        files::write(
            &staged.join("gitdir"),
            pointer_content("", &path.join(".git")),
        )?;
        self.git.for_tree(&staged, path).read_tree(commit)?;

        let name = format!("orc-{}", ulid::Ulid::generate());
        let git_dir = self.git_dir().join("worktrees").join(name);
        files::create_parent(&git_dir)?;
        std::fs::rename(&staged, &git_dir).at("create", &git_dir)?;
        files::replace(&path.join(".git"), pointer_content("gitdir: ", &git_dir))?;
        self.checkout_at(path)
    }

    /// Writes the first `HEAD` of a worktree's git directory.
    fn write_head(&self, worktree: &Git, head: Head) -> Result<()> {
        let file = worktree.dir().join("HEAD");
        if !self.git_dir().join("reftable").exists() {
            let content = match head {
                Head::On(branch) => format!("ref: {}\n", branch.full_ref()),
                Head::Detached(commit) => format!("{commit}\n"),
            };
            return files::write(&file, content);
        }
        // In the reftable format the file is only a placeholder, and git writes the real `HEAD`.
        files::write(&file, "ref: refs/heads/.invalid\n")?;
        files::create_dir(&worktree.dir().join("reftable"))?;
        match head {
            Head::On(branch) => worktree
                .command(["symbolic-ref", "HEAD", &branch.full_ref()])
                .run(),
            Head::Detached(commit) => worktree.set_ref("HEAD", commit),
        }
    }

    /// Removes a linked worktree with everything in it, whatever its state. Save its work first.
    pub fn remove_worktree(&self, path: &Path) -> Result<()> {
        let _first_checkout = self.wait_for_first_checkout(path)?;
        let _admin = self.admin_lock()?;
        let worktree = self.linked_worktree_at(path)?;
        // Half of a worktree would look like edits, and half of its git directory breaks git in the
        // whole repo.
        let mut trash = path.as_os_str().to_owned();
        trash.push("~removed");
        remove_atomically(path, trash.as_ref())?;
        if let Some(worktree) = worktree {
            remove_atomically(worktree.git.dir(), &self.own_file("worktree.old"))?;
        }
        Ok(())
    }

    /// Waits for a git that is still writing the files of a new worktree, and takes its lock.
    fn wait_for_first_checkout(&self, path: &Path) -> Result<Option<Lock>> {
        let Some(worktree) = self.linked_worktree_at(path)? else {
            return Ok(None);
        };
        let lock = worktree.git.dir().join(FIRST_CHECKOUT_LOCK);
        if !lock.exists() {
            return Ok(None);
        }
        Ok(Some(Lock::wait(&lock)?))
    }

    fn linked_worktree_at(&self, path: &Path) -> Result<Option<Checkout>> {
        let checkout = self.checkout_at(path)?;
        Ok(checkout.filter(|checkout| checkout.git.dir() != self.git_dir()))
    }
}

enum Head<'a> {
    On(&'a Branch),
    Detached(&'a Oid),
}

/// Writes the two files by which a worktree's folder and its git directory point at each other.
fn link_worktree(git_dir: &Path, folder: &Path) -> Result<()> {
    let dot_git = folder.join(".git");
    files::replace(&dot_git, pointer_content("gitdir: ", git_dir))?;
    files::replace(&git_dir.join("gitdir"), pointer_content("", &dot_git))
}

/// Renames `path` to `trash` and removes that, so that a crash leaves all of `path` or none.
fn remove_atomically(path: &Path, trash: &Path) -> Result<()> {
    files::remove(trash)?;
    // A folder that cannot be renamed, perhaps on a full disk, can still be removed.
    if std::fs::rename(path, trash).is_err() {
        return files::remove(path);
    }
    crash::point();
    files::remove(trash)
}
