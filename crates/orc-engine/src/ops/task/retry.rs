//! Lets a task that has stopped run again.

use orc_model::error::{Code, Error, Result};
use orc_model::names::{PatchSetId, TaskId};
use orc_model::records::{Scope, Step, Task};
use orc_model::task::{Change, Reason, Status};
use orc_store::Db;
use orc_sys::progress::Watch;
use serde::Serialize;

use super::change::{change_each, note};
use super::guards::{refuse_while_landing, reopen_flow_of};
use super::list::show;
use super::stop::has_running_agent;
use super::submit::claim_user_work;
use super::user_patch_set::{IfConflict, UserChange};
use super::user_work::{self, refuse_unsubmitted_work};
use crate::targets::{self, Target};
use crate::workspace::Workspace;

#[derive(Debug, Default, Serialize)]
pub struct RetriedAll {
    pub retried: Vec<Task>,
    /// The tasks that still wait for a person.
    pub left: Vec<Left>,
}

#[derive(Debug, Serialize)]
pub struct Left {
    #[serde(flatten)]
    pub task: Task,
    /// Why it was not retried.
    pub why: String,
}

/// Retries the tasks, each with a full set of attempts.
pub fn retry(ws: &Workspace, ids: &[TaskId]) -> Result<Vec<Task>> {
    for id in ids {
        refuse_leaving_work_out(ws, id)?;
    }
    let user = ws.host().user();
    change_each(&ws.store, ids, |db, task| retry_task(db, &task, &user))
}

/// Retries every waiting task in `scope` that a retry can help, and says why it has left each other.
pub fn retry_all(ws: &Workspace, scope: &Scope) -> Result<RetriedAll> {
    let user = ws.host().user();
    let mut report = RetriedAll::default();
    for task in ws.store.read(|db| db.held_tasks(scope))? {
        match retry_if_it_helps(ws, &task.id, &user) {
            Ok(retried) => report.retried.push(retried),
            Err(error) if error.stops_everything() => return Err(error),
            Err(error) => report.left.push(Left {
                task,
                why: error.in_full(),
            }),
        }
    }
    Ok(report)
}

/// Retries a task for an MCP client, which may not overrule what a person has closed, taken or has
/// to decide.
pub(in crate::ops) fn retry_for_client(ws: &Workspace, id: &TaskId) -> Result<Task> {
    retry_if_it_helps(ws, id, "an MCP client")
}

fn retry_if_it_helps(ws: &Workspace, id: &TaskId, who: &str) -> Result<Task> {
    let refuse_if_no_help = |task: &Task| match why_retry_is_no_help(task) {
        Some(why) => Err(Error::usage(Code::WrongState, format!("task {id} {why}"))),
        None => Ok(()),
    };
    refuse_if_no_help(&show(ws, id)?)?;
    refuse_leaving_work_out(ws, id)?;
    ws.store.write(|db| {
        let task = db.task(id)?;
        refuse_if_no_help(&task)?;
        retry_task(db, &task, who)?;
        db.task(id)
    })
}

/// Completes "task t-1 …" with why only a person who names the task should retry it, if that is so.
fn why_retry_is_no_help(task: &Task) -> Option<&'static str> {
    if task.is_taken {
        return Some("has been taken by the user");
    }
    let Some(reason) = task.state.reason() else {
        return Some("has not stopped for anything that a retry can help");
    };
    match reason {
        Reason::Decision => Some("waits for a decision on its work"),
        Reason::Question => Some("waits for the answer to its question"),
        Reason::Checkout => Some("waits for the user's checkout, and needs no worker"),
        Reason::Target => Some("waits for its target to be fixed, and is then checked again"),
        Reason::Denied => Some("would be refused the same thing by the sandbox again"),
        Reason::Dependency => Some("waits for a task whose work is not done"),
        Reason::Tracker => Some("is not open in the tracker"),
        Reason::Agent => Some("waits for its agent, and goes on by itself once that can be used"),
        Reason::NoChange
        | Reason::Checks
        | Reason::Worker
        | Reason::Malformed
        | Reason::Sync
        | Reason::Conflict
        | Reason::Timeout
        | Reason::Setup
        | Reason::Gate
        | Reason::Stopped
        | Reason::Taken => None,
    }
}

