//! Checks a patch set and decides on it, or hands the decision to a reviewer or a person.

use orc_exec::checks::Subject;
use orc_model::config::{Approval, Autonomy, OnConflict};
use orc_model::error::{Code, Error, Result};
use orc_model::names::PatchSetId;
use orc_model::policy::Verdict;
use orc_model::records::{CheckResult, PatchSet, Step, Task};
use orc_model::task::{Change, Reason};
use orc_model::task_kind::TaskKind;
use orc_model::text::{count, headline};
use orc_store::{Author, Db};
use orc_sys::progress::Stage;

use super::{StartPoint, TaskRun, regression};
use crate::screening::problems::{Problem, waits_for_problems};
use crate::screening::{needs_person, problems};
use crate::targets::Target;
use crate::verify;
use crate::verify::Reuse;
use crate::workspace::Workspace;

impl TaskRun<'_> {
    pub(super) fn judge(&self, patch_set: &PatchSet, ground: &StartPoint) -> Result<()> {
        let (ws, target, repo) = (self.ws, &ground.target, ground.target.repo);
        // The level under which the work was done holds for it, whichever run comes to judge it.
        let attempt = patch_set
            .attempt
            .as_ref()
            .map(|id| ws.store.read(|db| db.attempt(id)))
            .transpose()?;
        let autonomy = attempt.map_or(self.autonomy, |attempt| attempt.autonomy.min(self.autonomy));
        if autonomy >= Autonomy::L2 {
            self.watch.stage(Stage::Checks);
        }
        let (ref patch_set, mut problems) = self.screen(patch_set, ground, autonomy)?;
        if self.send_back_for(patch_set, &problems)? {
            return Ok(());
        }
        problems.retain(|problem| problem.needs_person);
        if autonomy < Autonomy::L2 {
            let why = proposal_waits(&patch_set.id, &problems);
            return self.settle(|_| Ok(Change::Hold(Reason::Decision, why)), "");
        }
        let subject =
            Subject::patch_set(repo, &target.base, self.task(), patch_set, &ground.needs)?;
        let run = verify::verify(
            ws,
            &subject,
            if self.for_client {
                Reuse::Any
            } else {
                Reuse::Passes
            },
            self.watch,
        )?;
        ws.store.write(|db| db.attach_checks(patch_set, &run))?;
        match &self.task().kind {
            TaskKind::WriteTest => return self.judge_test(patch_set, &subject, &run, target),
            TaskKind::PassTest { base, head }
                if !regression::has_test(repo, [base, head], patch_set)? =>
            {
                let why = "the regression test has been changed or removed; put it back as it was, and fix the fault";
                return self.settle(
                    |db| send_back(ws, db, patch_set, "orc", Reason::Checks, why),
                    why,
                );
            }
            _ => {}
        }
        if let Some(failed) = run.failure() {
            // A fixer is there because the target fails.
            if !matches!(self.task().kind, TaskKind::Fix { .. })
                && verify::target_fails(ws, &subject, &run, self.watch)?
            {
                return self.settle(
                    |db| hold_for_target(db, self.task(), target, failed, ""),
                    "",
                );
            }
            let mut why = failed.describe("");
            if !problems.is_empty() {
                why += &format!("\nAlso, {}", problems::report(&problems));
            }
            return self.settle(
                |db| send_back(ws, db, patch_set, "orc", Reason::Checks, &why),
                headline(&why),
            );
        }

        if !problems.is_empty() {
            let why = waits_for_problems(&patch_set.id, &problems);
            return self.settle(|_| Ok(Change::Hold(Reason::Decision, why)), "");
        }
        let by_policy = needs_person(
            repo,
            &repo.git.changes(&patch_set.base, &patch_set.head)?,
            autonomy,
        )?;
        if let Some(why) = by_policy.or(self.open_objection()?) {
            self.settle(
                |_| {
                    Ok(Change::Hold(
                        Reason::Decision,
                        format!("{} waits for a decision, as {why}", patch_set.id),
                    ))
                },
                "",
            )
        } else if repo
            .settings
            .gates
            .iter()
            .any(|gate| gate.approval == Approval::Agent)
        {
            self.review(patch_set, ground)
        } else {
            self.settle(
                |db| {
                    db.decide(
                        patch_set,
                        Verdict::Ship,
                        Author::Program("orc"),
                        "the checks passed",
                    )
                    .map(|_| Change::Ship)
                },
                "",
            )
        }
    }
}

/// Why a patch set that was made at L1 waits.
pub fn proposal_waits(id: &PatchSetId, problems: &[Problem]) -> String {
    let why = format!("{id} is a proposal, which has been neither applied nor checked");
    if problems.is_empty() {
        why
    } else {
        format!("{why}, and {}", problems::report(problems))
    }
}

/// Decides `iterate`. The task goes to another attempt if it has one left, and is otherwise held for `reason`.
pub fn send_back(
    ws: &Workspace,
    db: &Db,
    patch_set: &PatchSet,
    by: &str,
    reason: Reason,
    why: &str,
) -> Result<Change> {
    let id = patch_set
        .task
        .as_ref()
        .ok_or_else(|| Error::failed(Code::Store, format!("{} has no task", patch_set.id)))?;
    db.decide(patch_set, Verdict::Iterate, Author::Program(by), why)?;
    db.set_next_step(
        id,
        if ws.config.gate.on_conflict == OnConflict::Rework {
            Step::Rework
        } else {
            Step::Work
        },
    )?;
    let task = db.task(id)?;
    let used = task.attempts - task.attempts_before;
    // A command cannot read why it was sent back, and would do the same again.
    Ok(
        if matches!(task.kind, TaskKind::Exec(_)) && reason != Reason::Conflict {
            Change::Hold(reason, why.into())
        } else if has_attempts_left(ws, &task) {
            Change::Release
        } else {
            Change::Hold(
                reason,
                format!("after {}, {why}", count(used as usize, "attempt")),
            )
        },
    )
}

pub(super) fn has_attempts_left(ws: &Workspace, task: &Task) -> bool {
    task.attempts - task.attempts_before < ws.config.run.attempts.get()
}

/// Sets the task's work aside, unblamed, to be checked again when the target may have been mended.
pub fn hold_for_target(
    db: &Db,
    task: &Task,
    target: &Target,
    failed: &CheckResult,
    place: &str,
) -> Result<Change> {
    db.set_next_step(&task.id, Step::Check)?;
    let Target { branch, base, .. } = target;
    let place = if place.is_empty() {
        format!(" on `{branch}`")
    } else {
        place.into()
    };
    let mut why = failed.describe(&format!("{place} already, without this task's change"));
    if branch != base {
        why += &format!(
            "\nhint: mend it in the flow's worktree; if `{base}` has the fix, merge `{base}` there"
        );
    }
    Ok(Change::Hold(Reason::Target, why))
}
