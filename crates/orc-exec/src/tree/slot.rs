//! Defines a slot of the pool, and the paths inside it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use orc_git::Repo;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{RepoName, sanitize};
use orc_sys::files;
use orc_sys::files::Lock;
use orc_sys::sandbox::Sandbox;
use strum::Display;

/// The pool's folder for slots that hold several repos. It cannot clash, since no repo's name
/// starts with a dot.
pub(super) const MULTI_REPO_FOLDER: &str = ".across";

/// The kind of job that a slot is for.
///
/// Workers and checks never share a slot, so nothing that a worker leaves can make a check pass.
#[derive(Clone, Copy, Debug, Display)]
#[strum(serialize_all = "snake_case")]
pub enum Purpose {
    Work,
    Check,
    Review,
    Client,
    Service,
    /// An agent runs the code to learn how it behaves. Nothing that it writes is kept.
    Experiment,
    /// The slot belongs to one flow, until that is cleaned up.
    Flow,
}

impl Purpose {
    /// Tells whether the slot at this path has this purpose. Slots have names such as `check-2`.
    pub(super) fn matches(self, slot: &Path) -> bool {
        slot.file_name()
            .is_some_and(|name| name.to_string_lossy().starts_with(&format!("{self}-")))
    }
}

/// A folder of the pool that this process has locked.
///
/// A repo's tree is `<slot>/<repo>`, and orc keeps its own files in `<slot>/.orc`.
pub struct Slot {
    pub(super) path: PathBuf,
    pub(super) sandbox: Arc<Sandbox>,
    pub(super) lock: Arc<Lock>,
}

/// Returns the file that the holder of the slot at `slot` locks.
pub(super) fn holder_lock(slot: &Path) -> PathBuf {
    slot.join(".orc/held")
}

impl Slot {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns the folder in which `repo` is checked out.
    pub fn tree(&self, repo: &RepoName) -> PathBuf {
        self.path.join(repo.as_str())
    }

    /// Returns the path of one of orc's own files or folders in the slot.
    pub fn orc_path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.orc_dir().join(name)
    }

    pub(super) fn orc_dir(&self) -> PathBuf {
        self.path.join(".orc")
    }

    /// Returns the lock that a job in this slot holds for as long as any of its processes lives.
    pub fn busy(&self) -> PathBuf {
        self.orc_path("busy")
    }

    /// Returns the private folder of the agent that runs in this slot, with its conversation.
    pub fn agent_folder(&self) -> PathBuf {
        self.orc_path("agent")
    }

    /// Returns the `TMPDIR` of the jobs in this slot.
    pub fn temp(&self) -> PathBuf {
        self.orc_path("tmp")
    }

    /// Returns the file in which a worker that cannot write its tree puts the diff that it
    /// proposes.
    pub fn proposal(&self) -> PathBuf {
        self.temp().join("proposal.diff")
    }

    /// Returns the folder of locks for services, which keep running in the slot at `path` after its
    /// holder has gone.
    ///
    /// The slot is not free while any of those locks is held.
    pub(crate) fn service_locks(path: &Path) -> PathBuf {
        path.join(".orc/tenants")
    }

    /// Tells whether what runs here has to behave as on a fresh clone, as checks and services do.
    pub(super) fn is_for_verification(&self) -> bool {
        let purposes = [
            Purpose::Check,
            Purpose::Service,
            Purpose::Experiment,
            Purpose::Flow,
        ];
        purposes.iter().any(|purpose| purpose.matches(&self.path))
    }

    /// Tells whether `folder` is a real folder inside the slot, with no symlink on the way to it.
    pub(super) fn contains_folder(&self, folder: &Path) -> bool {
        files::is_plain_folder(&self.path, folder)
    }

    /// Tells whether the parent of `path` is a real folder inside the slot.
    pub(super) fn contains_parent_of(&self, path: &Path) -> bool {
        path.parent()
            .is_some_and(|folder| self.contains_folder(folder))
    }

    /// Fails unless `folder`, in which orc is about to write, is a real folder inside the slot.
    pub(super) fn require_folder(&self, folder: &Path) -> Result<()> {
        if self.contains_folder(folder) {
            return Ok(());
        }
        Err(Error::failed(
            Code::TreeLost,
            format!(
                "cannot write in {}: the folder was deleted, or replaced by a file or a symlink",
                folder.display()
            ),
        ))
    }

    /// Returns the ref that keeps `git gc` from deleting the objects that this slot borrows.
    pub(super) fn pin_ref(&self) -> String {
        // The last three parts of the path name the pool, the repo and the slot.
        let last_three = self.path.iter().rev().take(3);
        let mut names: Vec<_> = last_three.map(|name| name.to_string_lossy()).collect();
        names.reverse();
        let name = sanitize(&names.join("-")).replace('.', "_");
        format!("refs/orc/pins/{name}")
    }

    /// Deletes the slot's trees, and its pins in `repos`.
    pub fn discard<'a>(self, repos: impl IntoIterator<Item = &'a Repo>) -> Result<()> {
        self.clear(repos)
    }

    /// Like [`discard`](Self::discard), but keeps the empty slot.
    pub(crate) fn clear<'a>(&self, repos: impl IntoIterator<Item = &'a Repo>) -> Result<()> {
        self.remove_contents(repos, None)
    }

    /// Like [`clear`](Self::clear), but keeps the agent's folder, so that its conversation can go on
    /// in a new checkout.
    pub(super) fn clear_but_keep_conversation(&self, repos: &[Repo]) -> Result<()> {
        self.remove_contents(repos, Some(&self.agent_folder()))
    }

    fn remove_contents<'a>(
        &self,
        repos: impl IntoIterator<Item = &'a Repo>,
        spared: Option<&Path>,
    ) -> Result<()> {
        for repo in repos {
            if self.tree(&repo.name).exists() {
                repo.delete_ref(&self.pin_ref(), None)?;
            }
        }
        // The locks stay, because another process may be waiting on them.
        let kept = [self.orc_dir(), holder_lock(&self.path), self.busy()];
        let mut entries = files::children(&self.path);
        entries.extend(files::children(&self.orc_dir()));
        for entry in entries {
            if !kept.contains(&entry) && spared != Some(&entry) {
                files::remove(&entry)?;
            }
        }
        Ok(())
    }
}
