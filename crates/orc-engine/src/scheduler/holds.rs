//! Holds and releases the tasks that a change of the configuration or of a target affects.

use std::collections::HashSet;

use orc_model::config::Autonomy;
use orc_model::error::Result;
use orc_model::names::TaskId;
use orc_model::outcome::TaskOutcome;
use orc_model::outcome::WhenApproved;
use orc_model::records::Scope;
use orc_model::task::{Change, Reason, Status};
use orc_store::{Db, Store};

use super::settle;
use crate::workspace::Workspace;

/// Leaves those tasks to a person that orc approved before the level fell to `autonomy`, unless
/// they are landing already.
pub(super) fn hold_tasks_queued_by_orc(
    ws: &Workspace,
    scope: &Scope,
    autonomy: Autonomy,
) -> Result<()> {
    let why = format!("the autonomy level is now {autonomy}");
    ws.store.write(|db| {
        for task in db.tasks_in(Status::Queued, scope)? {
            let Some(id) = &task.patch_set else { continue };
            let by_person = db.shipped(id)?.is_some_and(|shipped| shipped.by_person());
            if !by_person && !db.is_landing(id)? {
                let outcome = TaskOutcome::needs_decision(id, &why);
                settle::apply(db, &ws.config, &task.id, &outcome, WhenApproved::Queue)?;
            }
        }
        Ok(())
    })
}

/// Releases the tasks that wait for a failing target or a failed proof of its checks, so that
/// those are tried again.
///
/// Those in `up_to_date` stay held, because they have seen the target as it is now.
pub(super) fn release_tasks_held_for_target(
    store: &Store,
    scope: &Scope,
    up_to_date: &HashSet<TaskId>,
) -> Result<()> {
    let tasks_to_release = |db: &Db| {
        let mut held = db.held_for(Reason::Target, scope)?;
        held.extend(db.held_for_proof(scope)?);
        held.retain(|id| !up_to_date.contains(id));
        Ok(held)
    };
    // Most rounds have none, and need not take the store's write lock.
    if store.read(tasks_to_release)?.is_empty() {
        return Ok(());
    }
    store.write(|db| {
        for id in tasks_to_release(db)? {
            db.change(&id, &Change::Release, "the target may have been fixed")?;
        }
        Ok(())
    })
}
