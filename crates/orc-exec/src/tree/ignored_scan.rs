//! Lists the ignored files that a worker left in its tree.
//!
//! Caches, the files from `.worktreeinclude` and what `setup` made are not the worker's, and are
//! left out.

use std::fs::{File, Metadata};
use std::io;
use std::io::Read;
use std::path::{Path, PathBuf};

use orc_ecosystem::ignored;
use orc_ecosystem::ignored::Kind;
use orc_git::{Git, Repo};
use orc_model::error::Result;
use orc_sys::files;

use super::change_times::FileTime;
use super::record::CheckoutRecord;
use super::{Slot, cache_folders};

/// This many bytes at the start of a file show whether it is compiled.
const MAGIC_NUMBER_BYTES: u64 = 4;

pub(super) struct IgnoredFile {
    /// Its path from the top of the outermost tree.
    pub path: PathBuf,
    pub size: u64,
    /// If it is build output, this is the file or the folder whose name or content shows that.
    pub output_root: Option<PathBuf>,
    pub can_be_saved: bool,
    /// The submodule of the outermost tree that it lies in.
    pub submodule: Option<PathBuf>,
}

/// A file or a folder that the scan has yet to look at.
struct PendingPath {
    path: PathBuf,
    /// The outermost folder of build output that it lies in.
    output_root: Option<PathBuf>,
}

impl Slot {
    /// Lists the ignored files of a tree and of its submodules. With `among`, it looks only at
    /// those paths of the tree itself.
    pub(super) fn list_ignored(
        &self,
        repo: &Repo,
        control: &Git,
        record: &CheckoutRecord,
        among: Option<&[PathBuf]>,
    ) -> Result<Vec<IgnoredFile>> {
        let mut found = list_outside_submodules(repo, control, record, among)?;
        for submodule in &record.submodules {
            let inner = self.submodule_control(control, submodule);
            let Some(inner_record) = CheckoutRecord::read(&inner)? else {
                continue;
            };
            if !self.contains_folder(inner.folder()) {
                continue;
            }
            for mut file in self.list_ignored(repo, &inner, &inner_record, None)? {
                file.path = submodule.join(&file.path);
                file.output_root = file.output_root.map(|root| submodule.join(root));
                // A file in a submodule is saved by way of a copy, and only a regular file is
                // copied.
                if !files::is_real_file(&control.folder().join(&file.path)) {
                    file.can_be_saved = false;
                }
                file.submodule = Some(submodule.clone());
                found.push(file);
            }
        }
        Ok(found)
    }
}

/// Lists the ignored files that a worker has left in one tree, and notes which are build output. It
/// skips caches, included files, and what `setup` made unless that has changed since.
fn list_outside_submodules(
    repo: &Repo,
    control: &Git,
    record: &CheckoutRecord,
    among: Option<&[PathBuf]>,
) -> Result<Vec<IgnoredFile>> {
    let tree = control.folder();
    let setup_ended = end_of_setup(control);
    let mut pending = Vec::new();
    for path in control.unstaged_paths(among)? {
        pending.push(PendingPath {
            path,
            output_root: None,
        });
    }

    let mut found = Vec::new();
    while let Some(PendingPath {
        path,
        mut output_root,
    }) = pending.pop()
    {
        let full_path = tree.join(&path);
        let Ok(metadata) = full_path.symlink_metadata() else {
            continue;
        };
        let is_at_top_of_project = || cache_folders::is_at_top_of_project(tree, &path);
        let kind = ignored::kind_of(&files::file_name(&path), is_at_top_of_project);
        let is_cache = kind == Kind::Cache || cache_folders::is_cache(&repo.settings, tree, &path);
        if is_cache || path.ends_with(".git") || record.included.contains(&path) {
            continue;
        }
        if kind == Kind::Output && output_root.is_none() {
            output_root = Some(path.clone());
        }

        if metadata.is_dir() && !cache_folders::is_marked_as_cache(&full_path) {
            for child in files::children(&full_path) {
                pending.push(PendingPath {
                    path: path.join(child.file_name().unwrap_or_default()),
                    output_root: output_root.clone(),
                });
            }
        } else if metadata.is_file() || metadata.is_symlink() {
            let is_made_by_setup = record
                .made_by_setup
                .iter()
                .any(|made| path.starts_with(made));
            let is_unchanged_since_setup =
                setup_ended.is_some_and(|ended| FileTime::changed(&metadata) < ended);
            if is_made_by_setup && is_unchanged_since_setup {
                continue;
            }
            found.push(examine(tree, path, &metadata, output_root, record));
        }
    }
    Ok(found)
}

/// Returns when `setup` ended, which is when the tree's record was last written.
fn end_of_setup(control: &Git) -> Option<FileTime> {
    let metadata = CheckoutRecord::file(control).metadata().ok()?;
    Some(FileTime::modified(&metadata))
}

/// Describes a file or a symlink, after reading whether it is compiled and whether it can be saved.
fn examine(
    tree: &Path,
    path: PathBuf,
    metadata: &Metadata,
    output_root: Option<PathBuf>,
    record: &CheckoutRecord,
) -> IgnoredFile {
    let full_path = tree.join(&path);
    let mut file = IgnoredFile {
        path,
        size: metadata.len(),
        output_root,
        can_be_saved: true,
        submodule: None,
    };
    if metadata.is_symlink() {
        return file;
    }
    let Ok(magic_number) = read_magic_number(&full_path) else {
        file.can_be_saved = false;
        return file;
    };
    if file.output_root.is_none() && ignored::is_compiled(&magic_number) {
        file.output_root = Some(file.path.clone());
    }
    // An included file may be secret, and so may a copy of it under another name.
    let is_original = |included: &PathBuf| is_copy_of(&full_path, metadata, &tree.join(included));
    if record.included.iter().any(is_original) {
        file.can_be_saved = false;
    }
    file
}

fn read_magic_number(file: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(file)?
        .take(MAGIC_NUMBER_BYTES)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Tells whether `file`, which has this `metadata`, has the content of `original` and is not empty.
fn is_copy_of(file: &Path, metadata: &Metadata, original: &Path) -> bool {
    let is_same_size = original
        .symlink_metadata()
        .is_ok_and(|found| found.is_file() && found.len() == metadata.len());
    is_same_size && metadata.len() > 0 && std::fs::read(file).ok() == std::fs::read(original).ok()
}
