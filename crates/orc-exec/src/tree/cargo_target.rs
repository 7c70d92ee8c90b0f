//! Reads a `target` folder, and sorts its entries into cargo's units and everything else.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use orc_ecosystem::cargo::{self, ProfileFolder, UnitName};
use orc_sys::files;
use orc_sys::files::file_name;

use super::change_times::{FileTime, modified_at};

/// The contents of a `target` folder.
pub(super) struct TargetFolder {
    pub units: Vec<Unit>,
    /// The entries that belong to no unit: what other programs put there, and copies such as
    /// `target/debug/app`, which cargo links again for as long as their source exists.
    pub leftovers: Vec<PathBuf>,
}

/// One compilation, or one run of a build script.
pub(super) struct Unit {
    pub package: String,
    /// When cargo wrote the fingerprint, which it does last.
    pub finished: FileTime,
    pub fingerprint: PathBuf,
    pub outputs: Vec<PathBuf>,
}

impl TargetFolder {
    /// Returns `None` if cargo has built nothing in `target`.
    pub fn read(target: &Path) -> Option<Self> {
        let mut contents = Self {
            units: Vec::new(),
            leftovers: Vec::new(),
        };
        let profiles = contents.find_profiles(target);
        if profiles.is_empty() {
            return None;
        }
        for profile in &profiles {
            contents.read_profile(profile);
        }
        Some(contents)
    }

    /// Returns the profiles in `folder`, and notes the leftovers beside them.
    fn find_profiles(&mut self, folder: &Path) -> Vec<PathBuf> {
        let mut profiles = Vec::new();
        for entry in files::children(folder) {
            if is_profile(&entry) {
                profiles.push(entry);
            } else if is_platform_folder(&entry) {
                profiles.extend(self.find_profiles(&entry));
            } else if !is_bookkeeping_file(&entry) {
                self.leftovers.push(entry);
            }
        }
        profiles
    }

    /// Adds the units of one profile, such as `target/debug`, with their outputs. Whatever belongs
    /// to no unit and is no incremental cache is a leftover.
    fn read_profile(&mut self, profile: &Path) {
        let mut units_by_hash = self.read_fingerprints(profile);
        for entry in files::children(profile) {
            if !files::is_real_dir(&entry) {
                self.leftovers.push(entry);
                continue;
            }
            match ProfileFolder::from_name(&file_name(&entry)) {
                Some(ProfileFolder::Fingerprints) => {}
                Some(ProfileFolder::UnitOutputs) => self.read_outputs(&entry, &mut units_by_hash),
                Some(ProfileFolder::IncrementalCaches) => self.read_incremental_caches(&entry),
                None => self.leftovers.push(entry),
            }
        }
        self.units.extend(units_by_hash.into_values());
    }

    /// Returns the units of a profile by their hashes, still without their outputs.
    fn read_fingerprints(&mut self, profile: &Path) -> HashMap<String, Unit> {
        let mut units_by_hash = HashMap::new();
        for fingerprint in files::children(&profile.join(cargo::FINGERPRINTS)) {
            if let Some(name) = UnitName::parse(&file_name(&fingerprint))
                && files::is_real_dir(&fingerprint)
                && let Some(finished) = last_write_in(&fingerprint)
            {
                let unit = Unit {
                    package: name.stem,
                    finished,
                    fingerprint,
                    outputs: Vec::new(),
                };
                units_by_hash.insert(name.hash, unit);
            } else {
                self.leftovers.push(fingerprint);
            }
        }
        units_by_hash
    }

    /// Gives each entry of `folder` to the unit whose hash is in its name.
    fn read_outputs(&mut self, folder: &Path, units_by_hash: &mut HashMap<String, Unit>) {
        for output in files::children(folder) {
            if let Some(name) = UnitName::parse(&file_name(&output))
                && let Some(unit) = units_by_hash.get_mut(&name.hash)
            {
                unit.outputs.push(output);
            } else {
                self.leftovers.push(output);
            }
        }
    }

    fn read_incremental_caches(&mut self, folder: &Path) {
        for entry in files::children(folder) {
            if !is_incremental_cache(&entry) {
                self.leftovers.push(entry);
            }
        }
    }
}

impl Unit {
    /// Returns the root of the unit's crate, as the compiler named it.
    pub fn crate_root(&self) -> Option<PathBuf> {
        let dep_info = std::fs::read(self.dep_info_file()?).ok()?;
        cargo::crate_root(&String::from_utf8_lossy(&dep_info))
    }

    /// Finds the dep-info file among the outputs, or else in one of them, as for a build script.
    fn dep_info_file(&self) -> Option<PathBuf> {
        let is_dep_info = |path: &Path| cargo::is_dep_info(path) && files::is_real_file(path);
        if let Some(file) = self.outputs.iter().find(|output| is_dep_info(output)) {
            return Some(file.clone());
        }
        self.outputs
            .iter()
            .filter(|output| files::is_real_dir(output))
            .flat_map(|folder| files::children(folder))
            .find(|entry| is_dep_info(entry))
    }
}

fn is_profile(folder: &Path) -> bool {
    files::is_real_dir(folder) && files::is_real_dir(&folder.join(cargo::FINGERPRINTS))
}

/// Returns whether `folder` holds profiles, as `target/<platform>` does.
fn is_platform_folder(folder: &Path) -> bool {
    files::is_real_dir(folder)
        && files::children(folder)
            .iter()
            .any(|entry| is_profile(entry))
}

fn is_bookkeeping_file(path: &Path) -> bool {
    cargo::is_bookkeeping_file(&file_name(path)) && files::is_real_file(path)
}

/// Returns whether `folder` holds nothing but the compiler's sessions.
fn is_incremental_cache(folder: &Path) -> bool {
    files::is_real_dir(folder)
        && files::children(folder)
            .iter()
            .all(|entry| cargo::is_incremental_session(&file_name(entry)))
}

fn last_write_in(folder: &Path) -> Option<FileTime> {
    files::children(folder)
        .iter()
        .filter_map(|file| modified_at(file))
        .max()
}
