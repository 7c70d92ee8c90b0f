//! Adds, lists and changes tasks.

use orc_exec::agent::Agent;
use orc_model::error::{Code, Error, Result};
use orc_model::limits;
use orc_model::names::{PatchSetId, RepoName, TaskId};
use orc_model::records::{Flow, FlowStatus, Scope, Step, Task};
use orc_model::task::{Change, Reason, Resolution, Status, valid_title};
use orc_store::{Db, NewTask};
use orc_sys::process::Cancel;

use crate::workspace::{RepoChoice, Workspace};

#[derive(Debug, Default)]
pub struct Add {
    pub title: String,
    pub description: String,
    pub acceptance: Vec<String>,
    pub priority: u8,
    /// By default the repo that the command runs in, if any.
    pub repo: Option<RepoName>,
    /// By default the flow whose worktree the command runs in, if any.
    pub flow: Option<String>,
    pub depends_on: Vec<TaskId>,
    pub agent: Option<String>,
}

/// Refuses a description, a note or a reason of `size` bytes if that is over the limit.
pub fn refuse_long_text(subject: &str, size: usize) -> Result<()> {
    limits::TEXT.check(subject, size).map_err(|message| {
        Error::usage(Code::TooLarge, message)
            .hint("commit the long part as a file, and name that file in the text")
    })
}

pub fn add(ws: &Workspace, add: Add) -> Result<Task> {
    add_unless(ws, add, None)
}

/// Adds nothing if `cancel` has fired by the time that the store is free.
pub(super) fn add_unless(ws: &Workspace, add: Add, cancel: Option<&Cancel>) -> Result<Task> {
    let Add {
        title,
        description,
        acceptance,
        priority,
        repo,
        flow,
        depends_on,
        agent,
    } = add;
    let title = valid_title(&title)?;
    let size = description.len() + acceptance.iter().map(String::len).sum::<usize>();
    refuse_long_text("the description with its acceptance criteria", size)?;
    if priority > 4 {
        return Err(Error::usage(
            Code::BadPriority,
            format!("there is no priority {priority}"),
        )
        .hint("use 0 to 4"));
    }
    agent
        .as_deref()
        .map(|name| Agent::named(&ws.config, name))
        .transpose()?;
    let flow = flow.map_or_else(|| ws.flow_here(), |name| ws.flow(Some(&name)).map(Some))?;
    let only_part = flow
        .as_ref()
        .filter(|flow| flow.parts.len() == 1)
        .map(|flow| &flow.parts[0].repo);
    let repo = match repo {
        Some(name) => ws.choose(&RepoChoice::Named(vec![name]))?.pop(),
        None => only_part
            .or(ws.place.here.as_ref().map(|(here, _)| here))
            .cloned(),
    };
    if let Some(name) = &repo {
        ws.register(name)?;
    }
    flow.iter()
        .try_for_each(|flow| refuse_gone(flow, repo.as_ref()))?;
    ws.store
        .read(|db| depends_on.iter().try_for_each(|id| db.task(id).map(drop)))?;

    let flow = flow.map(|flow| flow.id);
    let new = NewTask {
        title,
        description,
        acceptance,
        priority,
        repo,
        flow,
        agent,
        ..NewTask::default()
    };
    ws.store.write(|db| {
        if let Some(cancel) = cancel {
            cancel.check()?;
        }
        let id = db.add_task(&new)?;
        depends_on
            .iter()
            .try_for_each(|other| db.add_edge(&id, other))?;
        new.flow.iter().try_for_each(|flow| db.reopen_flow(flow))?;
        db.task(&id)
    })
}

/// A flow takes work only where it still has its branch.
pub(super) fn refuse_gone(flow: &Flow, repo: Option<&RepoName>) -> Result<()> {
    if flow.status == FlowStatus::Abandoned
        || !flow
            .standing()
            .any(|part| repo.is_none_or(|repo| part.repo == *repo))
    {
        let place = repo.map(|repo| format!(" in `{repo}`")).unwrap_or_default();
        return Err(Error::usage(
            Code::FlowGone,
            format!("the flow `{}` has no branch{place}", flow.branch),
        )
        .hint("start a new flow; `orc restore` lists what was saved"));
    }
    Ok(())
}

/// Narrows a listing. Unlike a command that touches repos, a listing covers all of them unless told otherwise.
pub fn filter(ws: &Workspace, repos: &RepoChoice, flow: Option<&str>) -> Result<Scope> {
    let repos = (!matches!(repos, RepoChoice::Unsaid | RepoChoice::All))
        .then(|| ws.choose(repos))
        .transpose()?;
    Ok(Scope {
        tasks: None,
        flow: flow
            .map(|name| ws.flow(Some(name)))
            .transpose()?
            .map(|flow| flow.id),
        repos,
    })
}

pub fn list(ws: &Workspace, scope: &Scope, with_closed: bool) -> Result<Vec<Task>> {
    ws.store.read(|db| db.tasks(scope, with_closed))
}

pub fn ready(ws: &Workspace, scope: &Scope, limit: Option<u32>) -> Result<Vec<Task>> {
    ws.store.read(|db| db.ready(scope, limit))
}

pub fn show(ws: &Workspace, id: &TaskId) -> Result<Task> {
    ws.store.read(|db| db.task(id))
}

/// Changes all of the tasks or none.
fn change_each(
    ws: &Workspace,
    ids: &[TaskId],
    change: impl Fn(&Db, Task) -> Result<()>,
) -> Result<Vec<Task>> {
    let mut seen = std::collections::HashSet::new();
    let ids: Vec<_> = ids.iter().filter(|id| seen.insert(*id)).collect();
    ids.iter().try_for_each(|id| show(ws, id).map(drop))?;
    ws.store.write(|db| {
        ids.iter().try_for_each(|id| change(db, db.task(id)?))?;
        ids.iter().map(|id| db.task(id)).collect()
    })
}

