//! What all the [`Git`] handles of one repo share: those of its git directory and those of its checkouts.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use orc_model::error::Result;

use crate::Git;
use crate::config::GitConfig;
use crate::process_dir::ProcessDir;

#[derive(Debug)]
pub(super) struct Shared {
    pub common_dir: PathBuf,
    /// The folder in which the user would run git on this repo.
    pub folder: PathBuf,
    pub config: OnceLock<GitConfig>,
    /// Whether git would work on this repo for this user. See `ownership.rs`.
    pub ownership: OnceLock<Result<()>>,
    /// Only a write creates it, so a command that merely looks leaves nothing behind.
    pub process_dir: OnceLock<ProcessDir>,
}

impl Shared {
    pub fn new(common_dir: &Path, folder: &Path) -> Self {
        Self {
            common_dir: common_dir.into(),
            folder: folder.into(),
            config: OnceLock::new(),
            ownership: OnceLock::new(),
            process_dir: OnceLock::new(),
        }
    }

    /// Whether `git_dir` is the repo's own git directory or that of one of its linked worktrees.
    pub fn owns(&self, git_dir: &Path) -> bool {
        // orc prepares the git directory of a worktree in its own folder.
        let is_in = |folder: &str| git_dir.parent() == Some(&self.common_dir.join(folder));
        git_dir == self.common_dir || is_in("worktrees") || is_in("orc")
    }
}

impl Git {
    /// The configuration of the repo, without what only one of its linked worktrees has. It is read once.
    pub(super) fn repo_config(&self) -> Result<&GitConfig> {
        if let Some(config) = self.shared.config.get() {
            return Ok(config);
        }
        let config = if self.dir() == self.shared.common_dir {
            GitConfig::read(self.command(["config"]))?
        } else {
            GitConfig::read(
                self.without_files(&self.shared.common_dir)
                    .command(["config"]),
            )?
        };
        Ok(self.shared.config.get_or_init(|| config))
    }

    /// This process's folder in the repo's git directory, which is made on first use.
    pub(super) fn process_dir(&self) -> Result<&ProcessDir> {
        if let Some(existing) = self.shared.process_dir.get() {
            return Ok(existing);
        }
        let created = ProcessDir::create(&self.shared.common_dir)?;
        Ok(self.shared.process_dir.get_or_init(|| created))
    }
}
