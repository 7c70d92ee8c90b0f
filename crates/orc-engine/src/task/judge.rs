//! Judges a patch set: screens it, verifies it, and decides on it or hands the decision to a
//! reviewer or a person.

use orc_exec::checks::Subject;
use orc_model::config::{Approval, Autonomy};
use orc_model::error::Result;
use orc_model::evidence::Ruling;
use orc_model::names::PatchSetId;
use orc_model::outcome::{Judgement, TaskOutcome};
use orc_model::policy::Verdict;
use orc_model::records::PatchSet;
use orc_model::task::Reason;
use orc_model::task_kind::TaskKind;
use orc_sys::progress::Stage;

use super::context::{StartPoint, StepResult, TaskRun};
use super::screen::{self, Screened};
use super::{regression, review, test_changes};
use crate::blame::{self, Blame};
use crate::evidence::Gathered;
use crate::screening::{self, Problem, problems};
use crate::verify::{self, Reuse};

/// Screens a patch set, runs its checks, and returns what becomes of its task: it is sent back,
/// approved, rejected, or held for a person. A proposal that was made below L2 is held without any
/// check.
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
    let patch_set = match run_checks(run, patch_set, &message, start, &problems)? {
        StepResult::PatchSet(passed) => passed,
        StepResult::Outcome(outcome) => return Ok(outcome),
    };

    let ruling = test_changes::ruling(run.ws, run.task, &patch_set)?;
    if let Ruling::SendBack(findings) = &ruling
        && !run.is_for_user()
    {
        let why = Ruling::explain_to_worker(findings, &start.target.branch);
        let why = why + &list_as_addition(&problems);
        return Ok(TaskOutcome::sent_back(&patch_set.id, Reason::Checks, why));
    }
    let changed_tests = match (&ruling, &patch_set.evidence) {
        (Ruling::NeedsReview | Ruling::SendBack(_), Some(evidence)) => {
            Some(evidence.why_it_waits())
        }
        _ => None,
    };
    if !problems.is_empty() {
        let why = screening::waits_for_problems(&patch_set.id, &problems);
        return Ok(TaskOutcome::Held(
            Reason::Decision,
            with_changed_tests(why, changed_tests),
        ));
    }
    if run.is_for_user() {
        return decide_for_user(run, &patch_set, start, changed_tests);
    }
    decide(run, &patch_set, start, autonomy, changed_tests)
}

/// Returns the lower of this run's autonomy and that of the attempt which made the patch set. The
/// level at which the work was done holds for it, whichever run comes to judge it.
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

/// Runs the checks. If they pass, returns the patch set with its evidence, to go on to its
/// decision.
fn run_checks(
    run: &TaskRun,
    patch_set: PatchSet,
    message: &str,
    start: &StartPoint,
    problems: &[Problem],
) -> Result<StepResult> {
    let (ws, repo) = (run.ws, start.repo());
    let subject = Subject::patch_set(repo, &start.target.base, &patch_set, message, &start.needs)?;
    let reuse = if run.is_for_client() {
        Reuse::Any
    } else {
        Reuse::Passes
    };
    let target = &start.target;
    let Gathered {
        run: checks,
        evidence,
    } = test_changes::check_patch_set(ws, &patch_set, &subject, &target.branch, reuse, run.watch)?;
    let send_back = |why| {
        let outcome = TaskOutcome::sent_back(&patch_set.id, Reason::Checks, why);
        Ok(StepResult::Outcome(outcome))
    };

    // A regression test that fails of a denial does not show the fault.
    if let Some(error) = blame::denied_error(ws, &subject, &checks, "", run.watch)? {
        return Ok(StepResult::Outcome(TaskOutcome::of_error(
            &error,
            Reason::Denied,
        )));
    }
    // The user writes the regression test and its fix in one go.
    if run.task.kind == TaskKind::WriteTest && !run.is_for_user() {
        let outcome = regression::judge_test(run, &patch_set, start, &subject, &checks)?;
        return Ok(StepResult::Outcome(outcome));
    }
    if let Some(why) = regression::objection_to_fix(run, &patch_set, &subject, &checks)? {
        return send_back(why);
    }
    let Some(failed) = checks.failure() else {
        return Ok(StepResult::PatchSet(Box::new(PatchSet {
            evidence,
            ..patch_set
        })));
    };
    // A task that is to fix a failure is there because the target fails.
    let mut why = failed.describe("");
    if !matches!(run.task.kind, TaskKind::Fix { .. }) {
        match blame::of_failure(ws, &subject, &checks, run.watch)? {
            Blame::Change => {}
            Blame::Sandbox(failed, denied) => {
                let error = failed.denied_error("", denied);
                return Ok(StepResult::Outcome(TaskOutcome::of_error(
                    &error,
                    Reason::Denied,
                )));
            }
            Blame::Target => {
                match blame::why_task_must_fix(ws, run.task, target, &patch_set.base, run.watch)? {
                    Some(reason) => why += &reason,
                    None => {
                        return Ok(StepResult::Outcome(verify::target_failure(
                            target, failed, "",
                        )));
                    }
                }
            }
        }
    }
    send_back(why + &list_as_addition(problems))
}

