//! Runs the two kinds of step, a leased task and a repo's queue at the gate, and settles the tasks
//! that they report on.

use orc_exec::agent::Agent;
use orc_git::Repo;
use orc_model::config::{Autonomy, Landing};
use orc_model::error::{Code, Error, Result};
use orc_model::outcome::TaskOutcome;
use orc_model::outcome::WhenApproved;
use orc_model::records::{PatchSet, Scope, Step, Task};
use orc_model::task::{Reason, Status};
use orc_store::Lease;
use orc_sys::files::Lock;
use orc_sys::progress::Watch;

use super::notify;
use super::settle::{self, Settled};
use crate::agents::availability::Availability;
use crate::gate::{self, QueuedTask};
use crate::workspace::Workspace;
use crate::{flows, task};

/// Works on a leased task and settles it, and takes note of how its agent has fared.
///
/// An error is one that should stop the whole run.
pub(super) fn work_on(
    ws: &Workspace,
    lease: &Lease,
    agent: &Agent,
    availability: &Availability,
    autonomy: Autonomy,
    watch: Watch,
) -> Result<()> {
    let mut outcome = match task::run(ws, lease, agent, availability, autonomy, watch) {
        Ok(outcome) => outcome,
        Err(error) if error.stops_everything() => {
            end_lease(
                ws,
                lease,
                &TaskOutcome::Released(error.message.clone()),
                WhenApproved::Queue,
                watch,
            )?;
            return Err(error);
        }
        // Only a node of the cluster can tell that it lacks the agent.
        Err(error) if error.code == Code::AgentMissing => {
            let why = error.message.clone();
            availability.stop(ws, &agent.name, error);
            TaskOutcome::Released(why)
        }
        Err(error) => TaskOutcome::of_error(&error, Reason::Setup),
    };
    if let TaskOutcome::ProviderFailed(failure) = &outcome {
        availability.record_failure(ws, &agent.name, failure, watch);
    } else if lease.task.next_step != Step::Check {
        availability.record_answer(ws, &agent.name);
    }
    // The user may have allowed it while the job still ran under the old rules.
    if matches!(outcome, TaskOutcome::Denied(..))
        && let Err(changed) = ws.require_current_config()
    {
        outcome = TaskOutcome::Released(changed.message);
    }
    end_lease(ws, lease, &outcome, WhenApproved::Queue, watch)
}

/// Judges an MCP client's patch set, and records the decision or holds the task for a person.
pub fn judge_client_work(
    ws: &Workspace,
    lease: &Lease,
    patch_set: &PatchSet,
    autonomy: Autonomy,
    watch: Watch,
) -> Result<()> {
    let outcome = task::judge_client_work(ws, lease, patch_set, autonomy, watch)?;
    end_lease(ws, lease, &outcome, WhenApproved::ReturnToClient, watch)?;
    watch.cancel.check()?;
    match outcome {
        TaskOutcome::ProviderFailed(failure) => {
            Err(Error::failed(Code::Reviewer, failure.to_string())
                .hint("the reviewing agent's model could not be used; call the tool `evaluate` again once it can"))
        }
        _ => Ok(()),
    }
}

/// Judges the user's patch set, and queues it or leaves the task to the user with the reason.
pub fn judge_user_work(
    ws: &Workspace,
    lease: &Lease,
    patch_set: &PatchSet,
    watch: Watch,
) -> Result<()> {
    let judged = ws.with_current_config(|ws| task::judge_user_work(ws, lease, patch_set, watch));
    let outcome = match &judged {
        Ok(outcome) => outcome.clone(),
        Err(error) => TaskOutcome::of_error(error, Reason::Setup),
    };
    end_lease(ws, lease, &outcome, WhenApproved::Queue, watch)?;
    match judged {
        Err(error) if error.stops_everything() => Err(error),
        _ => Ok(()),
    }
}

/// Applies the outcome, unless the lease has been lost in the meantime.
///
/// It also reports the result, and runs the `notify` hook if the task now waits for a person.
fn end_lease(
    ws: &Workspace,
    lease: &Lease,
    outcome: &TaskOutcome,
    when_approved: WhenApproved,
    watch: Watch,
) -> Result<()> {
    let id = &lease.task.id;
    let settled = ws.store.write(|db| {
        if !db.holds(lease)? {
            return Ok(Settled {
                task: db.task(id)?,
                detail: None,
            });
        }
        settle::apply(db, &ws.config, id, outcome, when_approved)
    })?;
    watch.settled(&settled.task, settled.detail.as_deref());
    notify::attention(ws, &lease.task, &settled.task, watch);
    Ok(())
}

/// Lands what is queued in `repo` within `scope`, and returns how many tasks have landed.
pub fn land_queued(ws: &Workspace, repo: &Repo, scope: &Scope, watch: Watch) -> Result<usize> {
    let scope = Scope {
        repos: Some(vec![repo.name.clone()]),
        ..scope.clone()
    };
    let mut changed: Vec<(Task, Task)> = Vec::new();
    let mut report = |queued: &QueuedTask, outcome: TaskOutcome| {
        changed.push((
            queued.task.clone(),
            settle_queued(ws, queued, &outcome, watch)?,
        ));
        Ok(())
    };
    let landed = match give_own_flows(ws, repo, &scope, &mut report, watch) {
        Ok(()) => gate::land_queued(ws, repo, &scope, &mut report, watch),
        Err(error) => Err(error),
    };
    // The user's hook may be slow, so it runs only once the gate's lock has been released.
    for (before, after) in &changed {
        notify::attention(ws, before, after, watch);
    }
    landed
}

/// Gives each queued task outside any flow a flow of its own to land on, if the repo's base takes
/// only pull requests. A task for which that fails is reported.
fn give_own_flows(
    ws: &Workspace,
    repo: &Repo,
    scope: &Scope,
    report: gate::Report,
    watch: Watch,
) -> Result<()> {
    if repo.settings.landing != Landing::Pr {
        return Ok(());
    }
    // Otherwise two runs could each give the same task a flow.
    let _lock = Lock::wait_unless_cancelled(&ws.store.dir().join("own-flows.lock"), watch.cancel)?;
    for task in ws.store.read(|db| db.tasks_in(Status::Queued, scope))? {
        if task.flow.is_some() {
            continue;
        }
        match flows::give_own_flow(ws, repo, &task, watch) {
            Err(error) if !error.stops_everything() => {
                let queued = ws.store.read(|db| QueuedTask::read(db, task))?;
                report(&queued, TaskOutcome::of_error(&error, Reason::Gate))?;
            }
            result => result?,
        }
    }
    Ok(())
}

/// Applies the outcome, unless a person has changed the task in the meantime.
fn settle_queued(
    ws: &Workspace,
    queued: &QueuedTask,
    outcome: &TaskOutcome,
    watch: Watch,
) -> Result<Task> {
    let id = &queued.task.id;
    let settled = ws.store.write(|db| {
        if !queued.is_current(db)? {
            return Ok(Settled {
                task: db.task(id)?,
                detail: None,
            });
        }
        settle::apply(db, &ws.config, id, outcome, WhenApproved::Queue)
    })?;
    // A task that waits for the user's checkout comes here at every turn of the gate.
    if settled.task.state != queued.task.state {
        watch.settled(&settled.task, settled.detail.as_deref());
    }
    Ok(settled.task)
}
