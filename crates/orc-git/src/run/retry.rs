//! Runs a git command again when it has failed only because another git command was at work in the
//! repo.

use std::time::Duration;

use orc_model::error::Result;
use orc_sys::clock::Instant;
use orc_sys::retry::Backoff;

use super::git::Git;
use crate::locks::process_dir;

/// What git says when another process holds a lock.
const LOCKED: &[&str] = &[
    ".lock': File exists",
    "cannot lock references",
    "could not lock config file",
];

/// What git says when `git gc` has moved an object or deleted a temporary file at the wrong moment.
const OBJECTS_MOVED: &[&str] = &[
    "bad object",
    "bad tree object",
    "cannot be accessed",
    "could not read",
    "did not receive expected object",
    "index-pack failed",
    "invalid index-pack output",
    "nonexistent object",
    "not a valid object",
    "unable to read",
];

/// These subcommands may have done a part of their work before they failed.
const NOT_REPEATABLE: &[&str] = &["merge", "push", "worktree"];

const LOCK_TIMEOUT: Duration = Duration::from_secs(5);
const LOCK_RETRY_INTERVAL: Duration = Duration::from_millis(10);
const MAX_OBJECT_RETRIES: u32 = 5;

/// The retries that one command has had so far.
pub(super) struct Retries {
    first_locked_at: Option<Instant>,
    lock_backoff: Backoff,
    other_failures: u32,
}

impl Retries {
    pub fn new() -> Self {
        Self {
            first_locked_at: None,
            lock_backoff: Backoff::constant(LOCK_RETRY_INTERVAL),
            other_failures: 0,
        }
    }

    /// Returns whether the command that has just failed should run again. If it met another
    /// process's lock, this first removes the locks of dead orc processes and sleeps briefly.
    pub fn prepare_another(&mut self, git: &Git, subcommand: &str, stderr: &[u8]) -> Result<bool> {
        if NOT_REPEATABLE.contains(&subcommand) {
            return Ok(false);
        }
        let stderr = String::from_utf8_lossy(stderr);
        if LOCKED.iter().any(|phrase| stderr.contains(phrase)) && !git.is_confined() {
            let first_locked_at = self.first_locked_at.get_or_insert_with(Instant::now);
            if first_locked_at.elapsed() > LOCK_TIMEOUT {
                return Ok(false);
            }
            // The holder may be an orc that has died since this one started.
            process_dir::clear_up(git.common_dir())?;
            self.lock_backoff.sleep_uninterrupted();
            return Ok(true);
        }
        self.other_failures += 1;
        let stderr = stderr.to_lowercase();
        let have_objects_moved = OBJECTS_MOVED.iter().any(|phrase| stderr.contains(phrase));
        Ok(have_objects_moved && self.other_failures <= MAX_OBJECT_RETRIES)
    }
}
