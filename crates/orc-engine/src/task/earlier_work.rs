//! Decides whether a task's earlier work goes on without a worker, or has to wait for its turn.

use orc_git::Merge;
use orc_model::config::{Autonomy, OnConflict};
use orc_model::conflict::Conflict;
use orc_model::error::Result;
use orc_model::outcome::TaskOutcome;
use orc_model::records::{PatchSet, Step};

use super::context::{StartPoint, StepResult, TaskRun};
use super::sync;

/// Returns what becomes of the task's `latest` patch set, or `None` if a worker is to start on it.
pub(super) fn go_on_without_worker(
    run: &TaskRun,
    latest: &PatchSet,
    start: &StartPoint,
) -> Result<Option<StepResult>> {
    let (ws, task) = (run.ws, run.task);
    let only_had_conflict = only_had_conflict(run, latest)?;
    let is_finished = task.next_step == Step::Check;
    // A shell command starts afresh, so its earlier work matters only if that can land.
    if run.is_shell_command() && !is_finished && !only_had_conflict {
        return Ok(None);
    }
    let tree = match start
        .repo()
        .apply_task_change(&latest.base, &latest.head, &start.base)?
    {
        Merge::Clean(tree) => tree,
        // The lease of a task with a conflict is its turn.
        Merge::Conflict(_) if task.conflict.is_some() && !is_finished => return Ok(None),
        Merge::Conflict(files) => {
            let error = sync::conflict_error(run, latest, start, &files);
            if ws.config.gate.on_conflict == OnConflict::Block && task.next_step != Step::Rework {
                return Err(error);
            }
            let conflict = Conflict::new(&latest.id, &latest.files, &files, is_finished);
            let outcome = TaskOutcome::Conflicted(conflict, error.message);
            return Ok(Some(StepResult::Outcome(outcome)));
        }
    };
    if only_had_conflict {
        ws.store.write(|db| {
            if db.holds(run.lease)? {
                // The checks may still send the work back.
                db.require_worker_for_rework(&task.id)?;
                db.set_next_step(&task.id, Step::Check)?;
            }
            Ok(())
        })?;
    } else if !is_finished {
        return Ok(None);
    }
    if has_standing_review(run, latest)? {
        let why = format!("{} was approved already, and still applies", latest.id);
        return Ok(Some(StepResult::Outcome(TaskOutcome::Requeued(why))));
    }
    let rebased = sync::rebase_finished_work(run, latest, start, &tree)?;
    Ok(Some(StepResult::PatchSet(rebased.into())))
}

/// Tells whether `latest` was finished when it conflicted, and no worker is on it now.
fn only_had_conflict(run: &TaskRun, latest: &PatchSet) -> Result<bool> {
    match &run.task.conflict {
        Some(conflict) if conflict.is_finished && conflict.patch_set == latest.id => {
            let under_way = run.ws.store.read(|db| db.remote_attempt(&run.task.id))?;
            Ok(under_way.is_none())
        }
        _ => Ok(false),
    }
}

/// Tells whether a person or a reviewer has shipped the patch set, and so need not be asked again.
/// The gate checks it on the present target in any case.
fn has_standing_review(run: &TaskRun, patch_set: &PatchSet) -> Result<bool> {
    let shipped = run.ws.store.read(|db| db.shipped(&patch_set.id))?;
    Ok(shipped.is_some_and(|shipped| {
        shipped.by_person() || (shipped.is_reviewed() && run.autonomy >= Autonomy::L3)
    }))
}
