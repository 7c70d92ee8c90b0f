//! Keeps a copy of `orc.toml` beside the store.
//!
//! Where that file is untracked, `git clean` deletes it, and work would then land without checks.

use std::path::PathBuf;

use orc_model::error::{Code, Error, Result};
use orc_sys::files;

use super::{CONFIG, Place, Workspace};

const BACKUP: &str = "orc.toml.last";

/// Returns whether the workspace has ever been used with an `orc.toml`.
pub fn has_seen_config(place: &Place) -> bool {
    place.store_dir().join(BACKUP).exists()
}

impl Workspace {
    fn config_backup_path(&self) -> PathBuf {
        self.store.dir().join(BACKUP)
    }

    /// Updates the backup of `orc.toml`, if there is a store to keep it beside.
    pub(crate) fn back_up_config(&self) -> Result<()> {
        // A file that has changed since this workspace loaded it may be invalid.
        if self.require_current_config().is_err() {
            return Ok(());
        }
        if let Some(text) = files::read(&self.root().join(CONFIG))?
            && self.store.exists()
        {
            files::replace(&self.config_backup_path(), text)?;
        }
        Ok(())
    }

    /// Fails if `orc.toml` has disappeared or the sandbox is unusable. Nothing may land then.
    pub(crate) fn require_config(&self) -> Result<()> {
        let path = self.root().join(CONFIG);
        let backup = self.config_backup_path();
        if !path.exists() && backup.exists() {
            let message = format!("{} is gone, and with it the checks", path.display());
            return Err(Error::usage(Code::ConfigMissing, message).hint(format!(
                "its last content is in {}: copy that back, or delete it to go on without",
                backup.display()
            )));
        }
        self.sandbox()?;
        orc_exec::machine::require_working_sandbox(&self.host, &self.config)?;
        self.back_up_config()
    }
}
