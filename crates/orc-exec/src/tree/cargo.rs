//! Finds everything in a `target` folder that could make a build differ from that of a fresh clone.
//!
//! The files of each unit that is certainly up to date stay. So does the compiler's incremental
//! cache, which goes by content. Removing too much costs only time, since cargo rebuilds a unit
//! whose files are missing.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use orc_ecosystem::cargo;
use orc_git::Changed;
use orc_sys::files;

use super::cargo_target::{TargetFolder, Unit};
use super::change_times::{FileTime, changed_at, modified_at};

pub(super) fn is_target_folder(folder: &Path) -> bool {
    folder.ends_with(cargo::TARGET_FOLDER)
        && files::is_real_dir(folder)
        && folder.with_file_name(cargo::MANIFEST).is_file()
}

/// Lists the paths to remove from `target`, given the `changes` to `tree` since its last use.
///
/// The fingerprints come first, so that cargo takes no unit for complete if orc is killed halfway
/// through the list.
pub(super) fn paths_to_remove(
    target: &Path,
    slot: &Path,
    tree: &Path,
    changes: &[Changed],
) -> Vec<PathBuf> {
    let Some(contents) = TargetFolder::read(target) else {
        return vec![target.to_owned()];
    };
    let tree = without_symlinks(tree);
    let has_macros = contents.units.iter().any(may_be_proc_macro);
    let sources = Sources {
        slot: without_symlinks(slot),
        workspace: without_symlinks(target.parent().unwrap_or(target)),
        changed: changes
            .iter()
            .map(|change| tree.join(&change.path))
            .collect(),
        macro_input_may_have_changed: has_macros && !changes.iter().all(is_edit_to_code),
    };

    let stale = stale_units(&contents, &sources);
    let mut paths = Vec::new();
    for unit in &stale {
        paths.push(unit.fingerprint.clone());
    }
    for unit in &stale {
        paths.extend_from_slice(&unit.outputs);
    }
    paths.extend(contents.leftovers);
    paths
}

/// Where the sources are, and how they have changed since the last build.
struct Sources {
    slot: PathBuf,
    /// The top of the cargo workspace, from which the compiler's relative paths start.
    workspace: PathBuf,
    changed: Vec<PathBuf>,
    /// A procedural macro can read files that cargo is not told of.
    macro_input_may_have_changed: bool,
}

/// Resolves the symlinks that may lead to the pool, as the compiler does when it names a file.
fn without_symlinks(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Returns whether a change only edits a Rust file that was there before.
fn is_edit_to_code(change: &Changed) -> bool {
    change.old.is_some() && change.new.is_some() && cargo::is_source_file(&change.path)
}

fn may_be_proc_macro(unit: &Unit) -> bool {
    unit.outputs
        .iter()
        .any(|output| cargo::may_be_proc_macro(output))
}

/// Returns all units of each package that has a unit which cannot be trusted.
fn stale_units<'a>(contents: &'a TargetFolder, sources: &Sources) -> Vec<&'a Unit> {
    let leftover_times: Vec<_> = contents
        .leftovers
        .iter()
        .filter_map(|leftover| changed_at(leftover))
        .collect();
    let mut stale_packages = HashSet::new();
    for unit in &contents.units {
        if was_modified_after_build(unit)
            || may_have_made_leftover(unit, &leftover_times)
            || may_be_outdated(unit, sources)
        {
            stale_packages.insert(&unit.package);
        }
    }
    contents
        .units
        .iter()
        .filter(|unit| stale_packages.contains(&unit.package))
        .collect()
}

/// Returns whether something wrote to the unit's files, such as its `OUT_DIR`, after cargo did.
fn was_modified_after_build(unit: &Unit) -> bool {
    let mut pending = unit.outputs.clone();
    while let Some(path) = pending.pop() {
        if files::is_real_dir(&path) {
            pending.extend(files::children(&path));
        } else if modified_at(&path).is_some_and(|time| time > unit.finished) {
            return true;
        }
    }
    false
}

/// Returns whether the unit is the run of a build script during which a leftover was made.
///
/// Some scripts put a library beside the programs, and have to run again once that is removed.
fn may_have_made_leftover(unit: &Unit, leftover_times: &[FileTime]) -> bool {
    let started = unit
        .outputs
        .iter()
        .find_map(|output| modified_at(&output.join(cargo::BUILD_SCRIPT_START)));
    let Some(started) = started else {
        return false;
    };
    let run = started..=unit.finished;
    leftover_times.iter().any(|time| run.contains(time))
}

/// Returns whether the unit is built from the slot's sources, and cargo could miss a change there.
fn may_be_outdated(unit: &Unit, sources: &Sources) -> bool {
    let Some(crate_root) = unit.crate_root() else {
        return false;
    };
    let crate_root = sources.workspace.join(crate_root);
    if !crate_root.starts_with(&sources.slot) {
        return false;
    }
    let Some(package) = enclosing_package(&crate_root) else {
        return true;
    };
    if sources.changed.iter().any(|path| path.starts_with(package)) {
        return true;
    }
    if package.join(cargo::VENDOR_CHECKSUMS).exists() {
        // Like a package from a registry, a vendored one reads no other file of the repo.
        return false;
    }
    // A build script can read files that cargo is not told of, and cargo never empties `OUT_DIR`.
    let is_build_script = unit
        .outputs
        .iter()
        .any(|output| cargo::belongs_to_build_script(output));
    is_build_script || sources.macro_input_may_have_changed
}

fn enclosing_package(source: &Path) -> Option<&Path> {
    source
        .ancestors()
        .find(|folder| folder.join(cargo::MANIFEST).is_file())
}
