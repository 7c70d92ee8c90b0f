//! Targets: the branches that work lands on, and what they are once brought up to date.

use orc_git::withdrawn::RemoteBranch;
use orc_git::{Merge, Repo, Signature};
use orc_model::config::Landing;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use orc_model::records::{Flow, Task};
use orc_model::suggest;
use orc_sys::process::Cancel;

use crate::workspace::Workspace;

/// What to do about an error with the code `withdrawn`.
pub const REPLAY_HINT: &str = "run `orc replay` to rebuild the work without those commits; it checks the result and saves the old branches";

#[derive(Clone, Debug)]
pub struct Target<'a> {
    pub repo: &'a Repo,
    /// A flow's branch, or the base itself.
    pub branch: Branch,
    pub base: Branch,
    /// Not while the base holds a revert of the flow, which a merge would bring onto the flow's own branch; nor
    /// once it holds a squash of the flow's first pull request, with which the later commits may conflict.
    follows_base: bool,
}

#[derive(Clone, Debug)]
pub struct Synced {
    /// Where the local branch is, if there is one.
    pub local: Option<Oid>,
    /// The local branch with all that was fetched.
    pub commit: Oid,
}

impl<'a> Target<'a> {
    pub fn on_base(repo: &'a Repo, base: &Branch) -> Self {
        Self {
            repo,
            branch: base.clone(),
            base: base.clone(),
            follows_base: false,
        }
    }

    /// The branch of `flow` in `repo`, or else the repo's base.
    pub fn of(
        ws: &Workspace,
        repo: &'a Repo,
        flow: Option<&Flow>,
        cancel: &Cancel,
    ) -> Result<Self> {
        match flow.and_then(|flow| flow.part(&repo.name)) {
            Some(part) if part.cleaned => Ok(Self::on_base(repo, &part.base)),
            Some(part) => {
                let has_pulls = |flow: &Flow| {
                    Ok::<_, Error>(!ws.store.read(|db| db.pulls(&flow.id))?.is_empty())
                };
                let is_half_merged = flow
                    .filter(|_| part.landed.is_some())
                    .map(has_pulls)
                    .transpose()?
                    == Some(true);
                let follows_base = !part.reverted && !is_half_merged;
                Ok(Self {
                    repo,
                    branch: part.branch.clone(),
                    base: part.base.clone(),
                    follows_base,
                })
            }
            None => Ok(Self::on_base(repo, &base(ws, repo, cancel)?)),
        }
    }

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
    /// It fails with the code `withdrawn` where the merge would bring back a change that the remote has dropped.
    pub fn synced(&self, signature: Signature) -> Result<Synced> {
        let Self {
            repo, branch, base, ..
        } = self;
        let local = repo.tip(branch)?;
        let missing = || {
            Error::failed(
                Code::Sync,
                format!("`{}` has no branch `{branch}`", repo.name),
            )
        };
        if local.is_none() && branch != base {
            return Err(
                missing().hint("make it again, or give the flow up with `orc cleanup --force`")
            );
        }
        // What is only on the local base must not leak into a pull request.
        let by_pull = branch == base
            && repo.settings.landing == Landing::Pr
            && repo.upstream(base)?.is_some();
        let mut commit = local.clone().filter(|_| !by_pull);
        for remote in self.followed(local.as_ref())? {
            commit = Some(match commit {
                None => remote.tip,
                Some(ours) => self.merge_remote(&ours, &remote, signature)?,
            });
        }
        let commit = commit
            .ok_or_else(|| missing().hint("name an existing branch as `base` in orc.toml"))?;
        Ok(Synced { local, commit })
    }

    fn merge_remote(&self, ours: &Oid, remote: &RemoteBranch, signature: Signature) -> Result<Oid> {
        let (repo, branch, name) = (self.repo, &self.branch, &remote.name);
        refuse_withdrawn(repo, remote, branch, ours)?;
        let files = match join(
            repo,
            ours,
            &remote.tip,
            &format!("Merge {name} into {branch}"),
            signature,
        )? {
            Ok(merged) => return Ok(merged),
            Err(files) => suggest::quoted(files),
        };
        // Work on top of a commit conflicts with the reworded copy of that commit, and a replay avoids that.
        let withdrawn = repo.withdrawn(remote, ours)?;
        if !withdrawn.is_empty() {
            return Err(withdrawn.error(repo, branch).hint(REPLAY_HINT));
        }
        Err(Error::failed(
            Code::Sync,
            format!(
                "in `{}`, `{branch}` conflicts with `{name}` in {files}",
                repo.name
            ),
        )
        .hint(format!(
            "merge `{name}` into `{branch}` by hand, then try again"
        )))
    }

