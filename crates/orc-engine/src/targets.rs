//! Targets, which are the branches that work lands on, and their commits once they are in sync.

use orc_git::withdrawn::RemoteBranch;
use orc_git::{Merge, Repo, Signature};
use orc_model::config::Landing;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use orc_model::records::{Flow, Part, Task};
use orc_model::suggest;
use orc_store::Store;
use orc_sys::process::Cancel;

use crate::workspace::Workspace;

/// The hint for an error with the code `withdrawn`.
pub const REPLAY_HINT: &str = "run `orc replay` to rebuild the work without those commits; \
                               it checks the result and saves the old branches";

#[derive(Clone, Debug)]
pub struct Target<'a> {
    pub repo: &'a Repo,
    /// A flow's branch, or the base itself.
    pub branch: Branch,
    pub base: Branch,
    /// Whether the remote's base is merged into a flow's branch.
    follows_base: bool,
}

/// A target that has been brought up to date with its remote.
#[derive(Clone, Debug)]
pub struct Synced {
    /// The tip of the local branch, if there is one.
    pub local: Option<Oid>,
    /// The local branch, merged with all that was fetched.
    pub commit: Oid,
}

impl<'a> Target<'a> {
    /// Returns the target for work that lands directly on the branch `base`, and not on a flow's
    /// branch.
    pub fn on_base(repo: &'a Repo, base: &Branch) -> Self {
        Self {
            repo,
            branch: base.clone(),
            base: base.clone(),
            follows_base: false,
        }
    }

    /// Returns the branch of `flow` in `repo`, or the repo's base if the flow has none there.
    pub fn of(
        ws: &Workspace,
        repo: &'a Repo,
        flow: Option<&Flow>,
        cancel: &Cancel,
    ) -> Result<Self> {
        if let Some(flow) = flow
            && let Some(part) = flow.part(&repo.name)
        {
            if part.cleaned {
                return Ok(Self::on_base(repo, &part.base));
            }
            return Ok(Self {
                repo,
                branch: part.branch.clone(),
                base: part.base.clone(),
                follows_base: can_follow_base(&ws.store, flow, part)?,
            });
        }
        Ok(Self::on_base(repo, &base(ws, repo, cancel)?))
    }

    /// Returns the branch that `task` lands on. Outside a flow, a task may name its own.
    pub fn of_task(
        ws: &Workspace,
        repo: &'a Repo,
        task: &Task,
        flow: Option<&Flow>,
        cancel: &Cancel,
    ) -> Result<Self> {
        match (&task.base, flow) {
            (Some(base), None) => Ok(Self::on_base(repo, base)),
            _ => Self::of(ws, repo, flow, cancel),
        }
    }

    /// Merges in what was last fetched. No ref moves, and no local commit is rewritten.
    ///
    /// It fails with `withdrawn` if the merge would restore a change that the remote has dropped.
    pub fn synced(&self, signature: Signature) -> Result<Synced> {
        let local = self.repo.tip(&self.branch)?;
        if local.is_none() && !self.is_base() {
            let hint = "create the branch again, or give the flow up with `orc cleanup --force`";
            return Err(self.missing_branch().hint(hint));
        }
        // Commits that are only on the local base must not leak into a pull request.
        let mut commit = if self.is_base_for_pull_requests()? {
            None
        } else {
            local.clone()
        };
        for remote in self.followed_branches(local.as_ref())? {
            commit = Some(match commit {
                None => remote.tip,
                Some(ours) => self.merge_remote(&ours, &remote, signature)?,
            });
        }
        let Some(commit) = commit else {
            let hint = "name an existing branch as `base` in orc.toml";
            return Err(self.missing_branch().hint(hint));
        };
        Ok(Synced { local, commit })
    }

    fn is_base(&self) -> bool {
        self.branch == self.base
    }

    fn is_base_for_pull_requests(&self) -> Result<bool> {
        Ok(self.is_base()
            && self.repo.settings.landing == Landing::Pr
            && self.repo.upstream(&self.base)?.is_some())
    }

    fn missing_branch(&self) -> Error {
        let message = format!("repo `{}` has no branch `{}`", self.repo.name, self.branch);
        Error::failed(Code::Sync, message)
    }

    /// Merges the tip of `remote` into `ours`, and returns the commit. It fails on a conflict, or
    /// if `ours` has a change that the remote has dropped.
    fn merge_remote(&self, ours: &Oid, remote: &RemoteBranch, signature: Signature) -> Result<Oid> {
        let Self { repo, branch, .. } = self;
        let name = &remote.name;
        refuse_withdrawn(repo, remote, branch, ours)?;
        let subject = format!("Merge {name} into {branch}");
        let files = match join(repo, ours, &remote.tip, &subject, signature)? {
            Joined::Commit(merged) => return Ok(merged),
            Joined::Conflict(files) => suggest::quoted(files),
        };
        // Work on top of a commit conflicts with a reworded copy of it, and a replay avoids that.
        let withdrawn = repo.withdrawn(remote, ours)?;
        if !withdrawn.is_empty() {
            return Err(withdrawn.error(repo, branch).hint(REPLAY_HINT));
        }
        let message = format!(
            "in `{}`, `{branch}` conflicts with `{name}` in {files}",
            repo.name
        );
        let hint = format!("merge `{name}` into `{branch}` by hand, then try again");
        Err(Error::failed(Code::Sync, message).hint(hint))
    }

