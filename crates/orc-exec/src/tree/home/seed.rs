//! Keeps the package caches from which the homes of a repo's slots start.

use std::path::{Path, PathBuf};

use orc_ecosystem::toolchains;
use orc_model::error::Result;
use orc_model::names::{RepoName, sanitize};
use orc_sys::files;
use orc_sys::files::{IoContext, Lock};

use super::copy::copy_missing;

/// The pool's folder for seeds. It cannot clash, since no repo's name starts with a dot.
const SEEDS_FOLDER: &str = ".seeds";

/// The caches of one repo, as a run on code that the user has handed over left them.
pub struct Seed {
    folder: PathBuf,
}

/// Returns all the seeds of the pool in `pool`.
pub fn seeds_in(pool: &Path) -> Vec<Seed> {
    let folders = files::children(&pool.join(SEEDS_FOLDER));
    folders.into_iter().map(|folder| Seed { folder }).collect()
}

impl Seed {
    pub(super) fn of(pool: &Path, repo: &RepoName) -> Self {
        Self {
            folder: pool.join(SEEDS_FOLDER).join(sanitize(repo.as_str())),
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn caches(&self) -> PathBuf {
        self.folder.join("home")
    }

    fn lock(&self) -> Result<Lock> {
        Lock::wait(&self.folder.join("lock"))
    }

    /// Returns a text that changes whenever the seed is replaced, or `None` if there is no seed.
    pub(super) fn version(&self) -> Option<String> {
        std::fs::read_to_string(self.folder.join("version")).ok()
    }

    /// Copies what `home` lacks at or below each of `paths`.
    pub(super) fn copy_to(&self, home: &Path, paths: &[PathBuf]) -> Result<()> {
        if paths.is_empty() || self.version().is_none() {
            return Ok(());
        }
        let _lock = self.lock()?;
        // A seed without a version was being replaced or deleted when orc died.
        if self.version().is_some() {
            for path in paths {
                copy_missing(&self.caches(), home, path)?;
            }
        }
        Ok(())
    }

    /// Replaces the seed by the caches in `home`. Nothing else is copied, because it may hold a
    /// credential or the path of its slot.
    pub(super) fn replace(&self, home: &Path) -> Result<()> {
        let _lock = self.lock()?;
        self.remove_files()?;
        for cache in cache_paths() {
            copy_missing(home, &self.caches(), &cache)?;
        }
        if !self.caches().exists() {
            return Ok(());
        }
        // The pool notes the seed's size in this folder.
        files::reset_dir(&self.folder.join(".orc"))?;
        let version = self.folder.join("version");
        std::fs::write(&version, ulid::Ulid::generate().to_string()).at("write", &version)
    }

    pub fn discard(&self) -> Result<()> {
        let _lock = self.lock()?;
        self.remove_files()
    }

    fn remove_files(&self) -> Result<()> {
        files::remove(&self.folder.join("version"))?;
        files::remove(&self.folder.join(".orc"))?;
        files::remove(&self.caches())
    }
}

/// Returns the paths in a home that a seed may have.
pub(super) fn cache_paths() -> Vec<PathBuf> {
    toolchains::all(|toolchain| toolchain.caches)
        .map(PathBuf::from)
        .collect()
}
