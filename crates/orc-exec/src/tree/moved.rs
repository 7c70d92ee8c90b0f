//! Lets a slot with unsaved work find its repo again after the workspace has moved.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_sys::files;
use orc_sys::files::IoContext;

use super::slot::Slot;

/// A repo whose name has changed with the move.
#[derive(Clone, Copy)]
pub struct RenamedRepo<'a> {
    pub old_name: &'a RepoName,
    pub new_name: &'a RepoName,
}

impl Slot {
    /// Points the slot at `path` to the workspace's new root.
    pub fn follow_move(
        path: &Path,
        old_root: &Path,
        new_root: &Path,
        renamed: Option<RenamedRepo>,
    ) -> Result<()> {
        // Nothing runs in the tree, so no sandbox is needed.
        let slot = Self::wait_for(path, &Arc::default())?;
        if let Some(renamed) = renamed {
            slot.rename_repo(renamed.old_name, renamed.new_name)?;
        }
        for file in slot.alternates_files() {
            let content = files::read(&file)?.unwrap_or_default();
            if let Some(rest) = content.strip_prefix(old_root.as_os_str().as_bytes())
                && rest.starts_with(b"/")
            {
                files::replace(&file, [new_root.as_os_str().as_bytes(), rest].concat())?;
            }
        }
        Ok(())
    }

    /// Gives the slot's tree and its control directory the repo's new name. It skips one that has
    /// been renamed already, so it can be repeated after a crash.
    fn rename_repo(&self, old_name: &RepoName, new_name: &RepoName) -> Result<()> {
        for folder in [self.path.clone(), self.orc_path("control")] {
            let old = folder.join(old_name.as_str());
            let new = folder.join(new_name.as_str());
            if old.exists() && !new.exists() {
                std::fs::rename(&old, new).at("rename", &old)?;
            }
        }
        Ok(())
    }

    /// Lists the files that tell orc's git directories where they borrow objects. It skips the
    /// folders that jobs write.
    fn alternates_files(&self) -> Vec<PathBuf> {
        ignore::WalkBuilder::new(self.orc_dir())
            .standard_filters(false)
            .filter_entry(|entry| {
                entry.depth() > 1
                    || !["agent", "home", "tmp"]
                        .iter()
                        .any(|name| entry.file_name() == *name)
            })
            .build()
            .flatten()
            .map(ignore::DirEntry::into_path)
            .filter(|path| path.ends_with("objects/info/alternates") && files::is_real_file(path))
            .collect()
    }
}
