//! Waits for a reserved slot in a way that can be called off.

use std::path::Path;

use super::Slot;
use crate::error::Result;
use crate::files::Lock;
use crate::process::Cancel;
use crate::workspace::Workspace;

impl Slot {
    /// Like [`reclaim`](Self::reclaim), for a slot whose holder may be running a long command.
    pub fn reclaim_unless(ws: &Workspace, path: &Path, cancel: &Cancel) -> Result<Self> {
        let slot = Self::enter(path, Lock::wait_or(&path.join(".orc/held"), cancel)?, ws.sandbox()?)?;
        cancel.check()?;
        Ok(slot)
    }
}
