//! A flow's linked pull requests: what they should be, making them so, and what has become of them.

mod folded;
mod heads;
mod layers;
mod merges;
mod new_base;
mod objections;
mod placement;
mod publish;
mod published;
mod refresh;
mod site;
mod text;
mod withdrawn;

use std::collections::HashMap;
use std::sync::Arc;

use orc_forge::{Forge, Pull, Site};
use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_model::readiness::Readiness;
use orc_model::records::Flow;
use orc_store::LinkedPull;
use orc_sys::process::Cancel;
use parking_lot::Mutex;

pub use self::folded::have_landed;
pub use self::layers::{Layer, Proposal};
pub use self::merges::{record_checked_merge, unchecked_merges};
pub use self::placement::LAYER;
pub use self::publish::{Manner, ORDER_STATUS};
pub use self::site::site_of;
pub use self::withdrawn::{ForcePush, force_pushes};
use crate::workspace::Workspace;

pub struct Connection {
    pub site: Site,
    pub forge: Arc<dyn Forge>,
}

/// The forges of a workspace's repos, each connected when it is first needed.
pub struct Forges<'a> {
    ws: &'a Workspace,
    cancel: &'a Cancel,
    connected: Mutex<HashMap<RepoName, Arc<Connection>>>,
}

impl<'a> Forges<'a> {
    pub fn new(ws: &'a Workspace, cancel: &'a Cancel) -> Self {
        Self {
            ws,
            cancel,
            connected: Mutex::default(),
        }
    }

    pub fn of(&self, repo: &RepoName) -> Result<Arc<Connection>> {
        let mut connected = self.connected.lock();
        if let Some(connection) = connected.get(repo) {
            return Ok(Arc::clone(connection));
        }
        // The configuration says where the token goes.
        self.ws.untrusted_config().map_or(Ok(()), Err)?;
        let site = site_of(self.ws.repo(repo)?)?;
        let forge = site.connect(self.ws.host(), self.cancel)?;
        Ok(Arc::clone(
            connected
                .entry(repo.clone())
                .or_insert(Arc::new(Connection { site, forge })),
        ))
    }
}

pub fn has_pulls(ws: &Workspace, flow: &Flow) -> Result<bool> {
    Ok(!ws.store.read(|db| db.pulls(&flow.id))?.is_empty()
        || !crate::views::listed_pulls(ws, flow)?.is_empty())
}

/// The number in a pull request's URL.
pub fn number_in(url: &str) -> Option<u32> {
    let mut after = url
        .split(['/', '#', '?'])
        .collect::<Vec<_>>()
        .into_iter()
        .rev()
        .peekable();
    std::iter::from_fn(|| Some((after.next()?, *after.peek()?)))
        .find(|(_, before)| ["pull", "pulls"].contains(before))?
        .0
        .parse()
        .ok()
}

fn linked(repo: &RepoName, pull: &Pull) -> LinkedPull {
    LinkedPull {
        repo: repo.clone(),
        number: pull.number,
        url: pull.url.clone(),
        branch: pull.head_branch.clone(),
        base: pull.base.clone(),
        stack_position: None,
        head: pull.head.clone(),
        state: pull.state,
        draft: pull.draft,
        merged_as: pull.merged_as.clone(),
        readiness: Readiness::default(),
        size_reason: None,
        layer: None,
        commits: Vec::new(),
        source: pull.head.clone(),
    }
}
