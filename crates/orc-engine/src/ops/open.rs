//! What a front end does before and after each operation.

use orc_model::error::Result;
use orc_sys::host::Host;

use crate::workspace::Workspace;
use crate::{recovery, views};

/// Opens the workspace around the host's folder, and finishes what any orc that died there has left.
pub fn open(host: Host) -> Result<Workspace> {
    let ws = Workspace::load(host)?;
    if ws.store.exists() {
        recovery::recover(&ws)?;
    }
    Ok(ws)
}

/// Brings the files under `.orc` up to date.
pub fn refresh_views(ws: &Workspace) -> Result<()> {
    ws.keep_config()?;
    views::refresh(ws)
}
