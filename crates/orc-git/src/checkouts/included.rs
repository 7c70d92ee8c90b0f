//! Copies the ignored files that `.worktreeinclude` names into each tree, and saves edits to them.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use orc_ecosystem::ignored::CACHE_TAG;
use orc_model::error::Result;
use orc_model::names::{self, Oid};
use orc_sys::files;
use sha2::{Digest, Sha256};

use super::checkout::Checkout;
use super::include_patterns::{FolderKind, IncludePatterns};
use crate::layout::RepoLocation;
use crate::parse::{nul_fields, nul_terminated, to_path};
use crate::{Git, Repo};

/// In a worktree's git directory, the [`manifest`] of the files that the worktree was given.
const MANIFEST: &str = "orc-included";

impl Repo {
    /// Returns the included files of the user's checkout.
    pub fn included(&self) -> Result<Vec<PathBuf>> {
        let Some(patterns) = IncludePatterns::read(&self.root)? else {
            return Ok(Vec::new());
        };
        let Some(location) = RepoLocation::at(&self.root) else {
            return Ok(Vec::new());
        };
        let git = self.git.for_tree(&location.git_dir, &location.root);
        Ok(Vec::from_iter(self.find_included(&patterns, &git)?))
    }

    /// Returns the ignored files of `tree` that match `patterns`.
    fn find_included(&self, patterns: &IncludePatterns, tree: &Git) -> Result<BTreeSet<PathBuf>> {
        // With `--directory`, git names an ignored folder without entering it.
        let mut pending = tree
            .command(["ls-files", "-z", "--others", "--ignored"])
            .args(["--exclude-standard", "--directory"])
            .path_list()?;
        let mut found = BTreeSet::new();
        while let Some(listed) = pending.pop() {
            let absolute = tree.folder().join(&listed);
            let path: PathBuf = listed.components().collect();
            if !files::is_real_dir(&absolute) {
                if absolute.is_file() && patterns.includes_file(&path) {
                    found.insert(path);
                }
                continue;
            }
            if path == Path::new(names::STATE) || absolute.join(".git").exists() {
                continue;
            }
            if patterns.may_include_below(&path, self.folder_kind(tree.folder(), &path)) {
                for child in files::children(&absolute) {
                    pending.push(path.join(child.file_name().unwrap_or_default()));
                }
            }
        }
        Ok(found)
    }

    /// Tells whether `folder`, which is relative to the checkout `top`, is a cache or lies in one.
    /// The search for included files enters a cache only for a pattern that names it.
    fn folder_kind(&self, top: &Path, folder: &Path) -> FolderKind {
        let is_tagged = |folder: &Path| top.join(folder).join(CACHE_TAG).exists();
        let is_cache = self.cache_patterns().matches(folder)
            || folder.iter().any(orc_ecosystem::is_dependency_folder)
            || folder.ancestors().any(is_tagged);
        if is_cache {
            FolderKind::Cache
        } else {
            FolderKind::Other
        }
    }

    /// Returns a test of whether `.worktreeinclude` matches a file, which need not exist.
    pub fn include_matcher(&self) -> Result<impl Fn(&Path) -> bool> {
        let patterns = IncludePatterns::read(&self.root)?;
        Ok(move |path: &Path| match &patterns {
            Some(patterns) => patterns.includes_file(path),
            None => false,
        })
    }

    /// Returns a value that changes with any included file. It is empty when there are none.
    pub fn included_digest(&self) -> Result<Vec<u8>> {
        manifest(&self.root, &self.included()?)
    }

    /// Copies the included files into `tree`, except where it has a tracked file, and returns their
    /// paths.
    pub fn include_in(
        &self,
        tree: &Path,
        is_tracked: impl Fn(&Path) -> bool,
    ) -> Result<Vec<PathBuf>> {
        let mut paths = self.included()?;
        paths.retain(|path| !is_tracked(path));
        copy_files(&self.root, tree, paths)
    }

    /// Gives a new worktree its included files, and records them so that an edit shows later.
    pub(super) fn include_in_worktree(&self, checkout: &Checkout) -> Result<()> {
        let exists = |path: &Path| checkout.path.join(path).symlink_metadata().is_ok();
        let copied = self.include_in(&checkout.path, exists)?;
        if copied.is_empty() {
            return Ok(());
        }
        let content = manifest(&checkout.path, &copied)?;
        files::write(&checkout.git.dir().join(MANIFEST), content)
    }

