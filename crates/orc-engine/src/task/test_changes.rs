//! Decides what the findings about a patch set's tests mean for its task.

use orc_exec::checks::Subject;
use orc_model::config::TestGuard;
use orc_model::error::Result;
use orc_model::evidence::Ruling;
use orc_model::names::Branch;
use orc_model::records::{PatchSet, Task};
use orc_sys::progress::Watch;

use crate::evidence::{self, Gathered, NewTestsRun};
use crate::verify::Reuse;
use crate::workspace::Workspace;

/// Runs the checks on a task's patch set, and stores their results and the evidence with it.
pub fn check_patch_set(
    ws: &Workspace,
    patch_set: &PatchSet,
    subject: &Subject,
    target: &Branch,
    reuse: Reuse,
    watch: Watch,
) -> Result<Gathered> {
    let request = evidence::Request {
        subject,
        target,
        reuse,
        new_tests: NewTestsRun::Wanted,
    };
    let mut gathered = evidence::gather(ws, &request, watch)?;
    ws.store.write(|db| {
        if let (Some(evidence), Some(task)) = (&mut gathered.evidence, &patch_set.task) {
            evidence.add_reason(&db.findings(task)?.declared);
        }
        gathered.attach_to(db, patch_set)
    })?;
    Ok(gathered)
}

/// Returns what is to become of a patch set with this evidence.
pub(super) fn ruling(ws: &Workspace, task: &Task, patch_set: &PatchSet) -> Result<Ruling> {
    let Some(evidence) = &patch_set.evidence else {
        return Ok(Ruling::Clear);
    };
    if ws.config.gate.tests != TestGuard::Guard {
        return Ok(Ruling::Clear);
    }
    let declared = ws.store.read(|db| db.findings(&task.id))?.declared;
    Ok(Ruling::on(&evidence.findings, task, &declared))
}
