//! Finds what of the user's is in the way of moving a branch that is checked out.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::slice;

use orc_model::error::Result;
use orc_model::names::Branch;
use orc_model::obstacle::Obstacle;
use orc_model::suggest;
use orc_sys::files;

use super::checkout::Checkout;
use crate::Changed;
use crate::parse::status_path;

/// This many paths fit on any command line.
const MAX_PATHS_AS_ARGUMENTS: usize = 200;
const MAX_PATHS_IN_MESSAGE: usize = 8;

impl Checkout {
    /// Returns why `branch`, which this checkout has, cannot take these `changes` now.
    pub(super) fn obstacle(
        &self,
        branch: &Branch,
        changes: &[Changed],
    ) -> Result<Option<Obstacle>> {
        if let Some(reason) = self.unfinished_operation(branch) {
            return Ok(Some(Obstacle::Other(reason)));
        }
        let changed: HashSet<&Path> = changes.iter().map(|change| change.path.as_path()).collect();
        let mut at_risk = self.edited_files(changes)?;
        at_risk.retain(|path| changed.contains(path.as_path()));
        let setup_output = self.git.setup_output()?;
        for change in changes {
            if let Some(file) = self.untracked_file_in_the_way(change, &changed)
                && !(file == change.path && setup_output.contains_key(file))
            {
                at_risk.push(file.into());
            }
            at_risk.extend(self.untracked_files_in_replaced_folder(change)?);
        }
        if at_risk.is_empty() {
            return Ok(None);
        }
        at_risk.sort();
        at_risk.dedup();
        let named = at_risk.iter().take(MAX_PATHS_IN_MESSAGE);
        let names = suggest::quoted(named.map(|path| path.display()));
        let folder = self.path.display();
        Ok(Some(Obstacle::Other(format!(
            "your changes to {names} in {folder} would be overwritten"
        ))))
    }

    /// Returns why `branch`, which this checkout has, cannot move until the user has finished a git
    /// operation.
    pub(super) fn unfinished_operation(&self, branch: &Branch) -> Option<String> {
        if !self.is_busy() {
            return None;
        }
        let folder = self.path.display();
        Some(format!(
            "a merge, rebase or similar operation on `{branch}` is unfinished in {folder}"
        ))
    }

    /// Returns the tracked files that have edits. It may leave out those that are not in `changes`.
    fn edited_files(&self, changes: &[Changed]) -> Result<Vec<PathBuf>> {
        let mut status = self
            .git
            .command(["status", "--porcelain", "-z", "--no-renames"])
            .args(["--untracked-files=no", "--ignore-submodules=all", "--"])
            .literal_pathspecs();
        // Naming the paths saves a pass over a large checkout.
        if changes.len() <= MAX_PATHS_AS_ARGUMENTS {
            status = status.args(changes.iter().map(|change| &change.path));
        }
        let listing = status.bytes()?;
        let edits = self.git.real_edits(&listing)?;
        Ok(edits.into_iter().filter_map(status_path).collect())
    }

    /// Returns an untracked or ignored file that is where an added file, or a folder above it,
    /// would go.
    fn untracked_file_in_the_way<'a>(
        &self,
        change: &'a Changed,
        changed: &HashSet<&Path>,
    ) -> Option<&'a Path> {
        if change.old.is_some() {
            return None;
        }
        let is_file = |path: &Path| {
            let metadata = self.path.join(path).symlink_metadata();
            metadata.is_ok_and(|metadata| !metadata.is_dir())
        };
        let outermost = change
            .path
            .ancestors()
            .filter(|path| is_file(path))
            .last()?;
        let is_tracked = outermost != change.path && changed.contains(outermost);
        if is_tracked { None } else { Some(outermost) }
    }

    /// Returns the untracked files in a folder that a file would replace. `git read-tree` would
    /// delete the ignored ones without a word.
    fn untracked_files_in_replaced_folder(&self, change: &Changed) -> Result<Vec<PathBuf>> {
        let becomes_file = change.new.as_ref().is_some_and(|new| !new.is_submodule());
        if !becomes_file || !files::is_real_dir(&self.path.join(&change.path)) {
            return Ok(Vec::new());
        }
        self.git
            .command(["ls-files", "-z", "--others"])
            .limited_to(slice::from_ref(&change.path))
            .path_list()
    }
}
