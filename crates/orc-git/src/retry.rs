//! Runs a git command again when it has failed only because another git command was at work in the repo.

use std::time::{Duration, Instant};

use orc_model::error::Result;

use crate::{Git, process_dir};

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

/// These may have done a part of their work before they failed.
const NOT_REPEATABLE: &[&str] = &["merge", "push", "worktree"];

const LOCK_PATIENCE: Duration = Duration::from_secs(5);
const MAX_OBJECT_RETRIES: u32 = 5;

pub(super) struct Retries {
    first_locked: Option<Instant>,
    for_objects: u32,
}

impl Retries {
    pub fn new() -> Self {
        Self {
            first_locked: None,
            for_objects: 0,
        }
    }

    /// Says whether the command that has just failed should run again, and prepares for that.
    pub fn allow_another(&mut self, git: &Git, verb: &str, stderr: &[u8]) -> Result<bool> {
        if NOT_REPEATABLE.contains(&verb) {
            return Ok(false);
        }
        let said = String::from_utf8_lossy(stderr);
        if LOCKED.iter().any(|phrase| said.contains(phrase)) && !git.is_confined() {
            if self.first_locked.get_or_insert_with(Instant::now).elapsed() > LOCK_PATIENCE {
                return Ok(false);
            }
            // The holder may be an orc that has died since this one started.
            process_dir::clear_up(&git.shared.common_dir)?;
            std::thread::sleep(Duration::from_millis(10));
            return Ok(true);
        }
        let said = said.to_lowercase();
        self.for_objects += 1;
        Ok(self.for_objects <= MAX_OBJECT_RETRIES
            && OBJECTS_MOVED.iter().any(|phrase| said.contains(phrase)))
    }
}
