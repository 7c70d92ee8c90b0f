//! Provides the slots that belong to one flow. No other job takes them, and the pool's limit does
//! not evict them.

use std::path::PathBuf;
use std::sync::Arc;

use orc_model::error::Result;
use orc_model::names::{FlowId, RepoName, sanitize};
use orc_sys::files;
use orc_sys::files::Lock;

use super::slot::{Purpose, Slot};
use crate::machine::Machine;

/// The pool's folder for these slots. It cannot clash, since no repo's name starts with a dot.
pub(super) const FLOWS_FOLDER: &str = ".flows";

fn name_prefix(flow: &FlowId) -> String {
    format!("{}-{flow}-", Purpose::Flow)
}

fn slot_path(machine: &Machine, flow: &FlowId, name: &str) -> PathBuf {
    let folder = machine.pool().dir().join(FLOWS_FOLDER);
    folder.join(name_prefix(flow) + name)
}

impl Slot {
    /// Takes the slot from which `orc env up` serves the flow, and which holds its data.
    pub(crate) fn for_serving(machine: &Machine, flow: &FlowId) -> Result<Self> {
        Self::reclaim(machine, &slot_path(machine, flow, "served"))
    }

    /// Takes the slot whose home the `setup` in one of the flow's worktrees has. It has to last,
    /// because what is installed may point into it, as a virtual environment does at its Python.
    pub(crate) fn for_worktree(machine: &Machine, flow: &FlowId, repo: &RepoName) -> Result<Self> {
        let name = format!("worktree-{}", sanitize(repo.as_str()));
        Self::reclaim(machine, &slot_path(machine, flow, &name))
    }

    /// Lets others take the slot while this process goes on using it, under a `lock` for which they
    /// wait before they change its files.
    pub(crate) fn exchange_lock(&mut self, lock: Lock) {
        self.lock = Arc::new(lock);
    }

    /// Deletes all the slots of a flow.
    pub(crate) fn remove_all_of(machine: &Machine, flow: &FlowId) -> Result<()> {
        for path in files::children(&machine.pool().dir().join(FLOWS_FOLDER)) {
            if files::file_name(&path).starts_with(&name_prefix(flow)) {
                // Nothing runs in the slot, so no sandbox is needed.
                let slot = Self::wait_for(&path, &Arc::default())?;
                slot.clear(machine.repos())?;
                files::remove(&path)?;
            }
        }
        Ok(())
    }
}