    /// The remote branches that are merged into the target, which is at `local`.
    fn followed(&self, local: Option<&Oid>) -> Result<Vec<RemoteBranch>> {
        let Self {
            repo,
            branch,
            base,
            follows_base,
        } = self;
        let remote_base = repo.upstream_with_past(base)?;
        if branch == base {
            return Ok(Vec::from_iter(remote_base));
        }
        let mut followed = Vec::new();
        if let Some(own) = own_upstream(repo, branch, base)? {
            // From a replay until the next `orc ship`, the pushed branch still has the commits that were taken out.
            let is_outdated = match (&remote_base, local) {
                (Some(remote_base), Some(local)) => {
                    !repo.withdrawn(remote_base, &own.tip)?.is_empty()
                        && repo.withdrawn(remote_base, local)?.is_empty()
                }
                _ => false,
            };
            if !is_outdated {
                followed.push(own);
            }
        }
        if *follows_base {
            followed.extend(remote_base);
        }
        Ok(followed)
    }
}

/// The remote's counterpart of a flow's `branch`. A commit that it has dropped is not withdrawn if `base` has it.
pub fn own_upstream(repo: &Repo, branch: &Branch, base: &Branch) -> Result<Option<RemoteBranch>> {
    let Some(mut own) = repo.upstream_with_past(branch)? else {
        return Ok(None);
    };
    own.still_published
        .extend(repo.upstream(base)?.map(|(_, tip)| tip));
    Ok(Some(own))
}

/// Fails if `head`, the tip of the local branch `holder`, has a change that `remote` has dropped.
pub fn refuse_withdrawn(
    repo: &Repo,
    remote: &RemoteBranch,
    holder: &Branch,
    head: &Oid,
) -> Result<()> {
    let withdrawn = repo.withdrawn(remote, head)?;
    if withdrawn.commits.is_empty() {
        return Ok(());
    }
    Err(withdrawn.error(repo, holder).hint(REPLAY_HINT))
}

/// The commit that has both, by fast-forward where possible; or the files that conflict.
pub fn join(
    repo: &Repo,
    ours: &Oid,
    theirs: &Oid,
    message: &str,
    by: Signature,
) -> Result<Result<Oid, Vec<String>>> {
    let fork = if ours == theirs {
        Some(ours.clone())
    } else {
        repo.merge_base(ours, theirs)?
    };
    Ok(match fork {
        Some(fork) if fork == *theirs => Ok(ours.clone()),
        Some(fork) if fork == *ours => Ok(theirs.clone()),
        _ => match repo.merge(ours, theirs)? {
            Merge::Clean(tree) => Ok(repo.commit(&tree, &[ours, theirs], message, by)?),
            Merge::Conflict(files) => Err(files),
        },
    })
}

/// The repo's base branch. It is resolved once and recorded, so that it does not follow the user's checkout about.
pub fn base(ws: &Workspace, repo: &Repo, cancel: &Cancel) -> Result<Branch> {
    if let Some(base) = &repo.settings.base {
        return Ok(base.clone());
    }
    if let Some(base) = ws.store.read(|db| db.base(&repo.name))?
        && (repo.tip(&base)?.is_some() || repo.upstream(&base)?.is_some())
    {
        return Ok(base);
    }
    let Some(base) = repo.guess_base(cancel)? else {
        return Err(if repo.git.refs(&["refs/heads"])?.is_empty() {
            Error::failed(
                Code::NoCommits,
                format!("`{}` has no commit yet", repo.name),
            )
            .hint("make one there, if need be with `git commit --allow-empty -m 'Start'`")
        } else {
            Error::failed(
                Code::Sync,
                format!("cannot tell which branch of `{}` is its base", repo.name),
            )
            .hint("name it as `base` in orc.toml")
        });
    };
    if ws.store.exists() {
        ws.store.write(|db| db.set_base(&repo.name, &base))?;
    }
    Ok(base)
}

pub fn flow_of(ws: &Workspace, task: &Task) -> Result<Option<Flow>> {
    task.flow
        .as_ref()
        .map(|id| ws.store.read(|db| db.flow(id)))
        .transpose()
}

/// The repos that `repo` needs beside it, each at its target.
pub fn needs<'a>(
    ws: &'a Workspace,
    repo: &Repo,
    flow: Option<&Flow>,
    cancel: &Cancel,
) -> Result<Vec<(&'a Repo, Oid)>> {
    let at_target = |needed: &'a Repo| {
        needed.fetch(cancel)?;
        Ok((
            needed,
            Target::of(ws, needed, flow, cancel)?
                .synced(Signature::Orc)?
                .commit,
        ))
    };
    ws.needed_by(repo).into_iter().map(at_target).collect()
}
