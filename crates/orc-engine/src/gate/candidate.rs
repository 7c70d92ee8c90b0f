//! Describes what is to land: a commit for a target, and how the target gets there.

use orc_git::{Repo, Signature};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use orc_model::suggest;
use orc_store::Shipped;

use super::checks::{LowerLayer, ProposedTip};
use crate::pulls::{Layer, Proposal};
use crate::targets::{self, Joined, Synced, Target};
use crate::workspace::Workspace;

/// A commit that a target could move to.
pub struct Candidate<'a> {
    pub target: Target<'a>,
    /// The target as it was when the candidate was built on it.
    pub from: Synced,
    pub commit: Oid,
    /// The approved patch sets in it, each with the commit that brings it.
    pub patches: Vec<(Shipped, Oid)>,
    pub movement: Movement,
}

/// How a target moves to its candidate.
pub enum Movement {
    /// The local branch moves, with its checkout.
    Local,
    /// The remote's branch moves, and then the local one.
    Push {
        /// Where the remote's branch was last seen, if it exists.
        remote_tip: Option<Oid>,
    },
    /// The forge merges a pull request into the remote's branch.
    MergePull(PullMerge),
}

/// A pull request to merge at a given head.
///
/// Only [`Candidate::for_pull`] builds one, so the head is always one whose merge gets checked.
pub struct PullMerge {
    number: u32,
    head: Oid,
    flow_branch: Branch,
    /// The tip of the flow's branch from which `head` was made.
    flow_tip: Oid,
    /// For a stack, the merges of all layers but the top one. The first is this pull request's.
    lower_layers: Vec<LowerLayer>,
}

impl PullMerge {
    pub fn number(&self) -> u32 {
        self.number
    }

    pub fn head(&self) -> &Oid {
        &self.head
    }

    /// Returns whether other pull requests are stacked on this one.
    pub fn is_bottom_of_stack(&self) -> bool {
        !self.lower_layers.is_empty()
    }

    /// Returns whether the flow's branch is still where it was when the candidate was built.
    pub fn is_flow_unchanged(&self, repo: &Repo) -> Result<bool> {
        Ok(repo.tip(&self.flow_branch)?.as_ref() == Some(&self.flow_tip))
    }
}

impl<'a> Candidate<'a> {
    /// Builds the candidate that merges the lowest pull request of `proposal`.
    pub fn for_pull(ws: &Workspace, proposal: &Proposal<'a>) -> Result<Self> {
        let bottom = &proposal.layers[0];
        let Some(pull) = &bottom.open_pull else {
            let message = format!("branch `{}` has no pull request to merge", bottom.branch);
            return Err(Error::failed(Code::Internal, message));
        };
        let tip = merge_each_layer(ws, proposal)?;
        Ok(Self {
            target: Target::on_base(proposal.repo, &proposal.part.base),
            from: Synced {
                local: None,
                commit: tip.before,
            },
            commit: tip.after,
            patches: Vec::new(),
            movement: Movement::MergePull(PullMerge {
                number: pull.number,
                head: bottom.head.clone(),
                flow_branch: proposal.part.branch.clone(),
                flow_tip: proposal.source.clone(),
                lower_layers: tip.lower_layers,
            }),
        })
    }

    /// Returns what has to pass the checks before the candidate may land.
    pub(super) fn proposed_tip(&self) -> ProposedTip<'a> {
        let lower_layers = match &self.movement {
            Movement::MergePull(merge) => merge.lower_layers.clone(),
            Movement::Local | Movement::Push { .. } => Vec::new(),
        };
        ProposedTip {
            repo: self.target.repo,
            branch: self.target.branch.clone(),
            base: self.target.base.clone(),
            before: self.from.commit.clone(),
            after: self.commit.clone(),
            lower_layers,
        }
    }
}

/// Returns the remote's base as it would be once all of `proposal` has merged.
pub(super) fn merge_all<'a>(ws: &Workspace, proposal: &Proposal<'a>) -> Result<ProposedTip<'a>> {
    Ok(ProposedTip {
        repo: proposal.repo,
        branch: proposal.part.base.clone(),
        base: proposal.part.base.clone(),
        before: proposal.upstream.clone(),
        after: merge_layer(ws, proposal, proposal.top())?,
        lower_layers: Vec::new(),
    })
}

/// Like [`merge_all`], and also gives the base as it would be after each lower layer of a stack.
pub(super) fn merge_each_layer<'a>(
    ws: &Workspace,
    proposal: &Proposal<'a>,
) -> Result<ProposedTip<'a>> {
    let mut tip = merge_all(ws, proposal)?;
    for layer in &proposal.layers[..proposal.layers.len() - 1] {
        let commit =
            merge_layer(ws, proposal, layer).map_err(|error| about_layer(error, &layer.branch))?;
        tip.lower_layers.push(LowerLayer {
            branch: layer.branch.clone(),
            commit,
        });
    }
    Ok(tip)
}

/// Adds to `error` that it is about a stack that has merged only up to `branch`.
pub(super) fn about_layer(mut error: Error, branch: &Branch) -> Error {
    error.message = format!("with the stack only up to `{branch}`, {}", error.message);
    error
}

/// Returns the commit that the remote's base would be at once `layer` has merged, and fails on a
/// conflict. The commit is only for the checks, since the forge makes the real merge.
fn merge_layer(ws: &Workspace, proposal: &Proposal, layer: &Layer) -> Result<Oid> {
    let Proposal {
        repo,
        part,
        upstream,
        ..
    } = proposal;
    let files = match targets::join(repo, upstream, &layer.head, "Merge", Signature::Orc)? {
        Joined::Commit(commit) => return Ok(commit),
        Joined::Conflict(files) => files,
    };
    let message = format!(
        "in repo `{}`, `{}` conflicts with the remote's `{}` in {}",
        repo.name,
        layer.branch,
        part.base,
        suggest::quoted(files)
    );
    Err(Error::needs_person(Code::Conflict, message).hint(format!(
        "merge the remote's `{}` in {}, then run `orc ship`",
        part.base,
        ws.root().join(&part.worktree).display()
    )))
}
