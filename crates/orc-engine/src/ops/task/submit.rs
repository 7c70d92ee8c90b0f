//! Sends the user's commits for a task through the screening, the checks and the gate.

use std::path::PathBuf;

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Oid, TaskId};
use orc_model::records::{Scope, Step, Task};
use orc_model::task::{Change, Reason, Status};
use orc_sys::progress::Watch;
use serde::Serialize;

use super::guards::{refuse_landed, refuse_while_landing};
use super::list::show;
use super::take::{adopt_restored_branch, fetch_or_say_why_not, hold_for_user, repo_of};
use super::user_patch_set::{IfConflict, UserChange};
use super::user_work::{self, UserWork, remove_if_finished};
use crate::targets::{self, Target};
use crate::workspace::Workspace;
use crate::{proof, scheduler};

#[derive(Debug, Serialize)]
pub struct Submitted {
    /// The task as it is afterwards. If it has not landed, its `attention` says why.
    #[serde(flatten)]
    pub task: Task,
    /// The commit with which it has landed.
    pub commit: Option<Oid>,
    /// The worktree, unless it has been removed.
    pub path: Option<PathBuf>,
}

/// Checks the user's commits and lands them. If they do not pass, the task stays the user's.
pub fn submit(ws: &Workspace, id: &TaskId, watch: Watch) -> Result<Submitted> {
    ws.require_config()?;
    let _lock = user_work::lock(ws, id, watch.cancel)?;
    let task = show(ws, id)?;
    refuse_landed(&task)?;
    refuse_while_waiting(&task)?;
    let repo = repo_of(ws, &task)?;
    let work = claim_user_work(ws, &task, watch)?;

    let task = show(ws, id)?;
    let checks = watch.about(id.as_str());
    fetch_or_say_why_not(repo, watch)?;
    let flow = targets::flow_of(ws, &task)?;
    let target = Target::of_task(ws, repo, &task, flow.as_ref(), watch.cancel)?;
    let change = UserChange::build(ws, &task, &work, &target, IfConflict::Fail)
        .or_else(|error| record_conflict(ws, id, error))?;
    // The proof finds the hosts that the checks need.
    proof::prepare(ws, repo, &target.base, checks)?;

    let (owner, user) = (ws.owner()?, ws.host().user());
    let (lease, patch_set) = ws.store.write(|db| {
        let task = db.task(id)?;
        refuse_while_landing(db, &task)?;
        if !task.is_taken {
            let message = format!("task {id} was closed or handed back in the meantime");
            return Err(Error::failed(Code::Changed, message).hint("run the command again"));
        }
        let patch_set = change.store(db, &task, &user)?;
        db.set_next_step(id, Step::Check)?;
        Ok((db.lease_submission(id, owner)?, patch_set))
    })?;
    scheduler::judge_user_work(ws, &lease, &patch_set, checks)?;
    if show(ws, id)?.state.status == Status::Queued {
        let scope = Scope {
            tasks: Some(vec![id.clone()]),
            ..Scope::default()
        };
        ws.with_current_config(|ws| {
            scheduler::land_queued(ws, ws.repo(&repo.name)?, &scope, watch)
        })?;
    }
    if let Some(kept) = remove_if_finished(ws, id, watch)? {
        watch.notice(&kept);
    }
    report(ws, id)
}

fn refuse_while_waiting(task: &Task) -> Result<()> {
    if !task.waiting {
        return Ok(());
    }
    let id = &task.id;
    let message = format!("task {id} cannot land before the tasks that it waits for");
    Err(Error::needs_person(Code::TaskNotReady, message).hint(format!(
        "see `orc task show {id}`; finish those first, or drop one with `orc task depend {id} --on ID --remove`"
    )))
}

/// Returns the one place in which the user has worked on the task, and makes the task theirs.
pub(super) fn claim_user_work<'a>(
    ws: &'a Workspace,
    task: &Task,
    watch: Watch,
) -> Result<UserWork<'a>> {
    let id = &task.id;
    let restored = UserWork::on_restored_branches(ws, task)?;
    let mut own = UserWork::of_task(ws, task)?;
    // A worktree in which nothing was done gives way to a restored branch that has work.
    if let Some(work) = &own
        && !restored.is_empty()
        && work.remove_unless_needed(ws, &[], watch)?
    {
        own = None;
    }
    let all: Vec<&UserWork> = own.iter().chain(&restored).collect();
    match all[..] {
        [only] if task.repo.as_ref() == Some(&only.repo.name) => only.refuse_uncommitted()?,
        [] | [_] => return Err(nothing_to_submit(id)),
        [first, second, ..] => {
            let message = format!(
                "you have work for task {id} both {} and {}",
                first.place(),
                second.place()
            );
            return Err(Error::needs_person(Code::Unlanded, message).hint(format!(
                "commit it, and merge the branch `{}` into `{}` or delete it",
                second.record.branch, first.record.branch
            )));
        }
    }
    if !task.is_taken && !all[0].has_commits_besides(&[])? {
        return Err(nothing_to_submit(id));
    }
    hold_for_user(ws, id, watch)?;
    match own {
        Some(work) => Ok(work),
        None => adopt_restored_branch(ws, task)?.ok_or_else(|| nothing_to_submit(id)),
    }
}

fn nothing_to_submit(id: &TaskId) -> Error {
    let message = format!("task {id} has no worktree with commits of yours");
    Error::usage(Code::WrongState, message).hint(format!(
        "run `orc task take {id}`, and commit in the worktree that it prints"
    ))
}

/// Returns `error`, which also becomes the reason why the task waits if it is a conflict.
fn record_conflict<T>(ws: &Workspace, id: &TaskId, error: Error) -> Result<T> {
    if error.code == Code::Conflict {
        ws.store.write(|db| {
            if db.task(id)?.state.reason() == Some(Reason::Taken) {
                db.change(id, &Change::Hold(Reason::Taken, error.in_full()), "")?;
            }
            Ok(())
        })?;
    }
    Err(error)
}

fn report(ws: &Workspace, id: &TaskId) -> Result<Submitted> {
    let task = show(ws, id)?;
    let commit = match &task.patch_set {
        Some(patch_set) => ws.store.read(|db| db.landed_as(patch_set))?,
        None => None,
    };
    let checkout = UserWork::of_task(ws, &task)?.and_then(|work| work.checkout);
    Ok(Submitted {
        task,
        commit,
        path: checkout.map(|checkout| checkout.path),
    })
}
