//! Decides who answers for checks that have failed: the change, its target, or the sandbox.

use std::collections::HashSet;

use orc_exec::checks::Subject;
use orc_git::Repo;
use orc_model::error::{Error, Result};
use orc_model::names::{Oid, RepoName, TaskId};
use orc_model::records::{CheckResult, CheckRun, Flow, Scope, Task};
use orc_model::sandbox::{Denial, DenialKind, JobDenials};
use orc_model::suggest;
use orc_model::task::Status;
use orc_store::Db;
use orc_sys::progress::Watch;

use crate::denials;
use crate::targets::{self, Target};
use crate::verify::{self, Reuse};
use crate::workspace::Workspace;

pub enum Blame {
    Change,
    /// The checks fail without the change too.
    Target,
    /// This check has failed of these denials, with the change or on the target.
    Sandbox(Box<CheckResult>, JobDenials),
}

/// Finds out why `run` has failed. That may run the checks without the change.
pub fn of_failure(
    ws: &Workspace,
    subject: &Subject,
    run: &CheckRun,
    watch: Watch,
) -> Result<Blame> {
    // This comes first, because a pass on the target shows which denials are harmless.
    let target_fails = verify::target_fails(ws, subject, run, watch)?;
    if let Some(Blame::Sandbox(failed, mut denied)) = sandbox_blame(ws, run)? {
        if !target_fails {
            denied.denials.retain(|denial| !is_guess(denial, &failed));
        }
        if !denied.denials.is_empty() {
            return Ok(Blame::Sandbox(failed, denied));
        }
    }
    if !target_fails {
        return Ok(Blame::Change);
    }
    let on_target = verify::verify(ws, &subject.without_change(), Reuse::Any, watch)?;
    Ok(sandbox_blame(ws, &on_target)?.unwrap_or(Blame::Target))
}

/// Tells whether `denial` was only guessed from the scripts of a check that has printed nothing. A
/// check that passes on the target can probably do without that.
fn is_guess(denial: &Denial, failed: &CheckResult) -> bool {
    let has_other_evidence = match denial.kind {
        DenialKind::Host | DenialKind::Port => true,
        DenialKind::Variable => denial.is_named_in(&failed.command),
        DenialKind::Read | DenialKind::Write | DenialKind::Socket => false,
    };
    failed.output.trim().is_empty() && !has_other_evidence
}

/// Returns the error `denied` if `run` has failed in `place` because of the sandbox. Only a run with
/// a suspect denial costs a run without the change.
pub fn denied_error(
    ws: &Workspace,
    subject: &Subject,
    run: &CheckRun,
    place: &str,
    watch: Watch,
) -> Result<Option<Error>> {
    if sandbox_blame(ws, run)?.is_none() {
        return Ok(None);
    }
    Ok(match of_failure(ws, subject, run, watch)? {
        Blame::Sandbox(failed, denied) => Some(failed.denied_error(place, denied)),
        Blame::Change | Blame::Target => None,
    })
}

/// Blames the sandbox for the failure of `run` if a denial explains it, as far as earlier runs show.
fn sandbox_blame(ws: &Workspace, run: &CheckRun) -> Result<Option<Blame>> {
    let Some(failed) = run.failure() else {
        return Ok(None);
    };
    let denied = denials::confirm(&ws.store, failed.suspected_denials())?;
    Ok(denied.map(|denied| Blame::Sandbox(Box::new(failed.clone()), denied)))
}