    /// Returns the remote branches that are merged into the target, whose local tip is `local`.
    fn followed_branches(&self, local: Option<&Oid>) -> Result<Vec<RemoteBranch>> {
        let remote_base = self.repo.upstream_with_past(&self.base)?;
        let mut followed = Vec::new();
        if !self.is_base()
            && let Some(pushed) = own_upstream(self.repo, &self.branch, &self.base)?
            && !self.predates_replay(&pushed, remote_base.as_ref(), local)?
        {
            followed.push(pushed);
        }
        if let Some(remote_base) = remote_base
            && (self.is_base() || self.follows_base)
        {
            followed.push(remote_base);
        }
        Ok(followed)
    }

    /// Returns whether the `pushed` branch has withdrawn commits that the local one no longer has,
    /// as it does from a replay until the next `orc ship`.
    fn predates_replay(
        &self,
        pushed: &RemoteBranch,
        remote_base: Option<&RemoteBranch>,
        local: Option<&Oid>,
    ) -> Result<bool> {
        let (Some(remote_base), Some(local)) = (remote_base, local) else {
            return Ok(false);
        };
        Ok(!self.repo.withdrawn(remote_base, &pushed.tip)?.is_empty()
            && self.repo.withdrawn(remote_base, local)?.is_empty())
    }
}

/// Returns whether the base may be merged into the flow's branch in the repo of `part`.
fn can_follow_base(store: &Store, flow: &Flow, part: &Part) -> Result<bool> {
    // The base holds a revert of the flow, which a merge would bring onto the flow's own branch.
    if part.reverted {
        return Ok(false);
    }
    if part.landed.is_none() {
        return Ok(true);
    }
    // The base may hold a squash of a first pull request, with which later commits would conflict.
    Ok(store.read(|db| db.pulls(&flow.id))?.is_empty())
}

/// Returns the remote's counterpart of a flow's `branch`.
///
/// A commit that it has dropped does not count as withdrawn if the remote's `base` has it.
pub fn own_upstream(repo: &Repo, branch: &Branch, base: &Branch) -> Result<Option<RemoteBranch>> {
    let Some(mut pushed) = repo.upstream_with_past(branch)? else {
        return Ok(None);
    };
    if let Some((_, base_tip)) = repo.upstream(base)? {
        pushed.still_published.push(base_tip);
    }
    Ok(Some(pushed))
}

/// Fails if `head`, the tip of the local `branch`, has a change that `remote` has dropped.
pub fn refuse_withdrawn(
    repo: &Repo,
    remote: &RemoteBranch,
    branch: &Branch,
    head: &Oid,
) -> Result<()> {
    let withdrawn = repo.withdrawn(remote, head)?;
    if withdrawn.commits.is_empty() {
        return Ok(());
    }
    Err(withdrawn.error(repo, branch).hint(REPLAY_HINT))
}

/// The result of [`join`].
pub enum Joined {
    /// The commit that contains both.
    Commit(Oid),
    /// The files that conflict.
    Conflict(Vec<String>),
}

/// Combines two commits: by a fast-forward where possible, or else by a merge with `message`.
pub fn join(
    repo: &Repo,
    ours: &Oid,
    theirs: &Oid,
    message: &str,
    signature: Signature,
) -> Result<Joined> {
    if ours == theirs {
        return Ok(Joined::Commit(ours.clone()));
    }
    match repo.merge_base(ours, theirs)? {
        Some(fork) if fork == *theirs => return Ok(Joined::Commit(ours.clone())),
        Some(fork) if fork == *ours => return Ok(Joined::Commit(theirs.clone())),
        _ => {}
    }
    match repo.merge(ours, theirs)? {
        Merge::Clean(tree) => {
            let merged = repo.commit(&tree, &[ours, theirs], message, signature)?;
            Ok(Joined::Commit(merged))
        }
        Merge::Conflict(files) => Ok(Joined::Conflict(files)),
    }
}

/// Returns the repo's base branch.
///
/// It is guessed once and recorded, so that it does not change with the user's checkout.
pub fn base(ws: &Workspace, repo: &Repo, cancel: &Cancel) -> Result<Branch> {
    if let Some(base) = &repo.settings.base {
        return Ok(base.clone());
    }
    if let Some(base) = ws.store.read(|db| db.base(&repo.name))?
        && (repo.tip(&base)?.is_some() || repo.upstream(&base)?.is_some())
    {
        return Ok(base);
    }
    if let Some(base) = repo.guess_base(cancel)? {
        if ws.store.exists() {
            ws.store.write(|db| db.set_base(&repo.name, &base))?;
        }
        return Ok(base);
    }
    let name = &repo.name;
    if repo.git.refs(&["refs/heads"])?.is_empty() {
        let message = format!("repo `{name}` has no commit yet");
        return Err(Error::failed(Code::NoCommits, message)
            .hint("make one there, if need be with `git commit --allow-empty -m 'Start'`"));
    }
    let message = format!("cannot tell which branch of `{name}` is its base");
    Err(Error::failed(Code::Sync, message).hint("name it as `base` in orc.toml"))
}

/// Returns the flow that `task` belongs to, if any.
pub fn flow_of(ws: &Workspace, task: &Task) -> Result<Option<Flow>> {
    let Some(id) = &task.flow else {
        return Ok(None);
    };
    Ok(Some(ws.store.read(|db| db.flow(id))?))
}

/// Fetches the repos that `repo` needs beside it, and returns each with the commit of its target.
pub fn needs<'a>(
    ws: &'a Workspace,
    repo: &Repo,
    flow: Option<&Flow>,
    cancel: &Cancel,
) -> Result<Vec<(&'a Repo, Oid)>> {
    let mut commits = Vec::new();
    for needed in ws.needed_by(repo) {
        needed.fetch(cancel)?;
        let target = Target::of(ws, needed, flow, cancel)?;
        commits.push((needed, target.synced(Signature::Orc)?.commit));
    }
    Ok(commits)
}
