//! Records that a person accepts what a flow does to the tests of its bases.

use orc_model::error::Result;
use orc_model::records::Flow;

use crate::workspace::Workspace;

/// Accepts every change to tests that the flow's branches hold now. Later tasks are judged as
/// before.
pub(super) fn accept_test_changes(ws: &Workspace, flow: &Flow) -> Result<()> {
    for part in flow.remaining_parts() {
        if let Some(tip) = ws.repo(&part.repo)?.tip(&part.branch)? {
            ws.store
                .write(|db| db.accept_test_changes(&flow.id, &part.repo, &tip))?;
        }
    }
    Ok(())
}
