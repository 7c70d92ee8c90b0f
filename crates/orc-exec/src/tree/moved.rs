//! Lets a slot with unsaved work find its repo again after that has moved.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_sys::files;
use orc_sys::files::IoContext;

use super::Slot;

impl Slot {
    pub fn follow_move(
        path: &Path,
        old_root: &Path,
        new_root: &Path,
        renamed: Option<&(RepoName, &RepoName)>,
    ) -> Result<()> {
        // Nothing runs in the tree, so no sandbox is needed.
        let slot = Self::wait_for(path, &Default::default())?;
        for folder in [slot.path.clone(), slot.own("control")] {
            let Some((old, new)) =
                renamed.map(|(old, new)| (folder.join(old.as_str()), folder.join(new.as_str())))
            else {
                break;
            };
            if old.exists() && !new.exists() {
                std::fs::rename(&old, new).at("rename", &old)?;
            }
        }
        let walk = ignore::WalkBuilder::new(slot.own(""))
            .standard_filters(false)
            .filter_entry(|entry| {
                ["tmp", "agent"]
                    .iter()
                    .all(|name| entry.file_name() != *name)
            })
            .build();
        let plain = walk
            .flatten()
            .filter(|entry| files::is_real_file(entry.path()));
        for entry in plain.filter(|entry| entry.path().ends_with("objects/info/alternates")) {
            let borrowed = files::read(entry.path())?.unwrap_or_default();
            if let Some(rest) = borrowed
                .strip_prefix(old_root.as_os_str().as_bytes())
                .filter(|rest| rest.starts_with(b"/"))
            {
                files::replace(
                    entry.path(),
                    [new_root.as_os_str().as_bytes(), rest].concat(),
                )?;
            }
        }
        Ok(())
    }
}
