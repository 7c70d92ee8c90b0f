//! Tells which of a branch's commits have reached a base, by a merge, a rebase or a squash.

use orc_model::error::Result;
use orc_model::names::Oid;
use orc_sys::process::Input;

use crate::{Merge, Repo};

/// How far to look for a squash. Beyond it, commits count as not landed, which loses nothing.
const OWN_COMMITS: usize = 50;
const BASE_COMMITS: &str = "--max-count=2000";

impl Repo {
    /// The commits of `head` whose changes `base` has never had, newest first.
    pub fn unlanded(&self, head: &Oid, base: &Oid) -> Result<Vec<(Oid, String)>> {
        let own = self.commits_between(base, head)?;
        let Some(fork) = self.merge_base(head, base)?.filter(|_| !own.is_empty()) else {
            return Ok(own);
        };
        let mut theirs = None;
        for (commit, _) in own.iter().take(OWN_COMMITS) {
            // A base that has edited the same lines since no longer shows the change; the commit that brought it does.
            let theirs = match &theirs {
                Some(known) => known,
                None => theirs.insert(self.patch_ids(&[
                    "log",
                    "--no-merges",
                    BASE_COMMITS,
                    &format!("{fork}..{base}"),
                ])?),
            };
            let mut ours = self.patch_ids(&["diff", fork.as_str(), commit.as_str()])?;
            let changes_something = !ours.is_empty();
            ours.extend(self.patch_ids(&["show", commit.as_str()])?);
            let alike = theirs
                .iter()
                .filter(|(id, _)| ours.iter().any(|(own, _)| own == id))
                .map(|(_, commit)| commit);
            for witness in alike.chain([base]).filter(|_| changes_something) {
                let unchanged = self.git.tree_of(witness)?;
                if matches!(self.merge(witness, commit)?, Merge::Clean(tree) if tree == unchanged) {
                    let later = self.commits_between(commit, head)?;
                    return Ok(own
                        .iter()
                        .filter(|commit| later.contains(commit))
                        .cloned()
                        .collect());
                }
            }
        }
        Ok(own)
    }

    /// The patch id of each change that a command prints, with its commit.
    pub(super) fn patch_ids(&self, command: &[&str]) -> Result<Vec<(String, Oid)>> {
        let flags = [
            "-p",
            "-U0",
            "--no-color",
            "--no-ext-diff",
            "--no-textconv",
            "--no-renames",
            "--format=commit %H",
        ];
        let patches = self
            .git
            .command(command)
            .args(flags)
            .setting("log.showSignature=false")
            .bytes()?;
        let ids = self
            .git
            .command(["patch-id", "--stable"])
            .input(Input::Bytes(patches))
            .text()?;
        Ok(ids
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(id, commit)| (id.into(), Oid::new(commit)))
            .collect())
    }
}
