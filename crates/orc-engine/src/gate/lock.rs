//! The lock that lets one landing at a time check and move a repo's branches.

use orc_git::Repo;
use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_sys::files::Lock;
use orc_sys::process::Cancel;

use crate::workspace::Workspace;

/// The gate locks of some repos. Each is a file in its repo's git directory, so it also excludes
/// an orc that uses another store.
///
/// Get one with [`GateLock::take`], which first reconciles any landing that was interrupted.
pub struct GateLock(Vec<HeldLock>);

struct HeldLock {
    /// The repos that share the git directory.
    repos: Vec<RepoName>,
    lock: Lock,
}

impl GateLock {
    /// Waits for the locks of `repos`, without looking at the journal.
    pub(super) fn acquire(repos: &[&Repo], cancel: &Cancel) -> Result<Self> {
        // Locking in one order means that two landings cannot wait for each other.
        let mut repos = repos.to_vec();
        repos.sort_by_key(|repo| repo.git_dir());
        let mut held = Vec::new();
        for group in repos.chunk_by(|one, other| one.git_dir() == other.git_dir()) {
            held.push(HeldLock {
                repos: group.iter().map(|repo| repo.name.clone()).collect(),
                lock: Lock::wait_unless_cancelled(&group[0].own_file("gate.lock"), cancel)?,
            });
        }
        Ok(Self(held))
    }

    pub(super) fn holds(&self, repo: &RepoName) -> bool {
        self.0.iter().any(|held| held.repos.contains(repo))
    }

    /// Returns the file lock of `repo`, and fails if it is not held.
    pub(super) fn of(&self, repo: &RepoName) -> Result<&Lock> {
        match self.0.iter().find(|held| held.repos.contains(repo)) {
            Some(held) => Ok(&held.lock),
            None => Err(Error::failed(
                Code::Internal,
                format!("the gate does not hold the lock of repo `{repo}`"),
            )),
        }
    }
}

/// Returns `repos`, with every repo whose base is checked together with one of theirs.
///
/// Two landings among these must not run at the same time, or each would be checked against the
/// other's old state.
pub fn repos_to_lock<'a>(ws: &'a Workspace, repos: &[&'a Repo]) -> Vec<&'a Repo> {
    if !ws.config.gate.checks.is_empty() {
        return ws.repos().iter().collect();
    }
    let is_landing = |member: &&Repo| repos.iter().any(|repo| repo.name == member.name);
    let mut to_lock = Vec::new();
    for repo in ws.repos() {
        let mut checked_together = vec![repo];
        checked_together.extend(ws.needed_by(repo));
        if checked_together.iter().any(is_landing) {
            to_lock.extend(checked_together);
        }
    }
    to_lock
}
