//! Rewrites a local branch without the commits that a remote branch has dropped.

use std::collections::HashMap;
use std::slice;

use orc_model::error::Result;
use orc_model::names::Oid;

use super::detect::Withdrawn;
use crate::objects::Commit;
use crate::{Merge, Rebase, Repo, Signature};

/// The new commit for each one that was replayed or left out. Branches that are replayed with the
/// same map go on sharing the commits that they shared before.
pub type Replacements = HashMap<Oid, Oid>;

impl Repo {
    /// Makes the history of `head` again without the commits that `withdrawn` lists for it. What
    /// was built on one of them is built on the remote's tip instead; authors, messages and merges
    /// are kept. No ref moves.
    pub fn replay_without(
        &self,
        withdrawn: &Withdrawn,
        head: &Oid,
        replacements: &mut Replacements,
    ) -> Result<Rebase> {
        let remote = &withdrawn.remote;
        for commit in withdrawn.commits.iter().chain(&withdrawn.superseded) {
            if !withdrawn.copies.contains(&commit.id) {
                replacements.insert(commit.id.clone(), remote.tip.clone());
            }
        }
        let commits = self.commits_of(slice::from_ref(head), &remote.published_tips())?;
        for commit in commits.iter().rev() {
            if replacements.contains_key(&commit.id) {
                continue;
            }
            let parents: Vec<Oid> = commit
                .parents
                .iter()
                .map(|parent| replacements.get(parent).unwrap_or(parent).clone())
                .collect();
            if withdrawn.copies.contains(&commit.id) {
                // A copy is left out, so its children are built on its parent.
                let parent = parents.first().unwrap_or(&remote.tip);
                replacements.insert(commit.id.clone(), parent.clone());
            } else if parents != commit.parents {
                let new = match self.recommit(commit, &parents)? {
                    Rebase::Clean(new) => new,
                    Rebase::Conflict(files) => return Ok(Rebase::Conflict(files)),
                };
                replacements.insert(commit.id.clone(), new);
            }
        }
        let new_head = replacements.get(head).unwrap_or(head);
        Ok(Rebase::Clean(new_head.clone()))
    }

    /// Makes `commit` again on new `parents`. Where it would add nothing to one of them, that
    /// parent replaces it.
    fn recommit(&self, commit: &Commit, parents: &[Oid]) -> Result<Rebase> {
        let merged = match parents {
            [parent] => self.apply_change(&commit.parents[0], &commit.id, parent)?,
            [ours, theirs] if !self.has_edits_of_its_own(commit)? => self.merge(ours, theirs)?,
            _ => self.carry_over_edited_merge(commit, parents)?,
        };
        let tree = match merged {
            Merge::Clean(tree) => tree,
            Merge::Conflict(files) => return Ok(Rebase::Conflict(files)),
        };
        let needed = self.independent_parents(parents)?;
        if let [only] = needed.as_slice()
            && self.git.tree_of(only)? == tree
        {
            return Ok(Rebase::Clean((*only).clone()));
        }
        let message = self.message(&commit.id)?;
        let new = self.commit(&tree, &needed, &message, Signature::AuthorOf(&commit.id))?;
        Ok(Rebase::Clean(new))
    }

    /// Returns `parents` without duplicates, and without any that another one contains.
    fn independent_parents<'a>(&self, parents: &'a [Oid]) -> Result<Vec<&'a Oid>> {
        let mut independent = Vec::new();
        for parent in parents {
            let mut is_independent = !independent.contains(&parent);
            for other in parents {
                if other != parent && self.contains(other, parent)? {
                    is_independent = false;
                }
            }
            if is_independent {
                independent.push(parent);
            }
        }
        Ok(independent)
    }

    /// Returns the tree of a merge that a person has edited, changed in the way that each of its
    /// parents has changed.
    fn carry_over_edited_merge(&self, commit: &Commit, parents: &[Oid]) -> Result<Merge> {
        let mut tree = self.git.tree_of(&commit.id)?;
        for (old, new) in commit.parents.iter().zip(parents) {
            let edited = self.git.scratch_commit(&tree, &[old], "merge")?;
            match self.apply_change(old, &edited, new)? {
                Merge::Clean(next) => tree = next,
                conflict @ Merge::Conflict(_) => return Ok(conflict),
            }
        }
        Ok(Merge::Clean(tree))
    }
}
