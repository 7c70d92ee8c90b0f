//! Keeps other git commands out of a repo's checkouts while a branch moves, by taking git's own `index.lock`.
//!
//! The lock file says whose it is, so after a crash orc can tell it from a lock that may be live. Only the holder of
//! the repo's gate lock takes one.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use orc_model::error::Result;
use orc_model::names::Branch;
use orc_sys::files::IoContext;
use orc_sys::{crash, files};

use crate::switching::Switch;
use crate::{Checkout, Repo, switching};

const OURS: &[u8] =
    b"Held by orc while it lands a change. If orc is not running, any orc command releases it.\n";

/// The `index.lock` of one checkout, with a copy of the index to work on.
pub(super) struct IndexLock {
    pub checkout: Checkout,
    lock: PathBuf,
    /// It exists from when files may start to change until they are all in order, and so outlasts a crash.
    pub copy: PathBuf,
}

impl IndexLock {
    /// Whether an orc that died has left its lock or its copy of the index in `checkout`.
    pub fn is_left_in(checkout: &Checkout) -> Result<bool> {
        let git_dir = checkout.git.dir();
        Ok(git_dir.join("index.orc").exists()
            || files::read(&git_dir.join("index.lock"))?.as_deref() == Some(OURS))
    }

    /// Takes the lock, waiting for about two seconds if `is_worth_waiting` keeps saying so.
    pub fn take(checkout: &Checkout, is_worth_waiting: impl Fn() -> bool) -> Result<Option<Self>> {
        let git_dir = checkout.git.dir();
        let lock = git_dir.join("index.lock");
        // An editor's `git status` holds the lock for a moment; a commit that waits for its message holds it longer.
        let mut is_last_try = false;
        for _ in 0..400 {
            if files::read(&lock)?.is_some_and(|held| held == OURS) || Self::create(git_dir, &lock)?
            {
                return Ok(Some(Self {
                    checkout: checkout.clone(),
                    lock,
                    copy: git_dir.join("index.orc"),
                }));
            }
            let gives_up = !is_worth_waiting();
            if gives_up && is_last_try {
                break;
            }
            // The holder may have ended just before the question, so one answer is not enough.
            is_last_try = gives_up;
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(None)
    }

    fn create(git_dir: &Path, lock: &Path) -> Result<bool> {
        let mut staged = tempfile::NamedTempFile::new_in(git_dir).at("write", lock)?;
        staged.write_all(OURS).at("write", lock)?;
        match staged.persist_noclobber(lock) {
            Err(refused) if refused.error.kind() == ErrorKind::AlreadyExists => Ok(false),
            other => other.map(|_| true).at("write", lock),
        }
    }

    /// Makes a fresh copy of the index.
    pub fn begin(&self) -> Result<()> {
        files::remove(&self.lock.with_file_name("index.orc.lock"))?;
        let index = self.lock.with_file_name("index");
        if index.exists() {
            files::copy(&index, &self.copy)
        } else {
            files::remove(&self.copy)
        }
    }

    /// Puts the copy in the place of the index.
    pub fn commit(&self) -> Result<()> {
        crash::point();
        std::fs::rename(&self.copy, self.lock.with_file_name("index"))
            .at("replace the index beside", &self.lock)
    }
}

impl Drop for IndexLock {
    fn drop(&mut self) {
        let _ = files::remove(&self.lock);
    }
}

/// The locks under which a branch may move: that of the checkout which has the branch or, where none has it, those of
/// the checkouts that could switch to it.
#[derive(Default)]
pub(super) struct BranchLocks {
    locks: Vec<IndexLock>,
    /// Which of them belongs to the checkout that has the branch.
    holder: Option<usize>,
}

impl BranchLocks {
    /// Takes the locks at a moment when no switch is under way. Otherwise it gives the reason why the move must wait.
    pub fn take(repo: &Repo, branch: &Branch) -> Result<Result<Self, String>> {
        let mut held = Self::default();
        let (mut has_locked_others, mut has_made_way) = (false, false);
        // The branch may go to another checkout before its present one is locked. Each round adds locks, so it ends.
        loop {
            let holder = repo.checkout_of(branch)?;
            match &holder {
                Some(checkout) => {
                    if let Some(why) = checkout.unfinished_operation(branch) {
                        return Ok(Err(why));
                    }
                    held.holder = held.position(checkout);
                    if held.holder.is_some() {
                        return Ok(Ok(held));
                    }
                    let Some(lock) = IndexLock::take(checkout, || true)? else {
                        let lock = checkout.git.dir().join("index.lock");
                        let why = format!(
                            "another git command holds {}; if none is running, remove it",
                            lock.display()
                        );
                        return Ok(Err(why));
                    };
                    held.locks.push(lock);
                }
                None if has_locked_others => return Ok(Ok(held)),
                None => {
                    held.lock_others(repo, branch)?;
                    has_locked_others = true;
                }
            }

            let switches = held.switches();
            if switches.is_empty() {
                continue;
            }
            if !has_made_way {
                // The user's command came first, so it gets one chance to finish without meeting the lock.
                (held, has_locked_others, has_made_way) = (Self::default(), false, true);
            }
            let stuck = wait_for(repo, switches);
            if let Some(checkout) = holder
                && stuck.iter().any(|switch| switch.checkout == checkout.path)
            {
                return Ok(Err(format!(
                    "a git command that may change HEAD is running in {}",
                    checkout.path.display()
                )));
            }
            if !stuck.is_empty() {
                // A command that takes this long in some other checkout must not hold every landing up.
                if !has_locked_others {
                    held.lock_others(repo, branch)?;
                }
                held.locks.retain(|lock| {
                    stuck
                        .iter()
                        .all(|switch| switch.checkout != lock.checkout.path)
                });
                has_locked_others = true;
            }
        }
    }

