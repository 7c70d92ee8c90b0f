//! Removes FIFOs, sockets and devices from a tree before git looks at it.
//!
//! Git cannot store them. It fails on one in the place of a tracked file, and blocks on one that it
//! reads.

use std::fs;
use std::fs::FileType;
use std::path::{Path, PathBuf};

use orc_model::config::Patterns;

/// Says whether the tree may have another git repo inside it, as far as a walk has seen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NestedRepos {
    Absent,
    /// A subfolder has a `.git`, or there is a cache, which the walk does not enter.
    Possible,
}

/// Removes the special files in all of `tree`, apart from its caches.
pub(super) fn remove_all(tree: &Path, cache: &Patterns) -> NestedRepos {
    remove_below(tree, &[PathBuf::new()], cache)
}

/// Removes the special files at and below `paths`, which start at the top of `tree`.
pub(super) fn remove_below(tree: &Path, paths: &[PathBuf], cache: &Patterns) -> NestedRepos {
    let mut pending = Vec::new();
    for path in paths {
        let full_path = tree.join(path);
        let Ok(metadata) = full_path.symlink_metadata() else {
            continue;
        };
        if metadata.is_dir() {
            pending.push(path.clone());
        } else if is_special(metadata.file_type()) {
            let _ = fs::remove_file(full_path);
        }
    }

    let mut nested = NestedRepos::Absent;
    while let Some(folder) = pending.pop() {
        let Ok(entries) = fs::read_dir(tree.join(&folder)) else {
            continue;
        };
        let is_top = folder.as_os_str().is_empty();
        for entry in entries.flatten() {
            let name = entry.file_name();
            if !is_top && name == ".git" {
                nested = NestedRepos::Possible;
            }
            let Ok(file_type) = entry.file_type() else {
                continue;
            };
            if is_special(file_type) {
                let _ = fs::remove_file(entry.path());
            } else if file_type.is_dir() && cache.matches(folder.join(&name)) {
                nested = NestedRepos::Possible;
            } else if file_type.is_dir() {
                pending.push(folder.join(name));
            }
        }
    }
    nested
}

fn is_special(file_type: FileType) -> bool {
    !file_type.is_file() && !file_type.is_symlink() && !file_type.is_dir()
}
