//! Filling a private folder from the user's.

use std::fs;
use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use orc_model::error::Result;
use orc_sys::files;
use orc_sys::files::IoContext;

use super::layout::Root;

/// A folder is copied if it holds no more than this, with each entry counted as at least one block.
const SMALL: u64 = 2 << 20;
const BLOCK: u64 = 4 << 10;

pub(super) fn fill(root: &Root, from: &Path, to: &Path) -> Result<()> {
    for entry in root.entries {
        let (folder, name) = entry.rsplit_once('/').unwrap_or(("", entry));
        let sources = match name.strip_prefix('*') {
            Some(end) => {
                let all = files::children(&from.join(folder)).into_iter();
                all.filter(|path| path.to_string_lossy().ends_with(end))
                    .collect()
            }
            None => vec![from.join(entry)],
        };
        sources
            .iter()
            .try_for_each(|source| take(source, &to.join(folder)))?;
    }
    // The commands that the agent runs see the same variable, and must still find git's settings and their caches.
    let others = root.own.into_iter().flat_map(|own| {
        files::children(from)
            .into_iter()
            .filter(move |p| !p.ends_with(own))
    });
    others
        .filter(|other| !to.starts_with(other))
        .try_for_each(|other| link(&other, to))
}

/// Even a big folder is made anew, with links one level down, because agents add entries at its top.
fn take(source: &Path, into: &Path) -> Result<()> {
    if fits(source, &mut { SMALL }) || !source.is_dir() {
        return copy(source, into);
    }
    let folder = into.join(source.file_name().unwrap_or_default());
    files::create_dir(&folder)?;
    files::children(source).iter().try_for_each(|child| {
        if child.is_file() && fits(child, &mut { SMALL }) {
            copy(child, &folder)
        } else {
            link(child, &folder)
        }
    })
}

fn fits(path: &Path, room: &mut u64) -> bool {
    let Some(left) = room.checked_sub(
        path.metadata()
            .map_or(0, |metadata| metadata.len())
            .max(BLOCK),
    ) else {
        return false;
    };
    *room = left;
    files::children(path).iter().all(|child| fits(child, room))
}

/// Follows links, so that no write to the copy goes through one. Skips what is neither file nor folder.
fn copy(source: &Path, into: &Path) -> Result<()> {
    let target = into.join(source.file_name().unwrap_or_default());
    match source.metadata() {
        Ok(metadata) if metadata.is_dir() => {
            files::create_dir(&target)?;
            files::children(source)
                .iter()
                .try_for_each(|child| copy(child, &target))
        }
        Ok(metadata) if metadata.is_file() => {
            files::copy(source, &target)?;
            let writable = Permissions::from_mode(metadata.permissions().mode() & 0o777 | 0o200);
            fs::set_permissions(&target, writable).at("write", &target)
        }
        _ => Ok(()),
    }
}

fn link(source: &Path, into: &Path) -> Result<()> {
    let target = into.join(source.file_name().unwrap_or_default());
    symlink(source, &target).at("create", &target)
}
