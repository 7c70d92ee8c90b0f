//! Replaces the text of `orc.toml` with one that the user has asked for.

use orc_model::config::Layer;
use orc_model::error::{Code, Error, Result};
use orc_sys::files::{self, IoContext};

use super::{CONFIG, Workspace};

impl Workspace {
    /// Writes `text`, which is an edit of the file as this workspace has read and accepted it. The
    /// file keeps its line endings and its permissions, and a symlink stays one.
    pub(crate) fn rewrite_config(&self, text: &str) -> Result<()> {
        if let Err(invalid) = Layer::parse(text) {
            let message = format!("{CONFIG} would no longer be valid: {}", invalid.message);
            return Err(Error::usage(Code::Config, message));
        }
        self.require_current_config()?;
        // This comes first, so that an orc that is running never finds the new text untrusted.
        self.trust_edited_config(text)?;

        let link = self.root().join(CONFIG);
        let path = link.canonicalize().unwrap_or(link);
        let old = files::read(&path)?.unwrap_or_default();
        let metadata = path.metadata();
        if old.windows(2).any(|pair| pair == b"\r\n") {
            files::replace(&path, text.replace('\n', "\r\n"))?;
        } else {
            files::replace(&path, text)?;
        }
        if let Ok(metadata) = metadata {
            std::fs::set_permissions(&path, metadata.permissions()).at("write", &path)?;
        }
        Ok(())
    }
}
