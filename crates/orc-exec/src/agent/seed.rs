//! Fills an agent's private state folder from the user's. It copies what is small, and links what
//! is large.

use std::fs;
use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_sys::files;
use orc_sys::files::IoContext;

use super::layout::StateFolder;

/// The most that a file or a folder may hold to be copied. Each entry counts as at least one block.
const MAX_COPIED_BYTES: u64 = 2 << 20;
const BLOCK_BYTES: u64 = 4 << 10;

/// Puts into the folder `to` those entries of the user's folder `from` that `layout` lists.
pub(super) fn fill(layout: &StateFolder, from: &Path, to: &Path) -> Result<()> {
    for entry in layout.entries {
        let (subfolder, pattern) = entry.rsplit_once('/').unwrap_or(("", entry));
        for source in matching_paths(&from.join(subfolder), pattern) {
            copy_or_link(&source, &to.join(subfolder))?;
        }
    }
    // The commands that the agent runs see the same variable, and must still find git's settings
    // and their caches.
    if let Some(agent_entry) = layout.agent_entry {
        for other in files::children(from) {
            if !other.ends_with(agent_entry) && !to.starts_with(&other) {
                link(&other, to)?;
            }
        }
    }
    Ok(())
}

/// Returns the paths in `folder` that `pattern` names. It is a name, or a `*` and the end of a
/// name.
fn matching_paths(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let Some(suffix) = pattern.strip_prefix('*') else {
        return vec![folder.join(pattern)];
    };
    let mut paths = files::children(folder);
    paths.retain(|path| path.to_string_lossy().ends_with(suffix));
    paths
}

/// Puts `source` into the folder `into`. A file or a small folder is copied. Of a large folder,
/// only the small files at its top are copied, and the rest is symlinked.
fn copy_or_link(source: &Path, into: &Path) -> Result<()> {
    if is_small(source) || !source.is_dir() {
        return copy(source, into);
    }
    // Agents add entries at the top of a folder, so even a large one is created anew, with links
    // one level down.
    let folder = destination(source, into);
    files::create_dir(&folder)?;
    for child in files::children(source) {
        if child.is_file() && is_small(&child) {
            copy(&child, &folder)?;
        } else {
            link(&child, &folder)?;
        }
    }
    Ok(())
}

/// Tells whether `path`, with all that lies below it, is small enough to copy.
fn is_small(path: &Path) -> bool {
    let mut total = 0_u64;
    let mut pending = vec![path.to_owned()];
    while let Some(path) = pending.pop() {
        let bytes = path.metadata().map_or(0, |metadata| metadata.len());
        total = total.saturating_add(bytes.max(BLOCK_BYTES));
        if total > MAX_COPIED_BYTES {
            return false;
        }
        pending.extend(files::children(&path));
    }
    true
}

/// Copies a file or a folder, and skips anything else. It follows symlinks, so that no write to the
/// copy goes through one.
fn copy(source: &Path, into: &Path) -> Result<()> {
    let Ok(metadata) = source.metadata() else {
        return Ok(());
    };
    let target = destination(source, into);
    if metadata.is_dir() {
        files::create_dir(&target)?;
        for child in files::children(source) {
            copy(&child, &target)?;
        }
    } else if metadata.is_file() {
        files::copy(source, &target)?;
        let writable = (metadata.permissions().mode() & 0o777) | 0o200;
        fs::set_permissions(&target, Permissions::from_mode(writable)).at("write", &target)?;
    }
    Ok(())
}

fn link(source: &Path, into: &Path) -> Result<()> {
    let target = destination(source, into);
    symlink(source, &target).at("create", &target)
}

fn destination(source: &Path, into: &Path) -> PathBuf {
    into.join(source.file_name().unwrap_or_default())
}
