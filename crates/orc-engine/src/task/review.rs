//! Has a read-only agent decide on a patch set whose checks have passed.

use orc_exec::agent::{Agent, Assignment};
use orc_exec::tree::{Access, Purpose, Slot, TreeSpec};
use orc_model::error::{Code, Error, Result};
use orc_model::marker::Marker;
use orc_model::names::Branch;
use orc_model::outcome::{Judgement, SentBack, TaskOutcome};
use orc_model::policy::Verdict;
use orc_model::records::{PatchSet, Role};
use orc_model::review::{self, Request};
use orc_model::roles;
use orc_model::task::Reason;
use orc_model::text::{headline, plain};
use orc_sys::progress::Stage;

use super::assignment;
use super::context::{StartPoint, TaskRun};
use crate::agents::availability::{Choice, Wanted};
use crate::agents::budget::Budget;
use crate::agents::{AgentEnd, Finished, LocalJob, ReadOnlyAttempt, ReadOnlyEnd};

/// Has the reviewing agent judge the patch set, and returns its verdict as the task's outcome. An
/// interrupted review releases the task, and one with no clear answer leaves the decision to a
/// person.
pub(super) fn review(
    run: &TaskRun,
    patch_set: &PatchSet,
    start: &StartPoint,
) -> Result<TaskOutcome> {
    let (ws, availability) = (run.ws, run.availability);
    let wanted = Wanted::local(ws.config.reviewer());
    availability.set_unreviewed(&run.task.id, false);
    loop {
        let agent = match availability.choose(ws, &wanted)? {
            Choice::Use(agent) => agent,
            Choice::Wait(wait) => return put_off(run, Error::failed(Code::Reviewer, wait.why)),
            Choice::Unusable(reason) => return put_off(run, reason),
        };
        if Budget::of(ws)?.exhausted().is_some() {
            return Ok(TaskOutcome::Released("the budget is used up".into()));
        }
        availability.announce_fallback(&wanted, &agent, run.watch);
        let end = ask(run, &agent, patch_set, start)?;
        ws.require_current_config()?;

        match end {
            ReadOnlyEnd::Answered((verdict, why)) => {
                availability.record_answer(ws, &agent.name);
                let judgement = Judgement {
                    patch_set: patch_set.id.clone(),
                    author: format!("reviewer {}", agent.name),
                    why,
                };
                return Ok(outcome_of(verdict, judgement));
            }
            ReadOnlyEnd::ProviderFailed(failure) => {
                availability.record_failure(ws, &agent.name, &failure, run.watch);
                // A client is told, since no scheduler takes its task up again.
                let has_fallback = matches!(availability.choose(ws, &wanted)?, Choice::Use(_));
                if run.is_for_client() && !has_fallback {
                    return Ok(TaskOutcome::ProviderFailed(failure));
                }
            }
            ReadOnlyEnd::Unanswered { error, finished } => {
                if finished.end == AgentEnd::Cancelled || Budget::of(ws)?.exhausted().is_some() {
                    return Ok(TaskOutcome::Released("the review was interrupted".into()));
                }
                let why = format!("{}\n{}", error.message, finished.last_output);
                return Ok(TaskOutcome::needs_decision(&patch_set.id, &why));
            }
        }
    }
}

/// Releases a task that no agent can review now. The scheduler takes it up again once one can.
fn put_off(run: &TaskRun, reason: Error) -> Result<TaskOutcome> {
    if run.is_for_client() {
        return Err(reason);
    }
    run.availability.set_unreviewed(&run.task.id, true);
    Ok(TaskOutcome::Released(format!(
        "its review waits, as {reason}"
    )))
}

/// Turns the reviewer's verdict into the task's outcome. `iterate` sends the work back as a failed
/// check does.
fn outcome_of(verdict: Verdict, judgement: Judgement) -> TaskOutcome {
    match verdict {
        Verdict::Ship => TaskOutcome::Approved(judgement),
        Verdict::Reject => TaskOutcome::Rejected(judgement),
        Verdict::Iterate => TaskOutcome::SentBack(SentBack {
            summary: headline(&judgement.why).into(),
            judgement: Judgement {
                why: format!("the reviewer sent it back: {}", judgement.why),
                ..judgement
            },
            reason: Reason::Checks,
            new_problems: Vec::new(),
        }),
    }
}

/// Returns the reviewer's verdict with its reasons.
fn read_verdict(finished: &Finished) -> Result<(Verdict, String)> {
    if let AgentEnd::Finished(_) = finished.end
        && let Some((verdict, why)) = review::verdict(&finished.report.marker)
    {
        return Ok((verdict, plain(why)));
    }
    let why = match &finished.end {
        AgentEnd::Finished(Marker::Question { notes }) => format!("the reviewer asks: {notes}"),
        _ => "the reviewer gave no clear answer".into(),
    };
    Err(Error::failed(Code::Malformed, why))
}

/// Runs the reviewer in a read-only tree of the patch set, and records that as an attempt of the
/// task.
fn ask(
    run: &TaskRun,
    agent: &Agent,
    patch_set: &PatchSet,
    start: &StartPoint,
) -> Result<ReadOnlyEnd<(Verdict, String)>> {
    let (ws, repo) = (run.ws, start.repo());
    run.watch.stage(Stage::Review);
    let slot = Slot::take(ws.machine()?, &repo.name, Purpose::Review, None)?;
    slot.check_out(&TreeSpec {
        repo,
        commit: &patch_set.head,
        branch: &Branch::new("orc/candidate"),
        base: (&start.target.base, &patch_set.base),
        extra: None,
        needs: &start.needs,
    })?;
    let diff = repo.diff(&patch_set.base, &patch_set.head)?;
    let tree = slot.tree(&repo.name);
    let assignment = reviewer_assignment(run, patch_set, &tree.to_string_lossy(), &diff)?;
    let program = slot.program(repo, Vec::new(), Access::Read)?;

    let attempt = ReadOnlyAttempt {
        agent,
        task: &run.task.id,
        role: Role::Reviewer,
        assignment: &assignment,
        trees: &[(repo, patch_set.head.clone())],
    };
    let job = LocalJob::read_only(&slot, program);
    // The verdict is not stored here, because the scheduler records it as a decision.
    attempt.run(ws, job, run.watch, read_verdict, |_, _| Ok(()))
}

/// Returns the reviewer's variables and its prompt, which has the task, the evidence and the
/// `diff`.
fn reviewer_assignment(
    run: &TaskRun,
    patch_set: &PatchSet,
    tree: &str,
    diff: &[u8],
) -> Result<Assignment> {
    let request = Request {
        instructions: &assignment::instructions(run, roles::Role::Reviewer, tree)?,
        title: &run.task.title,
        description: &run.task.description,
        acceptance: &run.task.acceptance,
        questions: &run.ws.store.read(|db| db.questions(&run.task.id))?,
        contract: run.contract(),
        evidence: patch_set.evidence.as_ref(),
        diff: &String::from_utf8_lossy(diff),
    };
    Ok(assignment::with_prompt(
        run,
        roles::Role::Reviewer,
        run.task.attempts,
        request.render(),
    ))
}