/// Retries the task, and has its worker go on from the user's commits.
pub fn retry_with_commits(ws: &Workspace, id: &TaskId, watch: Watch) -> Result<Task> {
    let _lock = user_work::lock(ws, id, watch.cancel)?;
    let work = claim_user_work(ws, &show(ws, id)?, watch)?;
    let task = show(ws, id)?;
    let flow = targets::flow_of(ws, &task)?;
    let target = Target::of_task(ws, work.repo, &task, flow.as_ref(), watch.cancel)?;
    let change = UserChange::build(ws, &task, &work, &target, IfConflict::Keep)?;
    let user = ws.host().user();
    ws.store.write(|db| {
        let task = db.task(id)?;
        refuse_while_landing(db, &task)?;
        change.store(db, &task, &user)?;
        // The worker may drop some of the user's work, which then must not be hidden.
        db.keep_saved_work_listed(id)?;
        retry_task(db, &task, &user)?;
        db.task(id)
    })
}

/// Fails if the next worker would start without work that the user or a stopped worker has done.
fn refuse_leaving_work_out(ws: &Workspace, id: &TaskId) -> Result<()> {
    let task = show(ws, id)?;
    if task.state.has_landed() {
        return Ok(());
    }
    if task.state.is_stopped_or_taken() && has_running_agent(ws, id)? {
        let message = format!("the worker of task {id} is still being stopped");
        return Err(Error::failed(Code::WrongState, message).hint("try again in a moment"));
    }
    refuse_unsubmitted_work(ws, id)
}

/// Retries one task, provided that `seen` is still its latest patch set.
///
/// A `comment` that is not empty becomes a note for the next worker, on the same condition.
pub fn retry_as_seen(
    ws: &Workspace,
    id: &TaskId,
    seen: Option<&PatchSetId>,
    comment: &str,
) -> Result<Vec<Task>> {
    let before = show(ws, id)?;
    refuse_leaving_work_out(ws, id)?;
    // The note comes first, because a running orc takes the task as soon as it is retried.
    if !comment.is_empty() && before.patch_set.as_ref() == seen {
        note(ws, id, comment)?;
    }
    let user = ws.host().user();
    change_each(&ws.store, std::slice::from_ref(id), |db, task| {
        if task.patch_set.as_ref() != seen {
            let message = format!("task {id} has newer work than was shown");
            return Err(Error::failed(Code::Superseded, message)
                .hint("review the newer work, then retry the task"));
        }
        retry_task(db, &task, &user)
    })
}

/// Gives a stopped task its full number of attempts, and sends it to a worker, to the checks or to
/// the gate, by why it stopped. A closed task reopens its flow. One that waits for a decision or a
/// dependency is refused.
fn retry_task(db: &Db, task: &Task, user: &str) -> Result<()> {
    let id = &task.id;
    if task.is_taken && task.state.status != Status::InProgress {
        return hand_back(db, task, user);
    }
    let is_approved = match &task.patch_set {
        Some(patch_set) => db.shipped(patch_set)?.is_some(),
        None => false,
    };
    let stopped = StoppedTask {
        reason: task.state.reason(),
        next_step: task.next_step,
        is_approved,
    };
    let change = match stopped.retry() {
        Retry::WaitsForDependency => return Err(waits_for_dependency(id)),
        Retry::WaitsForDecision => return Err(waits_for_decision(id)),
        Retry::WaitsForAnswer => return Err(waits_for_answer(id)),
        Retry::Rework => {
            db.set_next_step(id, Step::Rework)?;
            Change::Retry
        }
        Retry::CheckAgain => Change::Retry,
        Retry::BackToGate => Change::Ship,
    };
    db.renew_attempts(id)?;
    // A rework that has not got to its end still needs its conflict, which renewing forgets.
    if let Some(mut conflict) = task.conflict.clone() {
        conflict.is_finished = false;
        db.record_conflict(id, &conflict)?;
    }
    let retried = db.change(id, &change, &format!("retried by {user}"))?;
    if task.state.status == Status::Closed {
        reopen_flow_of(db, &retried)?;
    }
    Ok(())
}

