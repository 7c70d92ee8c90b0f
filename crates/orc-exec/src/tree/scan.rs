//! Finds what a tree holds beyond the files of its commit.
//!
//! `git clean` cannot do this job. It would overlook a `.git` inside a tracked folder, and it would
//! run in whatever the last job left.

use std::fs;
use std::fs::FileType;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use orc_ecosystem::cache_patterns;
use orc_model::config::RepoSettings;
use orc_model::error::Result;
use orc_sys::files;
use orc_sys::files::IoContext;

use super::cache_folders::is_cache;
use super::listing::Listing;

/// The result of a scan. Its paths start at the top of the tree.
#[derive(Debug, Default)]
pub(super) struct Extras {
    pub caches: Vec<PathBuf>,
    /// Everything else that the commit lacks. The content of a folder is not listed.
    pub untracked: Vec<PathBuf>,
    /// The folders that the scan entered.
    pub folders: Vec<Folder>,
}

#[derive(Debug)]
pub(super) struct Folder {
    pub path: PathBuf,
    /// The mode that it had before the scan.
    pub mode: u32,
}

enum EntryKind {
    /// A tracked file, a submodule or the tree's own `.git`.
    Expected,
    /// A tracked folder, or one that may have a cache below it.
    FolderToEnter,
    Cache,
    Untracked,
}

/// Finds the untracked paths and the caches in `tree`, given the `listing` of its commit, and the
/// mode of each folder. It removes nothing, but gives the owner access to any folder that lacks it.
pub(super) fn find_extras(
    tree: &Path,
    listing: &Listing,
    settings: &RepoSettings,
) -> Result<Extras> {
    let mut extras = Extras::default();
    let mut pending = vec![PathBuf::new()];
    while let Some(folder) = pending.pop() {
        let full_path = tree.join(&folder);
        let mode = make_accessible(&full_path)?;
        for entry in fs::read_dir(&full_path).at("read", &full_path)? {
            let entry = entry.at("read", &full_path)?;
            let path = folder.join(entry.file_name());
            let file_type = entry.file_type().at("read", entry.path())?;
            match classify(tree, &path, file_type, listing, settings) {
                EntryKind::Expected => {}
                EntryKind::FolderToEnter => pending.push(path),
                EntryKind::Cache => extras.caches.push(path),
                EntryKind::Untracked => extras.untracked.push(path),
            }
        }
        extras.folders.push(Folder { path: folder, mode });
    }
    extras.caches.sort();
    Ok(extras)
}

/// Gives the owner full access to `folder`, and returns the mode that it had.
fn make_accessible(folder: &Path) -> Result<u32> {
    let mode = folder.metadata().at("read", folder)?.permissions().mode();
    if mode & 0o700 != 0o700 {
        fs::set_permissions(folder, fs::Permissions::from_mode(mode | 0o700))
            .at("change the permissions of", folder)?;
    }
    Ok(mode)
}

/// Decides whether an entry of `tree` is as the commit expects, is a folder to look into, is a
/// cache that may stay, or is untracked. A folder that may hold a cache is entered even if it is
/// untracked.
fn classify(
    tree: &Path,
    path: &Path,
    file_type: FileType,
    listing: &Listing,
    settings: &RepoSettings,
) -> EntryKind {
    if file_type.is_dir() && listing.has_folder(path) {
        // A submodule is a tree of its own, with a scan of its own.
        if listing.has_submodule(path) {
            return EntryKind::Expected;
        }
        return EntryKind::FolderToEnter;
    }
    let is_tracked = listing.has_file(path);
    let git_can_store_it = file_type.is_file() || file_type.is_symlink();
    if (is_tracked && git_can_store_it) || path == Path::new(".git") {
        return EntryKind::Expected;
    }
    let parent = path.parent().unwrap_or(Path::new(""));
    if !is_tracked
        && !file_type.is_symlink()
        && is_cache(settings, tree, path)
        && !cache_patterns(settings).matches(parent)
    {
        return EntryKind::Cache;
    }
    if file_type.is_dir() && cache_patterns(settings).reaches_into(path) {
        return EntryKind::FolderToEnter;
    }
    EntryKind::Untracked
}

/// Tells whether `path` is one of the `known` files, or a folder that holds nothing but such files.
pub(super) fn consists_of(tree: &Path, path: &Path, known: &[PathBuf]) -> bool {
    if known.iter().any(|file| file == path) {
        return true;
    }
    if !known.iter().any(|file| file.starts_with(path)) {
        return false;
    }
    files::children(&tree.join(path)).iter().all(|child| {
        child
            .strip_prefix(tree)
            .is_ok_and(|child| consists_of(tree, child, known))
    })
}
