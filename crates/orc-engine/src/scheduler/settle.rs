//! Applies an outcome to its task: the decision, the new state and the event are written in one
//! transaction.

use orc_model::config::Config;
use orc_model::decision::Decider;
use orc_model::error::Result;
use orc_model::names::TaskId;
use orc_model::outcome::WhenApproved;
use orc_model::outcome::{self, FailingTest, TaskOutcome};
use orc_model::records::{EventKind, Task};
use orc_model::task::Change;
use orc_model::task_kind::TaskKind;
use orc_store::{Db, NewDecision};

/// A task after an outcome has been applied.
pub(super) struct Settled {
    pub task: Task,
    /// One line for the user, if there is more to say than the state.
    pub detail: Option<String>,
}

/// Changes the task as its `outcome` calls for, and records the decision if the outcome has one.
/// The caller makes sure, in the same transaction, that the outcome still applies.
pub(super) fn apply(
    db: &Db,
    config: &Config,
    id: &TaskId,
    outcome: &TaskOutcome,
    when_approved: WhenApproved,
) -> Result<Settled> {
    let is_taken = db.task(id)?.is_taken;
    let outcome = if is_taken {
        &outcome.for_taken_task()
    } else {
        outcome
    };
    if let TaskOutcome::SentBack(sent_back) = outcome
        && !sent_back.new_problems.is_empty()
    {
        db.update_findings(id, |findings| {
            findings.reported.extend_from_slice(&sent_back.new_problems)
        })?;
    }
    if let TaskOutcome::TestFails(test) = outcome {
        hand_over_to_fixer(db, id, test)?;
    }
    let transition = outcome::transition(outcome, &db.task(id)?, config, when_approved);
    if let Some((verdict, judgement)) = outcome.decision() {
        db.decide(&NewDecision {
            patch_set: &db.patch_set(&judgement.patch_set)?,
            verdict,
            decider: if is_taken {
                Decider::User(&judgement.author)
            } else {
                Decider::Program(&judgement.author)
            },
            why: &judgement.why,
            transition: Some(&transition),
        })?;
    } else {
        db.apply_transition(id, &transition)?;
    }
    if let TaskOutcome::Conflicted(conflict, _) = outcome
        && transition.change == Change::Release
    {
        db.record_conflict(id, conflict)?;
    }
    if let TaskOutcome::AlreadyOnTarget(_) = outcome {
        db.mark_already_on_target(id)?;
    }
    Ok(Settled {
        task: db.task(id)?,
        detail: Some(transition.detail).filter(|detail| !detail.is_empty()),
    })
}

/// Turns a task whose regression test fails into the task of making that test pass.
fn hand_over_to_fixer(db: &Db, id: &TaskId, test: &FailingTest) -> Result<()> {
    db.set_kind(
        id,
        &TaskKind::PassTest {
            base: test.base.clone(),
            head: test.head.clone(),
            tests: test.tests.clone(),
        },
    )?;
    db.event(
        id,
        EventKind::Red,
        &format!(
            "{} fails on {}, as it should",
            test.patch_set,
            test.base.short()
        ),
    )?;
    db.note(id, "orc", &test.note)
}
