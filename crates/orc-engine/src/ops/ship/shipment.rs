//! Pushes and opens the pull requests that have passed their checks.

use orc_model::error::Result;
use orc_model::names::{Branch, RepoName};
use orc_model::records::{Flow, Phase};
use orc_store::LinkedPull;
use orc_sys::files::Lock;
use orc_sys::progress::Watch;
use serde::Serialize;

use crate::pulls::{Forges, Proposal, PublishOptions};
use crate::workspace::Workspace;

/// What has been checked and is ready to be pushed.
pub struct Shipment<'a> {
    pub(super) ws: &'a Workspace,
    pub(super) flow: &'a Flow,
    pub(super) proposals: Vec<Proposal<'a>>,
    pub(super) options: PublishOptions,
}

/// A pull request that shipping would open or update.
#[derive(Debug, Serialize)]
pub struct Planned {
    pub repo: RepoName,
    pub branch: Branch,
    pub base: Branch,
    pub title: String,
    pub size: u32,
    pub commits: usize,
    /// Its number, if it is open already.
    pub number: Option<u32>,
    pub pushes: bool,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub flow: Flow,
    pub pulls: Vec<LinkedPull>,
}

impl Shipment<'_> {
    /// Describes each pull request that [`ship`](Self::ship) would open or update, for the user to
    /// see first.
    pub fn planned(&self) -> Vec<Planned> {
        let mut planned = Vec::new();
        for proposal in &self.proposals {
            for layer in &proposal.layers {
                planned.push(Planned {
                    repo: proposal.repo.name.clone(),
                    branch: layer.branch.clone(),
                    base: layer.base.clone(),
                    title: layer.title.clone(),
                    size: layer.size,
                    commits: layer.commits.len(),
                    number: layer.open_pull.as_ref().map(|pull| pull.number),
                    pushes: !layer.is_pushed(),
                });
            }
        }
        planned
    }

    /// Pushes the branches, opens or updates their pull requests, and moves the flow on to the
    /// phase `address`. One orc at a time does this in a workspace.
    pub fn ship(&self, watch: Watch) -> Result<Report> {
        let Self { ws, flow, .. } = *self;
        let _lock = Lock::wait_unless_cancelled(&ws.store.dir().join("ship.lock"), watch.cancel)?;
        let proposals: Vec<_> = self.proposals.iter().collect();
        Forges::new(ws, watch.cancel).publish(flow, &proposals, &self.options, watch)?;
        ws.store
            .write(|db| db.advance_to_phase(&flow.id, Phase::Address))?;
        ws.store.read(|db| {
            Ok(Report {
                flow: db.flow(&flow.id)?,
                pulls: db.pulls(&flow.id)?,
            })
        })
    }
}
