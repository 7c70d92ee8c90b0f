//! The only code that runs git.

mod bare;
mod checkout;
mod command;
mod config;
mod contents;
mod control;
mod edits;
mod facts;
mod history;
mod hooks_off;
mod ignored;
mod included;
mod index_lock;
mod kept_packs;
mod known;
mod landed;
pub mod layout;
mod lfs;
mod lock_holders;
mod lock_records;
mod merge;
mod nested;
mod ownership;
mod partial;
mod phantom_edits;
mod populate;
mod private;
mod probe;
mod process_dir;
mod publish;
mod push;
mod refs;
mod remote;
mod replay;
mod repo_hooks;
mod repos;
mod retry;
mod search;
mod shared;
mod staging;
mod stale_locks;
mod submodules;
mod switching;
mod tracking;
mod transfer;
mod unfinished;
pub mod withdrawn;
mod worktrees;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use orc_model::config::RepoSettings;
use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_sys::files::Lock;
use orc_sys::host::Host;
use parking_lot::Mutex;

pub use self::checkout::Advance;
pub use self::command::Git;
pub use self::config::OutsideRules;
pub use self::control::Staged;
pub use self::history::{Changed, Entry, Merge, Signature};
pub use self::private::{Role, borrowed_objects};
pub use self::repo_hooks::{
    COMMIT_MSG, HOOK_EVENTS, Hook, PRE_COMMIT, PRE_PUSH, PREPARE_COMMIT_MSG,
};
pub use self::repos::Repos;
pub use self::stale_locks::locks_below;
pub use self::submodules::Submodule;
pub use self::worktrees::Checkout;

/// One of the user's repositories.
#[derive(Debug)]
pub struct Repo {
    pub name: RepoName,
    /// The user's own checkout. For a bare repo, the worktree that stands for it.
    pub root: PathBuf,
    pub settings: RepoSettings,
    /// Runs in the common git directory, with no work tree.
    pub git: Git,
    /// For commands that wait on a remote or a signer.
    patience: Duration,
    last_fetch: Mutex<Option<(Instant, Result<()>)>>,
}

impl Repo {
    pub fn new(
        host: &Arc<Host>,
        found: &layout::RepoLocation,
        settings: RepoSettings,
        patience: Duration,
    ) -> Self {
        let git = Git::of_repo(host, &found.common_dir, &found.root);
        Self::with(
            found.name.clone(),
            found.root.clone(),
            settings,
            git,
            patience,
        )
    }

    fn with(
        name: RepoName,
        root: PathBuf,
        settings: RepoSettings,
        git: Git,
        patience: Duration,
    ) -> Self {
        Self {
            name,
            root,
            settings,
            git,
            patience,
            last_fetch: Mutex::new(None),
        }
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
