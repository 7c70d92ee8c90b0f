//! Keeps what `setup` installed in a tree for checks, for as long as a new run would install the
//! same.
//!
//! That is so if the command and its inputs are the same, and the folders are as `setup` left them.
//! Files that a check has only added there, such as bytecode, are removed. In every other case the
//! folders are removed, and `setup` starts from nothing.

use std::path::{Path, PathBuf};

use orc_git::Repo;
use orc_model::error::Result;
use orc_sys::files;
use serde::{Deserialize, Serialize};

use super::setup_inputs::{Inputs, SetupPlace};
use super::stat_cache::StatCache;
use super::{Slot, cargo};

const RECORD: &str = "record.json";

/// The record of a run of `setup` whose output can be reused.
#[derive(Serialize, Deserialize)]
struct Installed {
    /// The command, with a digest of the dependency manifests.
    definition: String,
    inputs: Inputs,
    /// The full paths of the folders that it made. Each has a stat cache beside this record, named
    /// after its place in the list.
    folders: Vec<PathBuf>,
}

impl Slot {
    fn installed_records(&self, repo: &Repo) -> PathBuf {
        self.orc_path("installed").join(repo.name.as_str())
    }

    /// Restores the folders that `setup` installed earlier, and removes every other cache except
    /// cargo's. Returns whether it could restore them, in which case `setup` need not run.
    ///
    /// `definition` identifies the `setup` command and the dependency files. It is `None` if no
    /// earlier run can count, as in a repo with no `setup`.
    pub(super) fn keep_only_installed(
        &self,
        repo: &Repo,
        definition: Option<&str>,
    ) -> Result<bool> {
        let mut caches = self.kept_caches(&self.control(repo))?;
        caches.retain(|cache| !cargo::is_target_folder(cache));
        let restored = match definition {
            Some(definition) => self.restore_installed(repo, definition, &caches)?,
            None => None,
        };
        let is_restored = restored.is_some();
        if !is_restored {
            files::remove(&self.installed_records(repo))?;
        }
        let restored_folders = restored.unwrap_or_default();
        for cache in caches {
            if !restored_folders.contains(&cache) {
                files::remove(&cache)?;
            }
        }
        Ok(is_restored)
    }

    /// Returns the folders that `setup` made, if they are again as it left them and its inputs are
    /// unchanged.
    fn restore_installed(
        &self,
        repo: &Repo,
        definition: &str,
        caches: &[PathBuf],
    ) -> Result<Option<Vec<PathBuf>>> {
        let records = self.installed_records(repo);
        let record = files::read(&records.join(RECORD))?.unwrap_or_default();
        let Ok(installed) = serde_json::from_slice::<Installed>(&record) else {
            return Ok(None);
        };
        let has_every_folder = installed
            .folders
            .iter()
            .all(|folder| caches.contains(folder));
        if installed.definition != definition || !has_every_folder {
            return Ok(None);
        }
        if !installed
            .inputs
            .are_unchanged(SetupPlace::new(self.path(), repo))
        {
            return Ok(None);
        }
        for (index, folder) in installed.folders.iter().enumerate() {
            let Some(added) = additions_to(folder, &records.join(index.to_string())) else {
                return Ok(None);
            };
            for path in added {
                files::remove(&folder.join(path))?;
            }
        }
        Ok(Some(installed.folders))
    }

    /// Records a run of `setup` that made nothing outside `caches`, which are full paths.
    ///
    /// If the run cannot be recorded, `setup` runs again on the tree's next use.
    pub(super) fn record_installed(
        &self,
        repo: &Repo,
        definition: String,
        inputs: Inputs,
        caches: Vec<PathBuf>,
    ) -> Result<()> {
        let records = self.installed_records(repo);
        let mut folders = Vec::new();
        for cache in caches {
            if cargo::is_target_folder(&cache) {
                let tree = self.tree(&repo.name);
                let to_remove = cargo::paths_to_remove(&cache, self.path(), &tree, &[]);
                if !to_remove.is_empty() {
                    // The next use of the tree would remove some of what `setup` has built there.
                    return Ok(());
                }
                continue;
            }
            let Some(stat_cache) = StatCache::scan(&cache, &[]) else {
                return Ok(());
            };
            stat_cache.write(&records.join(folders.len().to_string()))?;
            folders.push(cache);
        }
        let installed = Installed {
            definition,
            inputs,
            folders,
        };
        // JSON cannot hold a path that is not UTF-8.
        let Ok(json) = serde_json::to_vec(&installed) else {
            return Ok(());
        };
        files::replace(&records.join(RECORD), json)
    }
}

/// Returns the paths that have been added to `folder` since its stat cache was written. Returns
/// `None` if anything else has changed there, or if the stat cache cannot tell.
fn additions_to(folder: &Path, stat_cache_file: &Path) -> Option<Vec<PathBuf>> {
    let touched = StatCache::read(stat_cache_file)?.touched(folder, &[])?;
    // A stat cache does not cover a `.git` at its top.
    let has_dot_git = folder.join(".git").symlink_metadata().is_ok();
    if !touched.changed.is_empty() || has_dot_git {
        return None;
    }
    Some(touched.added)
}
