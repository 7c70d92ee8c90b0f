//! Connects to the forges of a workspace's repos.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use orc_forge::{Edit, Forge, Head, MergeRules, Pull, Site};
use orc_model::error::Result;
use orc_model::names::{Branch, Oid, RepoName};
use orc_sys::process::Cancel;
use parking_lot::Mutex;

use super::site::site_of;
use crate::workspace::Workspace;

/// A client for the forge of one repo.
pub struct Connection {
    pub site: Site,
    pub forge: Arc<dyn Forge>,
    /// Whether the forge has refused a commit status from this token.
    pub(super) refuses_statuses: AtomicBool,
}

impl Connection {
    /// Returns the forge's name for `branch`, which may be in a fork.
    pub(super) fn head<'a>(&'a self, branch: &'a Branch) -> Head<'a> {
        Head {
            owner: &self.site.head_owner,
            branch,
        }
    }

    /// Returns the open pull request from `branch`.
    pub(super) fn find_open(&self, branch: &Branch) -> Result<Option<Pull>> {
        self.forge.find(self.head(branch))
    }

    /// Replaces the description of the pull request `number`.
    pub(super) fn set_body(&self, number: u32, body: &str) -> Result<()> {
        let edit = Edit {
            body: Some(body),
            ..Edit::default()
        };
        self.forge.edit(number, &edit)?;
        Ok(())
    }
}

/// What the forges have said about merging during this command.
#[derive(Default)]
pub(super) struct MergeMemory {
    pub rules: HashMap<(RepoName, Branch), MergeRules>,
    /// The heads that a forge has refused to merge because they are behind their base.
    pub behind: HashSet<Oid>,
    /// The heads that were in a merge queue, each with whether it was missing there at the last look.
    pub queued: HashMap<Oid, bool>,
    /// For the URL of each pull request on which CI has reported, how many polls have found none since.
    pub polls_without_ci: HashMap<String, u32>,
}

/// The forges of a workspace's repos, each connected when it is first needed.
pub struct Forges<'a> {
    pub(super) ws: &'a Workspace,
    pub(super) cancel: &'a Cancel,
    connected: Mutex<HashMap<RepoName, Arc<Connection>>>,
    pub(super) merges: Mutex<MergeMemory>,
}

impl<'a> Forges<'a> {
    pub fn new(ws: &'a Workspace, cancel: &'a Cancel) -> Self {
        Self {
            ws,
            cancel,
            connected: Mutex::default(),
            merges: Mutex::default(),
        }
    }

    /// Returns the connection to the forge of `repo`.
    pub fn of(&self, repo: &RepoName) -> Result<Arc<Connection>> {
        let mut connected = self.connected.lock();
        if let Some(connection) = connected.get(repo) {
            return Ok(Arc::clone(connection));
        }
        // The configuration says where the token is sent, so it has to be trusted.
        if let Some(error) = self.ws.untrusted_config() {
            return Err(error);
        }
        let site = site_of(self.ws.repo(repo)?)?;
        let forge = site.connect(self.ws.host(), self.cancel)?;
        let connection = Arc::new(Connection {
            site,
            forge,
            refuses_statuses: AtomicBool::new(false),
        });
        connected.insert(repo.clone(), Arc::clone(&connection));
        Ok(connection)
    }
}
