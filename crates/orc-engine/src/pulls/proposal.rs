//! Defines the pull requests that a flow should have in a repo: one, or a stack with a layer for
//! each slice.

use orc_git::withdrawn::Commit;
use orc_git::{Repo, Signature};
use orc_model::error::Result;
use orc_model::names::{Branch, Oid};
use orc_model::records::Part;
use orc_store::LinkedPull;

use super::published::Published;
use crate::targets::{self, Joined};

/// One pull request that is still to merge.
#[derive(Clone, Debug)]
pub struct Layer {
    /// Its place in the stack. A single pull request has none.
    pub in_stack: Option<StackPlace>,
    pub title: String,
    pub branch: Branch,
    pub base: Branch,
    pub head: Oid,
    /// The flow's commits that it holds, oldest first.
    pub commits: Vec<Commit>,
    /// The number of added and deleted lines that count against the size budget.
    pub size: u32,
    /// Its pull request, if that is open.
    pub open_pull: Option<LinkedPull>,
    /// Its pull request, open or closed, as the remote had it when `head` was made.
    pub(super) published: Option<Published>,
    /// Whether a person has added a change there that the flow lacks. Nothing may be pushed over
    /// it.
    pub(super) is_ahead: bool,
    /// The layers that people have merged into this one since it was last recorded.
    pub(super) folded: Vec<LinkedPull>,
}

/// What identifies a layer within its stack.
#[derive(Clone, Debug)]
pub struct StackPlace {
    /// What the layer is for: the id of a slice's task, or else that of a commit.
    pub key: String,
    /// The layer's number, which counts from 1 at the bottom.
    pub position: u32,
}

impl Layer {
    /// Returns where the remote's branch was when `head` was made.
    pub(super) fn remote_tip(&self) -> Option<&Oid> {
        self.published.as_ref()?.tip()
    }

    /// Returns whether the remote's branch is at `head` already.
    pub fn is_pushed(&self) -> bool {
        self.remote_tip() == Some(&self.head)
    }
}

/// The pull requests that a flow should have in one repo.
pub struct Proposal<'a> {
    pub repo: &'a Repo,
    pub part: &'a Part,
    /// The head of the flow's branch.
    pub source: Oid,
    /// The base as the remote has it.
    pub upstream: Oid,
    /// The layers, bottom first. There is at least one.
    pub layers: Vec<Layer>,
    /// A single pull request that the stack replaces.
    pub(super) replaced: Option<Published>,
    /// Every pull request that the flow has had in this repo, bottom first.
    pub(super) pulls: Vec<LinkedPull>,
}

impl Proposal<'_> {
    /// Returns the highest layer, whose head has all of the flow's changes.
    pub fn top(&self) -> &Layer {
        &self.layers[self.layers.len() - 1]
    }

    /// Merges the base into the lowest layer, as a forge's "Update branch" button would. Returns
    /// `false` if the layer has the base already, or conflicts with it.
    ///
    /// The layers above follow in the next proposal, once this one has been published.
    pub fn update_bottom(&mut self) -> Result<bool> {
        let bottom = &mut self.layers[0];
        let message = format!("Merge {} into {}", bottom.base, bottom.branch);
        match targets::join(
            self.repo,
            &bottom.head,
            &self.upstream,
            &message,
            Signature::User,
        )? {
            Joined::Commit(commit) if commit != bottom.head => {
                bottom.head = commit;
                Ok(true)
            }
            Joined::Commit(_) | Joined::Conflict(_) => Ok(false),
        }
    }

    /// Returns whether a pull request has `commit` already, or the commit that it was rebased from.
    pub fn has_published(&self, commit: &Commit) -> bool {
        if self
            .pulls
            .iter()
            .any(|pull| pull.commits.contains(&commit.id))
        {
            return true;
        }
        self.layers
            .iter()
            .filter_map(|layer| layer.published.as_ref())
            .chain(&self.replaced)
            .flat_map(|published| &published.own)
            .any(|own| own.is_version_of(commit))
    }
}
