//! Answers simple questions from a repo's git configuration.

use std::path::PathBuf;

use orc_model::error::Result;

use super::entries::GitConfig;
use crate::Repo;

impl Repo {
    pub(crate) fn config(&self) -> Result<&GitConfig> {
        self.git.repo_config()
    }

    pub fn object_format(&self) -> Result<&str> {
        let configured = self.config()?.get("extensions.objectformat");
        Ok(configured.unwrap_or("sha1"))
    }

    pub(crate) fn lfs_storage(&self) -> Result<PathBuf> {
        let folder = self.config()?.get("lfs.storage").unwrap_or("lfs");
        Ok(self.git_dir().join(folder))
    }

    pub fn signs_commits(&self) -> Result<bool> {
        Ok(self.config()?.is_on("commit.gpgsign"))
    }

    /// Returns whether git could start a filter in one of the repo's trees. A conditional include
    /// counts, because it may apply there although it does not apply here.
    pub fn may_filter(&self) -> bool {
        let Ok(config) = self.config() else {
            return true;
        };
        config
            .entries()
            .any(|(key, _)| key.starts_with("filter.") || key.starts_with("includeif."))
    }
}
