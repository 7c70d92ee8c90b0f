//! Stops orc before it undoes what a person did to a pull request: pushing to it, closing it or
//! retargeting it.

use orc_git::{Merge, Repo};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use orc_model::readiness::PullState;
use orc_model::records::Flow;
use orc_store::LinkedPull;

use super::folded::layer_below;
use super::forges::Forges;
use super::proposal::{Layer, Proposal};
use super::published::Published;

/// What to do about a pull request that a person has closed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfClosed {
    /// Fails with a hint to reopen it.
    Refuse,
    /// Opens a new one in its place.
    Replace,
}

impl Forges<'_> {
    /// Fails if publishing `proposal` would undo what a person did to one of its pull requests.
    pub fn refuse_undoing(
        &self,
        flow: &Flow,
        proposal: &Proposal,
        if_closed: IfClosed,
    ) -> Result<()> {
        for layer in &proposal.layers {
            if if_closed == IfClosed::Refuse
                && let Some(published) = &layer.published
            {
                self.refuse_closed(flow, proposal, published)?;
            }
            if let Some(pull) = &layer.open_pull {
                refuse_retargeted(flow, proposal, layer, pull.number, &pull.base)?;
            } else if let Some(pull) = self.of(&proposal.repo.name)?.find_open(&layer.branch)? {
                // A person has opened this pull request, and orc has no record of it yet.
                refuse_retargeted(flow, proposal, layer, pull.number, &pull.base)?;
            }
            if layer.published.is_some() {
                self.refuse_ahead(proposal, layer)?;
            } else {
                // Nothing has read this branch from the remote yet, and someone may have pushed it.
                self.tip_to_overwrite(proposal, layer)?;
            }
        }
        Ok(())
    }

    /// Fails if a person has closed the pull request or deleted its branch.
    fn refuse_closed(&self, flow: &Flow, proposal: &Proposal, published: &Published) -> Result<()> {
        let pull = &published.pull;
        let is_closed = pull.state == PullState::Closed;
        if is_closed {
            let below = layer_below(pull, &proposal.pulls);
            // A pull request is recorded as closed if its merge did not take it to the base.
            let was_merged = pull.merged_as.is_some();
            match below {
                None if was_merged => return Err(merged_elsewhere(flow, proposal, pull)),
                // It was merged into a layer that had already landed, so whoever merged it wants
                // it on the base.
                Some(_) if was_merged => return Ok(()),
                // No person closed it. A forge does so when the base of a pull request is deleted.
                Some(below) if self.is_merged_and_deleted(proposal.repo, below)? => return Ok(()),
                _ => {}
            }
        }
        let label = pull.label();
        let what = if published.tip().is_none() {
            format!("the branch `{}` of {label} was deleted", pull.branch)
        } else if is_closed {
            format!("{label} was closed without being merged")
        } else {
            return Ok(());
        };
        let name = &flow.branch;
        let message = format!("{what}, and flow `{name}` still has its commits");
        let hint = format!(
            "reopen it on the forge, or run `orc ship {name} --reopen` to open a new one. To go on \
             without it, drop its commits in {}",
            self.worktree_path(proposal)
        );
        Err(Error::needs_person(Code::PullClosed, message).hint(hint))
    }

    /// Returns whether `pull` has merged, and its branch is gone from the remote.
    fn is_merged_and_deleted(&self, repo: &Repo, pull: &LinkedPull) -> Result<bool> {
        Ok(pull.state == PullState::Merged && repo.published(&pull.branch, self.cancel)?.is_none())
    }

    /// Fails if the layer had a change that the flow lacks when the proposal was made.
    fn refuse_ahead(&self, proposal: &Proposal, layer: &Layer) -> Result<()> {
        match layer.remote_tip() {
            Some(tip) if layer.is_ahead => Err(self.remote_ahead(proposal, &layer.branch, tip)),
            _ => Ok(()),
        }
    }

    /// Returns where the layer's branch is on the remote now, if it exists there. Fails if pushing
    /// over it would lose someone's commits.
    pub(super) fn tip_to_overwrite(
        &self,
        proposal: &Proposal,
        layer: &Layer,
    ) -> Result<Option<Oid>> {
        let remote_tip = proposal.repo.published(&layer.branch, self.cancel)?;
        if let Some(published) = &layer.published {
            self.refuse_ahead(proposal, layer)?;
            if remote_tip.as_ref() != published.tip() && remote_tip.as_ref() != Some(&layer.head) {
                return Err(changed_meanwhile(proposal, &layer.branch));
            }
        } else if let Some(tip) = &remote_tip
            && !can_overwrite_unrecorded(proposal.repo, layer, tip)?
        {
            return Err(self.remote_ahead(proposal, &layer.branch, tip));
        }
        Ok(remote_tip)
    }

    /// Refuses to put a stack in the place of a pull request that has gained commits which the flow
    /// lacks.
    pub fn refuse_unsafe_replacement(&self, proposal: &Proposal) -> Result<()> {
        let Some(replaced) = &proposal.replaced else {
            return Ok(());
        };
        let Some(tip) = replaced.tip() else {
            return Ok(());
        };
        let current_tip = proposal.repo.published(replaced.branch(), self.cancel)?;
        if current_tip.as_ref() != Some(tip) {
            return Err(changed_meanwhile(proposal, replaced.branch()));
        }
        if replaced.is_ahead_of(proposal.repo, &proposal.source, &proposal.upstream)? {
            return Err(self.remote_ahead(proposal, replaced.branch(), tip));
        }
        Ok(())
    }

    /// Returns the error for a remote branch, now at `tip`, that has someone's commits which a push
    /// would lose.
    fn remote_ahead(&self, proposal: &Proposal, branch: &Branch, tip: &Oid) -> Error {
        let message = format!(
            "branch `{branch}` of repo `{}` has commits on the remote that the flow lacks",
            proposal.repo.name
        );
        let tip = tip.short();
        let worktree = self.worktree_path(proposal);
        Error::needs_person(Code::RemoteAhead, message).hint(format!(
            "merge or cherry-pick them (up to {tip}) in {worktree}, then run `orc ship`"
        ))
    }

    fn worktree_path(&self, proposal: &Proposal) -> String {
        let path = self.ws.root().join(&proposal.part.worktree);
        path.display().to_string()
    }
}

