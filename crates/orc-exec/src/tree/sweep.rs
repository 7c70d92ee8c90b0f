//! Finds what a tree holds beyond the files of its commit.
//!
//! `git clean` would overlook a `.git` inside a tracked folder, and would run in what the last user left.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use orc_model::config::{Patterns, RepoSettings};
use orc_model::error::Result;
use orc_sys::files::IoContext;

use super::caches::is_cache;
use super::listing::Listing;

/// Paths from the top of the tree. A folder stands for all that is in it.
#[derive(Debug, Default)]
pub struct Extras {
    pub caches: Vec<PathBuf>,
    pub strays: Vec<PathBuf>,
    /// Those that were entered, with the modes that they had.
    pub folders: Vec<(PathBuf, u32)>,
}

pub fn survey(tree: &Path, listing: &Listing, settings: &RepoSettings) -> Result<Extras> {
    let cache = &settings.cache;
    let mut extras = Extras::default();
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        let full = tree.join(&folder);
        let mode = full.metadata().at("read", &full)?.permissions().mode();
        extras.folders.push((folder.clone(), mode));
        if mode & 0o700 != 0o700 {
            fs::set_permissions(&full, fs::Permissions::from_mode(mode | 0o700))
                .at("open up", &full)?;
        }
        for entry in fs::read_dir(&full).at("read", &full)? {
            let entry = entry.at("read", &full)?;
            let (path, kind) = (
                folder.join(entry.file_name()),
                entry.file_type().at("read", entry.path())?,
            );
            if kind.is_dir() && listing.has_folder(&path) {
                // A submodule is a tree of its own.
                if listing.submodules().all(|submodule| submodule.path != path) {
                    folders.push(path);
                }
            } else if (kind.is_file() || kind.is_symlink()) && listing.has_file(&path)
                || path == Path::new(".git")
            {
            } else if !kind.is_symlink()
                && is_cache(settings, tree, &path)
                && !cache.matches(&folder)
                && !listing.has_file(&path)
            {
                extras.caches.push(path);
            } else if kind.is_dir() && cache.reaches_into(&path) {
                folders.push(path);
            } else {
                extras.strays.push(path);
            }
        }
    }
    extras.caches.sort();
    Ok(extras)
}

/// Git can store no FIFO or socket. It fails on one in the place of a tracked file, and waits on one that it reads.
/// Says whether the tree may hold a repo of its own: in a folder with a `.git`, or in a cache, which is not entered.
pub fn remove_special_files(tree: &Path, cache: &Patterns) -> bool {
    remove_special_files_below(tree, [PathBuf::new()].into_iter(), cache)
}

/// The same for `paths` and what is in them.
pub fn remove_special_files_below(
    tree: &Path,
    paths: impl Iterator<Item = PathBuf>,
    cache: &Patterns,
) -> bool {
    let is_special = |kind: fs::FileType| !kind.is_file() && !kind.is_symlink() && !kind.is_dir();
    let (mut folders, mut may_nest) = (Vec::new(), false);
    for path in paths {
        match tree
            .join(&path)
            .symlink_metadata()
            .map(|found| found.file_type())
        {
            Ok(kind) if kind.is_dir() => folders.push(path),
            Ok(kind) if is_special(kind) => drop(fs::remove_file(tree.join(path))),
            _ => {}
        }
    }
    while let Some(folder) = folders.pop() {
        let is_top = folder.as_os_str().is_empty();
        for entry in fs::read_dir(tree.join(&folder))
            .into_iter()
            .flatten()
            .flatten()
        {
            let name = entry.file_name();
            may_nest |= !is_top && name == ".git";
            match entry.file_type() {
                Ok(kind) if kind.is_dir() && cache.matches(folder.join(&name)) => may_nest = true,
                Ok(kind) if kind.is_dir() => folders.push(folder.join(name)),
                Ok(kind) if is_special(kind) => drop(fs::remove_file(entry.path())),
                _ => {}
            }
        }
    }
    may_nest
}
