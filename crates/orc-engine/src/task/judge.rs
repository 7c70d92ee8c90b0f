//! Judges a patch set: screens it, verifies it, and decides on it or hands the decision to a reviewer or a person.

use orc_exec::checks::Subject;
use orc_git::Signature;
use orc_model::config::{Approval, Autonomy};
use orc_model::error::Result;
use orc_model::names::PatchSetId;
use orc_model::outcome::{Judgement, TaskOutcome};
use orc_model::policy::Verdict;
use orc_model::records::PatchSet;
use orc_model::task::Reason;
use orc_model::task_kind::TaskKind;
use orc_sys::progress::Stage;

use super::context::{StartPoint, TaskRun};
use super::screen::{self, Screened};
use super::{regression, review};
use crate::screening::{self, Problem, problems};
use crate::verify::{self, Reuse};

pub(super) fn judge(
    run: &TaskRun,
    patch_set: &PatchSet,
    start: &StartPoint,
) -> Result<TaskOutcome> {
    let autonomy = autonomy_for(run, patch_set)?;
    if autonomy >= Autonomy::L2 {
        run.watch.stage(Stage::Checks);
    }
    let Screened {
        patch_set,
        message,
        mut problems,
    } = screen::screen(run, patch_set, start, autonomy)?;
    if let Some(sent_back) = screen::send_back_for_new_problems(run, &patch_set, &problems)? {
        return Ok(sent_back);
    }
    problems.retain(|problem| problem.needs_person);
    if autonomy < Autonomy::L2 {
        return Ok(TaskOutcome::Held(
            Reason::Decision,
            proposal_waits(&patch_set.id, &problems),
        ));
    }
    let message = message.unwrap_or_else(|| patch_set.commit_message(run.task));
    if let Some(outcome) = run_checks(run, &patch_set, &message, start, &problems)? {
        return Ok(outcome);
    }
    if !problems.is_empty() {
        return Ok(TaskOutcome::Held(
            Reason::Decision,
            screening::waits_for_problems(&patch_set.id, &problems),
        ));
    }
    decide(run, &patch_set, start, autonomy)
}

/// The level at which the work was done holds for it, whichever run comes to judge it.
fn autonomy_for(run: &TaskRun, patch_set: &PatchSet) -> Result<Autonomy> {
    let Some(id) = &patch_set.attempt else {
        return Ok(run.autonomy);
    };
    Ok(run
        .ws
        .store
        .read(|db| db.attempt(id))?
        .autonomy
        .min(run.autonomy))
}

/// Runs the checks. Returns `None` if they have passed, so that the patch set can go on to its decision.
fn run_checks(
    run: &TaskRun,
    patch_set: &PatchSet,
    message: &str,
    start: &StartPoint,
    problems: &[Problem],
) -> Result<Option<TaskOutcome>> {
    let (ws, repo) = (run.ws, start.repo());
    // The checks see the commit as it will land, so that the gate can reuse their pass if the target has not moved.
    let tree = repo.git.tree_of(&patch_set.head)?;
    let commit = repo.commit(&tree, &[&patch_set.base], message, Signature::UserUnsigned)?;
    let subject = Subject::change(
        repo,
        &start.target.base,
        &patch_set.base,
        &commit,
        &start.needs,
    );
    let reuse = if run.is_for_client() {
        Reuse::Any
    } else {
        Reuse::Passes
    };
    let checks = verify::verify(ws, &subject, reuse, run.watch)?;
    ws.store.write(|db| db.attach_checks(patch_set, &checks))?;

    match &run.task.kind {
        TaskKind::WriteTest => {
            return Ok(Some(regression::judge_test(
                run, patch_set, start, &subject, &checks,
            )?));
        }
        TaskKind::PassTest { base, head }
            if !regression::keeps_test(repo, base, head, patch_set)? =>
        {
            let why = "the regression test has been changed or removed; put it back as it was, and fix the fault";
            return Ok(Some(TaskOutcome::sent_back(
                &patch_set.id,
                Reason::Checks,
                why.into(),
            )));
        }
        _ => {}
    }
    let Some(failed) = checks.failure() else {
        return Ok(None);
    };
    // A task that is to fix a failure is there because the target fails.
    let is_fix = matches!(run.task.kind, TaskKind::Fix { .. });
    if !is_fix && verify::target_fails(ws, &subject, &checks, run.watch)? {
        return Ok(Some(verify::target_failure(&start.target, failed, "")));
    }
    let why = failed.describe("") + &list_as_addition(problems);
    Ok(Some(TaskOutcome::sent_back(
        &patch_set.id,
        Reason::Checks,
        why,
    )))
}

/// Decides on a patch set whose checks have passed.
fn decide(
    run: &TaskRun,
    patch_set: &PatchSet,
    start: &StartPoint,
    autonomy: Autonomy,
) -> Result<TaskOutcome> {
    let repo = start.repo();
    let changes = repo.git.changes(&patch_set.base, &patch_set.head)?;
    if let Some(why) = screening::needs_person(repo, &changes, autonomy)? {
        return Ok(TaskOutcome::needs_decision(&patch_set.id, &why));
    }
    if run.is_for_client()
        && let Some(why) = persons_objection(run)?
    {
        return Ok(TaskOutcome::needs_decision(&patch_set.id, &why));
    }
    if repo
        .settings
        .gates
        .iter()
        .any(|gate| gate.approval == Approval::Agent)
    {
        return review::review(run, patch_set, start);
    }
    Ok(TaskOutcome::Approved(Judgement::by_orc(
        &patch_set.id,
        "the checks passed",
    )))
}

/// A client picks what it submits, so any edit would otherwise get it past a person who had sent its work back.
fn persons_objection(run: &TaskRun) -> Result<Option<String>> {
    let decisions = run.ws.store.read(|db| db.decisions(&run.task.id))?;
    match decisions.iter().rfind(|decision| decision.by_person) {
        Some(last) if last.verdict != Verdict::Ship => Ok(Some(format!(
            "{} sent {} back",
            last.author, last.patch_set
        ))),
        _ => Ok(None),
    }
}

/// Says why a patch set that was made at L1 waits.
pub fn proposal_waits(id: &PatchSetId, problems: &[Problem]) -> String {
    format!(
        "{id} is a proposal, which has been neither applied nor checked{}",
        list_as_addition(problems)
    )
}

/// Lists the problems, if there are any, to follow another reason.
fn list_as_addition(problems: &[Problem]) -> String {
    if problems.is_empty() {
        return String::new();
    }
    format!(
        "\nIt also has what should not be committed:\n{}",
        problems::list(problems)
    )
}
