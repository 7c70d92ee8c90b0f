//! The base branch that has been recorded for each repo.

use orc_model::error::Result;
use orc_model::names::{Branch, RepoName};

use crate::Db;

impl Db<'_> {
    pub fn base(&self, repo: &RepoName) -> Result<Option<Branch>> {
        let sql = "SELECT branch FROM bases WHERE repo = ?";
        Ok(self.names(sql, [repo.as_str()])?.pop())
    }

    pub fn set_base(&self, repo: &RepoName, branch: &Branch) -> Result<()> {
        let sql = "REPLACE INTO bases VALUES (?, ?)";
        self.execute(sql, [repo.as_str(), branch.as_str()])
    }
}
