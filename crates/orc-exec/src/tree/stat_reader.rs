//! Reads from the file system what a stat cache keeps of each file and folder.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use orc_sys::files;
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Stat};

use super::change_times;
use super::stat_format::{EntryStat, as_path, encode_entry};

/// The name under which the top folder lists itself, so that its mode is compared too.
pub(super) const TOP: &[u8] = b".";

/// The present stats of some entries of one folder, by name. An entry that is gone has `None`.
pub(super) type Updates<'a> = BTreeMap<&'a [u8], Option<EntryStat>>;

/// Reads the present stats of a tree's entries.
pub(super) struct TreeReader<'a> {
    tree: &'a Path,
    /// The paths that are left out for as long as they are folders.
    skipped: &'a [PathBuf],
    trusts_change_times: bool,
}

impl<'a> TreeReader<'a> {
    pub fn new(tree: &'a Path, skipped: &'a [PathBuf]) -> Self {
        Self {
            tree,
            skipped,
            trusts_change_times: change_times::can_be_trusted(tree),
        }
    }

    /// Calls `visit` on each entry of `folder`, apart from the tree's own `.git`. Returns `None` on
    /// any error.
    pub fn visit_entries(
        &self,
        folder: &Path,
        mut visit: impl FnMut(&[u8], EntryStat),
    ) -> Option<()> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let handle = rustix::fs::open(self.tree.join(folder), flags, Mode::empty()).ok()?;
        let mut dir = Dir::new(handle).ok()?;
        let is_top = folder.as_os_str().is_empty();
        while let Some(entry) = dir.read() {
            let entry = entry.ok()?;
            let name = entry.file_name().to_bytes();
            let is_left_out = match name {
                b".." => true,
                b".git" => is_top,
                TOP => !is_top,
                _ => false,
            };
            if is_left_out {
                continue;
            }
            let handle = dir.fd().ok()?;
            let raw =
                rustix::fs::statat(handle, entry.file_name(), AtFlags::SYMLINK_NOFOLLOW).ok()?;
            let stat = self.summarize(&raw, || self.tree.join(folder).join(as_path(name)));
            if stat.is_folder() && self.skipped.contains(&folder.join(as_path(name))) {
                continue;
            }
            visit(name, stat);
        }
        Some(())
    }

    /// Returns the entries of `folder` in the format of a stat cache.
    pub fn encode_entries(&self, folder: &Path) -> Option<Vec<u8>> {
        let mut entries = Vec::new();
        self.visit_entries(folder, |name, stat| encode_entry(&mut entries, name, stat))?;
        Some(entries)
    }

    pub fn stat(&self, full_path: &Path) -> Option<EntryStat> {
        let raw = rustix::fs::lstat(full_path).ok()?;
        Some(self.summarize(&raw, || full_path.to_owned()))
    }

    /// Returns the present stats of `paths` and of the folders above them, grouped by the folder
    /// that holds them.
    pub fn stat_with_ancestors<'p>(&self, paths: &'p [PathBuf]) -> BTreeMap<&'p Path, Updates<'p>> {
        let mut by_folder: BTreeMap<&Path, Updates> = BTreeMap::new();
        for path in paths.iter().flat_map(|path| path.ancestors()) {
            let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
                continue;
            };
            let stat = if files::is_plain_folder(self.tree, &self.tree.join(folder)) {
                self.stat(&self.tree.join(path))
            } else {
                None
            };
            by_folder
                .entry(folder)
                .or_default()
                .insert(name.as_bytes(), stat);
        }
        by_folder
    }

    /// Reduces a raw stat to what the cache keeps. It calls `full_path` only if it has to read the
    /// file.
    #[allow(clippy::unnecessary_cast, reason = "the types differ between systems")]
    fn summarize(&self, raw: &Stat, full_path: impl FnOnce() -> PathBuf) -> EntryStat {
        let file_type = FileType::from_raw_mode(raw.st_mode);
        if file_type == FileType::Directory {
            return EntryStat::Folder {
                mode: raw.st_mode as u64,
            };
        }
        let mut identity = raw.st_ino as u64;
        if file_type == FileType::RegularFile && !self.trusts_change_times {
            identity ^= change_times::content_hash(&full_path()).unwrap_or_default();
        }
        EntryStat::File {
            identity,
            changed: nanoseconds(raw.st_ctime as i64, raw.st_ctime_nsec as i64),
        }
    }
}

pub(super) fn nanoseconds(seconds: i64, fraction: i64) -> i64 {
    seconds
        .saturating_mul(1_000_000_000)
        .saturating_add(fraction)
}
