//! Tells which of a branch's commits have reached a base, by a merge, a rebase or a squash.

use orc_model::error::Result;
use orc_model::names::Oid;

use crate::{Merge, Repo};

// These limit the search for a squash. Beyond them, commits count as not landed, which loses
// nothing.
const MAX_BRANCH_COMMITS: usize = 50;
const MAX_BASE_COMMITS: usize = 2000;

/// The output of `git patch-id` for one change.
pub(crate) struct PatchId {
    pub id: String,
    pub commit: Oid,
}

impl Repo {
    /// Returns the commits of `head` whose changes `base` has never had, newest first, with their
    /// subjects.
    pub fn unlanded(&self, head: &Oid, base: &Oid) -> Result<Vec<(Oid, String)>> {
        let mut commits = self.commits_between(base, head)?;
        let Some(fork_point) = self.merge_base(head, base)? else {
            return Ok(commits);
        };
        if commits.is_empty() {
            return Ok(commits);
        }
        let limit = format!("--max-count={MAX_BASE_COMMITS}");
        let range = format!("{fork_point}..{base}");
        let base_patches = self.patch_ids(&["log", "--no-merges", &limit, &range])?;
        for (commit, _) in commits.iter().take(MAX_BRANCH_COMMITS) {
            if self.has_landed_up_to(commit, &fork_point, base, &base_patches)? {
                let later = self.commits_between(commit, head)?;
                commits.retain(|commit| later.contains(commit));
                break;
            }
        }
        Ok(commits)
    }

    /// Returns whether `base` has, or once had, all the changes from `fork_point` to `commit`.
    fn has_landed_up_to(
        &self,
        commit: &Oid,
        fork_point: &Oid,
        base: &Oid,
        base_patches: &[PatchId],
    ) -> Result<bool> {
        let mut patches = self.patch_ids(&["diff", fork_point.as_str(), commit.as_str()])?;
        if patches.is_empty() {
            return Ok(false);
        }
        patches.extend(self.patch_ids(&["show", commit.as_str()])?);
        // A base that has edited the same lines since no longer shows the change. The commit that
        // brought the change into the base still does.
        let same_patches = base_patches
            .iter()
            .filter(|theirs| patches.iter().any(|ours| ours.id == theirs.id));
        for candidate in same_patches.map(|patch| &patch.commit).chain([base]) {
            let tree_before = self.git.tree_of(candidate)?;
            if let Merge::Clean(tree) = self.merge(candidate, commit)?
                && tree == tree_before
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns the patch id of each change that a git command such as `log` or `diff` prints.
    pub(crate) fn patch_ids(&self, command: &[&str]) -> Result<Vec<PatchId>> {
        let patches = self
            .git
            .command(command)
            .args(["-p", "-U0", "--no-color", "--no-ext-diff"])
            .args(["--no-textconv", "--no-renames", "--format=commit %H"])
            .setting("log.showSignature=false")
            .bytes()?;
        let listing = self
            .git
            .command(["patch-id", "--stable"])
            .stdin(patches)
            .text()?;
        Ok(listing
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(id, commit)| PatchId {
                id: id.into(),
                commit: Oid::new(commit),
            })
            .collect())
    }
}
