//! Lists the local branches that a replay looks at, in the order in which they are rebuilt.

use orc_git::Repo;
use orc_git::withdrawn::{RemoteBranch, Withdrawn};
use orc_model::config::Landing;
use orc_model::error::Result;
use orc_model::names::Branch;
use orc_model::records::{Flow, Part, Scope};
use orc_sys::parallel;
use orc_sys::progress::Watch;

use crate::targets;
use crate::workspace::Workspace;

/// A local branch to look at: a base, or the branch of `flow`.
pub(super) struct LocalBranch<'a> {
    pub repo: &'a Repo,
    pub branch: Branch,
    pub base: Branch,
    pub flow: Option<&'a Flow>,
}

impl<'a> LocalBranch<'a> {
    /// Returns the base branch `base` of `repo`.
    fn base(repo: &'a Repo, base: &Branch) -> Self {
        Self {
            repo,
            branch: base.clone(),
            base: base.clone(),
            flow: None,
        }
    }

    /// Returns the flow's record of this branch. A base has none.
    pub fn part(&self) -> Option<&'a Part> {
        self.flow?.part(&self.repo.name)
    }

    /// Returns the remote branches to compare with. The flow's own comes first, since whoever has
    /// rewritten the base on the remote may have rewritten that branch too.
    pub fn remotes(&self) -> Result<Vec<RemoteBranch>> {
        let mut remotes = Vec::new();
        if self.flow.is_some()
            && let Some(own) = targets::own_upstream(self.repo, &self.branch, &self.base)?
        {
            remotes.push(own);
        }
        if let Some(base) = self.repo.upstream_with_past(&self.base)? {
            remotes.push(base);
        }
        Ok(remotes)
    }

    /// Returns this branch's commits that each remote branch has dropped.
    pub fn withdrawn(&self) -> Result<Vec<Withdrawn>> {
        let Some(tip) = self.repo.tip(&self.branch)? else {
            return Ok(Vec::new());
        };
        let mut found = Vec::new();
        for remote in self.remotes()? {
            found.push(self.repo.withdrawn(&remote, &tip)?);
        }
        found.retain(|withdrawn| !withdrawn.is_empty());
        Ok(found)
    }
}

/// Returns the bases of `flows`, except where a flow was cleaned up without having landed.
pub(super) fn bases_of<'a>(ws: &'a Workspace, flows: &[Flow]) -> Result<Vec<LocalBranch<'a>>> {
    let mut bases = Vec::new();
    for part in flows.iter().flat_map(|flow| &flow.parts) {
        if !part.cleaned || part.landed.is_some() {
            bases.push(LocalBranch::base(ws.repo(&part.repo)?, &part.base));
        }
    }
    Ok(bases)
}

/// Returns the base of each repo that has a remote, and those that unfinished tasks name.
pub(super) fn bases_outside_flows<'a>(
    ws: &'a Workspace,
    watch: Watch,
) -> Result<Vec<LocalBranch<'a>>> {
    let mut bases = Vec::new();
    for repo in ws.repos() {
        if repo.remote()?.is_some() {
            repo.fetch(watch.cancel)?;
            let base = targets::base(ws, repo, watch.cancel)?;
            bases.push(LocalBranch::base(repo, &base));
        }
    }
    for task in ws.store.read(|db| db.unfinished_tasks(&Scope::default()))? {
        if let (Some(repo), Some(base)) = (&task.repo, &task.base) {
            bases.push(LocalBranch::base(ws.repo(repo)?, base));
        }
    }
    Ok(bases)
}

/// Returns the bases, and then the branches of `flows`. A repo comes after those that its checks
/// need beside it.
pub(super) fn in_order<'a>(
    ws: &'a Workspace,
    bases: Vec<LocalBranch<'a>>,
    flows: &'a [Flow],
) -> Result<Vec<LocalBranch<'a>>> {
    let mut branches: Vec<LocalBranch> = Vec::new();
    for base in bases {
        let is_listed = branches
            .iter()
            .any(|other| other.repo.name == base.repo.name && other.branch == base.branch);
        // Where a base takes only pull requests, orc neither uses nor moves the local one.
        if !is_listed && base.repo.settings.landing != Landing::Pr {
            branches.push(base);
        }
    }
    for flow in flows {
        for part in flow.remaining_parts() {
            branches.push(LocalBranch {
                repo: ws.repo(&part.repo)?,
                branch: part.branch.clone(),
                base: part.base.clone(),
                flow: Some(flow),
            });
        }
    }
    // A repo needs more repos than any of those that it needs, so their number gives the order.
    branches.sort_by_key(|local| (local.flow.is_some(), ws.needed_by(local.repo).len()));
    Ok(branches)
}

/// Fetches the repos of `branches`, in parallel.
pub(super) fn fetch(branches: &[LocalBranch], watch: Watch) -> Result<()> {
    for fetched in parallel::map(branches, |local| local.repo.fetch(watch.cancel)) {
        fetched?;
    }
    Ok(())
}
