//! Tells later, without reading a file, whether it has been written since.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{children, is_real_dir};

/// Returns a word that changes when the file or symlink at `path` is written. A folder has none.
pub fn stamp(path: &Path) -> Option<String> {
    let file = path.symlink_metadata().ok().filter(|file| !file.is_dir())?;
    let (size, seconds, nanoseconds) = (file.len(), file.mtime(), file.mtime_nsec());
    Some(format!("{size}:{seconds}.{nanoseconds}"))
}

/// Returns the stamp of each file at or below `start`, by its path from `top`.
///
/// A folder for which `skips` is true is not entered, and is listed itself with an empty stamp.
pub fn stamps_below(
    top: &Path,
    start: &Path,
    skips: impl Fn(&Path) -> bool,
) -> BTreeMap<PathBuf, String> {
    let mut stamps = BTreeMap::new();
    let mut pending = vec![start.to_owned()];
    while let Some(path) = pending.pop() {
        let full_path = top.join(&path);
        if !is_real_dir(&full_path) {
            stamps.extend(stamp(&full_path).map(|stamp| (path, stamp)));
        } else if skips(&path) {
            stamps.insert(path, String::new());
        } else {
            for child in children(&full_path) {
                pending.push(path.join(child.file_name().unwrap_or_default()));
            }
        }
    }
    stamps
}