pub fn note(ws: &Workspace, id: &TaskId, text: &str) -> Result<Task> {
    if text.trim().is_empty() {
        return Err(Error::usage(Code::EmptyNote, "the note is empty"));
    }
    refuse_long_text("the note", text.len())?;
    Ok(change_each(ws, std::slice::from_ref(id), |db, task| {
        db.note(&task.id, &ws.host().user(), text)
    })?
    .remove(0))
}

pub fn depend(ws: &Workspace, id: &TaskId, on: &[TaskId], remove: bool) -> Result<Task> {
    let changed = change_each(ws, std::slice::from_ref(id), |db, _| {
        for other in on {
            db.task(other)?;
            if remove {
                db.remove_edge(id, other)
            } else {
                db.add_edge(id, other)
            }?;
        }
        db.refuse_cycles([id.clone()])
    });
    Ok(changed?.remove(0))
}

/// Lets tasks that have stopped run again, with all their attempts.
pub fn retry(ws: &Workspace, ids: &[TaskId]) -> Result<Vec<Task>> {
    retry_if(ws, ids, |_| Ok(()))
}

/// The same for one task, provided that `seen` is still its latest work.
pub fn retry_as_seen(ws: &Workspace, id: &TaskId, seen: Option<&PatchSetId>) -> Result<Vec<Task>> {
    let stale = || {
        Error::failed(
            Code::Superseded,
            format!("{id} has newer work than was shown"),
        )
        .hint("look at that first")
    };
    retry_if(ws, std::slice::from_ref(id), |task| {
        (task.patch_set.as_ref() == seen)
            .then_some(())
            .ok_or_else(stale)
    })
}

fn retry_if(
    ws: &Workspace,
    ids: &[TaskId],
    allowed: impl Fn(&Task) -> Result<()>,
) -> Result<Vec<Task>> {
    change_each(ws, ids, |db, task| {
        allowed(&task)?;
        let (id, by) = (&task.id, format!("retried by {}", ws.host().user()));
        if let Some(flow) = task
            .flow
            .as_ref()
            .filter(|_| task.state.status == Status::Closed)
        {
            refuse_gone(&db.flow(flow)?, task.repo.as_ref())?;
            db.reopen_flow(flow)?;
        }
        match task.state.reason() {
            Some(Reason::Dependency) => {
                return Err(Error::usage(
                    Code::WrongState,
                    format!("{id} waits for a task that was rejected or given up"),
                )
                .hint(format!("retry that one, or drop the dependency with `orc task depend {id} --on ID --remove`")));
            }
            Some(Reason::Decision) => {
                return Err(
                    Error::usage(Code::WrongState, format!("{id} waits for a decision")).hint(
                        format!("`orc decide iterate {id} -m TEXT` sends it back to a worker"),
                    ),
                );
            }
            _ => {}
        }
        // Where only orc's own steps failed, finished work stays finished; elsewhere a worker has to look again.
        let keeps_its_work = matches!(
            task.state.reason(),
            Some(Reason::Gate | Reason::Setup | Reason::Sync)
        );
        if !(keeps_its_work && task.next_step == Step::Check) {
            db.set_next_step(id, Step::Rework)?;
        }
        let decided = task
            .patch_set
            .as_ref()
            .map(|id| db.shipped(id))
            .transpose()?
            .flatten()
            .is_some();
        let back_to_gate = decided && keeps_its_work && task.next_step == Step::Check;
        db.renew_attempts(id)?;
        db.change(
            id,
            if back_to_gate {
                &Change::Ship
            } else {
                &Change::Retry
            },
            &by,
        )
        .map(drop)
    })
}

/// What a person means by closing a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Closing {
    /// Its work will not be done, so the tasks that depend on it wait for a person.
    GiveUp,
    /// Its work was done elsewhere, or none was needed, so the tasks that depend on it can run.
    Done,
}

/// Closes tasks by hand. A worker on one is stopped, and its work saved.
pub fn close(
    ws: &Workspace,
    ids: &[TaskId],
    closing: Closing,
    why: Option<&str>,
) -> Result<Vec<Task>> {
    let user = ws.host().user();
    change_each(ws, ids, |db, task| {
        refuse_while_landing(db, &task)?;
        if let Some(why) = why {
            db.note(&task.id, &user, why)?;
        }
        match closing {
            Closing::GiveUp => {
                db.change(&task.id, &Change::GiveUp, &format!("given up by {user}"))?
            }
            Closing::Done => {
                if task.state.is_undone() {
                    db.change(&task.id, &Change::Retry, "its work was done elsewhere")?;
                }
                db.change(
                    &task.id,
                    &Change::Close(Resolution::Done),
                    &format!("closed as done by {user}"),
                )?
            }
        };
        Ok(())
    })
}

/// Returns the tasks that cannot run because they depend on one of `ids`, which were given up.
pub fn held_by(ws: &Workspace, ids: &[TaskId]) -> Result<Vec<Task>> {
    let mut held = ws.store.read(|db| db.held_tasks(&Scope::default()))?;
    held.retain(|task| {
        task.state.reason() == Some(Reason::Dependency)
            && task.depends_on.iter().any(|other| ids.contains(other))
    });
    Ok(held)
}

pub(super) fn refuse_while_landing(db: &Db, task: &Task) -> Result<()> {
    if task
        .patch_set
        .as_ref()
        .map(|id| db.is_landing(id))
        .transpose()?
        == Some(true)
    {
        return Err(Error::failed(
            Code::Landing,
            format!("{} is landing at this moment", task.id),
        )
        .hint("look again in a second"));
    }
    Ok(())
}