    fn lock_others(&mut self, repo: &Repo, branch: &Branch) -> Result<()> {
        for checkout in repo.checkouts()? {
            // Git refuses to switch in the middle of a rebase, and the worktree of another flow stays on its branch.
            let folder = checkout
                .path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy();
            let is_another_flows = checkout.is_orcs() && !folder.starts_with(&branch.sanitized());
            if !checkout.exists()
                || checkout.is_busy()
                || is_another_flows
                || self.position(&checkout).is_some()
            {
                continue;
            }
            // Any other holder of the lock keeps a switch out just as well.
            let is_switching = || !switching::find(&[&checkout.path]).is_empty();
            self.locks.extend(IndexLock::take(&checkout, is_switching)?);
        }
        Ok(())
    }

    fn position(&self, checkout: &Checkout) -> Option<usize> {
        self.locks
            .iter()
            .position(|lock| lock.checkout.path == checkout.path)
    }

    fn switches(&self) -> Vec<Switch> {
        switching::find(
            &self
                .locks
                .iter()
                .map(|lock| lock.checkout.path.as_path())
                .collect::<Vec<_>>(),
        )
    }

    /// The lock of the checkout that had the branch once all locks were taken.
    pub fn holder(&self) -> Option<&IndexLock> {
        self.holder.map(|index| &self.locks[index])
    }

    /// Waits for the switches that have started since the locks were taken, and so may have read the branch's old tip.
    /// One that would write files fails on the lock. One that would not, such as `git switch -c`, sets `HEAD`.
    pub fn outlast_switches(&self, repo: &Repo) {
        wait_for(repo, self.switches());
    }
}

/// A rebase or a merge that has recorded its state is not waited for, since it may be waiting for the user.
fn wait_for(repo: &Repo, switches: Vec<Switch>) -> Vec<Switch> {
    switching::wait_for(
        switches,
        |switch| matches!(repo.checkout_at(&switch.checkout), Ok(Some(checkout)) if checkout.is_busy()),
    )
}
