//! Reads and edits a registry, `orc.json`, without losing what others have written in it.

use std::path::{Path, PathBuf};

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::names::STATE;
use orc_model::registry::{Registry, Session, VERSION};
use orc_sys::files;

use crate::workspace::shared_file::{self, SharedFile};

pub(super) const FILE: &str = "orc.json";

/// Returns the path of the registry under the root of a workspace or of a repo.
pub(super) fn path(root: &Path) -> PathBuf {
    root.join(STATE).join(FILE)
}

pub(super) fn read(root: &Path) -> Result<Option<SharedFile<Registry>>> {
    shared_file::read(&path(root), Registry::parse)
}

/// Returns the sessions in the registry. A damaged one has none, and is reported by
/// `damaged_files`.
pub(super) fn sessions(root: &Path) -> Vec<Session> {
    match read(root) {
        Ok(Some(file)) => file.parsed.sessions(),
        Ok(None) | Err(_) => Vec::new(),
    }
}

/// Changes the registry under `root`, which is a checkout of `repo` if that is given.
///
/// A file that is damaged, of a newer version or tracked by git is left alone. One of an older
/// version is backed up first.
pub(super) fn edit(
    root: &Path,
    repo: Option<&Repo>,
    change: impl FnOnce(&mut Registry),
) -> Result<()> {
    let (mut registry, old_bytes) = match read(root) {
        Ok(Some(file)) => (file.parsed, Some(file.bytes)),
        Ok(None) => (Registry::default(), None),
        Err(_) => return Ok(()),
    };
    let old_version = registry.version();
    if old_version > VERSION {
        return Ok(());
    }
    change(&mut registry);
    let new_text = registry.render();
    let path = path(root);
    if let Some(old_bytes) = old_bytes {
        if old_bytes == new_text.as_bytes() || repo.is_some_and(|repo| repo.tracks(&path)) {
            return Ok(());
        }
        if old_version < VERSION {
            files::replace(&unused_path(&path.with_extension("json.bak")), old_bytes)?;
        }
    }
    files::replace(&path, new_text)
}

/// Returns `path` if it is free, or else the first free path that adds a number to it.
pub(super) fn unused_path(path: &Path) -> PathBuf {
    let mut candidate = path.to_owned();
    let mut number = 1;
    while candidate.exists() {
        number += 1;
        candidate = path.with_added_extension(number.to_string());
    }
    candidate
}
