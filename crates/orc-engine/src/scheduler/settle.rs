//! Applies an outcome to its task: the decision, the new state and the event are written in one transaction.

use orc_model::config::Config;
use orc_model::error::Result;
use orc_model::names::TaskId;
use orc_model::outcome::{self, FailingTest, Judgement, TaskOutcome};
use orc_model::policy::Verdict;
use orc_model::records::Task;
use orc_model::task::Change;
use orc_model::task_kind::TaskKind;
use orc_store::{Author, Db};

/// What becomes of a patch set that is approved.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WhenApproved {
    Queue,
    /// An MCP client asks for the merge itself.
    ReturnToClient,
}

/// A task after an outcome has been applied.
pub(super) struct Settled {
    pub task: Task,
    /// One line for the user, if there is more to say than the state.
    pub detail: Option<String>,
}

pub(super) fn apply(
    db: &Db,
    config: &Config,
    id: &TaskId,
    outcome: &TaskOutcome,
    when_approved: WhenApproved,
) -> Result<Settled> {
    match outcome {
        TaskOutcome::Approved(judgement) => record_decision(db, Verdict::Ship, judgement)?,
        TaskOutcome::Rejected(judgement) => record_decision(db, Verdict::Reject, judgement)?,
        TaskOutcome::SentBack(sent_back) => {
            if !sent_back.new_problems.is_empty() {
                db.update_findings(id, |findings| {
                    findings.reported.extend_from_slice(&sent_back.new_problems)
                })?;
            }
            record_decision(db, Verdict::Iterate, &sent_back.judgement)?;
        }
        TaskOutcome::TestFails(test) => hand_over_to_fixer(db, id, test)?,
        // These change only the task's state.
        TaskOutcome::TargetFails(_)
        | TaskOutcome::Held(..)
        | TaskOutcome::Released(_)
        | TaskOutcome::ProviderFailed(_)
        | TaskOutcome::Done(_)
        | TaskOutcome::AlreadyOnTarget(_) => {}
    }
    let mut transition = outcome::transition(outcome, &db.task(id)?, config);
    if transition.change == Change::Ship && when_approved == WhenApproved::ReturnToClient {
        transition.change = Change::Release;
    }
    if let Some(step) = transition.next_step {
        db.set_next_step(id, step)?;
    }
    let task = db.change(id, &transition.change, &transition.detail)?;
    if let TaskOutcome::AlreadyOnTarget(_) = outcome {
        db.mark_already_on_target(id)?;
    }
    Ok(Settled {
        task,
        detail: Some(transition.detail).filter(|detail| !detail.is_empty()),
    })
}

fn record_decision(db: &Db, verdict: Verdict, judgement: &Judgement) -> Result<()> {
    let patch_set = db.patch_set(&judgement.patch_set)?;
    db.decide(
        &patch_set,
        verdict,
        Author::Program(&judgement.author),
        &judgement.why,
    )?;
    Ok(())
}

/// Turns a task whose regression test fails into the task of making that test pass.
fn hand_over_to_fixer(db: &Db, id: &TaskId, test: &FailingTest) -> Result<()> {
    db.set_kind(
        id,
        &TaskKind::PassTest {
            base: test.base.clone(),
            head: test.head.clone(),
        },
    )?;
    db.event(
        id,
        orc_model::records::EventKind::Red,
        &format!(
            "{} fails on {}, as it should",
            test.patch_set,
            test.base.short()
        ),
    )?;
    db.note(id, "orc", &test.note)?;
    db.renew_attempts(id)
}
