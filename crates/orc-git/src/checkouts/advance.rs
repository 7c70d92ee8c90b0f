//! Moves a branch, and with it the index and the files of the checkout that has it. An edit is
//! never overwritten.
//!
//! The files and the branch move in two steps, while orc holds `index.lock`. The branch is moved by
//! its name and never by way of `HEAD`, so no other branch can move, whatever the user does in the
//! meantime. Before the lock is released, the files are made to agree with the commit that `HEAD`
//! names by then.

use orc_model::error::{Error, Result};
use orc_model::names::{Branch, Oid};
use orc_model::obstacle::Obstacle;
use orc_sys::files::Lock;
use orc_sys::{crash, files};

use super::branch_locks::{BranchLocks, Locking};
use super::checkout::Checkout;
use super::index_lock::IndexLock;
use super::update_files::{is_refusal, write_files};
use crate::{Git, Repo};

/// The outcome of an attempt to move a branch.
pub enum Advance {
    Moved,
    /// The branch is no longer where it was expected.
    Elsewhere,
    /// Something is in the way.
    Waits(Obstacle),
}

/// A move of a branch from one commit to another.
#[derive(Clone, Copy)]
struct BranchMove<'a> {
    branch: &'a Branch,
    /// `None` if the branch does not exist yet.
    old: Option<&'a Oid>,
    new: &'a Oid,
    /// If orc dies, git holds this lock until it has finished.
    gate_lock: &'a Lock,
}

impl Repo {
    /// Returns why `branch` could not move from `old` to `new` now, without trying to move it.
    pub fn obstacle(
        &self,
        branch: &Branch,
        old: Option<&Oid>,
        new: &Oid,
    ) -> Result<Option<Obstacle>> {
        let (Some(checkout), Some(old)) = (self.checkout_of(branch)?, old) else {
            return Ok(None);
        };
        checkout.obstacle(branch, &self.git.changes(old, new)?)
    }

    /// Moves `branch` from `old` to `new`. If orc dies, git holds `gate_lock` until it has
    /// finished.
    pub fn advance(
        &self,
        branch: &Branch,
        old: Option<&Oid>,
        new: &Oid,
        gate_lock: &Lock,
    ) -> Result<Advance> {
        let locks = match BranchLocks::take(self, branch)? {
            Locking::Locked(locks) => locks,
            Locking::Blocked(obstacle) => return Ok(Advance::Waits(obstacle)),
        };
        if self.tip(branch)?.as_ref() != old {
            return Ok(Advance::Elsewhere);
        }
        let step = BranchMove {
            branch,
            old,
            new,
            gate_lock,
        };
        let Some(index) = locks.holder() else {
            let outcome = self.move_ref(&self.git, step);
            locks.wait_for_new_switches(self);
            return outcome;
        };

        let checkout = &index.checkout;
        let from = self.commit_or_empty_tree(old)?;
        let changes = self.git.changes(&from, new)?;
        if let Some(obstacle) = checkout.obstacle(branch, &changes)? {
            return Ok(Advance::Waits(obstacle));
        }
        checkout.remove_setup_output_in_the_way(&changes)?;
        index.begin()?;
        crash::point();
        if let Err(error) = write_files(index, &from, new, gate_lock) {
            // Git refuses before it writes any file. After another failure, some may be written.
            if is_refusal(&error) {
                files::remove(&index.copy)?;
            } else {
                self.align_with_head(index, &from, new)?;
            }
            return cannot_update(checkout, error);
        }
        crash::point();
        let outcome = self.move_ref(&checkout.git, step);
        locks.wait_for_new_switches(self);
        self.finish_checkout(index, step, &from, outcome)
    }