    /// Returns the included files of a worktree that are neither as it got them nor as the user's
    /// checkout has them now.
    pub fn edited_included(&self, checkout: &Checkout) -> Result<Vec<PathBuf>> {
        let given = checkout.git.included_copies()?;
        let mut paths: BTreeSet<PathBuf> = given.keys().cloned().collect();
        if let Some(patterns) = IncludePatterns::read(&self.root)? {
            paths.extend(self.find_included(&patterns, &checkout.git)?);
        }
        let mut edited = Vec::new();
        for path in paths {
            let Some(now) = digest(&checkout.path.join(&path))? else {
                continue;
            };
            if given.get(&path) != Some(&now) && digest(&self.root.join(&path))? != Some(now) {
                edited.push(path);
            }
        }
        Ok(edited)
    }

    /// Returns the folder for the edited included files that belong to a saved commit. They are
    /// never committed, so the commit cannot hold them.
    fn included_edits_folder(&self, saved: &Oid) -> PathBuf {
        self.own_file("included").join(saved.as_str())
    }

    /// Saves the edited included files of a worktree beside the commit `saved`.
    pub fn save_included_edits(&self, checkout: &Checkout, saved: &Oid) -> Result<()> {
        let edited = self.edited_included(checkout)?;
        if edited.is_empty() {
            return Ok(());
        }
        let folder = self.included_edits_folder(saved);
        let copied = copy_files(&checkout.path, &folder.join("files"), edited)?;
        files::write(&folder.join("list"), nul_terminated(copied))
    }

    /// Copies the included files that were saved beside the commit `saved` into `tree`.
    pub fn restore_included_edits(&self, saved: &Oid, tree: &Path) -> Result<()> {
        let folder = self.included_edits_folder(saved);
        let list = files::read(&folder.join("list"))?.unwrap_or_default();
        let paths = nul_fields(&list).map(to_path).collect();
        copy_files(&folder.join("files"), tree, paths)?;
        Ok(())
    }

    /// Deletes the included files that were saved beside the commit `saved`.
    pub fn delete_included_edits(&self, saved: &Oid) -> Result<()> {
        files::remove(&self.included_edits_folder(saved))
    }
}

impl Git {
    /// Returns the included files that this worktree was given, with the digest that each had.
    pub(super) fn included_copies(&self) -> Result<BTreeMap<PathBuf, String>> {
        let manifest = files::read(&self.dir().join(MANIFEST))?.unwrap_or_default();
        let mut copies = BTreeMap::new();
        for record in nul_fields(&manifest) {
            if let Some(space) = record.iter().position(|byte| *byte == b' ') {
                let digest = String::from_utf8_lossy(&record[..space]).into_owned();
                copies.insert(to_path(&record[space + 1..]), digest);
            }
        }
        Ok(copies)
    }
}

/// Returns the digest of a file's content, or `None` if it is not a file.
fn digest(file: &Path) -> Result<Option<String>> {
    if !file.is_file() {
        return Ok(None);
    }
    let content = files::read(file)?;
    Ok(content.map(|content| hex::encode(Sha256::digest(content))))
}

/// Returns a digest, a space, the path and a NUL for each of `paths` below `top`.
fn manifest(top: &Path, paths: &[PathBuf]) -> Result<Vec<u8>> {
    let mut manifest = Vec::new();
    for path in paths {
        let digest = digest(&top.join(path))?.unwrap_or_default();
        manifest.extend([digest.as_bytes(), b" ", path.as_os_str().as_bytes(), b"\0"].concat());
    }
    Ok(manifest)
}

/// Copies files from one folder to another, and returns the paths that it copied. It skips a path
/// that a symlink or a file in `to` would lead elsewhere.
fn copy_files(from: &Path, to: &Path, mut paths: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    let is_no_folder = |folder: &Path| {
        let metadata = to.join(folder).symlink_metadata();
        metadata.is_ok_and(|metadata| !metadata.is_dir())
    };
    paths.retain(|path| !path.ancestors().skip(1).any(is_no_folder));
    for path in &paths {
        files::remove(&to.join(path))?;
        files::copy(&from.join(path), &to.join(path))?;
    }
    Ok(paths)
}
