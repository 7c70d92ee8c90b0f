//! Copies package caches between homes, and makes room for files in a home.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_sys::files::IoContext;
use orc_sys::{files, parallel};

/// The mode with which only its owner can list, enter and change a folder.
const OWNER_ONLY: u32 = 0o700;

/// Makes `home` and each folder above `path` in it a real folder that can be written, whatever is
/// there now. Returns the full path.
pub(crate) fn make_parents(home: &Path, path: &Path) -> Result<PathBuf> {
    let mut reached = home.to_owned();
    for part in path {
        match reached.symlink_metadata() {
            Ok(found)
                if found.is_dir() && found.permissions().mode() & OWNER_ONLY == OWNER_ONLY => {}
            found => {
                if !found.is_ok_and(|found| found.is_dir()) {
                    files::reset_dir(&reached)?;
                }
                fs::set_permissions(&reached, Permissions::from_mode(OWNER_ONLY))
                    .at("write", &reached)?;
            }
        }
        reached.push(part);
    }
    Ok(reached)
}

/// Removes `path` from `home`, unless the way to it leads through a symlink.
pub(super) fn remove_from(home: &Path, path: &Path) -> Result<()> {
    let full = home.join(path);
    if exists_in(home, path) {
        make_parents(home, path)?;
        files::remove(&full)?;
    }
    Ok(())
}

/// Tells whether `home` has `path`, with no symlink on the way to it.
pub(super) fn exists_in(home: &Path, path: &Path) -> bool {
    let full = home.join(path);
    full.symlink_metadata().is_ok()
        && full
            .parent()
            .is_some_and(|folder| files::is_plain_folder(home, folder))
}

/// Copies what the home `from` has at or below `path`, and the home `to` lacks. Files keep their
/// modification times, by which build tools tell that they are up to date.
pub(super) fn copy_missing(from: &Path, to: &Path, path: &Path) -> Result<()> {
    if !exists_in(from, path) {
        return Ok(());
    }
    make_parents(to, path)?;
    let mut regular_files = Vec::new();
    let mut pending = vec![path.to_owned()];
    while let Some(path) = pending.pop() {
        let (source, copy) = (from.join(&path), to.join(&path));
        let kind = source.symlink_metadata().at("read", &source)?.file_type();
        let existing = copy.symlink_metadata().ok();
        if kind.is_dir() && existing.as_ref().is_none_or(fs::Metadata::is_dir) {
            // The copy of a read-only folder, as Go makes them, can be written.
            files::create_dir(&copy)?;
            for child in files::children(&source) {
                pending.push(path.join(child.file_name().unwrap_or_default()));
            }
        } else if existing.is_some() {
            continue;
        } else if kind.is_file() {
            regular_files.push((source, copy));
        } else if kind.is_symlink() {
            let target = source.read_link().at("read", &source)?;
            if let Some(target) = portable_target(from, &path, target) {
                symlink(target, &copy).at("create", &copy)?;
            }
        }
    }
    let results = parallel::compute(&regular_files, regular_files.len(), |(source, copy)| {
        files::copy(source, copy)
    });
    results.into_iter().collect()
}

/// Returns a target for the symlink at `path` in `home` that is valid in any copy of the home, or
/// `None` if it names a place outside.
fn portable_target(home: &Path, path: &Path, target: PathBuf) -> Option<PathBuf> {
    if target.is_relative() {
        return Some(target);
    }
    let up: PathBuf = path.iter().skip(1).map(|_| "..").collect();
    Some(up.join(target.strip_prefix(home).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_keeps_times_and_follows_no_symlink() {
        let scratch = tempfile::tempdir().unwrap();
        let [from, to, outside] = ["from", "to", "outside"].map(|name| scratch.path().join(name));
        for file in [
            from.join("cache/locked/a"),
            from.join("cache/planted/a"),
            outside.join("b"),
        ] {
            files::write(&file, "a").unwrap();
        }
        fs::set_permissions(from.join("cache/locked"), Permissions::from_mode(0o500)).unwrap();
        symlink(from.join("cache/locked/a"), from.join("cache/inner")).unwrap();
        symlink(&outside, from.join("cache/outer")).unwrap();
        files::create_dir(&to.join("cache")).unwrap();
        symlink(&outside, to.join("cache/planted")).unwrap();

        copy_missing(&from, &to, Path::new("cache")).unwrap();

        let modified = |home: &Path| {
            home.join("cache/locked/a")
                .metadata()
                .unwrap()
                .modified()
                .unwrap()
        };
        assert_eq!(modified(&from), modified(&to));
        files::remove(&from).unwrap();
        assert_eq!(fs::read_to_string(to.join("cache/inner")).unwrap(), "a");
        assert!(!to.join("cache/outer").exists());
        assert_eq!(files::children(&outside), [outside.join("b")]);
    }
}
