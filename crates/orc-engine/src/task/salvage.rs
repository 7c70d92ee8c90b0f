//! Saves the work of an attempt that ended without its tree being saved.

use orc_exec::tree::Slot;
use orc_model::error::{Code, Result};
use orc_model::records::{Attempt, Task};
use orc_model::task::Status;
use orc_store::Db;

use super::work::Work;
use crate::workspace::Workspace;

/// Saves what an attempt that has ended left in its slot, for the task's next attempt to build on.
pub fn salvage(ws: &Workspace, attempt: &Attempt) -> Result<()> {
    let task = ws.store.read(|db| db.task(&attempt.task))?;
    let (Some(path), Some(repo)) = (&attempt.slot, &task.repo) else {
        return Ok(());
    };
    let is_unsaved = || ws.store.read(|db| Ok(db.attempt(&attempt.id)?.unsaved));
    if !is_unsaved()? {
        return Ok(());
    }
    let slot = Slot::reclaim(ws.machine()?, path)?;
    // Another orc may have saved it while this one waited for the slot.
    if !is_unsaved()? {
        return Ok(());
    }
    let work = match Work::snapshot(ws, &slot, ws.repo(repo)?, attempt, &task.title) {
        Ok(work) => Some(work),
        Err(error) if error.code == Code::TreeLost => None,
        Err(error) => return Err(error),
    };
    ws.store.write(|db| {
        if let Some(work) = &work {
            store_work(db, &task, attempt, work)?;
        }
        db.mark_saved(&attempt.id)
    })
}

/// Lists the salvaged work as saved, and makes it the task's latest patch set unless the task is
/// under review, queued or closed.
fn store_work(db: &Db, task: &Task, attempt: &Attempt, work: &Work) -> Result<()> {
    work.announce_stashes(db, task)?;
    work.record_unfinished(db, task)?;
    let reason = format!("attempt {} was cut short", attempt.number);
    let Some(patch_set) = work.record(db, task, Some(&attempt.id), "", &reason)? else {
        return Ok(());
    };
    // Work that is under review or has been decided on must not be replaced.
    if matches!(
        db.task(&task.id)?.state.status,
        Status::Open | Status::InProgress | Status::Blocked
    ) {
        db.set_latest_patch_set(&task.id, Some(&patch_set.id))?;
    }
    Ok(())
}
