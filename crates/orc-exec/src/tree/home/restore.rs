//! Prepares a slot's home for its next use.
//!
//! The home of a worker or a flow keeps all that it has. Any other is put back to the seed, with
//! what a `setup` that still counts as done has added. So no job's download or edit reaches a later
//! check.

use std::path::{Path, PathBuf};
use std::time::Duration;

use orc_ecosystem::toolchains::{self, NPM_CACHE_INDEX, matches_name};
use orc_git::Repo;
use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_sys::files;
use serde::{Deserialize, Serialize};

use super::copy::{exists_in, remove_from};
use super::seed::{Seed, cache_paths};
use crate::tree::change_times::modified_at;
use crate::tree::slot::{Purpose, Slot};
use crate::tree::stat_cache::{StatCache, Touched};

/// How often orc waits a millisecond for the file system's clock to move on.
const MAX_CLOCK_WAITS: usize = 20;

/// What a home holds. Without this record, the home is emptied before its next use.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct HomeRecord {
    /// The repos whose seeds it starts from.
    repos: Vec<RepoName>,
    seed_versions: Vec<Option<String>>,
    /// The repos whose `setup` has run with this home.
    set_up: Vec<RepoName>,
    /// The paths that those runs added or changed.
    made_by_setup: Vec<PathBuf>,
    /// Whether those runs were before the slot's present use.
    is_setup_reused: bool,
}

impl Slot {
    fn keeps_home(&self) -> bool {
        let purposes = [Purpose::Work, Purpose::Client, Purpose::Flow];
        purposes.iter().any(|purpose| purpose.matches(&self.path))
    }

    fn home_record_file(&self) -> PathBuf {
        self.orc_path("home.json")
    }

    fn home_stats_file(&self) -> PathBuf {
        self.orc_path("home-stats")
    }

    fn home_record(&self) -> Option<HomeRecord> {
        serde_json::from_slice(&std::fs::read(self.home_record_file()).ok()?).ok()
    }

    fn save_home_record(&self, record: &HomeRecord) -> Result<()> {
        match serde_json::to_vec(record) {
            Ok(json) => files::write(&self.home_record_file(), json),
            // JSON cannot hold a path that is not UTF-8.
            Err(_) => files::remove(&self.home_record_file()),
        }
    }

    fn seed(&self, repo: &RepoName) -> Seed {
        let pool = self.path.ancestors().nth(2).unwrap_or(&self.path);
        Seed::of(pool, repo)
    }

    /// Makes the home ready for jobs in the trees of `repos`.
    pub(in crate::tree) fn prepare_home(&self, repos: &[&Repo]) -> Result<()> {
        let Some(first) = repos.first() else {
            return Ok(());
        };
        if !self.sandbox.is_on() {
            // A `setup` that runs now installs into the user's home, and not into this one.
            return files::remove(&self.home_record_file());
        }
        // A job can leave its home in a state that defeats the repair, but not a fresh start.
        if let Some(record) = self.home_record()
            && self.reuse_home(record, repos, first).unwrap_or(false)
        {
            return Ok(());
        }
        files::remove(&self.home_record_file())?;
        files::remove(&self.home())?;
        self.write_settings(Some(first))?;
        let mut record = HomeRecord::default();
        self.add_seeds(&mut record, repos)?;
        self.save_home_stats()?;
        self.save_home_record(&record)
    }

    /// Prepares a home that has been used before. Returns `false` if it has to be made anew.
    fn reuse_home(&self, mut record: HomeRecord, repos: &[&Repo], first: &Repo) -> Result<bool> {
        let before = record.clone();
        let mut needs_stats = false;
        if !self.keeps_home() {
            let Some(touched) = self.touched_in_home() else {
                return Ok(false);
            };
            needs_stats = !touched.changed.is_empty();
            let is_setup_intact = self.undo_in_home(&record, &touched, first)?;
            let has_setup = |name: &RepoName| {
                repos
                    .iter()
                    .any(|repo| repo.name == *name && repo.settings.setup.is_some())
            };
            if !record.set_up.is_empty()
                && (!is_setup_intact || !record.set_up.iter().all(has_setup))
            {
                self.undo_setups(&mut record)?;
                needs_stats = true;
            }
        }
        self.write_settings(Some(first))?;
        needs_stats |= self.add_seeds(&mut record, repos)?;
        if needs_stats {
            self.save_home_stats()?;
        }
        record.is_setup_reused = !record.set_up.is_empty();
        if needs_stats || record != before {
            self.save_home_record(&record)?;
        }
        Ok(true)
    }

    fn touched_in_home(&self) -> Option<Touched> {
        let home = self.home();
        let mut touched = StatCache::read(&self.home_stats_file())?.touched(&home, &[])?;
        // A stat cache does not cover a `.git` at its top.
        if exists_in(&home, Path::new(".git")) {
            touched.added.push(".git".into());
        }
        Some(touched)
    }

    /// Removes what has been added to the home, and takes what has been changed from the seeds
    /// again. Returns whether all that `setup` relies on is then as it was.
    fn undo_in_home(&self, record: &HomeRecord, touched: &Touched, repo: &Repo) -> Result<bool> {
        let home = self.home();
        for path in &touched.added {
            files::remove(&home.join(path))?;
        }
        if touched.changed.is_empty() {
            return Ok(true);
        }
        files::remove(&self.home_record_file())?;
        self.replace_from_seeds(record, &touched.changed)?;
        let is_lost = |path: &&PathBuf| {
            record
                .made_by_setup
                .iter()
                .any(|made| path.starts_with(made))
                || !exists_in(&home, path)
        };
        Ok(touched
            .changed
            .iter()
            .filter(is_lost)
            .all(|path| path.starts_with(NPM_CACHE_INDEX) || self.is_setting_or_link(path, repo)))
    }

