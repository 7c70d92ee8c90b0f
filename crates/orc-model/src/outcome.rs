//! Defines the outcomes of work on a task, and the rules that turn one into the task's next state.
//!
//! A worker's run, the checks and the gate only report a [`TaskOutcome`]. The scheduler applies [`transition`] to it.

use std::path::PathBuf;

use crate::agent::Failure;
use crate::config::{Config, OnConflict};
use crate::conflict::{Conflict, MAX_CONFLICTS};
use crate::error::{Code, Error};
use crate::names::{Oid, PatchSetId};
use crate::obstacle::Obstacle;
use crate::policy::Verdict;
use crate::records::{Step, Task};
use crate::sandbox::JobDenials;
use crate::task::{Change, Reason, Resolution};
use crate::task_kind::TaskKind;
use crate::text::{count, headline};

/// The author of the decisions that follow from the checks alone.
pub const ORC: &str = "orc";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TaskOutcome {
    /// The patch set may go to the gate.
    Approved(Judgement),
    /// A reviewing agent has rejected the patch set.
    Rejected(Judgement),
    /// The patch set needs more work.
    SentBack(SentBack),
    /// The work conflicts with its target, and waits for its turn with a worker. The text says where.
    Conflicted(Conflict, String),
    /// The patch set has its `ship` decision already, and goes back to the gate. The text says so.
    Requeued(String),
    /// A regression test fails, as it should, so a worker can now write the fix.
    TestFails(FailingTest),
    /// The checks fail without the task's change too. The text says how.
    TargetFails(String),
    /// A remote could not be fetched. The text says why.
    FetchFailed(String),
    /// A job has failed because of these denials. The text says how, and how to allow them.
    Denied(String, JobDenials),
    /// The task cannot land until something in the user's checkout is out of the way.
    BlockedByCheckout(Obstacle),
    /// The task cannot go on without a person.
    Held(Reason, String),
    /// The work stopped through no fault of the task, which can be picked up again. The text says why.
    Released(String),
    /// The agent's model could not be used, which the whole run has to take into account.
    ProviderFailed(Failure),
    /// The task is finished and has nothing to land. The text says why, if that needs saying.
    Done(String),
    /// The task is finished, because its target branch has its change already. The text says so.
    AlreadyOnTarget(String),
}

/// A decision that orc or a reviewing agent has made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Judgement {
    pub patch_set: PatchSetId,
    pub author: String,
    pub why: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SentBack {
    pub judgement: Judgement,
    /// What the task waits for if no worker can take it again.
    pub reason: Reason,
    /// One line for the user.
    pub summary: String,
    /// The problems that the next worker is the first to be told of.
    pub new_problems: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FailingTest {
    pub patch_set: PatchSetId,
    /// The test is the change from `base` to `head`.
    pub base: Oid,
    pub head: Oid,
    /// The names of the tests that fail, if they were counted.
    pub tests: Vec<String>,
    /// What the worker who writes the fix is told.
    pub note: String,
}

impl Judgement {
    pub fn by_orc(patch_set: &PatchSetId, why: impl Into<String>) -> Self {
        Self {
            patch_set: patch_set.clone(),
            author: ORC.into(),
            why: why.into(),
        }
    }
}

impl TaskOutcome {
    /// Returns the decision on a patch set that this outcome amounts to, if it is one.
    pub fn decision(&self) -> Option<(Verdict, &Judgement)> {
        match self {
            Self::Approved(judgement) => Some((Verdict::Ship, judgement)),
            Self::Rejected(judgement) => Some((Verdict::Reject, judgement)),
            Self::SentBack(sent_back) => Some((Verdict::Iterate, &sent_back.judgement)),
            Self::TestFails(_)
            | Self::Conflicted(..)
            | Self::Requeued(_)
            | Self::TargetFails(_)
            | Self::FetchFailed(_)
            | Self::Denied(..)
            | Self::BlockedByCheckout(_)
            | Self::Held(..)
            | Self::Released(_)
            | Self::ProviderFailed(_)
            | Self::Done(_)
            | Self::AlreadyOnTarget(_) => None,
        }
    }

    /// Returns what the outcome amounts to for a task that the user has taken. Work that cannot go
    /// on stays the user's, and neither goes to a worker nor is tried again by a run.
    #[must_use]
    pub fn for_taken_task(&self) -> Self {
        let why = match self {
            Self::SentBack(sent_back) => &sent_back.judgement.why,
            Self::Held(reason, why) if *reason != Reason::Decision => why,
            Self::Conflicted(_, why) | Self::FetchFailed(why) => why,
            Self::TargetFails(why) | Self::Denied(why, _) | Self::Released(why) => why,
            _ => return self.clone(),
        };
        Self::Held(Reason::Taken, why.clone())
    }

    /// Returns the outcome of orc sending a patch set back to a worker.
    pub fn sent_back(patch_set: &PatchSetId, reason: Reason, why: String) -> Self {
        Self::SentBack(SentBack {
            summary: headline(&why).into(),
            judgement: Judgement::by_orc(patch_set, why),
            reason,
            new_problems: Vec::new(),
        })
    }

    /// Returns the outcome of a patch set that conflicts with its target at the gate.
    pub fn conflict(conflict: Conflict, on_conflict: OnConflict, why: String) -> Self {
        match on_conflict {
            OnConflict::Block => Self::Held(Reason::Conflict, why),
            OnConflict::Rework => Self::Conflicted(conflict, why),
        }
    }

    /// Returns the outcome of a task that `error` has stopped.
    ///
    /// The task is held with the reason that the error's code implies, or else with `otherwise`.
    pub fn of_error(error: &Error, otherwise: Reason) -> Self {
        if let (Code::Denied, Some(denied)) = (error.code, &error.denials) {
            return Self::Denied(error.in_full(), (**denied).clone());
        }
        if error.is_failed_fetch {
            return Self::FetchFailed(error.in_full());
        }
        let reason = match error.code {
            Code::Sync | Code::NoCommits | Code::Withdrawn => Reason::Sync,
            Code::Conflict => Reason::Conflict,
            _ => otherwise,
        };
        Self::Held(reason, error.in_full())
    }

    /// Returns the outcome of a patch set that only a person may ship.
    ///
    /// `why` is a clause such as "it deletes tests".
    pub fn needs_decision(patch_set: &PatchSetId, why: &str) -> Self {
        Self::Held(
            Reason::Decision,
            format!("{patch_set} waits for a decision, as {why}"),
        )
    }
}

/// What becomes of a task whose patch set is approved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhenApproved {
    /// It goes to the gate.
    Queue,
    /// It goes back to the MCP client that works on it, which asks for the merge with `gate_merge`.
    ReturnToClient,
}

