//! What a worker is given in its slot, and the proposal that it may leave there.

use std::path::PathBuf;

use orc_model::error::Result;
use orc_model::proposal::{Proposed, TooLong};
use orc_sys::files;
use orc_sys::host::Host;
use orc_sys::process::Program;
use serde::{Deserialize, Serialize};

use super::Agent;
use crate::bd_channel::Channel;
use crate::tree::Slot;

const MAX_PROPOSAL: u64 = 8 << 20;

/// All that a worker is told, in a form that can go to another machine.
#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub prompt: String,
    pub variables: Vec<(String, String)>,
    pub contract: Option<String>,
}

impl Assignment {
    /// Writes it into the slot and sets the program's variables. Gives the prompt's file and the channel for `bd`.
    pub fn install(
        &self,
        host: &Host,
        agent: &Agent,
        slot: &Slot,
        program: &mut Program,
    ) -> Result<(PathBuf, Channel)> {
        // First, so that a `PATH` among them still gets orc's `bd`.
        program.env.extend(agent.variables());
        program
            .set("ORC_PROPOSAL", slot.proposal())
            .set_all(&self.variables);
        let folder = slot.own("brief");
        files::reset_dir(&folder)?;
        program.allow(|rules| rules.read([&folder]).connect([&folder]));
        program.env.remove(std::ffi::OsStr::new("ORC_CONTRACT"));
        if let Some(contract) = &self.contract {
            files::write(
                &folder.join("contract.md"),
                format!("{}\n", contract.trim_end()),
            )?;
            program.set("ORC_CONTRACT", folder.join("contract.md"));
        }
        files::write(&folder.join("prompt.md"), &self.prompt)?;
        Ok((
            folder.join("prompt.md"),
            Channel::open(&folder, host, program)?,
        ))
    }
}

/// The diff that a read-only worker has put in its file.
pub fn written_proposal(slot: &Slot) -> Proposed {
    let size = slot
        .proposal()
        .symlink_metadata()
        .ok()
        .filter(|found| found.is_file() && found.len() > 0)?
        .len();
    if size > MAX_PROPOSAL {
        Some(Err(TooLong))
    } else {
        std::fs::read(slot.proposal()).ok().map(Ok)
    }
}
