//! Stops the work on tasks, and waits until that work is saved.

use std::time::Duration;

use orc_model::error::{Code, Error, Result};
use orc_model::names::TaskId;
use orc_model::records::Task;
use orc_model::task::{Change, Reason, Status};
use orc_store::Db;
use orc_sys::clock::Instant;
use orc_sys::progress::Watch;

use super::change::change_each;
use super::guards::{refuse_client_task, refuse_while_landing};
use super::list::show;
use crate::recovery;
use crate::workspace::Workspace;

/// How long to wait for another orc before the user is told of the wait.
const QUIET_WAIT: Duration = Duration::from_secs(10);

/// Stops the tasks, whichever orc runs them. Each then waits until it is retried.
pub fn stop(ws: &Workspace, ids: &[TaskId], watch: Watch) -> Result<Vec<Task>> {
    stop_as(ws, ids, &ws.host().user(), watch)
}

/// Works like [`stop`], and records `who` as the one who has asked for it.
pub(in crate::ops) fn stop_as(
    ws: &Workspace,
    ids: &[TaskId],
    who: &str,
    watch: Watch,
) -> Result<Vec<Task>> {
    // The change of state ends the lease, and the orc that held it then cancels the worker.
    let held = change_each(&ws.store, ids, |db, task| hold(db, &task, who))?;
    let mut stopped = Vec::new();
    for task in &held {
        wait_until_saved(ws, &task.id, watch)?;
        stopped.push(show(ws, &task.id)?);
    }
    Ok(stopped)
}

fn hold(db: &Db, task: &Task, who: &str) -> Result<()> {
    let id = &task.id;
    if task.state.reason() == Some(Reason::Stopped) {
        return Ok(());
    }
    refuse_client_task(db, task)?;
    refuse_while_landing(db, task)?;
    let is_under_way = match task.state.status {
        Status::InProgress | Status::Queued => !task.is_taken,
        // A task is open for a moment between two attempts.
        Status::Open => task.state.attention.is_none() && !db.attempts(id)?.is_empty(),
        Status::Review | Status::Blocked | Status::Closed => false,
    };
    if !is_under_way {
        let message = format!(
            "cannot stop task {id}, because no worker is running on it; it is {}",
            task.state.status
        );
        return Err(Error::usage(Code::WrongState, message).hint(format!(
            "see `orc task show {id}`; `orc task close {id}` keeps a task from running"
        )));
    }
    let why = format!("stopped by {who}; its work is kept");
    db.change(id, &Change::Hold(Reason::Stopped, why), "")?;
    Ok(())
}

/// Returns whether a live orc still runs an agent on the task.
pub(super) fn has_running_agent(ws: &Workspace, id: &TaskId) -> Result<bool> {
    let (attempts, jobs) = ws.store.read(|db| Ok((db.attempts(id)?, db.jobs()?)))?;
    let mut running = attempts.iter().filter(|attempt| attempt.outcome.is_none());
    Ok(running.any(|attempt| {
        // Another orc may have taken over a job on the cluster.
        let job = jobs.iter().find(|job| job.purpose == attempt.id.as_str());
        ws.is_alive(job.map_or(&attempt.owner, |job| &job.owner))
    }))
}

/// Waits until the agent of a task that has lost its lease has ended, and its work is in the store.
pub(super) fn wait_until_saved(ws: &Workspace, id: &TaskId, watch: Watch) -> Result<()> {
    let presence = ws.presence()?;
    let start = Instant::now();
    let mut has_told = false;
    while has_running_agent(ws, id)? {
        if !has_told && start.elapsed() >= QUIET_WAIT {
            watch.notice(&format!(
                "waiting for the orc that runs {id} to save its work; if that orc is suspended, resume it"
            ));
            has_told = true;
        }
        presence.wait(Some(watch.cancel), Some(QUIET_WAIT));
        watch.cancel.check()?;
    }
    // The other orc may have died instead.
    recovery::recover(ws)?;
    if ws.store.read(|db| db.remote_attempt(id))?.is_some() {
        recovery::purge_orphaned_jobs(ws, watch)?;
    }
    for attempt in ws.store.read(|db| db.attempts(id))? {
        if attempt.unsaved {
            crate::task::salvage(ws, &attempt)?;
        }
    }
    Ok(())
}
