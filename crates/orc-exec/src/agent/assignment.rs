//! What an agent is given in its slot, and the proposal that a read-only worker may leave there.

use std::ffi::OsStr;
use std::path::PathBuf;

use orc_model::error::Result;
use orc_model::proposal::{Proposed, TooLong};
use orc_sys::files;
use orc_sys::host::Host;
use orc_sys::process::Program;
use serde::{Deserialize, Serialize};

use crate::bd_channel::Channel;
use crate::tree::Slot;

const MAX_PROPOSAL: u64 = 8 << 20;

/// All that an agent is told, in a form that can go to another machine.
#[derive(Clone, Serialize, Deserialize)]
pub struct Assignment {
    pub prompt: String,
    pub variables: Vec<(String, String)>,
    /// The flow's cross-repo contract, which the agent gets as a file.
    pub contract: Option<String>,
}

impl Assignment {
    /// Writes the files into the slot and sets the program's variables. Returns the prompt's file,
    /// and the channel that the agent's `bd` calls.
    pub(super) fn install(
        &self,
        host: &Host,
        slot: &Slot,
        program: &mut Program,
    ) -> Result<(PathBuf, Channel)> {
        program.set("ORC_PROPOSAL", slot.proposal());
        program.set_all(&self.variables);

        let folder = slot.orc_path("brief");
        files::reset_dir(&folder)?;
        program.allow(|rules| rules.read([&folder]).connect([&folder]));
        program.env.remove(OsStr::new("ORC_CONTRACT"));
        if let Some(contract) = &self.contract {
            let path = folder.join("contract.md");
            files::write(&path, format!("{}\n", contract.trim_end()))?;
            program.set("ORC_CONTRACT", path);
        }
        let prompt = folder.join("prompt.md");
        files::write(&prompt, &self.prompt)?;
        Ok((prompt, Channel::open(&folder, host, program)?))
    }
}

/// Returns the diff that a read-only worker has written to `$ORC_PROPOSAL`, if any.
pub fn written_proposal(slot: &Slot) -> Proposed {
    let metadata = slot.proposal().symlink_metadata().ok()?;
    if !metadata.is_file() || metadata.len() == 0 {
        return None;
    }
    if metadata.len() > MAX_PROPOSAL {
        return Some(Err(TooLong));
    }
    std::fs::read(slot.proposal()).ok().map(Ok)
}
