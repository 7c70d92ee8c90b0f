//! Makes new commits from old ones: a rebase, or the undoing of a range.

use orc_model::names::Oid;

use super::{Merge, Repo, Signature};
use crate::error::Result;

impl Repo {
    /// The commits of `head` that neither `onto` nor `done` has, made again on `onto` with their authors and messages.
    /// Merges are left out. Gives the new tip, or the files that conflict.
    pub fn replay(&self, head: &Oid, done: Option<&Oid>, onto: &Oid) -> Result<Result<Oid, Vec<String>>> {
        let list = self.git.command([
            "rev-list",
            "--reverse",
            "--topo-order",
            "--no-merges",
            "--parents",
            head.as_str(),
            "--not",
        ]);
        let mut tip = onto.clone();
        for line in list.arg(onto).args(done).text()?.lines() {
            let Some((commit, parent)) = line.split_once(' ').map(|(a, b)| (Oid::new(a), Oid::new(b))) else {
                continue;
            };
            if parent == tip {
                tip = commit;
                continue;
            }
            match self.transplant(&parent, &commit, &tip)? {
                Merge::Conflict(files) => return Ok(Err(files)),
                Merge::Clean(tree) if tree == self.git.tree_of(&tip)? => {}
                Merge::Clean(tree) => {
                    tip = self.commit(&tree, &[&tip], &self.message(&commit)?, Signature::AuthorOf(&commit))?
                }
            }
        }
        Ok(Ok(tip))
    }

    /// The tree of `onto` without the change from `before` to `after`.
    pub fn undo(&self, before: &Oid, after: &Oid, onto: &Oid) -> Result<Merge> {
        self.transplant(after, &self.git.carrier(&self.git.tree_of(before)?, &[after], "undo")?, onto)
    }

    pub fn message(&self, commit: &Oid) -> Result<String> {
        self.describe(commit, "%B")
    }

    pub(super) fn describe(&self, commit: &Oid, format: &str) -> Result<String> {
        self.git.command(["rev-list", "-1", "--no-commit-header", &format!("--format={format}")]).arg(commit).text()
    }
}