/// Returns whether the head of `layer`, which has no recorded pull request, may replace `tip` on
/// the remote. It may if orc pushed `tip` itself, or if `tip` has no change that the head lacks.
fn can_overwrite_unrecorded(repo: &Repo, layer: &Layer, tip: &Oid) -> Result<bool> {
    let was_pushed_by_orc = repo.last_published(&layer.branch)?.as_ref() == Some(tip);
    if was_pushed_by_orc || repo.unlanded(tip, &layer.head)?.is_empty() {
        return Ok(true);
    }
    let adds_only_merges = repo.own_commits(&layer.head, tip)?.is_empty();
    let Ok(Merge::Clean(merged_tree)) = repo.merge(&layer.head, tip) else {
        return Ok(false);
    };
    Ok(adds_only_merges && merged_tree == repo.git.tree_of(&layer.head)?)
}

/// Fails if a person has retargeted the pull request of `layer`, which has this `number` and now
/// goes to `base`.
///
/// orc itself changes the base of a layer only when the layer below it has left the stack.
pub(super) fn refuse_retargeted(
    flow: &Flow,
    proposal: &Proposal,
    layer: &Layer,
    number: u32,
    base: &Branch,
) -> Result<()> {
    let was_a_layer = proposal.pulls.iter().any(|pull| pull.branch == *base);
    let is_a_layer = proposal.layers.iter().any(|other| other.branch == *base);
    if *base == layer.base || (was_a_layer && !is_a_layer) {
        return Ok(());
    }
    let repo = &proposal.repo.name;
    let expected = &layer.base;
    let message = format!(
        "{repo}#{number} was retargeted to `{base}`, but orc expects it to go to `{expected}`"
    );
    let hint = if *expected == proposal.part.base && !is_a_layer {
        format!(
            "run `orc ship {} --follow-base` to check and land it on `{base}`, or change its base \
             back on the forge",
            flow.branch
        )
    } else {
        format!(
            "change its base back to `{expected}` on the forge, or merge the layers below it first"
        )
    };
    Err(Error::needs_person(Code::Retargeted, message).hint(hint))
}

/// Returns the error for a pull request that a person has merged into another branch than the
/// flow's base.
fn merged_elsewhere(flow: &Flow, proposal: &Proposal, pull: &LinkedPull) -> Error {
    let name = &flow.branch;
    let base = &pull.base;
    let expected = &proposal.part.base;
    let message = format!(
        "{} was merged into `{base}`, and not into `{expected}`",
        pull.label()
    );
    let hint = format!(
        "run `orc ship {name} --follow-base` to count that as its landing, or \
         `orc ship {name} --reopen` to open another pull request for `{expected}`"
    );
    Error::needs_person(Code::Retargeted, message).hint(hint)
}

fn changed_meanwhile(proposal: &Proposal, branch: &Branch) -> Error {
    let message = format!(
        "branch `{branch}` of repo `{}` has changed on the remote in the meantime",
        proposal.repo.name
    );
    Error::needs_person(Code::PullChanged, message).hint("run the command again")
}
