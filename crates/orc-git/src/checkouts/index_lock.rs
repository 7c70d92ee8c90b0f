//! Keeps other git commands out of a checkout while a branch moves, by taking git's own
//! `index.lock`.
//!
//! The lock file says whose it is, so after a crash orc can tell it from a lock that may be live.
//! Only the holder of the repo's gate lock takes one.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use orc_model::error::Result;
use orc_sys::files::IoContext;
use orc_sys::retry::Backoff;
use orc_sys::{crash, files};

use super::checkout::Checkout;
use crate::run::GitCommand;

/// The content of an `index.lock` that orc has created.
const LOCK_CONTENT: &[u8] =
    b"Held by orc while it lands a change. If orc is not running, any orc command releases it.\n";

/// The tries add up to about two seconds. An editor's `git status` holds the lock only for a
/// moment, but a commit that waits for its message holds it for too long to wait.
const MAX_TRIES: u32 = 400;
const RETRY_INTERVAL: Duration = Duration::from_millis(5);

/// The `index.lock` of one checkout, with a copy of the index to work on.
pub(super) struct IndexLock {
    pub checkout: Checkout,
    lock: PathBuf,
    /// The copy exists from when files may start to change until they are all in order, and so
    /// outlasts a crash.
    pub copy: PathBuf,
}

impl IndexLock {
    /// Returns whether an orc that died has left its lock or its copy of the index in `checkout`.
    pub fn is_left_in(checkout: &Checkout) -> Result<bool> {
        let git_dir = checkout.git.dir();
        Ok(git_dir.join("index.orc").exists()
            || files::read(&git_dir.join("index.lock"))?.as_deref() == Some(LOCK_CONTENT))
    }

    /// Takes the lock. Returns `None` if another process still holds it after a short wait.
    pub fn take(checkout: &Checkout) -> Result<Option<Self>> {
        Self::take_waiting_while(checkout, || true)
    }

    /// Works like [`take`](Self::take), but gives up early once `is_worth_waiting` is false.
    pub fn take_waiting_while(
        checkout: &Checkout,
        is_worth_waiting: impl Fn() -> bool,
    ) -> Result<Option<Self>> {
        let git_dir = checkout.git.dir();
        let lock = git_dir.join("index.lock");
        let mut backoff = Backoff::constant(RETRY_INTERVAL);
        let mut was_worth_waiting = true;
        for _ in 0..MAX_TRIES {
            let is_left_by_orc = files::read(&lock)?.is_some_and(|content| content == LOCK_CONTENT);
            if is_left_by_orc || Self::create(git_dir, &lock)? {
                return Ok(Some(Self {
                    checkout: checkout.clone(),
                    lock,
                    copy: git_dir.join("index.orc"),
                }));
            }
            // The holder may have ended between the try and this test. So the lock is tried once
            // more, and only the second "no" in a row ends the wait.
            let is_still_worth_waiting = is_worth_waiting();
            if !is_still_worth_waiting && !was_worth_waiting {
                break;
            }
            was_worth_waiting = is_still_worth_waiting;
            backoff.sleep_uninterrupted();
        }
        Ok(None)
    }

    /// Creates the lock with its content in one step. Returns `false` if it exists.
    fn create(git_dir: &Path, lock: &Path) -> Result<bool> {
        let mut staged = tempfile::NamedTempFile::new_in(git_dir).at("write", lock)?;
        staged.write_all(LOCK_CONTENT).at("write", lock)?;
        match staged.persist_noclobber(lock) {
            Ok(_) => Ok(true),
            Err(refused) if refused.error.kind() == ErrorKind::AlreadyExists => Ok(false),
            Err(error) => Err(error).at("write", lock),
        }
    }

    /// Starts to build a command that works on the checkout with the copy of the index.
    pub fn command(&self, args: &[&str]) -> GitCommand<'_> {
        self.checkout.git.command(args).index_file(&self.copy)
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
