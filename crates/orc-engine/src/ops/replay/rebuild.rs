//! Rebuilds each branch's history without its withdrawn commits, and moves the branch through the
//! gate.

use std::collections::HashMap;

use orc_git::Rebase;
use orc_git::withdrawn::{Replacements, Withdrawn};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid, RepoName, SavedId};
use orc_model::records::Scope;
use orc_model::suggest;
use orc_model::task::Reason;
use orc_sys::crash;
use orc_sys::progress::Watch;
use serde::Serialize;

use super::branches::LocalBranch;
use crate::gate::Replacement;
use crate::ops::{restore, task};
use crate::pulls::ForcePush;
use crate::targets::Target;
use crate::workspace::Workspace;
use crate::{gate, pulls};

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

/// Replays `branches` in order. A failure does not stop the others, and the error names all
/// failures.
pub(super) fn replay_each(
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
        retry_tasks_held_for_sync(ws, &done)?;
    }
    match combine_errors(errors) {
        Some(error) => Err(error),
        None => Ok(done),
    }
}

/// Retries the tasks that could not sync in the repos of the `replayed` branches.
fn retry_tasks_held_for_sync(ws: &Workspace, replayed: &[Replayed]) -> Result<()> {
    let scope = Scope {
        repos: Some(replayed.iter().map(|branch| branch.repo.clone()).collect()),
        ..Scope::default()
    };
    let held = ws.store.read(|db| db.held_for(Reason::Sync, &scope))?;
    task::retry(ws, &held)?;
    Ok(())
}

/// Returns the last of `errors`, with the texts of the earlier ones ahead of its message.
fn combine_errors(mut errors: Vec<Error>) -> Option<Error> {
    let mut last = errors.pop()?;
    let mut texts: Vec<String> = errors.iter().map(Error::in_full).collect();
    texts.push(last.message);
    last.message = texts.join("\n");
    Some(last)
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

/// Replays one branch, or returns `None` if it has no withdrawn commits.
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
    // The commits that the store remembers of a flow may have been replaced too.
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
    let save = || restore::save(ws, repo, old, flow.map(|flow| &flow.id), &reason);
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
