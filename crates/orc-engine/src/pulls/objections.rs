//! Stops orc before it undoes what a person did to a pull request: pushing to it, closing it or
//! retargeting it.

use orc_git::Merge;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use orc_model::readiness::PullState;
use orc_model::records::Flow;
use orc_store::LinkedPull;

use super::folded::layer_below;
use super::forges::Forges;
use super::proposal::{Layer, Proposal};

/// What to do about a pull request that a person has closed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfClosed {
    Refuse,
    /// Opens a new one in its place.
    Replace,
}

impl Forges<'_> {
    /// Fails if publishing `proposal` would undo something.
    pub fn refuse_undoing(
        &self,
        flow: &Flow,
        proposal: &Proposal,
        if_closed: IfClosed,
    ) -> Result<()> {
        for layer in &proposal.layers {
            if if_closed == IfClosed::Refuse {
                self.refuse_closed(flow, proposal, layer)?;
            }
            let open = match &layer.known {
                Some(known) => Some((known.number, known.base.clone())),
                None => self.opened_by_hand(proposal, &layer.branch)?,
            };
            if let Some((number, base)) = open {
                refuse_retargeted(flow, proposal, layer, number, &base)?;
            }
            if layer.published.is_some() {
                self.refuse_ahead(proposal, layer)?;
            } else {
                self.safe_to_push(proposal, layer)?;
            }
        }
        Ok(())
    }

    /// Returns the number and the base of an open pull request from `branch` of which orc has no
    /// record.
    fn opened_by_hand(
        &self,
        proposal: &Proposal,
        branch: &Branch,
    ) -> Result<Option<(u32, Branch)>> {
        let found = self.of(&proposal.repo.name)?.find_open(branch)?;
        Ok(found.map(|pull| (pull.number, pull.base)))
    }

    fn refuse_closed(&self, flow: &Flow, proposal: &Proposal, layer: &Layer) -> Result<()> {
        let Some(published) = &layer.published else {
            return Ok(());
        };
        let pull = &published.pull;
        let name = &flow.branch;
        let below = layer_below(pull, &proposal.pulls);
        let what = match pull.state {
            PullState::Closed if pull.merged_as.is_some() && below.is_none() => {
                return Err(merged_elsewhere(flow, proposal, pull));
            }
            // It was merged into a layer that had already gone in, so whoever merged it wants it on
            // the base.
            PullState::Closed if pull.merged_as.is_some() => return Ok(()),
            PullState::Closed if self.lost_its_base(proposal, below)? => return Ok(()),
            _ if published.tip().is_none() => format!(
                "the branch `{}` of {} was deleted",
                pull.branch,
                pull.label()
            ),
            PullState::Closed => format!("{} was closed without being merged", pull.label()),
            PullState::Open | PullState::Merged => return Ok(()),
        };
        Err(Error::needs_person(Code::PullClosed, format!("{what}, and `{name}` still has its commits")).hint(format!(
            "reopen it on the forge, or run `orc ship {name} --reopen` to open a new one. To go on without it, drop \
             its commits in {}",
            self.worktree(proposal)
        )))
    }

    /// Returns whether the branch of the merged layer `below` is deleted, which makes a forge close
    /// the layer above it.
    fn lost_its_base(&self, proposal: &Proposal, below: Option<&LinkedPull>) -> Result<bool> {
        match below {
            Some(below) if below.state == PullState::Merged => Ok(proposal
                .repo
                .published(&below.branch, self.cancel)?
                .is_none()),
            _ => Ok(false),
        }
    }

    fn refuse_ahead(&self, proposal: &Proposal, layer: &Layer) -> Result<()> {
        match layer.remote_tip() {
            Some(tip) if layer.is_ahead => Err(self.remote_ahead(proposal, &layer.branch, tip)),
            _ => Ok(()),
        }
    }

    /// Returns where the layer's branch is on the remote, provided that pushing over it would lose
    /// nobody's commits.
    pub(super) fn safe_to_push(&self, proposal: &Proposal, layer: &Layer) -> Result<Option<Oid>> {
        let repo = proposal.repo;
        let remote_tip = repo.published(&layer.branch, self.cancel)?;
        if let Some(published) = &layer.published {
            self.refuse_ahead(proposal, layer)?;
            if remote_tip.as_ref() != published.tip() && remote_tip.as_ref() != Some(&layer.head) {
                return Err(changed_meanwhile(proposal, &layer.branch));
            }
            return Ok(remote_tip);
        }
        let Some(remote_tip) = remote_tip else {
            return Ok(None);
        };
        let is_ours = repo.last_published(&layer.branch)?.as_ref() == Some(&remote_tip);
        if is_ours || repo.unlanded(&remote_tip, &layer.head)?.is_empty() {
            return Ok(Some(remote_tip));
        }
        let has_only_merges = repo.own_commits(&layer.head, &remote_tip)?.is_empty();
        match repo.merge(&layer.head, &remote_tip) {
            Ok(Merge::Clean(tree))
                if has_only_merges && tree == repo.git.tree_of(&layer.head)? =>
            {
                Ok(Some(remote_tip))
            }
            _ => Err(self.remote_ahead(proposal, &layer.branch, &remote_tip)),
        }
    }

    /// Refuses to put a stack in the place of a pull request that has gained commits which the flow
    /// lacks.
    pub fn safe_to_replace(&self, proposal: &Proposal) -> Result<()> {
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

    fn remote_ahead(&self, proposal: &Proposal, branch: &Branch, tip: &Oid) -> Error {
        let message = format!(
            "`{branch}` of `{}` has commits on the remote that the flow lacks",
            proposal.repo.name
        );
        let tip = tip.short();
        let worktree = self.worktree(proposal);
        Error::needs_person(Code::RemoteAhead, message).hint(format!(
            "merge or cherry-pick them (up to {tip}) in {worktree}, then run `orc ship`"
        ))
    }

    fn worktree(&self, proposal: &Proposal) -> String {
        self.ws
            .root()
            .join(&proposal.part.worktree)
            .display()
            .to_string()
    }
}

/// Fails if a person has given the pull request `number`, which is that of `layer`, the base
/// `base`.
///
/// orc retargets a layer only when the layer below it is no longer one of the stack's.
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
    let message =
        format!("{repo}#{number} was retargeted to `{base}`, and orc has it going to `{expected}`");
    let hint = if *expected == proposal.part.base && !is_a_layer {
        format!(
            "run `orc ship {} --follow-base` to check and land it on `{base}`, or change its base back on the forge",
            flow.branch
        )
    } else {
        format!(
            "change its base back to `{expected}` on the forge, or merge the layers below it first"
        )
    };
    Err(Error::needs_person(Code::Retargeted, message).hint(hint))
}

fn merged_elsewhere(flow: &Flow, proposal: &Proposal, pull: &LinkedPull) -> Error {
    let name = &flow.branch;
    let base = &pull.base;
    let expected = &proposal.part.base;
    Error::needs_person(
        Code::Retargeted,
        format!("{} was merged into `{base}`, and not into `{expected}`", pull.label()),
    )
    .hint(format!(
        "run `orc ship {name} --follow-base` to count that as its landing, or `orc ship {name} --reopen` to open \
             another pull request for `{expected}`"
    ))
}

fn changed_meanwhile(proposal: &Proposal, branch: &Branch) -> Error {
    let message = format!(
        "`{branch}` of `{}` has changed on the remote in the meantime",
        proposal.repo.name
    );
    Error::needs_person(Code::PullChanged, message).hint("run the command again")
}
