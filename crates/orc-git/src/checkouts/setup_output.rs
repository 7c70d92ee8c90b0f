//! Remembers the files that a repo's `setup` has made in a worktree. Until a person changes one, it
//! is nobody's work.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_sys::files;

use super::checkout::Checkout;
use crate::parse::{nul_fields, to_path};
use crate::{Changed, Git};

/// In a worktree's git directory, the file with a stamp, a space, a path and a NUL for each file.
const MANIFEST: &str = "orc-setup-output";

impl Git {
    /// Returns the files that `setup` has made in this worktree, and that are still as it left them.
    pub(super) fn setup_output(&self) -> Result<BTreeMap<PathBuf, String>> {
        let manifest = files::read(&self.dir().join(MANIFEST))?.unwrap_or_default();
        let mut output = BTreeMap::new();
        for record in nul_fields(&manifest) {
            let Some(space) = record.iter().position(|byte| *byte == b' ') else {
                continue;
            };
            let path = to_path(&record[space + 1..]);
            if let Some(stamp) = files::stamp(&self.folder().join(&path))
                && stamp.as_bytes() == &record[..space]
            {
                output.insert(path, stamp);
            }
        }
        Ok(output)
    }
}

impl Checkout {
    /// Records that `setup` has made the files with these `stamps`.
    pub fn record_setup_output(&self, stamps: &BTreeMap<PathBuf, String>) -> Result<()> {
        let mut manifest = Vec::new();
        for (path, stamp) in stamps {
            manifest.extend([stamp.as_bytes(), b" ", path.as_os_str().as_bytes(), b"\0"].concat());
        }
        files::replace(&self.git.dir().join(MANIFEST), manifest)
    }

    /// Removes from `paths` each file that `setup` has made, and each folder of only such files.
    pub fn drop_setup_output(&self, paths: &mut Vec<PathBuf>) -> Result<()> {
        let output = self.git.setup_output()?;
        if output.is_empty() {
            return Ok(());
        }
        let has_other_files = |path: &Path| {
            let found = files::stamps_below(&self.path, path, |_| false);
            found.keys().any(|file| !output.contains_key(file))
        };
        paths.retain(|path| has_other_files(path));
        Ok(())
    }

    /// Removes the files of `setup` that are where `changes` add a file, such as a lock file.
    pub(super) fn remove_setup_output_in_the_way(&self, changes: &[Changed]) -> Result<()> {
        let output = self.git.setup_output()?;
        for change in changes {
            let path = self.path.join(&change.path);
            if change.old.is_none()
                && output.contains_key(&change.path)
                && files::is_plain_folder(&self.path, path.parent().unwrap_or(&self.path))
            {
                files::remove(&path)?;
            }
        }
        Ok(())
    }
}
