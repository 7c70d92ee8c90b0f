//! Lets a task that has stopped run again.

use orc_model::error::{Code, Error, Result};
use orc_model::names::{PatchSetId, TaskId};
use orc_model::records::{Step, Task};
use orc_model::task::{Change, Reason, Status};
use orc_store::Db;

use super::change::{change_each, note};
use super::guards::require_flow_branch;
use super::list::show;
use crate::workspace::Workspace;

/// Retries the tasks, each with a full set of attempts.
pub fn retry(ws: &Workspace, ids: &[TaskId]) -> Result<Vec<Task>> {
    let user = ws.host().user();
    change_each(&ws.store, ids, |db, task| retry_task(db, &task, &user))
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
    if let Some(flow) = &task.flow
        && task.state.status == Status::Closed
    {
        require_flow_branch(&db.flow(flow)?, task.repo.as_ref())?;
        db.reopen_flow(flow)?;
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
    db.change(id, &change, &format!("retried by {user}"))?;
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
            // Only orc's own steps have failed, so finished work stays finished.
            Some(Reason::Gate | Reason::Setup | Reason::Sync | Reason::Denied)
                if self.next_step == Step::Check =>
            {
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
