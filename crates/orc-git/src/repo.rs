//! Defines [`Repo`]. The modules above this one add its operations.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use orc_model::config::{Patterns, RepoSettings};
use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_model::proof::LearnedHost;
use orc_sys::files::Lock;
use orc_sys::host::Host;
use parking_lot::Mutex;

use crate::Git;
use crate::layout::RepoLocation;

/// One of the user's repositories.
#[derive(Debug)]
pub struct Repo {
    pub name: RepoName,
    /// The user's own checkout. For a bare repo, this is its main worktree.
    pub root: PathBuf,
    pub settings: RepoSettings,
    /// Runs in the common git directory, with no work tree.
    pub git: Git,
    /// How long a command may wait for a remote or a signing program.
    pub(crate) timeout: Duration,
    pub(crate) last_fetch: Mutex<Option<LastFetch>>,
    pub(crate) hosts: Mutex<Vec<LearnedHost>>,
}

/// The outcome of the latest fetch by this process.
#[derive(Debug)]
pub(crate) struct LastFetch {
    pub ended: Instant,
    pub result: Result<()>,
}

impl Repo {
    /// Describes the repo at `location`, and runs no git. `timeout` limits commands that may wait
    /// for a remote or a signing key.
    pub fn new(
        host: &Arc<Host>,
        location: &RepoLocation,
        settings: RepoSettings,
        timeout: Duration,
    ) -> Self {
        Self {
            name: location.name.clone(),
            root: location.root.clone(),
            settings,
            git: Git::of_repo(host, &location.common_dir, &location.root),
            timeout,
            last_fetch: Mutex::new(None),
            hosts: Mutex::default(),
        }
    }

    pub fn git_dir(&self) -> &Path {
        self.git.dir()
    }

    /// Returns the paths that a pooled tree of this repo keeps from one job to the next.
    pub fn cache_patterns(&self) -> &Patterns {
        orc_ecosystem::cache_patterns(&self.settings)
    }

    /// Returns the hosts that orc has learned for this repo, which all its jobs may reach.
    pub fn hosts(&self) -> Vec<LearnedHost> {
        self.hosts.lock().clone()
    }

    pub fn set_hosts(&self, hosts: Vec<LearnedHost>) {
        *self.hosts.lock() = hosts;
    }

    /// Returns the path of one of orc's files in the repo's git directory.
    pub fn own_file(&self, name: &str) -> PathBuf {
        self.git_dir().join("orc").join(name)
    }

    /// Takes the lock for fetches and worktree administration, which would otherwise fail on each
    /// other's git locks.
    pub(crate) fn admin_lock(&self) -> Result<Lock> {
        Lock::wait(&self.own_file("admin.lock"))
    }

    /// Returns the time limit for a push or an LFS transfer, which may move far more than a fetch.
    pub(crate) fn transfer_timeout(&self) -> Duration {
        self.timeout * 15
    }
}
