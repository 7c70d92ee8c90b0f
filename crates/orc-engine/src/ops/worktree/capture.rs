//! Turns the present content of a client's worktree into its task's patch set.

use orc_exec::tree::Slot;
use orc_model::config::Autonomy;
use orc_model::error::Result;
use orc_model::names::TaskId;
use orc_model::records::{PatchSet, Worktree};
use orc_model::task::{Change, Status};
use orc_store::Db;

use crate::ops::task::refuse_while_landing;
use crate::task::Work;
use crate::workspace::Workspace;

pub(super) fn latest_patch_set(db: &Db, task: &TaskId) -> Result<Option<PatchSet>> {
    match db.task(task)?.patch_set {
        Some(id) => Ok(Some(db.patch_set(&id)?)),
        None => Ok(None),
    }
}

/// Saves the worktree's content, and returns its patch set, or `None` if the worktree changes
/// nothing.
///
/// Unchanged content keeps the patch set that it has, with its decision. Any edit makes a new one
/// with no decision.
///
/// A change also withdraws the task from review or from the queue, so that it goes back to the
/// client.
pub(super) fn capture(
    ws: &Workspace,
    worktree: &Worktree,
    slot: &Slot,
) -> Result<Option<PatchSet>> {
    let repo = ws.repo(&worktree.repo)?;
    let (task, latest) = ws.store.read(|db| {
        Ok((
            db.task(&worktree.task)?,
            latest_patch_set(db, &worktree.task)?,
        ))
    })?;
    let summary = latest
        .as_ref()
        .map(|latest| latest.summary.clone())
        .unwrap_or_default();
    // A proposed diff was never in the tree, so only an edit there replaces it.
    let keeps_proposal = worktree.autonomy < Autonomy::L2 && !slot.is_changed(repo)?;
    let name = format!("{}-{}", worktree.id, ulid::Ulid::generate());
    let work = Work::of_slot(ws, slot, repo, &worktree.base, &name, &task.title)?;
    ws.store.write(|db| {
        // The client's tree lasts, so it shows all that is unfinished, and nothing earlier has to
        // be remembered.
        db.update_findings(&task.id, |findings| findings.unfinished = None)?;
        work.record_unfinished(db, &task)
    })?;

    let mut previous = latest.filter(|latest| latest.base == worktree.base);
    let previous_tree = match &previous {
        Some(previous) if !keeps_proposal => Some(repo.git.tree_of(&previous.head)?),
        _ => None,
    };
    let is_unchanged = keeps_proposal || work.tree()? == previous_tree;
    // A client may commit work that it has submitted already, or amend a message.
    if is_unchanged && let Some(previous) = &mut previous {
        *previous = ws.store.write(|db| {
            db.set_commits(&previous.id, &work.commits(db, &task)?)?;
            db.patch_set(&previous.id)
        })?;
    }
    if is_unchanged && !work.has_unsaved_extras(&ws.store, &task)? {
        work.discard()?;
        return Ok(previous);
    }
    let reason = format!("the content of {}", worktree.id);
    ws.store.write(|db| {
        let task = db.task(&task.id)?;
        // The work is only saved if it makes no new patch set, or if the task can no longer take
        // one.
        if is_unchanged || task.state.status == Status::Closed {
            work.keep(db, &task, &reason)?;
            return Ok(previous);
        }
        refuse_while_landing(db, &task)?;
        let patch_set = work.record(db, &task, None, &summary, &reason)?;
        db.set_latest_patch_set(&task.id, patch_set.as_ref().map(|patch_set| &patch_set.id))?;
        db.change(&task.id, &Change::Release, "its worktree has changed")?;
        Ok(patch_set)
    })
}
