//! Keeps what `setup` installed in a tree for checks, for exactly as long as a new run would install the same.
//!
//! That takes the same command, the same inputs, and folders that are as `setup` left them. What a check has merely
//! added there, such as bytecode, is removed. In every other case the folders go, and `setup` starts from nothing.

use std::path::{Path, PathBuf};

use orc_git::Repo;
use orc_model::error::Result;
use orc_sys::files;
use serde::{Deserialize, Serialize};

use super::setup_inputs::Inputs;
use super::stat_cache::StatCache;
use super::{Slot, cargo};

const RECORD: &str = "record.json";

#[derive(Serialize, Deserialize)]
struct Installed {
    /// The command, with a digest of the dependency manifests.
    definition: String,
    inputs: Inputs,
    /// Full paths. Each has a stat cache beside this record, named after its place in the list.
    folders: Vec<PathBuf>,
}

impl Slot {
    fn installed_records(&self, repo: &Repo) -> PathBuf {
        self.orc_path("installed").join(repo.name.as_str())
    }

    /// Restores the folders that `setup` installed earlier, and removes every other cache except cargo's. Returns whether
    /// it could restore them, in which case `setup` need not run.
    ///
    /// `definition` identifies the `setup` command and the dependency files. It is `None` in a repo with no `setup`.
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
        if restored.is_none() {
            files::remove(&self.installed_records(repo))?;
        }
        for cache in caches {
            if !restored
                .as_ref()
                .is_some_and(|folders| folders.contains(&cache))
            {
                files::remove(&cache)?;
            }
        }
        Ok(restored.is_some())
    }

    /// Returns the folders that `setup` made, if they are again as it left them and its inputs are unchanged.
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
        if installed.definition != definition
            || !installed
                .folders
                .iter()
                .all(|folder| caches.contains(folder))
            || !installed.inputs.are_unchanged(
                self.path(),
                Path::new(repo.name.as_str()),
                repo.cache_patterns(),
            )
        {
            return Ok(None);
        }
        for (number, folder) in installed.folders.iter().enumerate() {
            let stat_cache = StatCache::read(&records.join(number.to_string()));
            let Some(touched) = stat_cache.and_then(|stat_cache| stat_cache.touched(folder, &[]))
            else {
                return Ok(None);
            };
            // A stat cache passes over the `.git` at its top.
            if !touched.changed.is_empty() || folder.join(".git").symlink_metadata().is_ok() {
                return Ok(None);
            }
            for added in &touched.added {
                files::remove(&folder.join(added))?;
            }
        }
        Ok(Some(installed.folders))
    }

    /// Records a run of `setup` that made nothing outside `caches`, which are full paths.
    ///
    /// Where that cannot be done, `setup` runs again on the tree's next use.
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
                // The next use of the tree would remove what `setup` has built there.
                if !cargo::paths_to_remove(&cache, self.path(), &self.tree(&repo.name), &[])
                    .is_empty()
                {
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
        // JSON cannot hold a path that is not UTF-8.
        match serde_json::to_vec(&Installed {
            definition,
            inputs,
            folders,
        }) {
            Ok(record) => files::replace(&records.join(RECORD), record),
            Err(_) => Ok(()),
        }
    }
}
