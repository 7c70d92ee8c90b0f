//! Answers how commits are related, and lists ranges of them.

use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::proof::Commit;

use crate::Repo;
use crate::parse::{ids_with_text, is_object_id};

impl Repo {
    /// Returns whether `ancestor` is in the history of `commit`, which includes `commit` itself.
    pub fn contains(&self, commit: &Oid, ancestor: &Oid) -> Result<bool> {
        if commit == ancestor {
            return Ok(true);
        }
        let answer = self
            .git
            .command(["merge-base", "--is-ancestor"])
            .args([ancestor, commit])
            .optional_text()?;
        Ok(answer.is_some())
    }

    /// Works like [`contains`](Self::contains), but returns `false` if a commit is missing, because
    /// it was never fetched or has been pruned.
    pub fn has_in_history(&self, head: &Oid, commit: &Oid) -> Result<bool> {
        let answer = self.contains(head, commit);
        if answer.is_err() && !(self.has_commit(head)? && self.has_commit(commit)?) {
            return Ok(false);
        }
        answer
    }

    pub(crate) fn has_commit(&self, commit: &Oid) -> Result<bool> {
        Ok(self.git.resolve(commit.as_str())?.is_some())
    }

    /// Returns the best common ancestor of two commits, or `None` if their histories are unrelated.
    /// Only an answer for full ids is cached, since another name may move.
    pub fn merge_base(&self, one: &Oid, other: &Oid) -> Result<Option<Oid>> {
        let cache = &self.git.cache.merge_bases;
        let key = [one.clone(), other.clone()];
        if let Some(base) = cache.get(&key) {
            return Ok(Some(base));
        }
        let command = self.git.command(["merge-base"]).args([one, other]);
        let Some(base) = command.optional_text()?.map(Oid::from) else {
            return Ok(None);
        };
        if is_object_id(one.as_str()) && is_object_id(other.as_str()) {
            cache.insert(key, base.clone());
        }
        Ok(Some(base))
    }

    /// Returns `tip` and all its ancestors, each after its parents.
    pub fn whole_history(&self, tip: &Oid) -> Result<Vec<Commit>> {
        let command = ["rev-list", "--topo-order", "--reverse", "--parents"];
        let listing = self.git.command(command).arg(tip).text()?;
        let commits = listing.lines().filter_map(|line| {
            let mut ids = line.split(' ').map(Oid::new);
            Some(Commit {
                id: ids.next()?,
                parents: ids.collect(),
            })
        });
        Ok(commits.collect())
    }

    /// Returns the commits in the history of `tip` whose message has one of the trailers `keys`.
    /// It may stand anywhere, because a squash quotes the messages of the commits that it combines.
    pub fn commits_with_trailer(&self, tip: &Oid, keys: &[&str]) -> Result<Vec<Oid>> {
        let patterns = keys.iter().map(|key| format!("--grep={key}:"));
        let command = self.git.command(["rev-list", "--fixed-strings"]);
        command.args(patterns).arg(tip).oids()
    }

    /// Returns `commit` and its latest ancestors, newest first.
    pub fn recent_history(&self, commit: &Oid) -> Result<Vec<Oid>> {
        self.git.cache.histories.get_or_compute(commit.clone(), || {
            self.git
                .command(["rev-list", "--max-count=200"])
                .arg(commit)
                .oids()
        })
    }

    /// Returns the commits of `head` that `base` lacks, newest first, with their subjects.
    pub fn commits_between(&self, base: &Oid, head: &Oid) -> Result<Vec<(Oid, String)>> {
        self.list_with_subjects(base, head, &[])
    }

    /// Returns the commits of `head` that `base` lacks, oldest first and without merges, with their
    /// subjects.
    pub fn own_commits(&self, base: &Oid, head: &Oid) -> Result<Vec<(Oid, String)>> {
        self.list_with_subjects(base, head, &["--reverse", "--no-merges"])
    }

    /// Lists the commits of `base..head` with their subjects. `flags` go to `git rev-list`.
    fn list_with_subjects(
        &self,
        base: &Oid,
        head: &Oid,
        flags: &[&str],
    ) -> Result<Vec<(Oid, String)>> {
        let listing = self
            .git
            .command(["rev-list", "--topo-order", "--no-commit-header"])
            .arg("--format=%H %s")
            .args(flags)
            .arg(format!("{base}..{head}"))
            .text()?;
        Ok(ids_with_text(&listing))
    }
}
