//! Has a read-only agent decide on a patch set whose checks have passed.

use orc_exec::agent::{Agent, Assignment};
use orc_exec::tree::{Access, Purpose, Slot, TreeSpec};
use orc_model::config::Autonomy;
use orc_model::error::Result;
use orc_model::names::Branch;
use orc_model::outcome::{Judgement, SentBack, TaskOutcome};
use orc_model::policy::Verdict;
use orc_model::records::{Outcome, PatchSet, Role};
use orc_model::review::{self, Request};
use orc_model::roles;
use orc_model::task::Reason;
use orc_model::text::{headline, plain};
use orc_store::NewAttempt;
use orc_sys::process::End;
use orc_sys::progress::Stage;

use super::assignment;
use super::context::{StartPoint, TaskRun};
use crate::agents::budget::Budget;
use crate::agents::{AgentEnd, AgentRun, Finished, LocalJob};

/// Has the reviewing agent judge the patch set, and returns its verdict as the task's outcome. An
/// interrupted review releases the task, and one with no clear answer leaves the decision to a
/// person.
pub(super) fn review(
    run: &TaskRun,
    patch_set: &PatchSet,
    start: &StartPoint,
) -> Result<TaskOutcome> {
    let ws = run.ws;
    let agent = Agent::installed(&ws.config, ws.host(), ws.root(), ws.config.reviewer())?;
    if Budget::of(ws)?.exhausted().is_some() {
        return Ok(TaskOutcome::Released("the budget is used up".into()));
    }
    let finished = ask(run, &agent, patch_set, start)?;
    ws.require_current_config()?;

    if let Some((verdict, why)) = verdict(&finished) {
        let judgement = Judgement {
            patch_set: patch_set.id.clone(),
            author: format!("reviewer {}", agent.name),
            why,
        };
        return Ok(outcome_of(verdict, judgement));
    }
    if let AgentEnd::Provider(failure) = finished.end {
        return Ok(TaskOutcome::ProviderFailed(failure));
    }
    if finished.end == AgentEnd::Cancelled || Budget::of(ws)?.exhausted().is_some() {
        return Ok(TaskOutcome::Released("the review was interrupted".into()));
    }
    let why = format!(
        "the reviewer gave no clear answer\n{}",
        finished.last_output
    );
    Ok(TaskOutcome::needs_decision(&patch_set.id, &why))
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

fn verdict(finished: &Finished) -> Option<(Verdict, String)> {
    if !matches!(finished.end, AgentEnd::Finished(_)) {
        return None;
    }
    let (verdict, why) = review::verdict(&finished.report.marker)?;
    Some((verdict, plain(why)))
}

/// Runs the reviewer in a read-only tree of the patch set, and records that as an attempt of the
/// task.
fn ask(run: &TaskRun, agent: &Agent, patch_set: &PatchSet, start: &StartPoint) -> Result<Finished> {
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

    let owner = ws.owner()?;
    let attempt = ws.store.write(|db| {
        db.begin_attempt(&NewAttempt {
            task: &db.task(&run.task.id)?,
            owner,
            agent: &agent.name,
            role: Role::Reviewer,
            autonomy: Autonomy::L1,
            place: None,
        })
    })?;
    let agent_run = AgentRun {
        agent,
        attempt: &attempt,
        assignment: &assignment,
        trees: &[(repo, patch_set.head.clone())],
        used_before: Default::default(),
    };
    let finished = agent_run.run_here(ws, LocalJob::read_only(&slot, program), run.watch);
    let outcome = match &finished {
        Ok(finished) if verdict(finished).is_some() => Outcome::Ok,
        Ok(Finished {
            end: AgentEnd::Provider(_),
            ..
        }) => Outcome::Interrupted,
        Ok(Finished {
            process: End::Exited(_),
            ..
        }) => Outcome::Malformed,
        _ => Outcome::Interrupted,
    };
    ws.store.write(|db| db.end_attempt(&attempt, outcome, ""))?;
    finished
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
