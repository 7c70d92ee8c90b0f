//! Chooses a slot of the pool and locks it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::names::{Oid, RepoName, sanitize};
use orc_sys::files;
use orc_sys::files::Lock;
use orc_sys::process::Cancel;
use orc_sys::sandbox::Sandbox;

use super::slot::{MULTI_REPO_FOLDER, Purpose, Slot, holder_lock};
use crate::machine::Machine;

/// A slot that has been used before.
struct UsedSlot {
    path: PathBuf,
    /// The base commit of its last job.
    base: Oid,
}

impl Slot {
    /// Takes `preferred` if it can, or else the first slot that is free, or else a new one.
    pub fn take(
        machine: &Machine,
        repo: &RepoName,
        purpose: Purpose,
        preferred: Option<&Path>,
    ) -> Result<Self> {
        let sandbox = machine.sandbox()?;
        if let Some(path) = preferred
            && let Some(slot) = Self::try_take(path, sandbox)?
        {
            return Ok(slot);
        }
        let folder = slots_folder(machine, repo.as_str());
        let mut number = 1_u64;
        loop {
            let path = folder.join(format!("{purpose}-{number}"));
            if let Some(slot) = Self::try_take_unreserved(machine, &path)? {
                return Ok(slot);
            }
            number += 1;
        }
    }

    /// Takes the free slot whose last base is nearest to `base` in its history, or else any slot.
    ///
    /// The fewest files differ there, so a build has the least to redo.
    pub fn take_near(machine: &Machine, repo: &Repo, purpose: Purpose, base: &Oid) -> Result<Self> {
        let mut used = used_slots(&slots_folder(machine, repo.name.as_str()), purpose);
        let bases_differ = used.iter().any(|slot| slot.base != used[0].base);
        if bases_differ {
            let history = repo.recent_history(base)?;
            used.sort_by_key(|slot| {
                let distance = history.iter().position(|commit| *commit == slot.base);
                distance.unwrap_or(usize::MAX)
            });
        }
        for candidate in used {
            if let Some(slot) = Self::try_take_unreserved(machine, &candidate.path)? {
                return Ok(slot);
            }
        }
        Self::take(machine, &repo.name, purpose, None)
    }

    /// Takes all the slots of `repos` that hold a tree and that nobody uses or has reserved.
    pub fn idle(machine: &Machine, repos: &[RepoName]) -> Result<Vec<Self>> {
        let mut slots = Vec::new();
        let mut names: Vec<_> = repos.iter().map(RepoName::as_str).collect();
        names.push(MULTI_REPO_FOLDER);
        for name in names {
            for path in files::children(&slots_folder(machine, name)) {
                if let Some(slot) = Self::try_take(&path, &Arc::default())? {
                    slots.push(slot);
                }
            }
        }
        let reserved = machine.pool().reserved_slots()?;
        slots.retain(|slot| !reserved.contains(&slot.path) && slot.has_a_tree());
        Ok(slots)
    }

    /// Takes the slots that hold a tree, and whose worker waits for the answer to a question.
    pub(super) fn awaiting_answer(machine: &Machine) -> Result<Vec<Self>> {
        let mut slots = Vec::new();
        for path in machine.pool().slots_awaiting_answer()? {
            slots.extend(Self::try_take(&path, &Arc::default())?);
        }
        // A worker may have got its answer, and have run there, before the lock was taken.
        let still_waiting = machine.pool().slots_awaiting_answer()?;
        slots.retain(|slot| still_waiting.contains(&slot.path) && slot.has_a_tree());
        Ok(slots)
    }

    /// Waits for a slot that the store reserves. Others lock such a slot only until they see that
    /// it is reserved.
    pub fn reclaim(machine: &Machine, path: &Path) -> Result<Self> {
        Self::wait_for(path, machine.sandbox()?)
    }

    /// Waits for a reserved slot whose holder may be running a long command, until `cancel` is
    /// triggered.
    pub fn reclaim_cancellable(machine: &Machine, path: &Path, cancel: &Cancel) -> Result<Self> {
        let lock = Lock::wait_unless_cancelled(&holder_lock(path), cancel)?;
        let slot = Self::from_lock(path, lock, machine.sandbox()?)?;
        cancel.check()?;
        Ok(slot)
    }

    pub(super) fn wait_for(path: &Path, sandbox: &Arc<Sandbox>) -> Result<Self> {
        let lock = Lock::wait(&holder_lock(path))?;
        Self::from_lock(path, lock, sandbox)
    }

    /// Takes the slot at `path`, unless another process holds it or a service still runs in it.
    pub(super) fn try_take(path: &Path, sandbox: &Arc<Sandbox>) -> Result<Option<Self>> {
        let Some(lock) = Lock::try_take(&holder_lock(path))? else {
            return Ok(None);
        };
        let service_locks = Self::service_locks(path);
        for service_lock in files::children(&service_locks) {
            if Lock::is_held(&service_lock) {
                return Ok(None);
            }
        }
        files::remove(&service_locks)?;
        Ok(Some(Self::from_lock(path, lock, sandbox)?))
    }

    /// Takes the slot at `path` if it is free, and the store does not reserve it for work that is
    /// still in it.
    fn try_take_unreserved(machine: &Machine, path: &Path) -> Result<Option<Self>> {
        let Some(slot) = Self::try_take(path, machine.sandbox()?)? else {
            return Ok(None);
        };
        // The lock comes first, because until then the slot's last user could still reserve it.
        if machine.pool().reserved_slots()?.contains(&slot.path) {
            return Ok(None);
        }
        Ok(Some(slot))
    }

    /// Returns the slot once the processes that a dead holder left in it have ended.
    fn from_lock(path: &Path, lock: Lock, sandbox: &Arc<Sandbox>) -> Result<Self> {
        let slot = Self {
            path: path.into(),
            sandbox: Arc::clone(sandbox),
            lock: Arc::new(lock),
        };
        drop(Lock::wait(&slot.busy())?);
        Ok(slot)
    }

    fn has_a_tree(&self) -> bool {
        // One entry is always `.orc`.
        files::children(&self.path).len() > 1 || self.hidden_tree().exists()
    }
}

/// Returns the folder that holds the slots of the repo called `name`.
fn slots_folder(machine: &Machine, name: &str) -> PathBuf {
    machine.pool().dir().join(sanitize(name))
}

/// Returns the slots in `folder` that have this `purpose` and have been used, each with the base of
/// its last checkout.
fn used_slots(folder: &Path, purpose: Purpose) -> Vec<UsedSlot> {
    let mut slots = Vec::new();
    for path in files::children(folder) {
        if purpose.matches(&path)
            && let Ok(base) = std::fs::read_to_string(path.join(".orc/base"))
        {
            slots.push(UsedSlot {
                path,
                base: Oid::new(base),
            });
        }
    }
    slots
}
