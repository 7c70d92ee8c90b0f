//! Rebuilds local branches without the commits that a remote has withdrawn.

use std::collections::HashMap;

use orc_git::Repo;
use orc_git::withdrawn::{RemoteBranch, Replacements, Withdrawn};
use orc_model::config::Landing;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid, RepoName, SavedId};
use orc_model::records::{Flow, Scope};
use orc_model::suggest;
use orc_model::task::Reason;
use orc_sys::progress::Watch;
use orc_sys::{crash, parallel};
use serde::Serialize;

use crate::gate::Replacement;
use crate::pulls::ForcePush;
use crate::targets::Target;
use crate::workspace::Workspace;
use crate::{gate, pulls, targets};

/// What is to become of the withdrawn commits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    LeaveOut,
    /// They stay on the local branches, and count as ordinary commits that have not been pushed.
    Keep,
}

/// A local branch that had commits which the remote has dropped.
#[derive(Debug, Serialize)]
pub struct Replayed {
    pub repo: RepoName,
    pub branch: Branch,
    pub withdrawn: Vec<NamedCommit>,
    pub from: Oid,
    pub to: Oid,
    /// The branch as it was, unless the commits were kept.
    pub saved: Option<SavedId>,
}

#[derive(Debug, Serialize)]
pub struct NamedCommit {
    pub commit: Oid,
    pub subject: String,
}

/// A local branch to look at: a base, or the branch of `flow`.
struct LocalBranch<'a> {
    repo: &'a Repo,
    branch: Branch,
    base: Branch,
    flow: Option<&'a Flow>,
}

impl<'a> LocalBranch<'a> {
    fn base(repo: &'a Repo, base: &Branch) -> Self {
        Self {
            repo,
            branch: base.clone(),
            base: base.clone(),
            flow: None,
        }
    }

    /// The flow's own pushed branch comes first: whoever has cleaned the base may have cleaned that one too.
    fn remotes(&self) -> Result<Vec<RemoteBranch>> {
        let mut remotes = Vec::new();
        if self.flow.is_some() {
            remotes.extend(targets::own_upstream(self.repo, &self.branch, &self.base)?);
        }
        remotes.extend(self.repo.upstream_with_past(&self.base)?);
        Ok(remotes)
    }

