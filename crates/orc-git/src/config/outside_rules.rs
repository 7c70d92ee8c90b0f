//! Digests the rules outside any commit that decide how git writes files and which it ignores.

use std::path::{Path, PathBuf};

use orc_model::error::Result;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Repo;

/// When this differs, the same commit may give different files in a tree.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutsideRules {
    /// A digest of the attributes and of the settings for line endings.
    pub writing: String,
    /// A digest of the ignore rules and of the cache patterns.
    ignoring: String,
    may_filter: bool,
}

impl Repo {
    /// Returns digests of the settings and files outside any commit that decide how git writes
    /// files and which it ignores. A pooled tree and a cached check result compare them to notice a
    /// change.
    pub fn outside_rules(&self) -> Result<OutsideRules> {
        let config = self.config()?;
        let user_file = |key: &str, default_name: &str| match config.get(key) {
            Some(path) => Some(self.git.expand_home(path)),
            None => self.git.user_config_file(default_name),
        };
        let line_endings = [config.get("core.autocrlf"), config.get("core.eol")];
        Ok(OutsideRules {
            writing: digest_rules(
                &format!("{line_endings:?}"),
                user_file("core.attributesfile", "attributes"),
                &self.git_dir().join("info/attributes"),
            ),
            ignoring: digest_rules(
                &self.cache_patterns().written().join("\0"),
                user_file("core.excludesfile", "ignore"),
                &self.git_dir().join("info/exclude"),
            ),
            may_filter: self.may_filter(),
        })
    }
}

/// Returns a digest of `settings` and of two files. One that cannot be read counts as empty.
fn digest_rules(settings: &str, user_file: Option<PathBuf>, repo_file: &Path) -> String {
    let mut digest = Sha256::new_with_prefix(settings);
    if let Some(file) = user_file {
        digest.update(std::fs::read(file).unwrap_or_default());
    }
    digest.update(std::fs::read(repo_file).unwrap_or_default());
    hex::encode(digest.finalize())
}
