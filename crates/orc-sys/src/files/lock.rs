//! Locks on files, between processes.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::Arc;

use orc_model::error::Result;
use rustix::event::{PollFd, PollFlags, poll};

use super::{IoContext, create_parent};
use crate::process::Cancel;

/// An exclusive lock, which the system releases when its holder dies.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Takes the lock, and waits for as long as someone else has it.
    pub fn wait(path: &Path) -> Result<Self> {
        let file = open(path)?;
        file.lock().at("lock", path)?;
        Ok(Self(file))
    }

    /// Like [`wait`](Self::wait), but gives up when `cancel` is cancelled.
    pub fn wait_unless_cancelled(path: &Path, cancel: &Cancel) -> Result<Self> {
        if let Some(lock) = Self::try_take(path)? {
            return Ok(lock);
        }
        // A wait for a lock cannot be interrupted, so another thread does it. If nobody is left to
        // receive the lock, it is released as that thread ends.
        let done = Arc::new(Cancel::new()?);
        let waiter = std::thread::spawn({
            let done = Arc::clone(&done);
            let path = path.to_owned();
            move || {
                let lock = Self::wait(&path);
                done.cancel();
                lock
            }
        });
        while !done.is_cancelled() {
            cancel.check()?;
            let mut either = [
                PollFd::new(&*done, PollFlags::IN),
                PollFd::new(cancel, PollFlags::IN),
            ];
            let _ = poll(&mut either, None);
        }
        let joined = waiter.join();
        joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// Takes the lock, or returns `None` if someone else has it.
    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).at("lock", path),
        }
    }

    /// Returns whether someone has the lock.
    pub fn is_held(path: &Path) -> bool {
        let Ok(file) = File::open(path) else {
            return false;
        };
        // The probe is a shared lock, so that two probes at the same time do not block each other.
        // It is wrapped in a `Lock`, whose `drop` unlocks it explicitly.
        let probe = Self(file);
        matches!(probe.0.try_lock_shared(), Err(TryLockError::WouldBlock))
    }

    /// Returns a handle for a child process, which then keeps the lock held if orc dies first.
    pub fn share(&self) -> Result<File> {
        self.0.try_clone().at("share", "a lock")
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a child that another thread is starting has a copy until its exec.
        let _ = self.0.unlock();
    }
}

/// Opens a lock file, and creates it and its folder if need be. Its content is never changed.
fn open(path: &Path) -> Result<File> {
    create_parent(path)?;
    File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(path)
        .at("open", path)
}
