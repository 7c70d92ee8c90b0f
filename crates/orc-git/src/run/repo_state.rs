//! Holds what the `Git` values of one repo share: that of its git directory and those of its
//! checkouts.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use orc_model::error::Result;

use crate::config::GitConfig;
use crate::locks::ProcessDir;

#[derive(Debug)]
pub(crate) struct RepoState {
    pub common_dir: PathBuf,
    /// The folder in which the user would run git on this repo.
    pub folder: PathBuf,
    pub config: OnceLock<GitConfig>,
    /// Whether git would work on this repo for this user. See `ownership.rs`.
    pub ownership: OnceLock<Result<()>>,
    /// Only a write creates this folder, so a command that only reads leaves nothing behind.
    pub process_dir: OnceLock<ProcessDir>,
}

impl RepoState {
    /// Returns the state of a repo of which nothing has been read yet. Each part is filled on first
    /// use.
    pub fn new(common_dir: &Path, folder: &Path) -> Self {
        Self {
            common_dir: common_dir.into(),
            folder: folder.into(),
            config: OnceLock::new(),
            ownership: OnceLock::new(),
            process_dir: OnceLock::new(),
        }
    }

    /// Returns whether `git_dir` is the repo's own git directory or that of a linked worktree.
    pub fn owns(&self, git_dir: &Path) -> bool {
        let is_in = |folder: &str| git_dir.parent() == Some(&self.common_dir.join(folder));
        // orc prepares the git directory of a worktree in its own folder.
        git_dir == self.common_dir || is_in("worktrees") || is_in("orc")
    }
}
