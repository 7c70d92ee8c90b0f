//! Makes new commits from old ones: a rebase, or the undoing of a range.

use orc_model::error::Result;
use orc_model::names::Oid;

use crate::{Merge, Repo, Signature};

impl Repo {
    /// The commits of `head` that neither `onto` nor `done` has, made again on `onto` with their authors and messages.
    /// Merges are left out. Gives the new tip, or the files that conflict.
    pub fn replay(
        &self,
        head: &Oid,
        done: Option<&Oid>,
        onto: &Oid,
    ) -> Result<Result<Oid, Vec<String>>> {
        let list = self.git.command([
            "rev-list",
            "--reverse",
            "--topo-order",
            "--no-merges",
            head.as_str(),
            "--not",
        ]);
        self.pick(
            &list
                .arg(onto)
                .args(done)
                .text()?
                .lines()
                .map(Oid::new)
                .collect::<Vec<_>>(),
            onto,
        )
    }

    /// The commits of `head` that `base` lacks, oldest first and without merges, with their subjects.
    pub fn own_commits(&self, base: &Oid, head: &Oid) -> Result<Vec<(Oid, String)>> {
        let list = self.git.command([
            "rev-list",
            "--reverse",
            "--topo-order",
            "--no-merges",
            "--no-commit-header",
            "--format=%H %s",
        ]);
        let listed = list.arg(format!("{base}..{head}")).text()?;
        Ok(listed
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(oid, subject)| (Oid::new(oid), subject.into()))
            .collect())
    }

    /// Makes `commits` again on `onto`, but for those that are there already. Gives the tip, or the files that conflict.
    pub fn pick<'a>(
        &self,
        commits: impl IntoIterator<Item = &'a Oid>,
        onto: &Oid,
    ) -> Result<Result<Oid, Vec<String>>> {
        let mut tip = onto.clone();
        for commit in commits.into_iter().cloned() {
            let Some(parent) = self.git.resolve(&format!("{commit}^"))? else {
                continue;
            };
            if parent == tip {
                tip = commit;
                continue;
            }
            match self.apply_change(&parent, &commit, &tip)? {
                Merge::Conflict(files) => return Ok(Err(files)),
                Merge::Clean(tree) if tree == self.git.tree_of(&tip)? => {}
                Merge::Clean(tree) => {
                    tip = self.commit(
                        &tree,
                        &[&tip],
                        &self.message(&commit)?,
                        Signature::AuthorOf(&commit),
                    )?
                }
            }
        }
        Ok(Ok(tip))
    }

    /// The tree of `onto` without the change from `before` to `after`.
    pub fn undo(&self, before: &Oid, after: &Oid, onto: &Oid) -> Result<Merge> {
        self.apply_change(
            after,
            &self
                .git
                .scratch_commit(&self.git.tree_of(before)?, &[after], "undo")?,
            onto,
        )
    }

    pub fn message(&self, commit: &Oid) -> Result<String> {
        self.describe(commit, "%B")
    }

    /// The value of the commit's last trailer with this key, as git reads trailers.
    pub fn trailer(&self, commit: &Oid, key: &str) -> Result<Option<String>> {
        let values = self.describe(commit, &format!("%(trailers:key={key},valueonly,unfold)"))?;
        Ok(values
            .lines()
            .rfind(|value| !value.is_empty())
            .map(str::to_owned))
    }

    pub(super) fn describe(&self, commit: &Oid, format: &str) -> Result<String> {
        self.git
            .command([
                "rev-list",
                "-1",
                "--no-commit-header",
                &format!("--format={format}"),
            ])
            .arg(commit)
            .text()
    }
}
