//! Decides whether a slot may use the caches from its last job without examining them.
//!
//! What the user names in `cache` is kept as it is. So are the default folders in a worker's tree.
//! Where checks run, orc keeps only those parts of a default folder that cannot change the result
//! of a check. `cargo.rs` and `installed.rs` find those parts.

use std::path::{Path, PathBuf};

use orc_git::{Git, Repo};
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_sys::files;

use super::record::CheckoutRecord;
use super::{Slot, cargo};

impl Slot {
    /// Tells whether the caches of `repo` have to be proven harmless before a job in this slot may
    /// see them.
    pub(super) fn distrusts_caches(&self, repo: &Repo) -> bool {
        self.is_for_verification() && repo.settings.configured_cache.is_none()
    }

    /// Removes all that may be out of date from cargo's `target` folders, in a tree that has just
    /// been checked out.
    ///
    /// `last` is the commit that the tree showed before, if that is known.
    pub(super) fn prune_cargo_output(
        &self,
        repo: &Repo,
        tree: &Path,
        record: &CheckoutRecord,
        last: Option<&Oid>,
    ) -> Result<()> {
        let mut folders: Vec<_> = record.caches.iter().map(|cache| tree.join(cache)).collect();
        folders.retain(|folder| cargo::is_target_folder(folder));
        if folders.is_empty() || !self.distrusts_caches(repo) {
            return Ok(());
        }
        let changes = match last {
            Some(last) if *last == record.commit => Some(Vec::new()),
            // The last commit may have been pruned since.
            Some(last) => repo.git.changes(last, &record.commit).ok(),
            None => None,
        };
        for folder in folders {
            let to_remove = match &changes {
                Some(changes) => cargo::paths_to_remove(&folder, self.path(), tree, changes),
                // Without the changes, nothing is known to be up to date.
                None => vec![folder],
            };
            for path in to_remove {
                files::remove(&path)?;
            }
        }
        Ok(())
    }

    /// Returns the full paths of the caches that were kept in a tree and its submodules.
    pub(super) fn kept_caches(&self, control: &Git) -> Result<Vec<PathBuf>> {
        let Some(record) = CheckoutRecord::read(control)? else {
            return Ok(Vec::new());
        };
        let mut caches: Vec<_> = record
            .caches
            .iter()
            .map(|cache| control.folder().join(cache))
            .collect();
        for path in &record.submodules {
            caches.extend(self.kept_caches(&self.submodule_control(control, path))?);
        }
        caches.retain(|cache| self.contains_parent_of(cache));
        Ok(caches)
    }
}
