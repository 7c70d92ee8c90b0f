//! Checks a patch set and decides on it, or hands the decision to a reviewer or a person.

use std::path::Path;

use orc_model::config::{Approval, Autonomy, OnConflict};
use orc_model::duty::Duty;
use orc_model::names::PatchSetId;
use orc_model::policy::{self, Facts, Verdict};
use orc_model::task::{Change, Reason};
use orc_model::text::{count, headline};

use super::problems::{self, Problem, waits_for_problems};
use super::{Ground, Leased, regression};
use crate::checks::{self, Reuse, Subject};
use crate::error::{Error, Result};
use crate::git::{Changed, Repo};
use crate::progress::Stage;
use crate::records::{CheckResult, PatchSet, Step, Task};
use crate::store::{Author, Db};
use crate::sync::Target;
use crate::workspace::Workspace;

impl Leased<'_> {
    pub(super) fn judge(&self, patch_set: &PatchSet, ground: &Ground) -> Result<()> {
        let (ws, target, repo) = (self.ws, &ground.target, ground.target.repo);
        // The level under which the work was done holds for it, whichever run comes to judge it.
        let attempt = patch_set.attempt.as_ref().map(|id| ws.store.read(|db| db.attempt(id))).transpose()?;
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
        let subject = Subject::patch_set(repo, &target.base, self.task(), patch_set, &ground.needs)?;
        let run = checks::verify(ws, &subject, if self.for_client { Reuse::Any } else { Reuse::Passes }, self.watch)?;
        ws.store.write(|db| db.attach_checks(patch_set, &run))?;
        match &self.task().duty {
            Duty::WriteTest => return self.judge_test(patch_set, &subject, &run, target),
            Duty::PassTest { base, head } if !regression::has_test(repo, [base, head], patch_set)? => {
                let why = "the regression test has been changed or removed; put it back as it was, and fix the fault";
                return self.settle(|db| send_back(ws, db, patch_set, "orc", Reason::Checks, why), why);
            }
            _ => {}
        }
        if let Some(failed) = run.failure() {
            // A fixer is there because the target fails.
            if !matches!(self.task().duty, Duty::Fix { .. }) && checks::target_fails(ws, &subject, &run, self.watch)? {
                return self.settle(|db| hold_for_target(db, self.task(), target, failed, ""), "");
            }
            let mut why = failed.describe("");
            if !problems.is_empty() {
                why += &format!("\nAlso, {}", problems::report(&problems));
            }
            return self.settle(|db| send_back(ws, db, patch_set, "orc", Reason::Checks, &why), headline(&why));
        }

        if !problems.is_empty() {
            let why = waits_for_problems(&patch_set.id, &problems);
            return self.settle(|_| Ok(Change::Hold(Reason::Decision, why)), "");
        }
        let by_policy = needs_person(repo, &repo.git.changes(&patch_set.base, &patch_set.head)?, autonomy)?;
        if let Some(why) = by_policy.or(self.open_objection()?) {
            self.settle(
                |_| Ok(Change::Hold(Reason::Decision, format!("{} waits for a decision, as {why}", patch_set.id))),
                "",
            )
        } else if repo.settings.gates.iter().any(|gate| gate.approval == Approval::Agent) {
            self.review(patch_set, ground)
        } else {
            self.settle(
                |db| {
                    db.decide(patch_set, Verdict::Ship, Author::Program("orc"), "the checks passed")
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
    if problems.is_empty() { why } else { format!("{why}, and {}", problems::report(problems)) }
}

/// Why only a person may ship these changes, if that is so.
pub fn needs_person(repo: &Repo, changes: &[Changed], autonomy: Autonomy) -> Result<Option<String>> {
    let name = |path: &Path| path.to_string_lossy().into_owned();
    let those = |which: &dyn Fn(&Changed) -> bool| {
        changes.iter().filter(|c| which(c)).map(|c| name(&c.path)).collect::<Vec<_>>()
    };
    let tests = changes.iter().filter(|change| policy::is_test(&name(&change.path)));
    let added_tests: std::collections::HashSet<_> =
        tests.filter(|test| test.old.is_none()).flat_map(|test| &test.new).map(|new| &new.oid).collect();
    let facts = Facts {
        autonomy,
        has_checks: !repo.settings.checks.is_empty(),
        files: &those(&|_| true),
        // A test that has only moved is still there.
        deleted: &those(&|change| {
            change.new.is_none() && change.old.as_ref().is_some_and(|old| !added_tests.contains(&old.oid))
        }),
        scripts: &[repo.scripts_that_git_runs()?, repo.hook_scripts()?].concat(),
        hooks_path: repo.hooks_in_checkout()?,
        moved_submodules: &those(&|change| change.new.as_ref().is_some_and(|new| new.is_submodule())),
    };
    Ok(repo.settings.gates.iter().find_map(|gate| policy::needs_person(gate, &facts)))
}

/// Decides `iterate`. The task goes to another attempt if it has one left, and is otherwise held for `reason`.
pub fn send_back(ws: &Workspace, db: &Db, patch_set: &PatchSet, by: &str, reason: Reason, why: &str) -> Result<Change> {
    let id = patch_set.task.as_ref().ok_or_else(|| Error::failed("store", format!("{} has no task", patch_set.id)))?;
    db.decide(patch_set, Verdict::Iterate, Author::Program(by), why)?;
    db.set_next_step(id, if ws.config.gate.on_conflict == OnConflict::Rework { Step::Rework } else { Step::Work })?;
    let task = db.task(id)?;
    let used = task.attempts - task.attempts_before;
    // A command cannot read why it was sent back, and would do the same again.
    Ok(if matches!(task.duty, Duty::Exec(_)) && reason != Reason::Conflict {
        Change::Hold(reason, why.into())
    } else if has_attempts_left(ws, &task) {
        Change::Release
    } else {
        Change::Hold(reason, format!("after {}, {why}", count(used as usize, "attempt")))
    })
}

pub(super) fn has_attempts_left(ws: &Workspace, task: &Task) -> bool {
    task.attempts - task.attempts_before < ws.config.run.attempts.get()
}

/// Sets the task's work aside, unblamed, to be checked again when the target may have been mended.
pub fn hold_for_target(db: &Db, task: &Task, target: &Target, failed: &CheckResult, place: &str) -> Result<Change> {
    db.set_next_step(&task.id, Step::Check)?;
    let Target { branch, base, .. } = target;
    let place = if place.is_empty() { format!(" on `{branch}`") } else { place.into() };
    let mut why = failed.describe(&format!("{place} already, without this task's change"));
    if branch != base {
        why += &format!("\nhint: mend it in the flow's worktree; if `{base}` has the fix, merge `{base}` there");
    }
    Ok(Change::Hold(Reason::Target, why))
}