impl WhenApproved {
    pub fn change(self) -> Change {
        match self {
            Self::Queue => Change::Ship,
            Self::ReturnToClient => Change::Release,
        }
    }
}

/// What an outcome, or a person's decision, does to its task.
#[derive(Debug, PartialEq, Eq)]
pub struct Transition {
    pub change: Change,
    /// What the task's next lease does with its work, if that changes.
    pub next_step: Option<Step>,
    /// Whether the task gets its full number of attempts again.
    pub renews_attempts: bool,
    /// The lock file that keeps the task from landing, if it is held for one.
    pub blocking_lock_file: Option<PathBuf>,
    /// The denials that the task waits for, if it is held for any.
    pub denied: Option<JobDenials>,
    /// Whether the task is held until a fetch works.
    pub waits_for_fetch: bool,
    /// One line for the task's log and for the user. It may be empty.
    pub detail: String,
}

/// Returns what `outcome` does to `task`.
pub fn transition(
    outcome: &TaskOutcome,
    task: &Task,
    config: &Config,
    when_approved: WhenApproved,
) -> Transition {
    let keeping_step = |change, detail: &str| Transition {
        change,
        next_step: None,
        renews_attempts: false,
        blocking_lock_file: None,
        denied: None,
        waits_for_fetch: false,
        detail: detail.into(),
    };
    match outcome {
        TaskOutcome::Approved(_) => keeping_step(when_approved.change(), ""),
        TaskOutcome::Rejected(judgement) => keeping_step(
            Change::Close(Resolution::Rejected),
            headline(&judgement.why),
        ),
        TaskOutcome::SentBack(sent_back) => Transition {
            change: after_sending_back(
                sent_back,
                &task.kind,
                attempts_used(task),
                config.run.attempts.get(),
            ),
            next_step: Some(match config.gate.on_conflict {
                OnConflict::Rework => Step::Rework,
                OnConflict::Block => Step::Work,
            }),
            renews_attempts: false,
            blocking_lock_file: None,
            denied: None,
            waits_for_fetch: false,
            detail: sent_back.summary.clone(),
        },
        TaskOutcome::Conflicted(conflict, why) => Transition {
            next_step: Some(Step::Rework),
            ..keeping_step(after_conflict(conflict, task.conflict_count, why), why)
        },
        TaskOutcome::Requeued(why) => keeping_step(Change::Ship, why),
        TaskOutcome::TestFails(_) => Transition {
            change: Change::Release,
            next_step: Some(Step::Rework),
            renews_attempts: true,
            blocking_lock_file: None,
            denied: None,
            waits_for_fetch: false,
            detail: "the test fails without a fix, as it should".into(),
        },
        // The work is not to blame, so it is only checked again once the target may have been fixed.
        TaskOutcome::TargetFails(why) => Transition {
            change: Change::Hold(Reason::Target, why.clone()),
            next_step: Some(Step::Check),
            renews_attempts: false,
            blocking_lock_file: None,
            denied: None,
            waits_for_fetch: false,
            detail: String::new(),
        },
        TaskOutcome::FetchFailed(why) => Transition {
            waits_for_fetch: true,
            ..keeping_step(Change::Hold(Reason::Sync, why.clone()), "")
        },
        TaskOutcome::BlockedByCheckout(obstacle) => Transition {
            blocking_lock_file: obstacle.lock_file().map(PathBuf::from),
            ..keeping_step(Change::Hold(Reason::Checkout, obstacle.to_string()), "")
        },
        // The task's next step stays, so work that is finished needs no worker again.
        TaskOutcome::Denied(why, denied) => Transition {
            denied: Some(denied.clone()),
            ..keeping_step(Change::Hold(Reason::Denied, why.clone()), "")
        },
        TaskOutcome::Held(reason, why) => keeping_step(Change::Hold(*reason, why.clone()), ""),
        TaskOutcome::Released(why) => keeping_step(Change::Release, why),
        TaskOutcome::ProviderFailed(failure) => {
            keeping_step(Change::Release, &crate::text::plain(&failure.to_string()))
        }
        TaskOutcome::Done(why) | TaskOutcome::AlreadyOnTarget(why) => {
            keeping_step(Change::Close(Resolution::Done), why)
        }
    }
}

