//! Carries the files that a flow's services have written from one checkout of their slot to the next.
//!
//! The data is every untracked file, outside the caches, that is not as `setup` left it. It waits in
//! a folder of orc's while the trees are checked out and set up, so that neither step can destroy it.
//! All paths here start at the top of the slot.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use orc_ecosystem::ignored::{is_built_code, is_compiled};
use orc_git::{Git, Repo};
use orc_model::error::Result;
use orc_sys::files;
use orc_sys::files::IoContext;

use super::listing::Listing;
use super::record::CheckoutRecord;
use super::slot::Slot;
use super::{make_parents, scan};

/// The stamp of each untracked file that was there when `setup` had ended.
type SetupFiles = BTreeMap<PathBuf, String>;

impl Slot {
    fn waiting_data(&self) -> PathBuf {
        self.orc_path("data")
    }

    /// Returns the file with the [`SetupFiles`]. It exists only while the trees may hold data.
    fn setup_files_record(&self) -> PathBuf {
        self.orc_path("setup-files.json")
    }

    /// Tells whether the trees are checked out and set up, and have their data.
    pub(crate) fn is_ready_to_serve(&self) -> bool {
        self.setup_files_record().exists()
    }

    /// Moves the data out of the trees of `repos`. No job may be running in the slot.
    pub(crate) fn set_data_aside(&self, repos: &[Repo]) -> Result<()> {
        let record = self.setup_files_record();
        let Some(json) = files::read(&record)? else {
            return Ok(());
        };
        let setup_files: SetupFiles = serde_json::from_slice(&json).unwrap_or_default();
        for repo in repos {
            for path in self.untracked_paths(repo, &self.control(repo))? {
                self.move_aside(&path, &setup_files)?;
            }
        }
        files::remove(&record)
    }

    /// Moves the data back into the trees of `repos`, once their `setup` has run.
    pub(crate) fn restore_data(&self, repos: &[&Repo]) -> Result<()> {
        let mut setup_files = SetupFiles::new();
        for repo in repos {
            for path in self.untracked_paths(repo, &self.control(repo))? {
                setup_files.extend(files::stamps_below(&self.path, &path, |_| false));
            }
        }
        // JSON cannot hold a path that is not UTF-8.
        setup_files.retain(|path, _| path.to_str().is_some());
        let record = self.setup_files_record();
        files::replace(
            &record,
            serde_json::to_vec(&setup_files).at("write", &record)?,
        )?;
        for repo in repos {
            self.move_back(Path::new(repo.name.as_str()), &setup_files)?;
        }
        Ok(())
    }

    /// Returns the stamp of each tracked file in the tree of `repo`, by its path there.
    pub(crate) fn tracked_stamps(&self, repo: &Repo) -> Result<BTreeMap<PathBuf, Option<String>>> {
        let control = self.control(repo);
        let mut stamps = BTreeMap::new();
        if let Some(record) = CheckoutRecord::read(&control)? {
            for entry in repo.git.entries(&record.commit)? {
                let stamp = files::stamp(&control.folder().join(&entry.path));
                stamps.insert(entry.path, stamp);
            }
        }
        Ok(stamps)
    }

    /// Returns the untracked paths of a tree and its submodules, without caches and included files.
    fn untracked_paths(&self, repo: &Repo, control: &Git) -> Result<Vec<PathBuf>> {
        let tree = control.folder();
        let Some(record) = CheckoutRecord::read(control)? else {
            return Ok(Vec::new());
        };
        if !self.contains_folder(tree) {
            return Ok(Vec::new());
        }
        let listing = Listing::new(control.entries(&record.commit)?);
        let in_slot = tree.strip_prefix(&self.path).unwrap_or(tree);
        let mut paths = Vec::new();
        for path in scan::find_extras(tree, &listing, &repo.settings)?.untracked {
            if !record.included.contains(&path) {
                paths.push(in_slot.join(path));
            }
        }
        for path in &record.submodules {
            paths.extend(self.untracked_paths(repo, &self.submodule_control(control, path))?);
        }
        Ok(paths)
    }

    fn move_aside(&self, path: &Path, setup_files: &SetupFiles) -> Result<()> {
        let from = self.path.join(path);
        if let Some(stamp) = setup_files.get(path)
            && files::stamp(&from).as_ref() == Some(stamp)
        {
            return Ok(());
        }
        let to = make_parents(&self.waiting_data(), path)?;
        // The files below a folder follow it in this order.
        let next = setup_files.range(path.to_owned()..).next();
        let has_setup_files = next.is_some_and(|(file, _)| file.starts_with(path));
        if files::is_real_dir(&from) && (has_setup_files || files::is_real_dir(&to)) {
            for child in files::children(&from) {
                let name = child.file_name().unwrap_or_default();
                self.move_aside(&path.join(name), setup_files)?;
            }
            return Ok(());
        }
        files::remove(&to)?;
        std::fs::rename(&from, &to).at("move", &from)
    }

    /// Moves `path` into its tree, where it replaces a file of `setup`, unless that is a newer build
    /// of the code. If the commit now has a file there, the data goes on waiting.
    fn move_back(&self, path: &Path, setup_files: &SetupFiles) -> Result<()> {
        let from = self.waiting_data().join(path);
        let to = self.path.join(path);
        if files::is_real_dir(&from) && files::is_real_dir(&to) {
            for child in files::children(&from) {
                let name = child.file_name().unwrap_or_default();
                self.move_back(&path.join(name), setup_files)?;
            }
            // This fails if something in the folder goes on waiting.
            let _ = std::fs::remove_dir(&from);
            return Ok(());
        }
        if setup_files.contains_key(path) && is_built(&from) && is_built(&to) {
            return files::remove(&from);
        }
        let is_free = to.symlink_metadata().is_err() || setup_files.contains_key(path);
        if is_free && from.symlink_metadata().is_ok() {
            files::remove(&to)?;
            std::fs::rename(&from, &to).at("move", &from)?;
        }
        Ok(())
    }
}

/// Tells whether `path` is a file of code, or a compiled program.
fn is_built(path: &Path) -> bool {
    let Ok(file) = files::open_plain(path.parent().unwrap_or(path), path) else {
        return false;
    };
    let mut start = Vec::new();
    let is_program = file.take(4).read_to_end(&mut start).is_ok() && is_compiled(&start);
    is_program || is_built_code(&files::file_name(path))
}