    /// For each remote branch that has dropped some of this branch's commits, those commits.
    fn withdrawn(&self) -> Result<Vec<Withdrawn>> {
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

/// Replays the branches of the flow with this name and their bases; or, with no name, every base and every flow.
pub fn replay(
    ws: &Workspace,
    flow: Option<&str>,
    choice: Choice,
    watch: Watch,
) -> Result<Vec<Replayed>> {
    ws.require_config()?;
    let flows = match flow {
        Some(name) => vec![ws.flow(Some(name))?],
        None => ws
            .store
            .read(|db| db.flows())?
            .into_iter()
            .filter(|flow| flow.standing().next().is_some())
            .collect(),
    };
    ws.with_current_config(|ws| {
        let mut bases = bases_of(ws, &flows)?;
        if flow.is_none() {
            for repo in ws.repos() {
                if repo.remote()?.is_some() {
                    repo.fetch(watch.cancel)?;
                    bases.push(LocalBranch::base(
                        repo,
                        &targets::base(ws, repo, watch.cancel)?,
                    ));
                }
            }
            for task in ws.store.read(|db| db.tasks(&Scope::default(), false))? {
                if let (Some(repo), Some(base)) = (&task.repo, &task.base) {
                    bases.push(LocalBranch::base(ws.repo(repo)?, base));
                }
            }
        }
        let branches = in_order(ws, bases, &flows)?;
        fetch(&branches, watch)?;
        replay_each(ws, &branches, choice, watch)
    })
}

/// Replays what a landing of `flow` needs, if the user `has_agreed` or if there is nothing for them to decide: the
/// remote has only rebased or reworded the commits, and no commit of the user's on a base would be rewritten.
pub(super) fn before_landing(
    ws: &Workspace,
    flow: &Flow,
    direction: gate::Direction,
    watch: Watch,
) -> Result<Vec<Replayed>> {
    ws.with_current_config(|ws| {
        let flows = std::slice::from_ref(flow);
        // A revert takes nothing from the flow's branches.
        let branches = in_order(
            ws,
            bases_of(ws, flows)?,
            if direction.revert { &[] } else { flows },
        )?;
        fetch(&branches, watch)?;
        if !direction.replay && !is_harmless(ws, flow, &branches)? {
            return Ok(Vec::new());
        }
        replay_each(ws, &branches, Choice::LeaveOut, watch)
    })
}

/// Whether there is something to replay, and all of it can be replayed without asking.
fn is_harmless(ws: &Workspace, flow: &Flow, branches: &[LocalBranch]) -> Result<bool> {
    let mut is_needed = false;
    for local in branches {
        for withdrawn in local.withdrawn()? {
            if !withdrawn.commits.is_empty() || holds_users_commits(ws, flow, local, &withdrawn)? {
                return Ok(false);
            }
            is_needed = true;
        }
    }
    Ok(is_needed)
}

fn holds_users_commits(
    ws: &Workspace,
    flow: &Flow,
    local: &LocalBranch,
    withdrawn: &Withdrawn,
) -> Result<bool> {
    let Some(part) = flow.part(&local.repo.name).filter(|_| local.flow.is_none()) else {
        return Ok(false);
    };
    let heads = Vec::from_iter(local.repo.tip(&local.branch)?);
    let unrelated = gate::local_commits(ws, part, Some(&withdrawn.remote.tip), &heads)?.unrelated;
    Ok(unrelated
        .iter()
        .any(|commit| !withdrawn.superseded.contains(commit)))
}

fn bases_of<'a>(ws: &'a Workspace, flows: &[Flow]) -> Result<Vec<LocalBranch<'a>>> {
    let mut bases = Vec::new();
    for part in flows.iter().flat_map(|flow| &flow.parts) {
        if !part.cleaned || part.landed.is_some() {
            bases.push(LocalBranch::base(ws.repo(&part.repo)?, &part.base));
        }
    }
    Ok(bases)
}

/// The bases, and then the branches of `flows`. A repo comes after those that its checks need beside it.
fn in_order<'a>(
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
        for part in flow.standing() {
            let (repo, branch, base) =
                (ws.repo(&part.repo)?, part.branch.clone(), part.base.clone());
            branches.push(LocalBranch {
                repo,
                branch,
                base,
                flow: Some(flow),
            });
        }
    }
    branches.sort_by_key(|local| (local.flow.is_some(), ws.needed_by(local.repo).len()));
    Ok(branches)
}

fn fetch(branches: &[LocalBranch], watch: Watch) -> Result<()> {
    parallel::map(branches, |local| local.repo.fetch(watch.cancel))
        .into_iter()
        .collect()
}

/// One branch that cannot be replayed stops no other. The error then names all that failed.
fn replay_each(
    ws: &Workspace,
    branches: &[LocalBranch],
    choice: Choice,
    watch: Watch,
) -> Result<Vec<Replayed>> {
    let mut replacements: HashMap<(RepoName, String), Replacements> = HashMap::new();
    let (mut done, mut errors) = (Vec::new(), Vec::new());
    for local in branches {
        match replay_one(ws, local, choice, &mut replacements, watch) {
            Ok(replayed) => done.extend(replayed),
            Err(error) if error.stops_everything() => return Err(error),
            Err(error) => errors.push(error),
        }
    }
    if !done.is_empty() {
        let scope = Scope {
            repos: Some(done.iter().map(|replayed| replayed.repo.clone()).collect()),
            ..Scope::default()
        };
        super::task::retry(ws, &ws.store.read(|db| db.held_for(Reason::Sync, &scope))?)?;
    }
    let Some(mut error) = errors.pop() else {
        return Ok(done);
    };
    for earlier in errors.iter().rev() {
        error.message = format!("{}\n{}", earlier.in_full(), error.message);
    }
    Err(error)
}