/// Tells whether another worker may try the task before a person has to look at it.
pub fn has_attempts_left(task: &Task, config: &Config) -> bool {
    attempts_used(task) < config.run.attempts.get()
}

/// Counts the attempts since a person last gave the task a full set.
fn attempts_used(task: &Task) -> u32 {
    task.attempts - task.attempts_before
}

/// Releases a task to be reworked, or holds it if it has had too many `earlier` conflicts.
fn after_conflict(conflict: &Conflict, earlier: u32, why: &str) -> Change {
    if !conflict.is_finished || earlier < MAX_CONFLICTS {
        return Change::Release;
    }
    Change::Hold(
        Reason::Conflict,
        format!("after {earlier} earlier conflicts, {why}"),
    )
}

/// Releases a task for another attempt, or holds it if it has `used` all that are `allowed`.
fn after_sending_back(sent_back: &SentBack, kind: &TaskKind, used: u32, allowed: u32) -> Change {
    let reason = sent_back.reason;
    let why = &sent_back.judgement.why;
    // A shell command cannot read why it was sent back, and would do the same again.
    if matches!(kind, TaskKind::Exec(_)) {
        return Change::Hold(reason, why.clone());
    }
    if used < allowed {
        return Change::Release;
    }
    Change::Hold(
        reason,
        format!("after {}, {why}", count(used as usize, "attempt")),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change_after(reason: Reason, kind: TaskKind, used: u32) -> Change {
        let TaskOutcome::SentBack(sent_back) =
            TaskOutcome::sent_back(&PatchSetId::new("ps-1"), reason, "it failed".into())
        else {
            unreachable!()
        };
        after_sending_back(&sent_back, &kind, used, 3)
    }

    #[test]
    fn a_task_goes_back_to_a_worker_until_its_attempts_are_used_up() {
        assert_eq!(
            change_after(Reason::Checks, TaskKind::Implement, 2),
            Change::Release
        );
        assert_eq!(
            change_after(Reason::Checks, TaskKind::Implement, 3),
            Change::Hold(Reason::Checks, "after 3 attempts, it failed".into())
        );
    }

    #[test]
    fn a_shell_command_that_is_sent_back_does_not_run_again() {
        let command = || TaskKind::Exec("make".into());
        assert_eq!(
            change_after(Reason::Checks, command(), 1),
            Change::Hold(Reason::Checks, "it failed".into())
        );
    }

    #[test]
    fn a_failed_fetch_is_not_recognised_by_its_words() {
        let fetch = Error::failed_fetch("`origin`", &Error::failed(Code::Sync, "it is down"));
        let same_words = Error::failed(Code::Sync, &fetch.message);
        let reworded = Error {
            message: "reworded".into(),
            ..fetch
        };
        assert_eq!(
            TaskOutcome::of_error(&reworded, Reason::Setup),
            TaskOutcome::FetchFailed("reworded".into())
        );
        assert_eq!(
            TaskOutcome::of_error(&same_words, Reason::Setup),
            TaskOutcome::Held(Reason::Sync, same_words.message)
        );
    }

    fn conflict() -> Conflict {
        Conflict {
            patch_set: PatchSetId::new("ps-1"),
            reserved_files: ["a".into()].into(),
            is_finished: true,
        }
    }

    #[test]
    fn conflicts_have_a_limit_of_their_own() {
        assert_eq!(after_conflict(&conflict(), 4, "why"), Change::Release);
        assert_eq!(
            after_conflict(&conflict(), 5, "why"),
            Change::Hold(Reason::Conflict, "after 5 earlier conflicts, why".into())
        );
    }

    #[test]
    fn a_conflict_waits_for_a_person_unless_rework_is_on() {
        let conflict = |setting| TaskOutcome::conflict(conflict(), setting, "why".into());
        assert_eq!(
            conflict(OnConflict::Block),
            TaskOutcome::Held(Reason::Conflict, "why".into())
        );
        assert!(matches!(
            conflict(OnConflict::Rework),
            TaskOutcome::Conflicted(..)
        ));
    }
}
