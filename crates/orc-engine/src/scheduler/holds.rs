//! Holds the tasks that a change of the configuration affects.

use orc_model::config::Autonomy;
use orc_model::error::Result;
use orc_model::outcome::TaskOutcome;
use orc_model::outcome::WhenApproved;
use orc_model::records::Scope;
use orc_model::task::Status;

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
