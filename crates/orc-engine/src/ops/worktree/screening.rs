//! Applies the repo's `pre-commit` hook and the search for problems to what a client submits.

use orc_exec::tree::Slot;
use orc_model::config::Autonomy;
use orc_model::error::{Code, Error, Result};
use orc_model::names::TaskId;
use orc_model::records::{PatchSet, Worktree};
use orc_sys::progress::Watch;

use super::Client;
use crate::screening::hooks;
use crate::targets;
use crate::targets::Target;

impl Client {
    /// Runs `pre-commit` on a patch set that has just been captured. What the hook rewrites is written to the worktree
    /// too, as in a person's checkout, since only the worktree's present content can be merged.
    ///
    /// A refusal is left for `evaluate` to report.
    pub(super) fn with_rewrites_of_hooks(
        &self,
        worktree: &Worktree,
        slot: &Slot,
        mut patch_set: PatchSet,
        watch: Watch,
    ) -> Result<PatchSet> {
        let (ws, repo) = (&self.ws, self.ws.repo(&worktree.repo)?);
        let (task, findings) = ws
            .store
            .read(|db| Ok((db.task(&worktree.task)?, db.findings(&worktree.task)?)))?;
        let is_owed = worktree.autonomy >= Autonomy::L2
            && findings.pre_commit_passed.as_ref() != Some(&patch_set.id);
        if !is_owed || !repo.may_have_commit_hooks()? {
            return Ok(patch_set);
        }

        let flow = targets::flow_of(ws, &task)?;
        let target = Target::of_task(ws, repo, &task, flow.as_ref(), watch.cancel)?;
        let needs = targets::needs(ws, repo, flow.as_ref(), watch.cancel)?;
        let outcome = hooks::pre_commit(
            &hooks::Context::new(ws, &target, &worktree.base, &needs, watch),
            &patch_set.head,
        )?;
        if let Some(rewritten) = &outcome.rewritten {
            let changes = repo.git.changes(&patch_set.head, rewritten)?;
            slot.overwrite(
                repo,
                rewritten,
                &changes
                    .into_iter()
                    .map(|change| change.path)
                    .collect::<Vec<_>>(),
            )?;
            patch_set = self.capture(worktree, slot)?.ok_or_else(|| {
                Error::usage(
                    Code::NoChange,
                    format!(
                        "the `pre-commit` hook has undone every change in {}",
                        worktree.id
                    ),
                )
                .hint("edit a file in it first")
            })?;
        }
        if outcome.refusals.is_empty() {
            let passed = Some(patch_set.id.clone());
            ws.store.write(|db| {
                db.update_findings(&task.id, |findings| findings.pre_commit_passed = passed)
            })?;
        }
        Ok(patch_set)
    }

    /// Only a person may ship what no person would commit, and a reviewer over MCP may well be an agent.
    pub(super) fn refuse_to_ship_problems(
        &self,
        task: &TaskId,
        patch_set: &PatchSet,
    ) -> Result<()> {
        let (ws, id) = (&self.ws, &patch_set.id);
        let mut problems = crate::screening::problems(ws, ws.repo(&patch_set.repo)?, patch_set)?;
        problems.retain(|problem| problem.needs_person);
        let message = if !problems.is_empty() {
            crate::screening::waits_for_problems(id, &problems)
        } else if ws
            .store
            .read(|db| db.findings(task))?
            .refusal_shown
            .as_ref()
            == Some(id)
        {
            format!("{id} waits for a decision, as a hook of the repo refuses it")
        } else {
            return Ok(());
        };
        Err(Error::needs_person(Code::Decision, message).hint(format!(
            "have that fixed, or ask the user to run `orc decide ship {id}`"
        )))
    }

    /// Laying the worktree anew in the middle of a rebase or a merge would leave half of the work behind.
    pub(super) fn refuse_unfinished(&self, worktree: &Worktree) -> Result<()> {
        let unfinished = self
            .ws
            .store
            .read(|db| db.findings(&worktree.task))?
            .unfinished;
        let Some(work) = unfinished.filter(|work| work.is_current && work.state.is_interrupted())
        else {
            return Ok(());
        };
        Err(Error::usage(
            Code::WrongState,
            format!("cannot update {}: {}", worktree.id, work.state.describe()),
        )
        .hint("finish or abort that with `run_command`, then call `update_worktree` again"))
    }
}
