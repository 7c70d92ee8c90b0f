//! Deals with the edits in a tree that git could overlook, because it decides by a file's times.

use std::path::{Path, PathBuf};

use orc_git::Git;
use orc_model::error::Result;
use orc_sys::files;

use super::record::CheckoutRecord;
use super::{change_times, record};

/// Makes sure that git's next look at the tree finds every edit.
pub(super) fn reveal_to_git(control: &Git, record: &CheckoutRecord) -> Result<()> {
    let tree = control.folder();
    if change_times::can_be_trusted(tree) {
        return Ok(());
    }
    let mut suspects = touched_files(control).unwrap_or_default();
    // The stat cache knows nothing of the content that a file had when it was last staged.
    if !record::index_is_unchanged(control) {
        let staged = control.changes(&record.commit, &control.write_tree()?)?;
        suspects.extend(staged.iter().map(|change| tree.join(&change.path)));
    }
    for file in suspects {
        if has_real_parent(tree, &file) {
            change_times::touch(&file);
        }
    }
    Ok(())
}

/// Removes the files that have been touched since the checkout. Returns `false` if it cannot tell
/// which they are.
///
/// Git would overlook a file with other permissions, or one that was edited with no change to its
/// times.
pub(super) fn remove_touched_files(control: &Git) -> Result<bool> {
    let Some(touched) = touched_files(control) else {
        return Ok(false);
    };
    for file in touched {
        files::remove(&file)?;
    }
    Ok(true)
}

/// Returns the full paths of the files that have been touched since the checkout, if the tree has a
/// stat cache.
fn touched_files(control: &Git) -> Option<Vec<PathBuf>> {
    let tree = control.folder();
    let mut touched = record::read_stat_cache(control)?.stale_files(tree);
    touched.retain(|file| has_real_parent(tree, file));
    Some(touched)
}

/// Tells whether no symlink lies between `tree` and `file`.
pub(super) fn has_real_parent(tree: &Path, file: &Path) -> bool {
    file.parent()
        .is_some_and(|folder| files::is_plain_folder(tree, folder))
}
