//! Defines [`Git`], which says where and how git runs. The modules above add its operations.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use orc_model::error::Result;
use orc_sys::files::Lock;
use orc_sys::host::Host;
use orc_sys::process::Program;

use super::repo_state::RepoState;
use crate::cache::ObjectCache;
use crate::locks::ProcessDir;

/// A git directory, with or without a work tree, and the conditions under which git runs there.
#[derive(Clone, Debug)]
pub struct Git {
    pub(super) host: Arc<Host>,
    dir: PathBuf,
    cwd: PathBuf,
    pub(super) has_work_tree: bool,
    /// Set for a pooled tree, which is untrusted.
    pub(super) confinement: Option<Arc<Confinement>>,
    /// A lock that each command inherits as its stdin.
    pub(super) inherited_lock: Option<Arc<Lock>>,
    /// Whether git is known to start no filter, and so to leave no process behind.
    pub(super) runs_no_filter: bool,
    pub(crate) cache: Arc<ObjectCache>,
    pub(super) repo: Arc<RepoState>,
    /// The repo whose `Git` this one was first derived from, or else its own.
    pub(super) original_repo: Arc<RepoState>,
}

#[derive(Debug)]
pub(super) struct Confinement {
    /// The variables and the sandbox that each command starts from.
    pub template: Program,
    /// The lock file that the supervisor of each command holds.
    pub busy_lock: PathBuf,
}

impl Git {
    pub fn new(host: &Arc<Host>, dir: &Path) -> Self {
        Self::of_repo(host, dir, dir)
    }

    /// Returns a `Git` for the git directory `dir`, which runs in `folder`.
    pub(crate) fn of_repo(host: &Arc<Host>, dir: &Path, folder: &Path) -> Self {
        let repo = Arc::new(RepoState::new(dir, folder));
        Self {
            host: Arc::clone(host),
            dir: dir.into(),
            cwd: folder.into(),
            has_work_tree: false,
            confinement: None,
            inherited_lock: None,
            runs_no_filter: false,
            cache: Arc::default(),
            original_repo: Arc::clone(&repo),
            repo,
        }
    }

    /// Sets the folder in which git runs, and from which it resolves relative remote URLs.
    pub(crate) fn in_folder(self, folder: &Path) -> Self {
        Self {
            cwd: folder.into(),
            ..self
        }
    }

    /// Derives a `Git` for another git directory and its work tree.
    pub fn for_tree(&self, dir: &Path, work_tree: &Path) -> Self {
        let mut derived = Self::of_repo(&self.host, dir, work_tree);
        if self.repo.owns(dir) {
            derived.repo = Arc::clone(&self.repo);
        }
        derived.original_repo = Arc::clone(&self.original_repo);
        derived.has_work_tree = true;
        derived.confinement = self.confinement.clone();
        derived.inherited_lock = self.inherited_lock.clone();
        derived
    }

    /// Derives a `Git` for another git directory alone. The directory serves as its own work tree,
    /// because git would otherwise look for a submodule's folder, which may be gone.
    pub(crate) fn without_files(&self, dir: &Path) -> Self {
        self.for_tree(dir, dir)
    }

    /// Runs this git, and any that is derived from it, with the variables and the sandbox of
    /// `template`. It may also write its own git directory.
    pub fn confined(self, template: Program, busy_lock: PathBuf) -> Self {
        Self {
            confinement: Some(Arc::new(Confinement {
                template,
                busy_lock,
            })),
            ..self
        }
    }

    /// Declares that this git starts no filter, and so needs no supervisor. A git that is derived
    /// from it does not inherit this.
    pub fn assume_no_filter(self) -> Self {
        Self {
            runs_no_filter: true,
            ..self
        }
    }

    /// Has each command of this git, and of any that is derived from it, hold `lock` until it ends.
    ///
    /// Git outlives an orc that is killed, and the lock lets the next orc wait for it. The lock is
    /// passed as stdin, so a command that has input does not hold it.
    pub fn holding(self, lock: &Arc<Lock>) -> Self {
        Self {
            inherited_lock: Some(Arc::clone(lock)),
            ..self
        }
    }

    /// Returns the git directory.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Returns the folder in which git runs, which is the work tree if there is one.
    pub fn folder(&self) -> &Path {
        &self.cwd
    }

    /// Returns the git directory that the repo's worktrees share.
    pub(crate) fn common_dir(&self) -> &Path {
        &self.repo.common_dir
    }

    /// Returns the folder that holds a pooled tree's control directory. A filter can write all that
    /// git can, so the files that orc relies on are kept here, outside the git directory.
    pub fn records(&self) -> &Path {
        self.dir.parent().unwrap_or(&self.dir)
    }

    /// Returns the file that says that this control directory has a Git LFS store of its own, and
    /// may only read the repo's.
    pub(crate) fn own_lfs_store_marker(&self) -> PathBuf {
        self.records().join("has-own-lfs")
    }

    pub(crate) fn has_own_lfs_store(&self) -> bool {
        self.own_lfs_store_marker().exists()
    }

    /// Returns whether this git works on a pooled tree, and not on a repo of the user's.
    pub(crate) fn is_confined(&self) -> bool {
        self.confinement.is_some()
    }

    /// Returns this process's folder in the repo's git directory, and creates it on first use.
    pub(crate) fn process_dir(&self) -> Result<&ProcessDir> {
        if let Some(existing) = self.repo.process_dir.get() {
            return Ok(existing);
        }
        let created = ProcessDir::create(self.common_dir())?;
        Ok(self.repo.process_dir.get_or_init(|| created))
    }

    /// Returns this process's folder in the repo's git directory, if it has made one.
    pub(crate) fn existing_process_dir(&self) -> Option<&ProcessDir> {
        self.repo.process_dir.get()
    }

    /// Expands a leading `~` or `$HOME` in a word of a command, as the shell would.
    pub(crate) fn expand_home(&self, word: &str) -> PathBuf {
        let below_home = ["~/", "$HOME/", "${HOME}/"]
            .iter()
            .find_map(|prefix| word.strip_prefix(prefix));
        match (self.host.home(), below_home) {
            (Some(home), Some(below)) => home.join(below),
            _ => word.into(),
        }
    }

    /// Returns the path of a file that git looks for in the user's configuration folder.
    pub(crate) fn user_config_file(&self, name: &str) -> Option<PathBuf> {
        let config_home = self.host.folder("XDG_CONFIG_HOME", ".config")?;
        Some(config_home.join("git").join(name))
    }
}
