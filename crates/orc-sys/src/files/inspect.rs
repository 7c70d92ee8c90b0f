//! Reads files and folders, and tells what is at a path.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use orc_model::error::Result;

use super::IoContext;

/// A file system with fewer free bytes than this counts as full.
const MIN_FREE_BYTES: u64 = 64 << 10;

/// Returns whether `error` means that there is nothing at the path.
pub(super) fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// Returns the file's bytes, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if is_missing(&error) => Ok(None),
        Err(error) => Err(error).at("read", path),
    }
}

/// Returns the entries of a folder, sorted. A folder that cannot be read has none.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(folder) else {
        return Vec::new();
    };
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Returns the last component of `path` as text. It is empty for a path that has none, such as `/`.
pub fn file_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

/// Returns whether the file system that holds `path` has almost no free space.
pub fn is_full(path: &Path) -> bool {
    let Ok(disk) = rustix::fs::statvfs(path) else {
        return false;
    };
    let free_bytes = disk.f_bavail.saturating_mul(disk.f_frsize);
    // A file system that reports no blocks at all does not know its size.
    disk.f_blocks > 0 && free_bytes < MIN_FREE_BYTES
}

/// Returns whether `path` is a folder, and not a symlink to one.
pub fn is_real_dir(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// Returns whether `path` is a regular file, and not a symlink to one.
pub fn is_real_file(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_file())
}

/// Returns whether `folder` is a folder at or below `top`, with no symlink on the way from there.
pub fn is_plain_folder(top: &Path, folder: &Path) -> bool {
    let Ok(below) = folder.strip_prefix(top) else {
        return false;
    };
    let mut reached = top.to_owned();
    for component in below.components() {
        reached.push(component);
        if !matches!(component, Component::Normal(_)) || !is_real_dir(&reached) {
            return false;
        }
    }
    true
}

/// Opens a regular file below `top`, and refuses a symlink or a FIFO that a job has left there.
pub fn open_plain(top: &Path, path: &Path) -> io::Result<File> {
    match path.parent() {
        Some(folder) if is_plain_folder(top, folder) && is_real_file(path) => File::open(path),
        _ => Err(ErrorKind::InvalidInput.into()),
    }
}

/// Resolves the `..` in `path` without looking at the file system.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in path {
        if part == ".." {
            resolved.pop();
        } else {
            resolved.push(part);
        }
    }
    resolved
}

/// Returns whether the entry at `path` was last changed more than `age` ago. A missing one was not.
pub fn is_older_than(path: &Path, age: Duration) -> bool {
    let Ok(modified) = path.symlink_metadata().and_then(|entry| entry.modified()) else {
        return false;
    };
    modified.elapsed().is_ok_and(|elapsed| elapsed > age)
}
