//! Finds all in a `target` folder that could make a build differ from that of a fresh clone.
//!
//! Cargo keeps a fingerprint for each unit that it compiles, and names the unit's files with the same hash. Those
//! files stay, with the compiler's incremental cache, which goes by content. All else goes: what other programs put
//! there, and the copies such as `target/debug/app`, which cargo links again for as long as their source exists.
//!
//! Removing too much costs only time, since cargo rebuilds a unit whose files are missing.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use orc_git::Changed;
use orc_sys::files;

use super::cache_folders::file_name;

/// The folders of a profile in which each entry belongs to one unit.
const UNIT_FOLDERS: [&str; 3] = ["build", "deps", "examples"];
const FINGERPRINTS: &str = ".fingerprint";

/// Seconds and nanoseconds.
type Time = (i64, i64);

struct Unit {
    package: String,
    /// When cargo wrote the fingerprint, which it does last.
    finished: Time,
    fingerprint: PathBuf,
    outputs: Vec<PathBuf>,
}

/// What has become of the sources since the last build.
struct Sources {
    slot: PathBuf,
    /// The folder that relative paths in the compiler's `.d` files start from.
    workspace: PathBuf,
    changed: Vec<PathBuf>,
    /// Whether every change is an edit to a Rust file that was there before.
    only_code_was_edited: bool,
}

pub(super) fn is_target_folder(folder: &Path) -> bool {
    folder.ends_with("target")
        && files::is_real_dir(folder)
        && folder.with_file_name("Cargo.toml").is_file()
}

/// Lists what has to go from `target`, given the `changes` that `tree` has seen since its last use.
pub(super) fn unsound_paths(
    target: &Path,
    slot: &Path,
    tree: &Path,
    changes: &[Changed],
) -> Vec<PathBuf> {
    let mut profiles = Vec::new();
    let mut leftovers = Vec::new();
    sort_entries(target, &mut profiles, &mut leftovers);
    if profiles.is_empty() {
        return vec![target.to_owned()];
    }

    let mut units = Vec::new();
    for profile in &profiles {
        units.extend(read_profile(profile, &mut leftovers));
    }
    // The compiler names files without the symlinks that may lead to the pool.
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let is_code_edit = |change: &Changed| {
        change.old.is_some()
            && change.new.is_some()
            && change.path.extension().is_some_and(|end| end == "rs")
    };
    let tree = real(tree);
    let sources = Sources {
        slot: real(slot),
        workspace: real(target.parent().unwrap_or(target)),
        changed: changes
            .iter()
            .map(|change| tree.join(&change.path))
            .collect(),
        only_code_was_edited: changes.iter().all(is_code_edit),
    };
    let has_macros = units.iter().any(Unit::is_macro);
    let leftover_times: Vec<_> = leftovers
        .iter()
        .filter_map(|leftover| changed_at(leftover))
        .collect();

    let mut stale_packages = HashSet::new();
    for unit in &units {
        if unit.was_written_to()
            || unit.may_have_made(&leftover_times)
            || unit.may_be_outdated(&sources, has_macros)
        {
            stale_packages.insert(&unit.package);
        }
    }
    // Fingerprints go first, so that cargo takes no unit for whole if orc is killed halfway.
    let stale: Vec<_> = units
        .iter()
        .filter(|unit| stale_packages.contains(&unit.package))
        .collect();
    let fingerprints = stale.iter().map(|unit| unit.fingerprint.clone());
    fingerprints
        .chain(stale.iter().flat_map(|unit| unit.outputs.clone()))
        .chain(leftovers)
        .collect()
}

fn is_profile(folder: &Path) -> bool {
    files::is_real_dir(folder) && files::is_real_dir(&folder.join(FINGERPRINTS))
}

/// Finds the profiles, such as `debug` and `<platform>/release`, and what lies beside them and is not cargo's.
fn sort_entries(folder: &Path, profiles: &mut Vec<PathBuf>, leftovers: &mut Vec<PathBuf>) {
    for entry in files::children(folder) {
        let is_mark = ["CACHEDIR.TAG", ".rustc_info.json"]
            .iter()
            .any(|name| entry.ends_with(name));
        if is_profile(&entry) {
            profiles.push(entry);
        } else if files::is_real_dir(&entry)
            && files::children(&entry)
                .iter()
                .any(|inner| is_profile(inner))
        {
            sort_entries(&entry, profiles, leftovers);
        } else if !(is_mark && files::is_real_file(&entry)) {
            leftovers.push(entry);
        }
    }
}

