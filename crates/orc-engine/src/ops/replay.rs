//! Rebuilds local branches without the commits that a remote has withdrawn.

use std::collections::HashMap;

use orc_git::withdrawn::{RemoteBranch, Replacements, Withdrawn};
use orc_git::{Rebase, Repo};
use orc_model::config::Landing;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid, RepoName, SavedId};
use orc_model::records::{Flow, Part, Scope};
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

/// The commits that replace others, for each repo and remote branch. They are shared so that a base
/// and the flows cut from it get the same new commits.
type ReplacementsByRemote = HashMap<(RepoName, String), Replacements>;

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

    fn part(&self) -> Option<&'a Part> {
        self.flow?.part(&self.repo.name)
    }

    /// Returns the remote branches to compare with. The flow's own comes first, since whoever has
    /// cleaned the base may have cleaned that one too.
    fn remotes(&self) -> Result<Vec<RemoteBranch>> {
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

/// Replays the branches of the flow with this name and their bases; or, with no name, every base
/// and every flow.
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
            .filter(|flow| flow.has_uncleaned_parts())
            .collect(),
    };
    ws.with_current_config(|ws| {
        let mut bases = bases_of(ws, &flows)?;
        if flow.is_none() {
            bases.extend(bases_outside_flows(ws, watch)?);
        }
        let branches = in_order(ws, bases, &flows)?;
        fetch(&branches, watch)?;
        replay_each(ws, &branches, choice, watch)
    })
}

/// Returns the base of each repo that has a remote, and those that unfinished tasks name.
fn bases_outside_flows<'a>(ws: &'a Workspace, watch: Watch) -> Result<Vec<LocalBranch<'a>>> {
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

/// Replays what a landing of `flow` needs, if the user has asked for it or if there is nothing for
/// them to decide: the remote has only rebased or reworded the commits, and no commit of the user's
/// on a base would be rewritten.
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

/// Returns whether there is something to replay, and all of it can be replayed without asking.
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

