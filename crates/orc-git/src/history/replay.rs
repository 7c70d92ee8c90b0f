//! Makes new commits from old ones in memory: a rebase, a cherry-pick or a revert.

use orc_model::changelog::remove_added_entries;
use orc_model::error::Result;
use orc_model::names::Oid;

use crate::{Merge, Rebase, Repo, Signature};

impl Repo {
    /// Rebases onto `onto` the commits of `head` that neither `onto` nor `done` has, and leaves
    /// merges out.
    pub fn replay(&self, head: &Oid, done: Option<&Oid>, onto: &Oid) -> Result<Rebase> {
        let commits = self
            .git
            .command(["rev-list", "--reverse", "--topo-order", "--no-merges"])
            .args([head.as_str(), "--not", onto.as_str()])
            .args(done)
            .oids()?;
        self.pick(&commits, onto)
    }

    /// Cherry-picks `commits` onto `onto` with their authors and messages, and skips those whose
    /// changes are there already.
    pub fn pick<'a>(
        &self,
        commits: impl IntoIterator<Item = &'a Oid>,
        onto: &Oid,
    ) -> Result<Rebase> {
        let mut tip = onto.clone();
        for commit in commits {
            let Some(parent) = self.git.resolve(&format!("{commit}^"))? else {
                continue;
            };
            if parent == tip {
                tip = commit.clone();
                continue;
            }
            let tree = match self.apply_change(&parent, commit, &tip)? {
                Merge::Clean(tree) => tree,
                Merge::Conflict(files) => return Ok(Rebase::Conflict(files)),
            };
            if tree != self.git.tree_of(&tip)? {
                let message = self.message(commit)?;
                tip = self.commit(&tree, &[&tip], &message, Signature::AuthorOf(commit))?;
            }
        }
        Ok(Rebase::Clean(tip))
    }

    /// Returns the tree of `onto` without the change from `before` to `after`. Later entries
    /// next to those that it added to a changelog are no conflict.
    pub fn undo(&self, before: &Oid, after: &Oid, onto: &Oid) -> Result<Merge> {
        let tree_before = self.git.tree_of(before)?;
        let revert = self.git.scratch_commit(&tree_before, &[after], "undo")?;
        if after == onto {
            return Ok(Merge::Clean(tree_before));
        }
        let mut merged = self.merged_tree(&self.copy_on_base(onto, after)?, &revert)?;
        self.resolve_changelogs(&mut merged, |after, now, before| {
            remove_added_entries(before, after, now)
        })?;
        Ok(merged.into_merge())
    }
}
