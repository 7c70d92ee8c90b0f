//! Pooled trees: recycled folders with a private git directory, for workers and checks.

mod abandoned;
mod across;
mod caches;
mod cargo;
mod change_times;
mod checkout;
mod confine;
mod ignored;
mod installed;
mod listing;
mod moved;
mod parking;
mod pool;
mod quick;
mod reads;
mod reclaim;
mod rewrites;
mod setup;
mod setup_inputs;
mod snapshot;
mod stat_cache;
mod submodules;
mod sweep;
mod unfinished;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::names::{Oid, RepoName, sanitize};
use orc_sys::files;
use orc_sys::files::Lock;
use orc_sys::sandbox::Sandbox;
use strum::Display;

pub use self::abandoned::Abandoned;
pub use self::checkout::TreeSpec;
pub use self::confine::Access;
pub use self::pool::{Usage, trim, usage};
pub use self::snapshot::Snapshot;
use crate::machine::Machine;

/// Workers and checks never share a slot, so nothing that a worker leaves can make a check pass.
#[derive(Clone, Copy, Debug, Display)]
#[strum(serialize_all = "snake_case")]
pub enum Purpose {
    Work,
    Check,
    Review,
    Client,
    Service,
}

impl Purpose {
    fn is_that_of(self, slot: &Path) -> bool {
        slot.file_name()
            .is_some_and(|name| name.to_string_lossy().starts_with(&format!("{self}-")))
    }
}

