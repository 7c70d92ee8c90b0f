//! Fills an agent's private state folder from the user's. It copies what is small, and links what
//! is large.

use std::ffi::OsStr;
use std::fs;
use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_sys::files;
use orc_sys::files::IoContext;
use orc_sys::host::Env;

use super::layout::StateFolder;

/// The most that a file or a folder may hold to be copied. Each entry counts as at least one block.
const MAX_COPIED_BYTES: u64 = 2 << 20;
const BLOCK_BYTES: u64 = 4 << 10;

/// Puts into the folder `to` those entries of the user's folder `from` that `layout` lists.
pub(super) fn fill(layout: &StateFolder, from: &Path, to: &Path) -> Result<()> {
    for source in sources(layout, from) {
        let relative = source.strip_prefix(from).unwrap_or(&source);
        copy_or_link(&source, &to.join(relative.parent().unwrap_or(relative)))?;
    }
    Ok(())
}

/// Returns the entries of the user's folder `from` that `layout` lists. Some may not exist.
pub(super) fn sources(layout: &StateFolder, from: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for entry in layout.entries {
        let (subfolder, pattern) = entry.rsplit_once('/').unwrap_or(("", entry));
        paths.extend(matching_paths(&from.join(subfolder), pattern));
    }
    paths
}

/// Links into `to` what other programs keep in the folder that it replaces, as a job with the
/// variables `job_env` would see that folder.
///
/// The commands that the agent runs see the same variable as the agent, and must still find git's
/// settings and their caches.
pub(super) fn link_shared_entries(layout: &StateFolder, job_env: &Env, to: &Path) -> Result<()> {
    let (Some(agent_entry), Some(default)) = (layout.agent_entry, layout.default) else {
        return Ok(());
    };
    let folder = |name: &str| {
        let path = Path::new(job_env.get(OsStr::new(name))?);
        path.is_absolute().then_some(path)
    };
    let shared = match (folder(layout.variable), folder("HOME")) {
        (Some(named), _) => named.to_owned(),
        (None, Some(home)) => home.join(default),
        (None, None) => return Ok(()),
    };
    for other in files::children(&shared) {
        if !other.ends_with(agent_entry) && !to.starts_with(&other) {
            link(&other, to)?;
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
