//! Holds an attempt's work under a ref of the mirror, until the user's store has it.

use std::fs::File;
use std::slice;
use std::sync::Arc;

use orc_model::error::Result;
use orc_model::names::{Oid, RepoName};

use crate::machine::Machine;

pub struct SavedWork {
    pub machine: Arc<Machine>,
    pub repo: RepoName,
    pub git_ref: String,
    pub base: Oid,
    pub commit: Oid,
}

impl SavedWork {
    /// Returns a pack of what the work adds to its base.
    pub fn pack(&self) -> Result<Option<File>> {
        let repo = self.machine.repo(&self.repo)?;
        repo.pack(slice::from_ref(&self.commit), slice::from_ref(&self.base))
    }

    /// Deletes the ref, after which the mirror may be pruned.
    pub fn forget(&self) -> Result<()> {
        let repo = self.machine.repo(&self.repo)?;
        repo.delete_ref(&self.git_ref, None)
    }
}