/// Gives a task that the user has taken to the workers again.
fn hand_back(db: &Db, task: &Task, user: &str) -> Result<()> {
    let id = &task.id;
    refuse_while_landing(db, task)?;
    db.hand_back(id)?;
    db.set_next_step(id, Step::Rework)?;
    db.renew_attempts(id)?;
    db.change(id, &Change::Release, &format!("handed back by {user}"))?;
    Ok(())
}

/// The facts that decide how a task is retried.
struct StoppedTask {
    reason: Option<Reason>,
    next_step: Step,
    /// Whether its latest patch set has a `ship` decision.
    is_approved: bool,
}

#[derive(Debug, PartialEq, Eq)]
enum Retry {
    /// A worker takes the task up again.
    Rework,
    /// The finished work is checked again, with no worker.
    CheckAgain,
    /// The approved work goes straight back into the gate's queue.
    BackToGate,
    /// A retry cannot help, because a task that it depends on was rejected or given up.
    WaitsForDependency,
    /// A retry cannot help, because a person has to decide on the work.
    WaitsForDecision,
    /// A retry cannot help, because the worker would only ask its question again.
    WaitsForAnswer,
}

impl StoppedTask {
    /// Returns where a retry takes the task up again, or what it has to wait for instead.
    fn retry(&self) -> Retry {
        match self.reason {
            Some(Reason::Dependency) => Retry::WaitsForDependency,
            Some(Reason::Decision) => Retry::WaitsForDecision,
            Some(Reason::Question) => Retry::WaitsForAnswer,
            // Only orc's own steps have failed or were stopped, so finished work stays finished.
            Some(
                Reason::Gate
                | Reason::Setup
                | Reason::Sync
                | Reason::Denied
                | Reason::Stopped
                | Reason::Agent,
            ) if self.next_step == Step::Check => {
                if self.is_approved {
                    Retry::BackToGate
                } else {
                    Retry::CheckAgain
                }
            }
            _ => Retry::Rework,
        }
    }
}

fn waits_for_dependency(id: &TaskId) -> Error {
    let message = format!("task {id} waits for a task that was rejected or given up");
    Error::usage(Code::WrongState, message).hint(format!(
        "retry that one if its flow still exists, or drop the dependency with `orc task depend {id} --on ID --remove`"
    ))
}

fn waits_for_decision(id: &TaskId) -> Error {
    Error::usage(Code::WrongState, format!("task {id} waits for a decision")).hint(format!(
        "run `orc decide iterate {} -m TEXT` to send it back to a worker",
        id.unambiguous()
    ))
}

fn waits_for_answer(id: &TaskId) -> Error {
    let message = format!("task {id} waits for the answer to its worker's question");
    Error::usage(Code::WrongState, message).hint(format!(
        "run `orc task answer {id} -m TEXT`; the text may tell the worker to decide by itself"
    ))
}

#[cfg(test)]
mod tests {
    use super::{Reason, Retry, Step, StoppedTask};

    fn approved(reason: Reason) -> StoppedTask {
        StoppedTask {
            reason: Some(reason),
            next_step: Step::Check,
            is_approved: true,
        }
    }

    #[test]
    fn finished_work_is_kept_when_only_a_step_of_orc_failed() {
        for reason in [Reason::Gate, Reason::Setup, Reason::Sync, Reason::Denied] {
            assert_eq!(approved(reason).retry(), Retry::BackToGate);
            let undecided = StoppedTask {
                is_approved: false,
                ..approved(reason)
            };
            assert_eq!(undecided.retry(), Retry::CheckAgain);
        }
    }

    #[test]
    fn unfinished_or_faulty_work_goes_to_a_worker_even_if_it_was_approved() {
        let unfinished = StoppedTask {
            next_step: Step::Rework,
            ..approved(Reason::Gate)
        };
        let closed = StoppedTask {
            reason: None,
            ..approved(Reason::Gate)
        };
        assert_eq!(unfinished.retry(), Retry::Rework);
        assert_eq!(closed.retry(), Retry::Rework);
        assert_eq!(approved(Reason::Conflict).retry(), Retry::Rework);
    }

    #[test]
    fn a_retry_replaces_neither_a_decision_nor_a_dependency() {
        assert_eq!(approved(Reason::Decision).retry(), Retry::WaitsForDecision);
        assert_eq!(
            approved(Reason::Dependency).retry(),
            Retry::WaitsForDependency
        );
    }
}