    /// Brings the index and the files into agreement with `HEAD`, once the files have been written
    /// and moving the ref has given `outcome`. The user may have switched branches in between.
    fn finish_checkout(
        &self,
        index: &IndexLock,
        step: BranchMove,
        from: &Oid,
        mut outcome: Result<Advance>,
    ) -> Result<Advance> {
        let checkout = &index.checkout;
        let still_on_branch = self
            .checkout_of(step.branch)?
            .filter(|holder| holder.path == checkout.path);
        if matches!(outcome, Ok(Advance::Moved))
            && let Some(old) = step.old
            && let Some(holder) = &still_on_branch
            && let Some(reason) = holder.unfinished_operation(step.branch)
        {
            // The operation has begun from the old tip. It would fail at its end, or put the old
            // tip back, so the move is undone.
            let undo = BranchMove {
                old: Some(step.new),
                new: old,
                ..step
            };
            self.move_ref(&checkout.git, undo)?;
            outcome = Ok(Advance::Waits(Obstacle::Other(reason)));
        }
        if matches!(outcome, Ok(Advance::Moved)) && still_on_branch.is_some() {
            index.commit()?;
            if checkout.is_managed() {
                // The branch has moved either way, and `git status` shows a submodule that was left
                // behind.
                let _ = self.update_submodules(&checkout.git, step.old, step.new.as_str());
            }
        } else {
            self.align_with_head(index, from, step.new)?;
        }
        outcome.or_else(|error| cannot_update(checkout, error))
    }

    /// Moves the ref alone. If `git` is that of the branch's checkout, the reflog of `HEAD` gets an
    /// entry too.
    fn move_ref(&self, git: &Git, step: BranchMove) -> Result<Advance> {
        let command = git
            .move_branch_command(step.branch, step.old, step.new)
            .setting("core.filesRefLockTimeout=1000")
            .holding(step.gate_lock)?;
        let Err(error) = command.run() else {
            return Ok(Advance::Moved);
        };
        // A git that was killed may have left its locks, or have done its work.
        self.release_ref_locks(step.branch, step.new)?;
        let tip = self.tip(step.branch)?;
        if tip.as_ref() == Some(step.new) {
            Ok(Advance::Moved)
        } else if tip.as_ref() != step.old {
            Ok(Advance::Elsewhere)
        } else {
            Err(error)
        }
    }

    /// Cleans up after a move from `old` to `new` that was interrupted. It releases the locks of
    /// that move, and makes the files that it touched agree with `HEAD`.
    pub fn repair_checkout(&self, branch: &Branch, old: Option<&Oid>, new: &Oid) -> Result<()> {
        self.release_ref_locks(branch, new)?;
        for checkout in self.checkouts()? {
            if IndexLock::is_left_in(&checkout)?
                && let Some(index) = IndexLock::take(&checkout)?
                && index.copy.exists()
                && checkout.exists()
            {
                self.align_with_head(&index, &self.commit_or_empty_tree(old)?, new)?;
            }
        }
        Ok(())
    }

    /// Removes the locks of a git that was killed while it moved `branch` to `new`.
    fn release_ref_locks(&self, branch: &Branch, new: &Oid) -> Result<()> {
        let ref_lock = self.git_dir().join(format!("{}.lock", branch.full_ref()));
        // Git writes the new commit into the lock, which shows whether the lock is this move's.
        let content = files::read(&ref_lock)?;
        if content.is_none_or(|content| content.trim_ascii() != new.as_str().as_bytes()) {
            return Ok(());
        }
        // Git locks `HEAD` too when it moves the branch that is checked out.
        if let Some(checkout) = self.checkout_of(branch)? {
            let head_lock = checkout.git.dir().join("HEAD.lock");
            if files::read(&head_lock)?.is_some_and(|content| content.is_empty()) {
                files::remove(&head_lock)?;
            }
        }
        files::remove(&ref_lock)
    }
}

/// Turns an error into a reason to wait, unless it has to stop the whole command.
fn cannot_update(checkout: &Checkout, error: Error) -> Result<Advance> {
    if error.stops_everything() {
        return Err(error);
    }
    if let Some(path) = existing_lock_file(&error) {
        return Ok(Advance::Waits(Obstacle::LockFile(path.into())));
    }
    let reason = format!("{} cannot be updated: {error}", checkout.path.display());
    Ok(Advance::Waits(Obstacle::Other(reason)))
}

/// Returns the path of the lock file, if git has failed because one exists.
fn existing_lock_file(error: &Error) -> Option<&str> {
    let (_, rest) = error.message.split_once("Unable to create '")?;
    let (path, _) = rest.split_once("': File exists")?;
    Some(path)
}
