//! What a caller asks of the journal, and what the journal answers.

use orc_model::error::Result;
use orc_model::names::{FlowId, RepoName};
use orc_model::obstacle::Obstacle;
use orc_model::records::Flow;
use orc_store::Db;

use crate::pulls::Forges;

pub struct Intent<'a> {
    pub purpose: Purpose<'a>,
    /// Says whether the landing is still wanted. It runs in the transaction that records the moves.
    pub still_wanted: &'a dyn Fn(&Db) -> Result<bool>,
}

/// What a landing is for, which decides what its moves mean for a flow.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// Lands tasks or a replayed history. No flow changes its status.
    UpdateBranch,
    LandFlow(&'a Flow),
    RevertFlow(&'a Flow),
    MergePulls(&'a Flow, &'a Forges<'a>),
}

impl<'a> Purpose<'a> {
    /// Returns the flow that lands or is reverted as a whole. The landing of a task has none, even
    /// on a flow's branch.
    pub(super) fn flow(self) -> Option<&'a FlowId> {
        match self {
            Self::UpdateBranch => None,
            Self::LandFlow(flow) | Self::RevertFlow(flow) | Self::MergePulls(flow, _) => {
                Some(&flow.id)
            }
        }
    }
}

/// How a landing ended. The moves that were made before it stopped are not undone.
pub enum LandingOutcome {
    /// The targets have moved. Of pull requests, some may be left to check and merge afresh.
    Made,
    /// A target, a task or a decision has changed since the candidates were built.
    Stale,
    Blocked {
        repo: RepoName,
        by: Blocker,
        why: Obstacle,
    },
}

pub enum Blocker {
    /// Something in the user's checkout is in the way.
    Checkout,
    /// The remote refuses the push.
    Remote,
    /// The forge refuses to merge this pull request.
    Forge { pull: u32 },
}