/// Returns whether `local` is a base with unpushed commits of the user's, which a replay would
/// rewrite.
fn holds_users_commits(
    ws: &Workspace,
    flow: &Flow,
    local: &LocalBranch,
    withdrawn: &Withdrawn,
) -> Result<bool> {
    if local.flow.is_some() {
        return Ok(false);
    }
    let Some(part) = flow.part(&local.repo.name) else {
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

/// Returns the bases, and then the branches of `flows`. A repo comes after those that its checks
/// need beside it.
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
        for part in flow.remaining_parts() {
            branches.push(LocalBranch {
                repo: ws.repo(&part.repo)?,
                branch: part.branch.clone(),
                base: part.base.clone(),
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

/// Replays `branches` in order. A failure does not stop the others, and the error names all
/// failures.
fn replay_each(
    ws: &Workspace,
    branches: &[LocalBranch],
    choice: Choice,
    watch: Watch,
) -> Result<Vec<Replayed>> {
    let mut replacements = ReplacementsByRemote::new();
    let mut done = Vec::new();
    let mut errors = Vec::new();
    for local in branches {
        match replay_one(ws, local, choice, &mut replacements, watch) {
            Ok(Some(replayed)) => done.push(replayed),
            Ok(None) => {}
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

/// A branch's history while it is rebuilt, one remote branch after another.
struct Rebuilt {
    tip: Oid,
    /// The remote's commit on which `tip` is built.
    onto: Oid,
    /// For a flow's branch, the commit that it starts at.
    start: Option<Oid>,
    /// For a flow's branch, the commit up to which it has landed.
    landed: Option<Oid>,
}

fn replay_one(
    ws: &Workspace,
    local: &LocalBranch,
    choice: Choice,
    replacements: &mut ReplacementsByRemote,
    watch: Watch,
) -> Result<Option<Replayed>> {
    let repo = local.repo;
    let Some(old) = repo.tip(&local.branch)? else {
        return Ok(None);
    };
    let mut rebuilt = Rebuilt {
        tip: old.clone(),
        onto: old.clone(),
        start: local.part().map(|part| part.start.clone()),
        landed: local.part().and_then(|part| part.landed.clone()),
    };
    let mut named = Vec::new();
    for push in force_pushes(ws, local, watch)? {
        let withdrawn = repo.withdrawn(&push.remote, &rebuilt.tip)?;
        if withdrawn.is_empty() {
            continue;
        }
        for commit in withdrawn.commits.iter().chain(&withdrawn.superseded) {
            named.push(NamedCommit {
                commit: commit.id.clone(),
                subject: commit.subject.clone(),
            });
        }
        match choice {
            Choice::Keep => repo.keep_withdrawn(&withdrawn)?,
            Choice::LeaveOut => leave_out(local, &push, &withdrawn, &mut rebuilt, replacements)?,
        }
    }
    if named.is_empty() {
        return Ok(None);
    }
    let mut saved = None;
    if rebuilt.tip != old {
        saved = Some(move_branch(ws, local, &old, &rebuilt, watch)?);
    }
    Ok(Some(Replayed {
        repo: repo.name.clone(),
        branch: local.branch.clone(),
        withdrawn: named,
        from: old,
        to: rebuilt.tip,
        saved,
    }))
}

/// Returns the remote branches that may have dropped commits of `local`, pull requests first.
fn force_pushes(ws: &Workspace, local: &LocalBranch, watch: Watch) -> Result<Vec<ForcePush>> {
    let mut pushes = match (local.flow, local.part()) {
        (Some(flow), Some(part)) => pulls::force_pushes(ws, flow, part, watch.cancel)?,
        _ => Vec::new(),
    };
    pushes.extend(local.remotes()?.into_iter().map(ForcePush::from));
    Ok(pushes)
}

/// Rebuilds the history without the commits that `push` has `withdrawn`. It moves no branch.
fn leave_out(
    local: &LocalBranch,
    push: &ForcePush,
    withdrawn: &Withdrawn,
    rebuilt: &mut Rebuilt,
    replacements: &mut ReplacementsByRemote,
) -> Result<()> {
    let LocalBranch { repo, branch, .. } = local;
    let replacements = replacements
        .entry((repo.name.clone(), push.remote.name.clone()))
        .or_default();
    push.keep_additions(repo, withdrawn, &rebuilt.tip, replacements)?;
    rebuilt.tip = match repo.replay_without(withdrawn, &rebuilt.tip, replacements)? {
        Rebase::Clean(tip) => tip,
        Rebase::Conflict(files) => {
            let cause = withdrawn.error(repo, branch).message;
            let files = suggest::quoted(files);
            let message =
                format!("{cause}\nThe work on `{branch}` conflicts without them in {files}");
            return Err(Error::needs_person(Code::Conflict, message).hint(format!(
                "run `{}`, drop those commits and resolve the rest",
                withdrawn.rebase_command(branch)
            )));
        }
    };
    for recorded in [&mut rebuilt.start, &mut rebuilt.landed] {
        if let Some(commit) = recorded
            && let Some(replacement) = replacements.get(commit)
        {
            *commit = replacement.clone();
        }
    }
    rebuilt.onto = push.remote.tip.clone();
    Ok(())
}

/// Takes the rebuilt history through the gate, and returns the id under which `old` is saved.
fn move_branch(
    ws: &Workspace,
    local: &LocalBranch,
    old: &Oid,
    rebuilt: &Rebuilt,
    watch: Watch,
) -> Result<SavedId> {
    let LocalBranch {
        repo, branch, flow, ..
    } = local;
    let target = match flow {
        Some(flow) => Target::of(ws, repo, Some(flow), watch.cancel)?,
        None => Target::on_base(repo, branch),
    };
    let replacement = Replacement {
        target,
        flow: *flow,
        old: old.clone(),
        new: rebuilt.tip.clone(),
        onto: rebuilt.onto.clone(),
    };
    let reason = format!("`{branch}` before it was replayed without withdrawn commits");
    let save = || super::restore::save(ws, repo, old, flow.map(|flow| &flow.id), &reason);
    let watch = watch.about(branch.as_str());
    let replaced = gate::replace_branch(ws, replacement, save, watch);
    watch.over();
    let id = replaced?;
    watch.notice(&format!(
        "replayed `{branch}` of `{}`; its old commits are saved as {id}",
        repo.name
    ));
    crash::point();
    if let (Some(flow), Some(start)) = (flow, &rebuilt.start) {
        ws.store
            .write(|db| db.part_replayed(&flow.id, &repo.name, start, rebuilt.landed.as_ref()))?;
    }
    Ok(id)
}
