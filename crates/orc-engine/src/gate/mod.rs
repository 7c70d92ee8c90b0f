//! The gate: the only code that moves a target branch.
//!
//! [`evaluate`](evaluate::evaluate) is the only source of a [`Cleared`](evaluate::Cleared), and
//! [`land`](journal::land) takes nothing else.

mod evaluate;
mod flow;
mod forge;
mod forge_merges;
mod hooks;
mod integrate;
mod journal;
mod queue;
mod replace;
mod unrelated;

use orc_git::Repo;
use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_sys::files::Lock;
use orc_sys::process::Cancel;

pub use self::flow::{Direction, Landed, land_flow, refuse_unready};
pub use self::forge::{clear, land_pulls};
pub use self::journal::reconcile;
pub use self::queue::land_queued;
pub use self::replace::{Replacement, replace_branch};
pub use self::unrelated::{describe_unrelated, local_commits, unrelated_error};
use crate::workspace::Workspace;

/// The gate locks of some repos. Each is in its repo's git directory, and so holds across stores.
pub struct GateLock(Vec<(RepoName, Lock)>);

impl GateLock {
    /// Waits for the repos, and sees that no earlier landing is left half done in them.
    pub fn take(ws: &Workspace, repos: &[&Repo], cancel: &Cancel) -> Result<Self> {
        loop {
            let turn = Self::lock(repos, cancel)?;
            let pending = ws.store.read(|db| db.pending_moves())?;
            let Some(step) = pending.iter().find(|step| turn.of(&step.repo).is_ok()) else {
                return Ok(turn);
            };
            drop(turn);
            reconcile(ws, &step.landing)?;
        }
    }

    fn lock(repos: &[&Repo], cancel: &Cancel) -> Result<Self> {
        // Always in one order, so that two landings cannot wait for each other.
        let mut repos = repos.to_vec();
        repos.sort_by_key(|repo| repo.git_dir());
        repos.dedup_by_key(|repo| repo.git_dir());
        let lock = |repo: &Repo| {
            Ok((
                repo.name.clone(),
                Lock::wait_or(&repo.own_file("gate.lock"), cancel)?,
            ))
        };
        repos.into_iter().map(lock).collect::<Result<_>>().map(Self)
    }

    fn of(&self, repo: &RepoName) -> Result<&Lock> {
        let held = self
            .0
            .iter()
            .find(|(name, _)| name == repo)
            .map(|(_, lock)| lock);
        held.ok_or_else(|| {
            Error::failed(Code::Internal, format!("the gate does not hold `{repo}`"))
        })
    }
}
