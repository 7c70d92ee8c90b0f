//! Compares a flow's branch in one repo with its base and with its pull requests.

use orc_git::withdrawn::RemoteBranch;
use orc_git::{Merge, Repo, Signature};
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_store::LinkedPull;

use super::folded::{has_landed, is_folded, is_folded_into};
use super::published::Published;
use crate::targets::{self, Joined};

/// A flow's branch in one repo, together with what the remote has of it.
pub struct BranchState<'a> {
    pub repo: &'a Repo,
    /// The head of the flow's branch.
    pub source: &'a Oid,
    /// The base branch as the remote has it.
    pub base: &'a RemoteBranch,
    /// orc's records of the flow's pull requests in this repo, bottom first.
    pub pulls: &'a [LinkedPull],
    /// What those pull requests hold on the remote, bottom first.
    pub published: &'a [Published],
}

impl<'a> BranchState<'a> {
    /// Returns the merge base of the flow's branch and its base, or else the tip of the base.
    pub fn fork_point(&self) -> Result<Oid> {
        let merge_base = self.repo.merge_base(&self.base.tip, self.source)?;
        Ok(merge_base.unwrap_or_else(|| self.base.tip.clone()))
    }

    /// Returns the layers whose commits have reached the base, bottom first.
    pub fn landed_layers(&self) -> impl Iterator<Item = &'a Published> {
        self.published
            .iter()
            .filter(|layer| has_landed(&layer.pull, self.pulls))
    }

    /// Returns the layers whose commits have not reached the base, bottom first.
    pub fn unlanded_layers(&self) -> impl Iterator<Item = &'a Published> {
        self.published
            .iter()
            .filter(|layer| !has_landed(&layer.pull, self.pulls))
    }

    /// Returns the highest layer that was merged straight into the base.
    pub fn last_landed_layer(&self) -> Option<&'a Published> {
        self.landed_layers()
            .filter(|layer| !is_folded(&layer.pull, self.pulls))
            .last()
    }

    /// Returns the layer of the stack that has this key.
    pub fn layer_with_key(&self, key: &str) -> Option<&'a Published> {
        self.published
            .iter()
            .find(|layer| layer.pull.layer.as_deref() == Some(key))
    }

    /// Returns the pull request that is not in a stack.
    pub fn single_pull(&self) -> Option<&'a Published> {
        self.published
            .iter()
            .find(|layer| layer.pull.stack_position.is_none())
    }

    /// Returns the layers that people have merged into `layer` since orc last recorded it.
    pub fn layers_folded_into(&self, layer: &Published) -> Vec<&'a Published> {
        self.published
            .iter()
            .filter(|other| is_folded_into(&other.pull, layer.branch(), self.pulls))
            .collect()
    }

    /// Returns whether a person has added a change to `layer` that the flow's branch lacks.
    pub fn is_ahead(&self, layer: &Published) -> Result<bool> {
        if let Some(tip) = layer.tip()
            && self.repo.contains(self.source, tip)?
        {
            return Ok(false);
        }
        if layer.is_ahead_of(self.repo, self.source, &self.base.tip)? {
            return Ok(true);
        }
        for folded in self.layers_folded_into(layer) {
            if folded.is_ahead_of(self.repo, self.source, &self.base.tip)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns whether the next head of `layer` may have its present one as an ancestor.
    ///
    /// It may not if the user has rewritten or dropped one of its commits, or if one was
    /// force-pushed off the base.
    pub fn can_grow(&self, layer: &Published) -> Result<bool> {
        let Some(remote) = &layer.remote else {
            return Ok(false);
        };
        if self.is_ahead(layer)? || !self.repo.withdrawn(self.base, &remote.tip)?.is_empty() {
            return Ok(false);
        }
        let mut recorded = layer.pull.commits.clone();
        for folded in self.layers_folded_into(layer) {
            recorded.extend_from_slice(&folded.pull.commits);
        }
        // The user wants a withdrawn commit back, so the record lists more than the branch has.
        if !layer.is_untouched() && recorded.iter().any(|commit| remote.is_kept(commit)) {
            return Ok(false);
        }
        if self.repo.contains(self.source, &remote.tip)? {
            return Ok(true);
        }
        for commit in &recorded {
            if !self.repo.has_in_history(self.source, commit)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Merges `parent` into the present head of `layer`, and returns the result. Returns `None` on
    /// a conflict, or if the layer's branch is deleted.
    pub fn merge_into_layer(&self, layer: &Published, parent: &Oid) -> Result<Option<Oid>> {
        let Some(tip) = layer.tip() else {
            return Ok(None);
        };
        let message = format!("Merge {} into {}", layer.pull.base, layer.branch());
        match targets::join(self.repo, tip, parent, &message, Signature::User)? {
            Joined::Commit(commit) => Ok(Some(commit)),
            Joined::Conflict(_) => Ok(None),
        }
    }

    /// Returns the files in which `head` and `expected` differ, other than because one of them has
    /// more of the base's commits.
    pub fn differing_files(&self, head: &Oid, expected: &Oid) -> Result<Vec<String>> {
        let repo = self.repo;
        let mut changes = repo.git.changes(head, expected)?;
        let bases = match repo.merge_base(&self.base.tip, head)? {
            Some(base_in_head) => vec![base_in_head, self.base.tip.clone()],
            None => vec![self.base.tip.clone()],
        };
        // Merging the same commit of the base into both removes the differences that it explains.
        for base in &bases {
            if changes.is_empty() {
                break;
            }
            let merged_head = repo.merge(base, head)?;
            let merged_expected = repo.merge(base, expected)?;
            if let Merge::Clean(head_tree) = merged_head
                && let Merge::Clean(expected_tree) = merged_expected
            {
                changes = repo.git.changes(&head_tree, &expected_tree)?;
            }
        }
        Ok(changes
            .iter()
            .map(|change| change.path.to_string_lossy().into_owned())
            .collect())
    }
}
