//! Locks the checkouts that have a branch or could switch to it, so that the branch can move.

use std::path::Path;

use orc_model::error::Result;
use orc_model::names::Branch;
use orc_model::obstacle::Obstacle;
use orc_sys::files;

use super::checkout::Checkout;
use super::index_lock::IndexLock;
use super::switching::{self, Switch};
use crate::Repo;

/// The locks under which a branch may move: that of the checkout which has the branch or, where
/// none has it, those of the checkouts that could switch to it.
#[derive(Default)]
pub(super) struct BranchLocks {
    locks: Vec<IndexLock>,
    /// The position in `locks` of the checkout that has the branch.
    holder: Option<usize>,
    /// Whether the checkouts that could switch to the branch have been locked.
    has_locked_others: bool,
}

pub(super) enum Locking {
    Locked(BranchLocks),
    /// The branch cannot move now, for this reason.
    Blocked(Obstacle),
}

impl BranchLocks {
    /// Takes the locks at a moment when no switch is under way.
    ///
    /// Each round looks up which checkout has the branch, and returns if the locks for that case
    /// are held already. Otherwise it takes them, and waits for the switches that are running.
    pub fn take(repo: &Repo, branch: &Branch) -> Result<Locking> {
        let mut held = Self::default();
        let mut has_released_once = false;
        // The branch may go to another checkout before its present one is locked. Each round adds
        // locks, so the loop ends.
        loop {
            let holder = repo.checkout_of(branch)?;
            if let Some(checkout) = &holder {
                if let Some(reason) = checkout.unfinished_operation(branch) {
                    return Ok(Locking::Blocked(Obstacle::Other(reason)));
                }
                held.holder = held.position(checkout);
                if held.holder.is_some() {
                    return Ok(Locking::Locked(held));
                }
                match IndexLock::take(checkout)? {
                    Some(lock) => held.locks.push(lock),
                    None => return Ok(Locking::Blocked(index_is_locked(checkout))),
                }
            } else if held.has_locked_others {
                return Ok(Locking::Locked(held));
            } else {
                held.lock_others(repo, branch)?;
            }

            let switches = held.running_switches();
            if switches.is_empty() {
                continue;
            }
            if !has_released_once {
                // The user's command came first, so it gets one chance to finish without the locks.
                held = Self::default();
                has_released_once = true;
            }
            let stuck = wait_for(repo, switches);
            if let Some(checkout) = holder
                && runs_in(&stuck, &checkout)
            {
                return Ok(Locking::Blocked(head_may_change(&checkout)));
            }
            if !stuck.is_empty() {
                held.lock_others_except(repo, branch, &stuck)?;
            }
        }
    }

    /// Locks the checkouts that could switch to `branch`.
    fn lock_others(&mut self, repo: &Repo, branch: &Branch) -> Result<()> {
        for checkout in repo.checkouts()? {
            if !could_switch_to(&checkout, branch) || self.position(&checkout).is_some() {
                continue;
            }
            // Any other holder of the lock keeps a switch out just as well.
            let is_switching = || !switching::find(&[&checkout.path]).is_empty();
            if let Some(lock) = IndexLock::take_waiting_while(&checkout, is_switching)? {
                self.locks.push(lock);
            }
        }
        self.has_locked_others = true;
        Ok(())
    }

    /// Locks the checkouts that could switch to `branch`, apart from those in which a command is
    /// `stuck`. A command that takes this long in some other checkout must not hold up every
    /// landing.
    fn lock_others_except(&mut self, repo: &Repo, branch: &Branch, stuck: &[Switch]) -> Result<()> {
        if !self.has_locked_others {
            self.lock_others(repo, branch)?;
        }
        self.locks.retain(|lock| !runs_in(stuck, &lock.checkout));
        Ok(())
    }

    fn position(&self, checkout: &Checkout) -> Option<usize> {
        self.locks
            .iter()
            .position(|lock| lock.checkout.path == checkout.path)
    }

    /// Returns the git commands that may be changing `HEAD` in one of the locked checkouts.
    fn running_switches(&self) -> Vec<Switch> {
        let folders: Vec<&Path> = self
            .locks
            .iter()
            .map(|lock| lock.checkout.path.as_path())
            .collect();
        switching::find(&folders)
    }

    /// Returns the lock of the checkout that had the branch once all locks were taken.
    pub fn holder(&self) -> Option<&IndexLock> {
        self.holder.map(|index| &self.locks[index])
    }

    /// Waits for the switches that have started since the locks were taken, and so may have read
    /// the branch's old tip. One that would write files fails on the lock. One that would not, such
    /// as `git switch -c`, sets `HEAD`.
    pub fn wait_for_new_switches(&self, repo: &Repo) {
        wait_for(repo, self.running_switches());
    }
}

/// Tells whether a `git switch` to `branch` is to be expected in `checkout`.
///
/// Git refuses to switch in the middle of a rebase, and the worktree of another flow stays on its
/// own branch.
fn could_switch_to(checkout: &Checkout, branch: &Branch) -> bool {
    let folder = files::file_name(&checkout.path);
    let is_of_another_flow = checkout.is_managed() && !folder.starts_with(&branch.sanitized());
    checkout.exists() && !checkout.is_busy() && !is_of_another_flow
}

fn runs_in(switches: &[Switch], checkout: &Checkout) -> bool {
    switches
        .iter()
        .any(|switch| switch.checkout == checkout.path)
}

/// Waits for `switches`, and returns those that do not end. A rebase or a merge that has recorded
/// its state is not waited for, because it may be waiting for the user.
fn wait_for(repo: &Repo, switches: Vec<Switch>) -> Vec<Switch> {
    switching::wait_for(switches, |switch| {
        match repo.checkout_at(&switch.checkout) {
            Ok(Some(checkout)) => checkout.is_busy(),
            _ => false,
        }
    })
}

fn index_is_locked(checkout: &Checkout) -> Obstacle {
    Obstacle::LockFile(checkout.git.dir().join("index.lock"))
}

fn head_may_change(checkout: &Checkout) -> Obstacle {
    Obstacle::Other(format!(
        "a git command that may change HEAD is running in {}",
        checkout.path.display()
    ))
}
