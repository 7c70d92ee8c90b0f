//! Waits for a reserved slot in a way that can be called off.

use std::path::Path;

use orc_model::error::Result;
use orc_sys::files::Lock;
use orc_sys::process::Cancel;

use super::Slot;
use crate::machine::Machine;

impl Slot {
    /// Like [`reclaim`](Self::reclaim), for a slot whose holder may be running a long command.
    pub fn reclaim_unless(machine: &Machine, path: &Path, cancel: &Cancel) -> Result<Self> {
        let slot = Self::enter(
            path,
            Lock::wait_or(&path.join(".orc/held"), cancel)?,
            machine.sandbox()?,
        )?;
        cancel.check()?;
        Ok(slot)
    }
}
