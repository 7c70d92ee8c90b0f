//! Applies the repo's `pre-commit` hook and the search for problems to what a client submits.

use orc_exec::tree::Slot;
use orc_model::config::Autonomy;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Oid, TaskId};
use orc_model::records::{PatchSet, Worktree};
use orc_sys::progress::Watch;

use super::capture::capture;
use crate::screening::hooks;
use crate::targets::Target;
use crate::workspace::Workspace;
use crate::{screening, targets};

/// Runs `pre-commit` on a patch set that has just been captured, and returns it with whatever the
/// hook has rewritten.
///
/// If the hook refuses the patch set, that is left for `evaluate` to report.
pub(super) fn run_pre_commit_hook(
    ws: &Workspace,
    worktree: &Worktree,
    slot: &Slot,
    mut patch_set: PatchSet,
    watch: Watch,
) -> Result<PatchSet> {
    let repo = ws.repo(&worktree.repo)?;
    let (task, findings) = ws
        .store
        .read(|db| Ok((db.task(&worktree.task)?, db.findings(&worktree.task)?)))?;
    let has_passed = findings.pre_commit_passed.as_ref() == Some(&patch_set.id);
    if worktree.autonomy < Autonomy::L2 || has_passed || !repo.may_have_commit_hooks()? {
        return Ok(patch_set);
    }

    let flow = targets::flow_of(ws, &task)?;
    let target = Target::of_task(ws, repo, &task, flow.as_ref(), watch.cancel)?;
    let needs = targets::needs(ws, repo, flow.as_ref(), watch.cancel)?;
    let context = hooks::Context::new(ws, &target, &worktree.base, &needs, watch);
    let outcome = hooks::pre_commit(&context, &patch_set.head)?;
    if let Some(rewritten) = &outcome.rewritten {
        patch_set = apply_rewrite(ws, worktree, slot, &patch_set, rewritten)?;
    }
    if outcome.refusals.is_empty() {
        let passed = Some(patch_set.id.clone());
        ws.store.write(|db| {
            db.update_findings(&task.id, |findings| findings.pre_commit_passed = passed)
        })?;
    }
    Ok(patch_set)
}

/// Writes the hook's changes to the worktree, as in a person's checkout, since only its present
/// content can be merged.
fn apply_rewrite(
    ws: &Workspace,
    worktree: &Worktree,
    slot: &Slot,
    original: &PatchSet,
    rewritten: &Oid,
) -> Result<PatchSet> {
    let repo = ws.repo(&worktree.repo)?;
    let changes = repo.git.changes(&original.head, rewritten)?;
    let paths: Vec<_> = changes.into_iter().map(|change| change.path).collect();
    slot.overwrite(repo, rewritten, &paths)?;
    capture(ws, worktree, slot)?.ok_or_else(|| {
        let message = format!(
            "the `pre-commit` hook has undone every change in {}",
            worktree.id
        );
        Error::usage(Code::NoChange, message).hint("edit a file in it first")
    })
}

/// Fails if the patch set has a problem, or a hook has refused it.
///
/// Only a person may ship such work, and a reviewer over MCP may well be an agent.
pub(super) fn refuse_to_ship_problems(
    ws: &Workspace,
    task: &TaskId,
    patch_set: &PatchSet,
) -> Result<()> {
    let id = &patch_set.id;
    let refusal = |message: String| {
        Error::needs_person(Code::Decision, message).hint(format!(
            "have that fixed, or ask the user to run `orc decide ship {id}`"
        ))
    };
    let mut problems = screening::problems(ws, ws.repo(&patch_set.repo)?, patch_set)?;
    problems.retain(|problem| problem.needs_person);
    if !problems.is_empty() {
        return Err(refusal(screening::waits_for_problems(id, &problems)));
    }
    let findings = ws.store.read(|db| db.findings(task))?;
    if findings.refusal_shown.as_ref() == Some(id) {
        return Err(refusal(format!(
            "{id} waits for a decision, as a hook of the repo refuses it"
        )));
    }
    Ok(())
}