fn replay_one(
    ws: &Workspace,
    local: &LocalBranch,
    choice: Choice,
    replacements: &mut HashMap<(RepoName, String), Replacements>,
    watch: Watch,
) -> Result<Option<Replayed>> {
    let LocalBranch {
        repo, branch, flow, ..
    } = local;
    let Some(old) = repo.tip(branch)? else {
        return Ok(None);
    };
    let part = flow.and_then(|flow| flow.part(&repo.name));
    let (mut start, mut landed) = (
        part.map(|part| part.start.clone()),
        part.and_then(|part| part.landed.clone()),
    );
    let (mut new, mut onto, mut named) = (old.clone(), old.clone(), Vec::new());
    let mut pushes = Vec::new();
    if let (Some(flow), Some(part)) = (flow, part) {
        pushes = pulls::force_pushes(ws, flow, part, watch.cancel)?;
    }
    pushes.extend(local.remotes()?.into_iter().map(ForcePush::from));
    for push in pushes {
        let remote = &push.remote;
        let withdrawn = repo.withdrawn(remote, &new)?;
        if withdrawn.is_empty() {
            continue;
        }
        for commit in withdrawn.commits.iter().chain(&withdrawn.superseded) {
            named.push(NamedCommit {
                commit: commit.id.clone(),
                subject: commit.subject.clone(),
            });
        }
        if choice == Choice::Keep {
            repo.keep_withdrawn(&withdrawn)?;
            continue;
        }
        let known = replacements
            .entry((repo.name.clone(), remote.name.clone()))
            .or_default();
        push.keep_additions(repo, &withdrawn, &new, known)?;
        new = repo
            .replay_without(&withdrawn, &new, known)?
            .map_err(|files| {
                let cause = withdrawn.error(repo, branch).message;
                let message = format!(
                    "{cause}\nThe work on `{branch}` conflicts without them in {}",
                    suggest::quoted(files)
                );
                Error::needs_person(Code::Conflict, message).hint(format!(
                    "run `{}`, drop those commits and resolve the rest",
                    withdrawn.rebase_command(branch)
                ))
            })?;
        for commit in start.iter_mut().chain(&mut landed) {
            if let Some(replacement) = known.get(commit) {
                *commit = replacement.clone();
            }
        }
        onto = remote.tip.clone();
    }
    if named.is_empty() {
        return Ok(None);
    }

    let mut saved = None;
    if new != old {
        let target = match flow {
            Some(flow) => Target::of(ws, repo, Some(flow), watch.cancel)?,
            None => Target::on_base(repo, branch),
        };
        let replacement = Replacement {
            target,
            flow: *flow,
            old: old.clone(),
            new: new.clone(),
            onto,
        };
        let reason = format!("`{branch}` before it was replayed without withdrawn commits");
        let save = || super::restore::save(ws, repo, &old, flow.map(|flow| &flow.id), &reason);
        let watch = watch.about(branch.as_str());
        let replaced = gate::replace_branch(ws, replacement, save, watch);
        watch.over();
        let id = replaced?;
        watch.notice(&format!(
            "replayed `{branch}` of `{}`; its old commits are saved as {id}",
            repo.name
        ));
        saved = Some(id);
        crash::point();
        if let (Some(flow), Some(start)) = (flow, &start) {
            ws.store
                .write(|db| db.part_replayed(&flow.id, &repo.name, start, landed.as_ref()))?;
        }
    }
    Ok(Some(Replayed {
        repo: repo.name.clone(),
        branch: branch.clone(),
        withdrawn: named,
        from: old,
        to: new,
        saved,
    }))
}
