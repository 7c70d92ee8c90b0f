//! Reads the messages of a range of commits.

use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::worker_commits::{LoggedCommit, MAX_COMMITS, TreeHistory};

use crate::Git;

/// No more commits than these are read from one range.
const MAX_LOGGED: usize = 1000;

impl Git {
    /// Returns the commits of `head` that none of `others` has, oldest first and without merges.
    pub fn logged_commits(&self, head: &Oid, others: &[&Oid]) -> Result<Vec<LoggedCommit>> {
        let listing = self
            .command(["rev-list", "--topo-order", "--reverse", "--no-merges"])
            .args(["--no-commit-header", "--encoding=UTF-8"])
            .arg(format!("--max-count={MAX_LOGGED}"))
            .arg("--format=%x00%ae%n%B")
            .arg(head)
            .args(others.iter().map(|other| format!("^{other}")))
            .bytes()?;
        let mut commits = Vec::new();
        for record in String::from_utf8_lossy(&listing).split('\0').skip(1) {
            let (address, message) = record.split_once('\n').unwrap_or((record, ""));
            commits.push(LoggedCommit::new(address, message));
        }
        Ok(commits)
    }

    /// Returns what a tree has gained that was checked out at `start` and is now at `head`. `base`
    /// is the commit of the target, which is `start` or an ancestor of it.
    pub fn tree_history(&self, base: &Oid, start: &Oid, head: &Oid) -> Result<TreeHistory> {
        let mut commits = self.logged_commits(head, &[base, start])?;
        let has_rewritten_start = self
            .command(["merge-base", "--is-ancestor"])
            .args([start, head])
            .optional_text()?
            .is_none();
        if has_rewritten_start {
            // An amended commit of the target still has the message of somebody else's change.
            let rewritten = self.logged_commits(base, &[head])?;
            commits.retain(|commit| !rewritten.contains(commit));
        }
        commits.truncate(MAX_COMMITS);
        Ok(TreeHistory {
            start: start.clone(),
            commits,
            has_rewritten_start,
        })
    }

    /// Returns the subjects of the latest `count` commits up to `commit`, newest first and without
    /// merges.
    pub fn recent_subjects(&self, commit: &Oid, count: usize) -> Result<Vec<String>> {
        let listing = self
            .command(["rev-list", "--no-merges", "--no-commit-header"])
            .args(["--encoding=UTF-8", "--format=%s"])
            .arg(format!("--max-count={count}"))
            .arg(commit)
            .text()?;
        Ok(listing.lines().map(str::to_owned).collect())
    }
}
