//! Takes a patch set through the repo's hooks and the search for problems, before its checks run.

use orc_model::config::Autonomy;
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::records::{EventKind, PatchSet};
use orc_model::task::Reason;
use orc_model::task_kind::TaskKind;
use orc_model::text::headline;

use super::judge::has_attempts_left;
use super::{StartPoint, TaskRun, Work, send_back};
use crate::screening::message::message_through_hooks;
use crate::screening::problems::Problem;
use crate::screening::{hooks, problems};

const WAY_OUT: &str = "The subject is the task's title. To give another, commit with a subject that the hook accepts \
                       (`git commit --allow-empty -m SUBJECT`), or make that subject the first line of your summary.";

impl TaskRun<'_> {
    /// Gives the patch set as the hooks have left it, and its problems.
    pub(super) fn screen(
        &self,
        patch_set: &PatchSet,
        ground: &StartPoint,
        autonomy: Autonomy,
    ) -> Result<(PatchSet, Vec<Problem>)> {
        let (ws, repo) = (self.ws, ground.target.repo);
        let (mut patch_set, mut refusals) = (patch_set.clone(), Vec::new());
        // Nothing runs on a proposal. If a person ships one, the gate runs the hooks.
        if autonomy >= Autonomy::L2 && repo.may_have_commit_hooks()? {
            (patch_set, refusals) = self.run_hooks(patch_set, ground)?;
        }
        let mut problems = problems::problems(ws, repo, &patch_set)?;
        if !refusals.is_empty() {
            let shown = Some(patch_set.id.clone());
            ws.store.write(|db| {
                db.update_findings(&self.task().id, |findings| findings.refusal_shown = shown)
            })?;
        }
        // A refusal comes with the hook's output, and must not be cut from the end of a long list.
        problems.splice(0..0, refusals);
        Ok((patch_set, problems))
    }

    fn run_hooks(
        &self,
        mut patch_set: PatchSet,
        ground: &StartPoint,
    ) -> Result<(PatchSet, Vec<Problem>)> {
        let (ws, id, target) = (self.ws, &self.task().id, &patch_set.base.clone());
        let context = &hooks::Context::new(ws, &ground.target, target, &ground.needs, self.watch);
        let mut refusals = Vec::new();

        if ws
            .store
            .read(|db| db.findings(id))?
            .pre_commit_passed
            .as_ref()
            != Some(&patch_set.id)
        {
            let outcome = hooks::pre_commit(context, &patch_set.head)?;
            refusals.extend(outcome.refusals.iter().map(Problem::of_hook));
            // A client's patch set has to stay what its worktree holds, so the gate makes the rewrite.
            let is_left_to_gate = self.for_client && outcome.rewritten.is_some();
            if let Some(rewritten) = outcome.rewritten
                && !is_left_to_gate
            {
                patch_set = self.replace_with(&patch_set, ground, rewritten)?;
            }
            if refusals.is_empty() && !is_left_to_gate {
                let passed = Some(patch_set.id.clone());
                ws.store.write(|db| {
                    db.update_findings(id, |findings| findings.pre_commit_passed = passed)
                })?;
            }
        }

        // A regression test has to fail, and is not committed until its fix is written.
        if matches!(self.task().kind, TaskKind::WriteTest) {
            return Ok((patch_set, Vec::new()));
        }
        if let Err(refusal) =
            message_through_hooks(context, self.task(), &patch_set, &patch_set.head)?
        {
            refusals.push(Problem::of_hook(&refusal).with_advice(WAY_OUT));
        }
        Ok((patch_set, refusals))
    }

    fn replace_with(
        &self,
        patch_set: &PatchSet,
        ground: &StartPoint,
        head: Oid,
    ) -> Result<PatchSet> {
        let work = Work::rebased(self.ws, ground.target.repo, &patch_set.base, head)?;
        self.ws.store.write(|db| {
            let reason = "rewritten by the `pre-commit` hook";
            let made = work.record(
                db,
                self.task(),
                patch_set.attempt.as_ref(),
                &patch_set.summary,
                reason,
            )?;
            let made = made.unwrap_or_else(|| patch_set.clone());
            db.event(
                &self.task().id,
                EventKind::Hook,
                &format!("{} is {}, {reason}", made.id, patch_set.id),
            )?;
            if db.holds(self.lease)? {
                db.set_work(&self.task().id, Some(&made.id))?;
            }
            Ok(made)
        })
    }

    /// Sends the patch set back if it has a problem that no worker has been told of, and says whether it did.
    ///
    /// With no worker left to tell, the patch set goes on to its checks and then to a person.
    pub(super) fn send_back_for(&self, patch_set: &PatchSet, problems: &[Problem]) -> Result<bool> {
        let (ws, id) = (self.ws, &self.task().id);
        if problems.is_empty() || self.is_exec() {
            return Ok(false);
        }
        let (task, findings) = ws.store.read(|db| Ok((db.task(id)?, db.findings(id)?)))?;
        let mut news: Vec<_> = problems::listed(problems)
            .iter()
            .map(|problem| problem.what.clone())
            .collect();
        news.retain(|what| !findings.reported.contains(what));
        if news.is_empty() || !(self.for_client || has_attempts_left(ws, &task)) {
            return Ok(false);
        }

        let found = format!(
            "{} cannot be committed as it is:\n{}",
            patch_set.id,
            problems::list(problems)
        );
        let advice = if problems.iter().any(|problem| problem.needs_person) {
            "Fix this. If the task really calls for any of it, leave that and say why; a person will then decide."
        } else {
            "Bring that work in if it is a part of the task. Otherwise finish without it; it stays saved."
        };
        self.settle(
            |db| {
                db.update_findings(id, |findings| findings.reported.extend(news))?;
                send_back(
                    ws,
                    db,
                    patch_set,
                    "orc",
                    Reason::Decision,
                    &format!("{found}\n{advice}"),
                )
            },
            headline(&problems::report(problems)),
        )?;
        Ok(true)
    }
}
