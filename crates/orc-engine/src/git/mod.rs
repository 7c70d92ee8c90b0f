//! The only code that runs git.

mod checkout;
mod command;
mod config;
mod contents;
mod control;
mod edits;
mod facts;
mod history;
mod included;
mod index_lock;
mod known;
mod landed;
pub mod layout;
mod lfs;
mod nested;
mod partial;
mod populate;
mod private;
mod probe;
mod publish;
mod push;
mod refs;
mod remote;
mod replay;
mod repo_hooks;
mod search;
mod staging;
mod submodules;
mod switching;
mod transfer;
mod unfinished;
pub mod withdrawn;
mod worktrees;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use orc_model::config::RepoSettings;
use orc_model::names::RepoName;
use parking_lot::Mutex;

pub use self::checkout::Advance;
pub use self::command::Git;
use self::config::GitConfig;
pub use self::config::OutsideRules;
pub use self::history::{Changed, Entry, Merge, Signature};
pub use self::private::{Role, borrowed_objects};
pub use self::repo_hooks::{COMMIT_MSG, HOOK_EVENTS, Hook, PRE_COMMIT, PRE_PUSH, PREPARE_COMMIT_MSG};
pub use self::submodules::Submodule;
pub use self::worktrees::Checkout;
use crate::error::Result;
use crate::files::Lock;
use crate::host::Host;

/// One of the user's repositories.
#[derive(Debug)]
pub struct Repo {
    pub name: RepoName,
    /// The user's own checkout.
    pub root: PathBuf,
    pub settings: RepoSettings,
    /// Runs in the common git directory, with no work tree.
    pub git: Git,
    /// For commands that wait on a remote or a signer.
    patience: Duration,
    config: OnceLock<GitConfig>,
    last_fetch: Mutex<Option<(Instant, Result<()>)>>,
}

impl Repo {
    pub fn new(host: &Arc<Host>, found: &layout::Found, settings: RepoSettings, patience: Duration) -> Self {
        let git = Git::new(host, &found.common_dir).in_folder(&found.root);
        Self::with(found.name.clone(), found.root.clone(), settings, git, patience)
    }

    fn with(name: RepoName, root: PathBuf, settings: RepoSettings, git: Git, patience: Duration) -> Self {
        Self { name, root, settings, git, patience, config: OnceLock::new(), last_fetch: Mutex::new(None) }
    }

    pub fn git_dir(&self) -> &Path {
        self.git.dir()
    }

    /// A file of orc's in the repo's git directory.
    pub fn own_file(&self, name: &str) -> PathBuf {
        self.git_dir().join("orc").join(name)
    }

    /// Held around fetches and worktree administration, which fail on each other's locks.
    fn admin_lock(&self) -> Result<Lock> {
        Lock::wait(&self.own_file("admin.lock"))
    }
}