/// Decides on a patch set whose checks have passed. `changed_tests` describes the changes to tests
/// that its worker has declared, if a reviewer has to see any.
fn decide(
    run: &TaskRun,
    patch_set: &PatchSet,
    start: &StartPoint,
    autonomy: Autonomy,
    changed_tests: Option<String>,
) -> Result<TaskOutcome> {
    let repo = start.repo();
    let changes = repo.git.changes(&patch_set.base, &patch_set.head)?;
    let mut objection = screening::needs_person(repo, run.task, patch_set, &changes, autonomy)?;
    if objection.is_none() && run.is_for_client() {
        objection = persons_objection(run)?;
    }
    if let Some(why) = objection {
        let why = with_changed_tests(why, changed_tests);
        return Ok(TaskOutcome::needs_decision(&patch_set.id, &why));
    }

    let gates = &repo.settings.gates;
    let reviews_everything = gates.iter().any(|gate| gate.approval == Approval::Agent);
    if reviews_everything || (changed_tests.is_some() && run.ws.config.has_reviewer()) {
        return review::review(run, patch_set, start);
    }
    Ok(match changed_tests {
        Some(why) => TaskOutcome::needs_decision(&patch_set.id, &why),
        None => TaskOutcome::Approved(Judgement::by_orc(&patch_set.id, "the checks passed")),
    })
}

/// Decides on the user's own patch set, whose checks have passed.
///
/// Submitting it is a person's approval, so no reviewer is asked. Protected paths and changed tests
/// still need a decision, because they may come from a worker's earlier work that the user has not
/// read.
fn decide_for_user(
    run: &TaskRun,
    patch_set: &PatchSet,
    start: &StartPoint,
    changed_tests: Option<String>,
) -> Result<TaskOutcome> {
    let repo = start.repo();
    let changes = repo.git.changes(&patch_set.base, &patch_set.head)?;
    let objection = match screening::sensitive_change(repo, run.task, patch_set, &changes)? {
        Some(why) => Some(with_changed_tests(why, changed_tests)),
        None => changed_tests,
    };
    Ok(match objection {
        Some(why) => TaskOutcome::needs_decision(&patch_set.id, &why),
        None => TaskOutcome::Approved(Judgement {
            patch_set: patch_set.id.clone(),
            author: run.ws.host().user(),
            why: "orc task submit".into(),
        }),
    })
}

/// Adds the changed tests to another reason to wait, since one decision settles both.
fn with_changed_tests(why: String, changed_tests: Option<String>) -> String {
    match changed_tests {
        Some(changed_tests) => format!("{why}\nAlso, {changed_tests}"),
        None => why,
    }
}

/// Returns why a client's patch set needs a person, if the last person to decide on its task did
/// not ship it. A client picks what it submits, so any edit would otherwise get it past that
/// person.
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
