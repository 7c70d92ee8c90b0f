//! Keeps a copy of `orc.toml`. Where that file is untracked, `git clean` deletes it, and with it the checks.

use std::path::PathBuf;

use orc_model::error::{Code, Error, Result};
use orc_sys::files;

use super::{CONFIG, Place, Workspace};

const COPY: &str = "orc.toml.last";

pub fn has_seen_config(place: &Place) -> bool {
    place.store_dir().join(COPY).exists()
}

impl Workspace {
    fn config_copy(&self) -> PathBuf {
        self.store.dir().join(COPY)
    }

    pub(crate) fn keep_config(&self) -> Result<()> {
        // A file that this workspace has not loaded may be invalid.
        if self.require_current_config().is_err() {
            return Ok(());
        }
        let text = files::read(&self.root().join(CONFIG))?.filter(|_| self.store.exists());
        text.map_or(Ok(()), |text| files::replace(&self.config_copy(), text))
    }

    /// Refuses to land anything without the configuration that the workspace has had, or without its sandbox.
    pub(crate) fn require_config(&self) -> Result<()> {
        let (path, copy) = (self.root().join(CONFIG), self.config_copy());
        if !path.exists() && copy.exists() {
            return Err(Error::usage(
                Code::ConfigMissing,
                format!("{} is gone, and with it the checks", path.display()),
            )
            .hint(format!(
                "its last content is in {}: copy that back, or delete it to go on without",
                copy.display()
            )));
        }
        self.sandbox()?;
        self.keep_config()
    }
}
