//! Checks a patch set and decides on it, or hands the decision to a person.

use orc_model::config::Autonomy;
use orc_model::policy::{self, Facts, Verdict};
use orc_model::task::{Change, Reason};
use orc_model::text::{count, headline};

use super::{Ground, Leased};
use crate::checks::{self, Reuse, Subject};
use crate::error::Result;
use crate::progress::Stage;
use crate::records::{CheckResult, PatchSet, Step, Task};
use crate::store::Db;
use crate::sync::Target;
use crate::workspace::Workspace;

impl Leased<'_> {
    pub(super) fn judge(&self, patch_set: &PatchSet, ground: &Ground) -> Result<()> {
        let (ws, target) = (self.ws, &ground.target);
        // The level under which the work was done holds for it, whichever run comes to judge it.
        let attempt = patch_set.attempt.as_ref().map(|id| ws.store.read(|db| db.attempt(id))).transpose()?;
        let autonomy = attempt.map_or(self.autonomy, |attempt| attempt.autonomy.min(self.autonomy));
        if autonomy < Autonomy::L2 {
            let why = format!("{} is a proposal, which has been neither applied nor checked", patch_set.id);
            return self.settle(|_| Ok(Change::Hold(Reason::Decision, why)), "");
        }
        self.watch.stage(Stage::Checks);
        let subject = Subject { target, commit: &patch_set.head, base: &patch_set.base, needs: &ground.needs };
        let run = checks::verify(ws, &subject, Reuse::Passes, self.watch)?;
        ws.store.write(|db| db.attach_checks(patch_set, &run))?;
        if let Some(failed) = run.failure() {
            if checks::target_fails(ws, &subject, &run, self.watch)? {
                return self.settle(|db| hold_for_target(db, self.task(), target, failed), "");
            }
            let why = failed.describe("");
            return self.settle(|db| send_back(ws, db, self.task(), patch_set, &why), headline(&why));
        }

        let changes = target.repo.git.changes(&patch_set.base, &patch_set.head)?;
        let moved = changes.iter().filter(|change| change.new.as_ref().is_some_and(|new| new.is_submodule()));
        let facts = Facts {
            autonomy,
            has_checks: !run.results.is_empty(),
            files: &patch_set.files,
            hooks_path: target.repo.hooks_in_checkout()?,
            moved_submodules: &moved.map(|change| change.path.display().to_string()).collect::<Vec<_>>(),
        };
        let decide =
            |db: &Db| match target.repo.settings.gates.iter().find_map(|gate| policy::needs_person(gate, &facts)) {
                Some(why) => {
                    Ok(Change::Hold(Reason::Decision, format!("{} waits for a decision, as {why}", patch_set.id)))
                }
                None => db.decide(patch_set, Verdict::Ship, "orc", "the checks passed").map(|_| Change::Ship),
            };
        self.settle(decide, "")
    }
}

/// Decides `iterate`. The task goes to another attempt if it has one left.
pub fn send_back(ws: &Workspace, db: &Db, task: &Task, patch_set: &PatchSet, why: &str) -> Result<Change> {
    db.decide(patch_set, Verdict::Iterate, "orc", why)?;
    db.set_next_step(&task.id, Step::Work)?;
    let task = db.task(&task.id)?;
    let used = task.attempts - task.attempts_before;
    Ok(if used < ws.config.run.attempts.get() {
        Change::Release
    } else {
        Change::Hold(Reason::Checks, format!("after {}, {why}", count(used as usize, "attempt")))
    })
}

/// Sets the task's work aside, unblamed, to be checked again when the target may have been mended.
pub fn hold_for_target(db: &Db, task: &Task, target: &Target, failed: &CheckResult) -> Result<Change> {
    db.set_next_step(&task.id, Step::Check)?;
    let Target { branch, base, .. } = target;
    let mut why = failed.describe(&format!(" on `{branch}` already, without this task's change"));
    if branch != base {
        why += &format!("\nhint: mend it in the flow's worktree; if `{base}` has the fix, merge `{base}` there");
    }
    Ok(Change::Hold(Reason::Target, why))
}