    fn replace_from_seeds(&self, record: &HomeRecord, paths: &[PathBuf]) -> Result<()> {
        let home = self.home();
        for path in paths {
            remove_from(&home, path)?;
        }
        for repo in &record.repos {
            self.seed(repo).copy_to(&home, paths)?;
        }
        Ok(())
    }

    fn undo_setups(&self, record: &mut HomeRecord) -> Result<()> {
        files::remove(&self.home_record_file())?;
        let made = std::mem::take(&mut record.made_by_setup);
        record.set_up.clear();
        record.is_setup_reused = false;
        self.replace_from_seeds(record, &made)
    }

    /// Adds what the home lacks of the seeds of `repos`, if they are new to it. Returns whether
    /// they were.
    fn add_seeds(&self, record: &mut HomeRecord, repos: &[&Repo]) -> Result<bool> {
        record.repos = repos.iter().map(|repo| repo.name.clone()).collect();
        let seeds: Vec<_> = record.repos.iter().map(|repo| self.seed(repo)).collect();
        let versions: Vec<_> = seeds.iter().map(Seed::version).collect();
        if versions == record.seed_versions {
            return Ok(false);
        }
        files::remove(&self.home_record_file())?;
        for seed in &seeds {
            seed.copy_to(&self.home(), &cache_paths())?;
        }
        record.seed_versions = versions;
        Ok(true)
    }

    /// Records the state to which the home is put back.
    fn save_home_stats(&self) -> Result<()> {
        if self.keeps_home() {
            return Ok(());
        }
        match StatCache::scan(&self.home(), &[]) {
            Some(stats) => stats.write(&self.home_stats_file()),
            None => files::remove(&self.home_stats_file()),
        }
    }

    /// Tells whether the home still has what the `setup` of `repo` put there.
    pub(in crate::tree) fn home_has_setup(&self, repo: &Repo) -> bool {
        !self.sandbox.is_on()
            || self
                .home_record()
                .is_some_and(|record| record.set_up.contains(&repo.name))
    }

    /// Takes back what `setup` has put in the home, before it runs again. The runs for several
    /// repos cannot be told apart, so none of them counts as done afterwards.
    pub(in crate::tree) fn remove_setups_from_home(&self, repo: &Repo) -> Result<()> {
        let Some(mut record) = self
            .home_record()
            .filter(|record| !record.set_up.is_empty())
        else {
            return Ok(());
        };
        if self.keeps_home() {
            record.set_up.clear();
        } else {
            self.undo_setups(&mut record)?;
            self.write_settings(Some(repo))?;
            self.save_home_stats()?;
        }
        self.save_home_record(&record)
    }

    /// Records that the `setup` of `repo` has succeeded, so that the home keeps what it added.
    pub(in crate::tree) fn record_setup_in_home(&self, repo: &Repo) -> Result<()> {
        let Some(mut record) = self.home_record() else {
            return Ok(());
        };
        files::remove(&self.home_record_file())?;
        if !self.keeps_home() {
            self.remove_disposable_files()?;
            match self.touched_in_home() {
                Some(touched) => record
                    .made_by_setup
                    .extend(touched.added.into_iter().chain(touched.changed)),
                // `setup` has removed a folder, so any part of the home may be its work.
                None => {
                    record.made_by_setup = files::children(&self.home())
                        .iter()
                        .filter_map(|path| path.file_name().map(PathBuf::from))
                        .collect()
                }
            }
            self.wait_for_clock()?;
            self.save_home_stats()?;
        }
        record.set_up.push(repo.name.clone());
        self.save_home_record(&record)
    }

    /// Removes the files that the next run of a tool would change, which would cost a run of
    /// `setup`.
    fn remove_disposable_files(&self) -> Result<()> {
        let home = self.home();
        for pattern in toolchains::all(|toolchain| toolchain.disposable) {
            let (folder, name) = pattern.rsplit_once('/').unwrap_or(("", pattern));
            for entry in files::children(&home.join(folder)) {
                let found = files::file_name(&entry);
                if matches_name(name, &found) {
                    remove_from(&home, &Path::new(folder).join(found))?;
                }
            }
        }
        Ok(())
    }

    /// Waits until the file system's clock has moved on since `setup` ended. A stat cache counts a
    /// file that is as new as itself as changed.
    fn wait_for_clock(&self) -> Result<()> {
        let setup_ended = modified_at(&self.settings_stamp());
        for _ in 0..MAX_CLOCK_WAITS {
            files::write(&self.home_stats_file(), "")?;
            if modified_at(&self.home_stats_file()) > setup_ended {
                break;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }

    /// Empties the slot and the seed of `repo`, so that the next job here starts with no cache.
    pub(crate) fn forget_caches(&self, repo: &Repo, repos: &[Repo]) -> Result<()> {
        self.clear(repos)?;
        self.seed(&repo.name).discard()
    }

    /// Makes the package caches in this home the seed of `repo`. Call it only after `setup` and the
    /// checks have run here on code that the user has handed over.
    pub fn save_seed(&self, repo: &Repo) -> Result<()> {
        let Some(record) = self.home_record() else {
            return Ok(());
        };
        // With `cache` set, a run of `setup` counts as done although its scripts have changed, so
        // an earlier one may have been a worker's.
        if self.keeps_home() || (record.is_setup_reused && !self.distrusts_caches(repo)) {
            return Ok(());
        }
        self.seed(&repo.name).replace(&self.home())
    }
}
