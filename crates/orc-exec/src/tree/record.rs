//! Keeps what orc knows of its last checkout in a tree: a record, a stat cache and a copy of the
//! index.
//!
//! All three lie beside the control directory, where no job can write.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use orc_git::{Git, OutsideRules, Submodule};
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_sys::files;
use orc_sys::files::IoContext;
use serde::{Deserialize, Serialize};

use super::listing::Listing;
use super::stat_cache::StatCache;

/// What orc put into a tree. A snapshot and the next checkout both start from it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct CheckoutRecord {
    pub commit: Oid,
    /// The commit's tree object, if it was known. A landed commit has the same one as the commit
    /// that was checked.
    pub tree: Option<Oid>,
    /// A digest that changes when git may write the same blob out differently.
    pub attributes: String,
    pub rules: OutsideRules,
    /// A digest that changes when `setup` may install something else.
    pub dependencies: String,
    /// The ignored folders that were kept from the tree's last use.
    pub caches: Vec<PathBuf>,
    /// Those of the `caches` that only a `.gitignore` inside them ignores.
    #[serde(default)]
    pub self_ignoring_caches: Vec<PathBuf>,
    /// The paths of the commit's gitlinks.
    pub submodules: Vec<PathBuf>,
    /// The tree object of the files as `setup` left them. A file that is still so at the end is
    /// nobody's work.
    pub after_setup: Option<Oid>,
    /// The untracked paths, other than caches, that were there when `setup` ended.
    #[serde(default)]
    pub made_by_setup: Vec<PathBuf>,
    /// Such a tree holds more than its commit says, so its stat cache shows only which files were
    /// touched.
    #[serde(default)]
    pub has_filters_or_submodules: bool,
    /// The files that `.worktreeinclude` names, which may be secret.
    pub included: Vec<PathBuf>,
    /// The submodules that `.gitmodules` declares.
    pub declared: Vec<Submodule>,
}

impl CheckoutRecord {
    /// Returns the record of a checkout of `commit`, with only what its `listing` shows. The caller
    /// fills in the rest.
    pub fn new(commit: &Oid, listing: &Listing) -> Self {
        Self {
            commit: commit.clone(),
            tree: None,
            attributes: listing.attributes_digest.clone(),
            dependencies: listing.dependencies_digest.clone(),
            rules: OutsideRules::default(),
            caches: Vec::new(),
            self_ignoring_caches: Vec::new(),
            submodules: listing
                .submodules
                .iter()
                .map(|gitlink| gitlink.path.clone())
                .collect(),
            after_setup: None,
            made_by_setup: Vec::new(),
            has_filters_or_submodules: false,
            included: Vec::new(),
            declared: Vec::new(),
        }
    }

    pub fn file(control: &Git) -> PathBuf {
        control.records().join("laid.json")
    }

    /// Reads the record. Returns `None` if it is missing or damaged, as it is after a checkout that
    /// was cut short.
    pub fn read(control: &Git) -> Result<Option<Self>> {
        let Some(json) = files::read(&Self::file(control))? else {
            return Ok(None);
        };
        Ok(serde_json::from_slice(&json).ok())
    }

    pub fn write(&self, control: &Git) -> Result<()> {
        let path = Self::file(control);
        let json = serde_json::to_vec(self).at("write", &path)?;
        files::replace(&path, json)
    }
}

fn stat_cache_file(control: &Git) -> PathBuf {
    control.records().join("census")
}

/// Returns the index that orc's own git uses for the tree.
pub(super) fn index_file(control: &Git) -> PathBuf {
    control.dir().join("index")
}

fn saved_index_file(control: &Git) -> PathBuf {
    control.records().join("index")
}

pub(super) fn read_stat_cache(control: &Git) -> Option<StatCache> {
    StatCache::read(&stat_cache_file(control))
}

/// Saves the index and the stat cache of a fresh checkout, for the next use of the tree.
pub(super) fn save_index_and_stat_cache(control: &Git, stat_cache: &StatCache) -> Result<()> {
    let index = index_file(control);
    let saved = saved_index_file(control);
    // Git replaces an index and never writes into one, so a hard link is as good as a copy.
    if std::fs::hard_link(&index, &saved).is_err() {
        files::copy(&index, &saved)
            .map_err(std::io::Error::other)
            .at("copy", &index)?;
    }
    stat_cache.write(&stat_cache_file(control))
}

/// Puts back the index of the last checkout, and returns whether there was one.
///
/// Git has to forget the files that the last job wrote, because a checkout may write the same
/// content in another way.
pub(super) fn restore_index(control: &Git) -> bool {
    std::fs::rename(saved_index_file(control), index_file(control)).is_ok()
}

/// Tells whether nothing has been staged since the checkout.
pub(super) fn index_is_unchanged(control: &Git) -> bool {
    let inode = |path: &Path| path.metadata().map(|file| file.ino()).ok();
    inode(&saved_index_file(control)) == inode(&index_file(control))
}

/// Removes the index lock. Only the slot's holder runs this git, so any lock is that of a holder
/// that was killed.
pub(super) fn remove_stale_index_lock(control: &Git) -> Result<()> {
    files::remove(&control.dir().join("index.lock"))
}
