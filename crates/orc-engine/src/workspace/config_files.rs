//! Remembers the text of the configuration files, in order to notice an edit.

use std::path::{Path, PathBuf};

use orc_sys::host::Host;

use super::{CONFIG, Place, read_text};

/// The text of a file, or the reason why it could not be read.
type Content = Result<String, String>;

/// The files that make up a configuration, each with its content when it was read.
#[derive(Default)]
pub(super) struct ConfigFiles(Vec<(PathBuf, Content)>);

impl ConfigFiles {
    /// Reads the root's `orc.toml`, the personal file and those of the members. A missing file is
    /// remembered too, so that creating it counts as an edit.
    pub(super) fn read(host: &Host, place: &Place) -> Self {
        let mut paths = vec![place.root.join(CONFIG)];
        if let Some(personal) = host.personal_config() {
            paths.push(personal);
        }
        for member in place.workspace_members() {
            paths.push(member.settings_file(CONFIG));
        }
        let mut files = Vec::new();
        for path in paths {
            let content = content_of(&path);
            files.push((path, content));
        }
        Self(files)
    }

    /// Returns a file that is no longer as it was read.
    pub(super) fn changed_file(&self) -> Option<&Path> {
        for (path, content) in &self.0 {
            if content_of(path) != *content {
                return Some(path);
            }
        }
        None
    }
}

fn content_of(path: &Path) -> Content {
    read_text(path).map_err(|error| error.message)
}