/// Returns the units of a profile, and adds what belongs to none of them to `leftovers`.
fn read_profile(profile: &Path, leftovers: &mut Vec<PathBuf>) -> Vec<Unit> {
    let mut units = HashMap::new();
    for fingerprint in files::children(&profile.join(FINGERPRINTS)) {
        let finished = files::children(&fingerprint)
            .iter()
            .filter_map(|file| modified_at(file))
            .max();
        match (name_and_hash(&fingerprint), finished) {
            (Some((package, hash)), Some(finished)) if files::is_real_dir(&fingerprint) => {
                units.insert(
                    hash,
                    Unit {
                        package,
                        finished,
                        fingerprint,
                        outputs: Vec::new(),
                    },
                );
            }
            _ => leftovers.push(fingerprint),
        }
    }
    for entry in files::children(profile) {
        let name = file_name(&entry);
        if !files::is_real_dir(&entry) {
            leftovers.push(entry);
        } else if UNIT_FOLDERS.contains(&name.as_str()) {
            for output in files::children(&entry) {
                match name_and_hash(&output).and_then(|(_, hash)| units.get_mut(&hash)) {
                    Some(unit) => unit.outputs.push(output),
                    None => leftovers.push(output),
                }
            }
        } else if name == "incremental" {
            leftovers.extend(
                files::children(&entry)
                    .into_iter()
                    .filter(|cache| !is_incremental_cache(cache)),
            );
        } else if name != FINGERPRINTS {
            leftovers.push(entry);
        }
    }
    units.into_values().collect()
}

/// The compiler keeps only its sessions there, whose names start with `s-`.
fn is_incremental_cache(folder: &Path) -> bool {
    files::is_real_dir(folder)
        && files::children(folder)
            .iter()
            .all(|entry| file_name(entry).starts_with("s-"))
}

/// Splits a name such as `libserde-0123456789abcdef.rlib`.
fn name_and_hash(path: &Path) -> Option<(String, String)> {
    let name = file_name(path);
    let (name, hash) = name.split('.').next()?.rsplit_once('-')?;
    let is_hash = hash.len() == 16 && hash.bytes().all(|digit| digit.is_ascii_hexdigit());
    is_hash.then(|| (name.to_owned(), hash.to_owned()))
}

impl Unit {
    fn is_macro(&self) -> bool {
        self.outputs.iter().any(|output| {
            output
                .extension()
                .is_some_and(|end| end == "so" || end == "dylib")
        })
    }

    /// Tells whether something has written to the unit's files, such as its `OUT_DIR`, after cargo.
    fn was_written_to(&self) -> bool {
        let mut pending = self.outputs.clone();
        while let Some(path) = pending.pop() {
            if files::is_real_dir(&path) {
                pending.extend(files::children(&path));
            } else if modified_at(&path) > Some(self.finished) {
                return true;
            }
        }
        false
    }

    /// Tells whether this is the run of a build script during which a leftover file was made.
    ///
    /// Some scripts put a library beside the programs. The script has to run again once that is gone.
    fn may_have_made(&self, leftover_times: &[Time]) -> bool {
        let started = self
            .outputs
            .iter()
            .find_map(|output| modified_at(&output.join("invoked.timestamp")));
        started.is_some_and(|started| {
            leftover_times
                .iter()
                .any(|time| (started..=self.finished).contains(time))
        })
    }

    /// Tells whether the unit comes from the slot's own sources, and cargo could miss a change to them.
    fn may_be_outdated(&self, sources: &Sources, has_macros: bool) -> bool {
        let Some(root) = self.crate_root().map(|root| sources.workspace.join(root)) else {
            return false;
        };
        if !root.starts_with(&sources.slot) {
            return false;
        }
        let Some(package) = root
            .ancestors()
            .find(|folder| folder.join("Cargo.toml").is_file())
        else {
            return true;
        };
        if sources.changed.iter().any(|path| path.starts_with(package)) {
            return true;
        }
        if package.join(".cargo-checksum.json").exists() {
            // A vendored package reads nothing of the repo's, like one from a registry.
            return false;
        }
        // A build script or a macro can read files that cargo is not told of, and cargo never empties `OUT_DIR`.
        let is_build_script = self
            .outputs
            .iter()
            .any(|output| output.parent().is_some_and(|it| it.ends_with("build")));
        is_build_script || has_macros && !sources.only_code_was_edited
    }

    /// The first source file in the unit's `.d` file, where each source has a line that ends in a colon.
    fn crate_root(&self) -> Option<PathBuf> {
        let is_dep_info = |path: &PathBuf| {
            path.extension().is_some_and(|end| end == "d") && files::is_real_file(path)
        };
        let inner = self
            .outputs
            .iter()
            .filter(|it| files::is_real_dir(it))
            .flat_map(|it| files::children(it));
        let dep_info = std::fs::read(
            self.outputs
                .iter()
                .cloned()
                .chain(inner)
                .find(is_dep_info)?,
        )
        .ok()?;
        let dep_info = String::from_utf8_lossy(&dep_info);
        let root = dep_info.lines().find_map(|line| line.strip_suffix(':'))?;
        Some(root.replace("\\ ", " ").into())
    }
}

fn modified_at(path: &Path) -> Option<Time> {
    path.symlink_metadata()
        .ok()
        .map(|found| (found.mtime(), found.mtime_nsec()))
}

fn changed_at(path: &Path) -> Option<Time> {
    path.symlink_metadata()
        .ok()
        .map(|found| (found.ctime(), found.ctime_nsec()))
}
