//! Describes what keeps a branch from moving, and what the user can do about it.

use std::fmt;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// This lock file of git's exists. It may have been left by a command that was killed.
    LockFile(PathBuf),
    /// Something else is in the way, such as the user's edits. The text says what.
    Other(String),
}

impl Obstacle {
    pub fn lock_file(&self) -> Option<&Path> {
        match self {
            Self::LockFile(path) => Some(path),
            Self::Other(_) => None,
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LockFile(path) => write!(
                f,
                "another git command holds {}; if none is running, remove it",
                path.display()
            ),
            Self::Other(why) => f.write_str(why),
        }
    }
}

/// Returns what the user has to do before orc can move a branch that they have checked out.
///
/// `lock_file` is the lock that is in the way, if the obstacle is one.
pub fn unblock_checkout(lock_file: Option<&Path>) -> String {
    match lock_file {
        Some(path) => format!(
            "if no git command is running, remove the lock file {}",
            path.display()
        ),
        None => "commit or stash your changes".into(),
    }
}
