//! Takes the files of a locked checkout from one commit to another, and repairs them when that was
//! interrupted.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use orc_model::error::{Error, Result};
use orc_model::names::Oid;
use orc_sys::files;
use orc_sys::files::{IoContext, Lock};

use super::checkout::Checkout;
use super::index_lock::IndexLock;
use crate::{Changed, Entry, Repo};

/// What git says when it refuses to update a checkout.
const REFUSALS: &[&str] = &[
    "would be overwritten",
    "would lose",
    "would be removed",
    "not uptodate",
    "resolve your current index",
];

const PAGE_BYTES: usize = 4096;

/// Returns whether git refused to update a checkout, which it does before it writes any file.
pub(super) fn is_refusal(error: &Error) -> bool {
    REFUSALS.iter().any(|phrase| error.message.contains(phrase))
}

/// Returns whether git has refused because it takes a file for edited.
fn sees_edit(result: &Result<()>) -> bool {
    matches!(result, Err(error) if error.message.contains("not uptodate"))
}

/// Takes the files and the copy of the index from `old` to `new`, and keeps the user's changes to
/// other files.
pub(super) fn write_files(index: &IndexLock, old: &Oid, new: &Oid, gate_lock: &Lock) -> Result<()> {
    let read_tree = || {
        index
            .command(&["read-tree", "-m", "-u"])
            .args([old, new])
            .holding(gate_lock)?
            .run()
    };

    let result = read_tree();
    if !sees_edit(&result) {
        return result;
    }

    // Git takes a file that was only touched for an edited one. Refreshing the index fixes that,
    // but costs a pass over the whole checkout.
    index
        .command(&["update-index", "-q", "--ignore-submodules", "--refresh"])
        .holding(gate_lock)?
        .expecting(&[0, 1])?;
    let result = read_tree();
    if !sees_edit(&result) {
        return result;
    }

    // Git refuses to replace a file with a phantom edit, but does replace one that is missing.
    let checkout = &index.checkout;
    let changes = checkout.git.changes(old, new)?;
    let changed: Vec<_> = changes.into_iter().map(|change| change.path).collect();
    let unedited = checkout.git.phantom_edits(&changed)?;
    for path in &unedited {
        files::remove(&checkout.path.join(path))?;
    }
    let result = read_tree();
    if result.is_err() {
        index
            .command(&["checkout-index", "--quiet", "-z", "--stdin"])
            .stdin_paths(&unedited)
            .expecting(&[0, 1, 128])?;
    }
    result
}

impl Repo {
    /// Returns `commit`, or the empty tree for a branch that has no commit yet.
    pub(super) fn commit_or_empty_tree(&self, commit: Option<&Oid>) -> Result<Oid> {
        match commit {
            Some(commit) => Ok(commit.clone()),
            None => self
                .git
                .command(["hash-object", "-t", "tree", "/dev/null"])
                .oid(),
        }
    }

    /// Makes each file that differs between `old` and `new` what it is in `HEAD`, unless the user
    /// has edited it.
    pub(super) fn align_with_head(&self, index: &IndexLock, old: &Oid, new: &Oid) -> Result<()> {
        let checkout = &index.checkout;
        let head = self.commit_or_empty_tree(checkout.git.resolve("HEAD")?.as_ref())?;
        let changed_in_head: HashMap<PathBuf, Option<Entry>> = self
            .git
            .changes(old, &head)?
            .into_iter()
            .map(|change| (change.path, change.new))
            .collect();
        index.begin()?;
        let mut to_restore = Vec::new();
        let mut to_remove = Vec::new();
        for change in self.git.changes(old, new)? {
            if !is_unedited(checkout, &change)? {
                continue;
            }
            let entry_in_head = changed_in_head.get(&change.path).unwrap_or(&change.old);
            if entry_in_head.is_some() {
                to_restore.push(change.path);
            } else {
                to_remove.push(change.path);
            }
        }
        remove_files(index, &to_remove)?;
        restore_files(index, &head, &to_restore)?;
        // Git writes no index where there was none and nothing is to be in it.
        if index.copy.exists() {
            index.commit()?;
        }
        Ok(())
    }
}

/// Deletes `paths` from the checkout and from the copy of its index, with the folders that this
/// leaves empty. A folder that has taken the place of such a file stays.
fn remove_files(index: &IndexLock, paths: &[PathBuf]) -> Result<()> {
    let top = &index.checkout.path;
    for path in paths {
        let file = top.join(path);
        if !files::is_real_dir(&file) {
            files::remove(&file)?;
            files::remove_empty_parents(&file, top);
        }
    }
    index
        .command(&["update-index", "--force-remove", "-z", "--stdin"])
        .stdin_paths(paths)
        .run()
}

/// Writes `paths` into the checkout and the copy of its index as `commit` has them. This overwrites
/// edits, so the caller has to rule them out.
fn restore_files(index: &IndexLock, commit: &Oid, paths: &[PathBuf]) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    index
        .command(&["checkout", commit.as_str()])
        .args(["--pathspec-from-file=-", "--pathspec-file-nul"])
        .literal_pathspecs()
        .stdin_paths(paths)
        .run()
}

/// Returns whether the changed file holds nothing of the user's: it is missing, it is as one of the
/// two commits has it, or git was killed while writing it.
fn is_unedited(checkout: &Checkout, change: &Changed) -> Result<bool> {
    let file = checkout.path.join(&change.path);
    let Ok(metadata) = file.symlink_metadata() else {
        return Ok(true);
    };
    let versions: Vec<&Entry> = [&change.new, &change.old]
        .into_iter()
        .flatten()
        .filter(|entry| !entry.is_submodule())
        .collect();
    if metadata.is_dir() {
        // A folder with files in it is expected only if neither commit has a file of this name.
        return Ok(versions.is_empty() || files::children(&file).is_empty());
    }
    let content = if metadata.is_symlink() {
        let target = file.read_link().at("read", &file)?;
        target.into_os_string().into_vec()
    } else {
        files::read(&file)?.unwrap_or_default()
    };
    for version in versions {
        let mut path_flag = OsString::from("--path=");
        path_flag.push(&version.path);
        let expected = checkout
            .git
            .command(["cat-file", "--filters"])
            .arg(path_flag)
            .arg(&version.oid)
            .bytes()?;
        if content == expected || is_interrupted_write(&content, &expected) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Returns whether `content` is the start of `expected`, as a killed git would leave it. Such a
/// write ends on a page boundary, which a person's deletion of the last lines hardly ever does.
fn is_interrupted_write(content: &[u8], expected: &[u8]) -> bool {
    content.len().is_multiple_of(PAGE_BYTES) && expected.starts_with(content)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_prefix_of_whole_pages_is_an_interrupted_write() {
        let expected = [b'a'; 2 * PAGE_BYTES];
        assert!(is_interrupted_write(b"", &expected));
        assert!(is_interrupted_write(&expected[..PAGE_BYTES], &expected));
        assert!(!is_interrupted_write(&expected[..100], &expected));
        assert!(!is_interrupted_write(&[b'b'; PAGE_BYTES], &expected));
    }
}