/// A folder of the pool, held by this process. A repo's tree is `<slot>/<repo>`, and `<slot>/.orc` is orc's own.
pub struct Slot {
    path: PathBuf,
    sandbox: Arc<Sandbox>,
    held: Arc<Lock>,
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
        if let Some(slot) = preferred
            .map(|path| Self::try_take(path, sandbox))
            .transpose()?
            .flatten()
        {
            return Ok(slot);
        }
        let folder = machine.pool().dir().join(sanitize(repo.as_str()));
        for number in 1_u64.. {
            let Some(slot) = Self::try_take(&folder.join(format!("{purpose}-{number}")), sandbox)?
            else {
                continue;
            };
            // Asked only now that it is held: until then, its last user could still have reserved it.
            if !machine.pool().reserved_slots()?.contains(&slot.path) {
                return Ok(slot);
            }
        }
        unreachable!("a new slot is always free")
    }

    /// Like [`take`](Self::take), but first the slot that was last used nearest to `base` in its history, where the
    /// fewest files differ and a build has the least to redo.
    pub fn take_near(machine: &Machine, repo: &Repo, purpose: Purpose, base: &Oid) -> Result<Self> {
        let folder = machine.pool().dir().join(sanitize(repo.name.as_str()));
        let is_for_it = |path: &PathBuf| purpose.is_that_of(path);
        let used = |path: PathBuf| {
            Some((
                Oid::new(std::fs::read_to_string(path.join(".orc/base")).ok()?),
                path,
            ))
        };
        let mut slots: Vec<_> = files::children(&folder)
            .into_iter()
            .filter(is_for_it)
            .filter_map(used)
            .collect();
        if slots.iter().any(|(last, _)| *last != slots[0].0) {
            let history = repo.recent_history(base)?;
            slots.sort_by_key(|(last, _)| {
                history
                    .iter()
                    .position(|commit| commit == last)
                    .unwrap_or(usize::MAX)
            });
        }
        for (_, path) in slots {
            if let Some(slot) = Self::try_take(&path, machine.sandbox()?)?
                && !machine.pool().reserved_slots()?.contains(&slot.path)
            {
                return Ok(slot);
            }
        }
        Self::take(machine, &repo.name, purpose, None)
    }

    fn try_take(path: &Path, sandbox: &Arc<Sandbox>) -> Result<Option<Self>> {
        let Some(held) = Lock::try_take(&path.join(".orc/held"))? else {
            return Ok(None);
        };
        if files::children(&Self::tenants(path))
            .iter()
            .any(|tenant| Lock::is_held(tenant))
        {
            return Ok(None);
        }
        files::remove(&Self::tenants(path))?;
        Self::enter(path, held, sandbox).map(Some)
    }

    /// A folder of locks, for processes that stay in the slot at `path` after its holder has gone. While any is
    /// held, the slot is not free.
    pub fn tenants(path: &Path) -> PathBuf {
        path.join(".orc/tenants")
    }

    /// Takes the slots of `repos` that hold a tree and that nobody uses or has reserved.
    pub fn idle(machine: &Machine, repos: &[RepoName]) -> Result<Vec<Self>> {
        let pool = machine.pool().dir();
        let names = repos.iter().map(RepoName::as_str).chain([across::ACROSS]);
        let paths = names.flat_map(|name| files::children(&pool.join(sanitize(name))));
        let mut slots = paths
            .filter_map(|path| Self::try_take(&path, &Arc::default()).transpose())
            .collect::<Result<Vec<_>>>()?;
        let reserved = machine.pool().reserved_slots()?;
        slots.retain(|slot| {
            !reserved.contains(&slot.path)
                && (files::children(&slot.path).len() > 1 || slot.parked().exists())
        });
        Ok(slots)
    }

    /// Takes a slot that the store reserves, which others hold only for as long as it takes to see that.
    pub fn reclaim(machine: &Machine, path: &Path) -> Result<Self> {
        Self::wait_for(path, machine.sandbox()?)
    }

    fn wait_for(path: &Path, sandbox: &Arc<Sandbox>) -> Result<Self> {
        Self::enter(path, Lock::wait(&path.join(".orc/held"))?, sandbox)
    }

    /// Waits until the processes of a dead holder are gone.
    fn enter(path: &Path, held: Lock, sandbox: &Arc<Sandbox>) -> Result<Self> {
        let slot = Self {
            path: path.into(),
            sandbox: Arc::clone(sandbox),
            held: Arc::new(held),
        };
        drop(Lock::wait(&slot.busy())?);
        Ok(slot)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Tells whether checks run here, or the services that they test.
    fn gives_verdicts(&self) -> bool {
        Purpose::Check.is_that_of(&self.path) || Purpose::Service.is_that_of(&self.path)
    }

    pub fn tree(&self, repo: &RepoName) -> PathBuf {
        self.path.join(repo.as_str())
    }

    /// A file or folder of orc's in the slot.
    pub fn own(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path.join(".orc").join(name)
    }

    /// The lock that a job in this slot holds for as long as any of its processes lives.
    pub fn busy(&self) -> PathBuf {
        self.own("busy")
    }

    pub fn temp(&self) -> PathBuf {
        self.own("tmp")
    }

    /// The ref that keeps what this slot borrows safe from `git gc`.
    fn pin(&self) -> String {
        let mut names: Vec<_> = self
            .path
            .iter()
            .rev()
            .take(3)
            .map(|name| name.to_string_lossy())
            .collect();
        names.reverse();
        format!(
            "refs/orc/pins/{}",
            sanitize(&names.join("-")).replace('.', "_")
        )
    }

    /// Deletes the slot's trees and releases what it pinned in `repos`.
    pub fn discard<'a>(self, repos: impl IntoIterator<Item = &'a Repo>) -> Result<()> {
        for repo in repos
            .into_iter()
            .filter(|repo| self.tree(&repo.name).exists())
        {
            repo.delete_ref(&self.pin(), None)?;
        }
        // The locks stay, as another process may be waiting on them.
        let is_lock = |path: &PathBuf| [self.own(""), self.own("held"), self.busy()].contains(path);
        let all = [files::children(&self.path), files::children(&self.own(""))].concat();
        all.iter()
            .filter(|path| !is_lock(path))
            .try_for_each(|path| files::remove(path))
    }
}
