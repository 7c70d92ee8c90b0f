//! Makes the files of a tree those of a commit by looking at every one. It works whatever state the
//! tree is in.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use orc_git::{Git, Repo};
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_sys::files;
use orc_sys::files::IoContext;

use super::listing::Listing;
use super::record::CheckoutRecord;
use super::scan::Folder;
use super::slot::Slot;
use super::{cache_folders, edits, record, scan};

impl Slot {
    /// Removes all that `commit` lacks apart from ignored caches, and writes the files that differ.
    /// Returns the record of the checkout, which the caller completes and saves.
    pub(super) fn full_checkout(
        &self,
        repo: &Repo,
        control: &Git,
        commit: &Oid,
        listing: &Listing,
    ) -> Result<CheckoutRecord> {
        let tree = control.folder();
        let mut record = CheckoutRecord::new(commit, listing);
        record.rules = repo.outside_rules()?;
        self.reset_index(control, &record)?;
        repo.write_control(control, Some(commit))?;
        if !files::is_real_dir(tree) {
            files::reset_dir(tree)?;
        }

        let extras = scan::find_extras(tree, listing, &repo.settings)?;
        self.reset_permissions(tree, &extras.folders)?;
        for path in &extras.untracked {
            files::remove(&tree.join(path))?;
        }
        // Git looks into the git directory of a submodule, so the one that the last job left has to
        // go first.
        for submodule in &record.submodules {
            files::remove(&tree.join(submodule).join(".git"))?;
        }

        // Git writes files in the order of their names. Unless its filter scripts come first, it
        // would filter some files with no script, or with one that the last job left.
        let scripts = repo.scripts_that_git_runs()?.into_iter().map(PathBuf::from);
        let scripts: Vec<_> = scripts.filter(|script| listing.has_file(script)).collect();
        control.check_out(commit, &scripts)?;
        self.require_folder(tree)?;
        repo.check_out_tree(control, commit.as_str())?;
        // The commit, or a filter, may have put a symlink where a folder was.
        self.require_folder(tree)?;

        self.keep_ignored_caches(control, extras.caches, &mut record)?;
        Ok(record)
    }

    /// Keeps the index of the last checkout if it can be trusted. Otherwise it removes the index,
    /// so that git writes every file again.
    fn reset_index(&self, control: &Git, next: &CheckoutRecord) -> Result<()> {
        record::restore_index(control);
        let edits_are_removed =
            self.contains_folder(control.folder()) && edits::remove_touched_files(control)?;
        let writes_files_alike = match CheckoutRecord::read(control)? {
            Some(last) => {
                last.attributes == next.attributes && last.rules.writing == next.rules.writing
            }
            // The last checkout was cut short, so its index cannot be believed.
            None => false,
        };
        let index = record::index_file(control);
        let can_keep_index = writes_files_alike && edits_are_removed && files::is_real_file(&index);
        if !can_keep_index {
            files::remove(&index)?;
        }
        Ok(())
    }

    /// Gives each folder the permissions that it would have in a fresh clone.
    fn reset_permissions(&self, tree: &Path, folders: &[Folder]) -> Result<()> {
        // The temp folder has just been created, so it has those permissions.
        let temp = self.temp();
        let fresh = temp.metadata().at("read", &temp)?.permissions();
        for folder in folders {
            if folder.mode != fresh.mode() {
                let path = tree.join(&folder.path);
                std::fs::set_permissions(&path, fresh.clone()).at("write", &path)?;
            }
        }
        Ok(())
    }

    /// Records the caches that the new commit ignores or that ignore themselves, and removes the
    /// others.
    fn keep_ignored_caches(
        &self,
        control: &Git,
        mut caches: Vec<PathBuf>,
        record: &mut CheckoutRecord,
    ) -> Result<()> {
        let tree = control.folder();
        caches.retain(|cache| self.contains_parent_of(&tree.join(cache)));
        if caches.is_empty() {
            return Ok(());
        }
        let ignored = control.ignored(&caches)?;
        for cache in caches {
            if ignored.contains(&cache) {
                record.caches.push(cache);
            } else if cache_folders::ignores_itself(&tree.join(&cache)) {
                record.self_ignoring_caches.push(cache.clone());
                record.caches.push(cache);
            } else {
                files::remove(&tree.join(cache))?;
            }
        }
        Ok(())
    }
}