/// Returns what to tell the worker of `task` if it is the task's job to make the checks pass on
/// `target`, where they fail at `tip`. Returns `None` if the task should wait for someone else.
///
/// That is the job of a task that adapts a repo to what its flow has changed in a repo that it
/// needs, because the flow's branch is red between the two.
pub fn why_task_must_fix(
    ws: &Workspace,
    task: &Task,
    target: &Target,
    tip: &Oid,
    watch: Watch,
) -> Result<Option<String>> {
    let Some(flow) = targets::flow_of(ws, task)? else {
        return Ok(None);
    };
    let repo = target.repo;
    let Some(part) = flow.part(&repo.name) else {
        return Ok(None);
    };
    if target.branch == target.base {
        return Ok(None);
    }
    let (needs_before, providers) = needs_before_flow(ws, repo, &flow, watch)?;
    if providers.is_empty() || !ws.store.read(|db| is_next_to_adapt(db, task, &providers))? {
        return Ok(None);
    }

    // A commit that orc has landed has passed beside some later state of the providers, and may
    // need that state. The flow's start then shows whether anything else is broken.
    let has_passed_at_gate = ws
        .store
        .read(|db| db.commits_of_tasks(&repo.name))?
        .contains(tip);
    let commit = if has_passed_at_gate { &part.start } else { tip };
    let before = Subject::change(repo, &target.base, commit, commit, &needs_before);
    if verify::verify(ws, &before, Reuse::Any, watch)?
        .failure()
        .is_some()
    {
        return Ok(None);
    }
    Ok(Some(format!(
        "\nThe checks have failed on `{}` since this flow changed {}. This task has to make them \
         pass again.",
        target.branch,
        suggest::quoted(&providers)
    )))
}

/// Several repos, each with a commit.
type Needs<'a> = Vec<(&'a Repo, Oid)>;

/// Returns the repos that `repo` needs as they were when `flow` began, and the names of those that
/// the flow has changed since.
fn needs_before_flow<'a>(
    ws: &'a Workspace,
    repo: &Repo,
    flow: &Flow,
    watch: Watch,
) -> Result<(Needs<'a>, Vec<RepoName>)> {
    let mut needs = targets::needs(ws, repo, Some(flow), watch.cancel)?;
    let mut changed = Vec::new();
    for (needed, commit) in &mut needs {
        if let Some(part) = flow.part(&needed.name)
            && needed.git.tree_of(commit)? != needed.git.tree_of(&part.start)?
        {
            changed.push(needed.name.clone());
            *commit = part.start.clone();
        }
    }
    Ok((needs, changed))
}

/// Tells whether it falls to `task` to adapt its repo to the changes in `providers`.
///
/// It does if the task depends on a task there. Otherwise it leaves that to one that does, unless
/// that one has to wait for this task.
fn is_next_to_adapt(db: &Db, task: &Task, providers: &[RepoName]) -> Result<bool> {
    let tasks = db.all_tasks(&Scope {
        flow: task.flow.clone(),
        ..Scope::default()
    })?;
    let follows_provider = |earlier: &HashSet<TaskId>| {
        tasks.iter().any(|other| {
            let is_in_provider = other.repo.as_ref().is_some_and(|it| providers.contains(it));
            is_in_provider && other.state.has_landed() && earlier.contains(&other.id)
        })
    };
    if follows_provider(&all_prerequisites(db, task)?) {
        return Ok(true);
    }
    let mut own_ids = vec![task.id.clone()];
    own_ids.extend(ancestors(db, task)?.into_iter().map(|ancestor| ancestor.id));
    for other in &tasks {
        if other.repo != task.repo || other.state.status == Status::Closed {
            continue;
        }
        let earlier = all_prerequisites(db, other)?;
        let waits_for_task = own_ids.iter().any(|id| earlier.contains(id));
        if follows_provider(&earlier) && !waits_for_task {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Returns the tasks that `task` comes after, directly or not. A child comes after all that its
/// parent does.
fn all_prerequisites(db: &Db, task: &Task) -> Result<HashSet<TaskId>> {
    let mut found = HashSet::new();
    let mut pending = task.depends_on.clone();
    for ancestor in ancestors(db, task)? {
        pending.extend(ancestor.depends_on);
    }
    while let Some(id) = pending.pop() {
        if found.insert(id.clone()) {
            pending.extend(db.prerequisites(&id)?);
        }
    }
    Ok(found)
}

/// Returns the parent of `task`, its parent, and so on.
fn ancestors(db: &Db, task: &Task) -> Result<Vec<Task>> {
    let mut found = Vec::new();
    let mut parent = task.parent.clone();
    while let Some(id) = parent {
        let ancestor = db.task(&id)?;
        parent = ancestor.parent.clone();
        found.push(ancestor);
    }
    Ok(found)
}
