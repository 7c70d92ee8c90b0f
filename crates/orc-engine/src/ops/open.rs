//! Opens the workspace before an operation, and refreshes its views afterwards.

use orc_model::error::Result;
use orc_sys::host::Host;

use crate::workspace::Workspace;
use crate::{recovery, views};

/// Opens the workspace that contains the host's working directory, and finishes any work that a
/// killed orc process left there.
pub fn open(host: Host) -> Result<Workspace> {
    let ws = Workspace::load(host)?;
    if ws.store.exists() {
        recovery::recover(&ws)?;
    }
    Ok(ws)
}

/// Backs up the configuration, and brings the generated files under `.orc` up to date.
pub fn refresh_views(ws: &Workspace) -> Result<()> {
    ws.back_up_config()?;
    views::refresh(ws)
}
