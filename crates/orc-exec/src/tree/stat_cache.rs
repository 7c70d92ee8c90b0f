//! Finds in one pass what has been touched in a tree since its checkout, so that git need look at
//! nothing else.
//!
//! Whatever changes a file gives it a new change time, which no program can set back. On a file
//! system where that is not certain, the stat cache compares the content of each file as well.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use orc_model::error::Result;
use orc_sys::{files, parallel};

use super::stat_format::{
    EntryStat, as_path, decode_entries, decode_folders, encode_entry, encode_folder,
};
use super::stat_reader::{TOP, TreeReader, Updates, nanoseconds};

/// How much of a stat cache is worth a thread. It is about a thousand files.
const BYTES_PER_THREAD: usize = 32 << 10;

/// A low estimate of the size of an encoded entry.
const BYTES_PER_ENTRY: usize = 24;

/// What `lstat` said of each entry of a tree.
pub(super) struct StatCache {
    encoded: Vec<u8>,
    /// When the cache was written, by the file system's clock. A file that is no older may have
    /// changed again within the same tick.
    written_at: i64,
}

/// How a tree differs from its stat cache. The paths start at the top of the tree.
#[derive(Default)]
pub(super) struct Touched {
    /// The known files that may differ or be gone.
    pub changed: Vec<PathBuf>,
    /// The new files and folders. The content of a new folder is not listed.
    pub added: Vec<PathBuf>,
}

impl StatCache {
    /// Records the present state of `tree`, without the folders in `skipped`. Returns `None` if it
    /// cannot be read.
    pub fn scan(tree: &Path, skipped: &[PathBuf]) -> Option<Self> {
        let reader = TreeReader::new(tree, skipped);
        let mut encoded = Vec::new();
        // The folders of each depth are read in parallel.
        let mut level = vec![PathBuf::new()];
        while !level.is_empty() {
            let listings =
                parallel::compute(&level, usize::MAX, |folder| reader.encode_entries(folder));
            let mut next_level = Vec::new();
            for (folder, entries) in level.iter().zip(listings) {
                let entries = entries?;
                for (name, stat) in decode_entries(&entries) {
                    if stat.is_folder() && name != TOP {
                        next_level.push(folder.join(as_path(name)));
                    }
                }
                encode_folder(&mut encoded, folder, &entries);
            }
            level = next_level;
        }
        Some(Self {
            encoded,
            written_at: 0,
        })
    }

    /// Reads a stat cache. Refuses one that was cut short, since that would leave some folders
    /// unwatched.
    pub fn read(file: &Path) -> Option<Self> {
        let metadata = file.metadata().ok()?;
        let encoded = fs::read(file).ok()?;
        let mut listed_folders = 0;
        let mut named_folders = 0;
        for (_, entries) in decode_folders(&encoded) {
            listed_folders += 1;
            named_folders += decode_entries(entries)
                .filter(|(_, stat)| stat.is_folder())
                .count();
        }
        // Each folder is named once as an entry: in its parent or, for the top, in itself.
        if listed_folders == 0 || listed_folders != named_folders {
            return None;
        }
        Some(Self {
            encoded,
            written_at: nanoseconds(metadata.mtime(), metadata.mtime_nsec()),
        })
    }

    pub fn write(&self, file: &Path) -> Result<()> {
        files::write(file, &self.encoded)
    }

    /// Tells whether the tree had a file or a folder at `path`.
    pub fn has(&self, path: &Path) -> bool {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return false;
        };
        let Some((_, entries)) =
            decode_folders(&self.encoded).find(|(folder, _)| *folder == parent)
        else {
            return false;
        };
        decode_entries(entries).any(|(entry, _)| entry == name.as_bytes())
    }

    /// Compares `tree` with the cache, without the folders in `skipped`.
    ///
    /// Returns `None` if a known folder is gone, has been replaced or has another mode.
    pub fn touched(&self, tree: &Path, skipped: &[PathBuf]) -> Option<Touched> {
        if !files::is_real_dir(tree) {
            return None;
        }
        let reader = TreeReader::new(tree, skipped);
        let mut all = Touched::default();
        let by_folder =
            self.map_folders(|folder, entries| self.touched_in(&reader, folder, entries));
        for touched in by_folder {
            let touched = touched?;
            all.changed.extend(touched.changed);
            all.added.extend(touched.added);
        }
        Some(all)
    }

    /// Compares one folder with its cached `entries`. Returns `None` if the folder cannot be read,
    /// or if one of its subfolders is gone or has changed its kind or mode.
    fn touched_in(&self, reader: &TreeReader, folder: &Path, entries: &[u8]) -> Option<Touched> {
        let mut unseen =
            HashMap::with_capacity_and_hasher(entries.len() / BYTES_PER_ENTRY, Default::default());
        unseen.extend(decode_entries(entries));
        let mut touched = Touched::default();
        let mut subfolder_changed = false;
        reader.visit_entries(folder, |name, now| {
            let Some(cached) = unseen.remove(name) else {
                touched.added.push(folder.join(as_path(name)));
                return;
            };
            if cached.is_folder() {
                subfolder_changed |= cached != now;
            } else if self.may_differ(cached, now) {
                touched.changed.push(folder.join(as_path(name)));
            }
        })?;
        if subfolder_changed {
            return None;
        }
        // The entries that are still unseen have been deleted.
        for (name, cached) in unseen {
            if cached.is_folder() {
                return None;
            }
            touched.changed.push(folder.join(as_path(name)));
        }
        Some(touched)
    }

    /// Returns the full paths of the known files that may differ, whatever has become of their
    /// folders.
    pub fn stale_files(&self, tree: &Path) -> Vec<PathBuf> {
        let reader = TreeReader::new(tree, &[]);
        let by_folder = self.map_folders(|folder, entries| {
            let folder = tree.join(folder);
            let mut stale = Vec::new();
            for (name, cached) in decode_entries(entries) {
                if cached.is_folder() {
                    continue;
                }
                let file = folder.join(as_path(name));
                if reader
                    .stat(&file)
                    .is_some_and(|now| self.may_differ(cached, now))
                {
                    stale.push(file);
                }
            }
            stale
        });
        by_folder.concat()
    }

    /// Looks again at `paths` and the folders above them, after orc has written or removed them.
    pub fn update(&mut self, tree: &Path, paths: &[PathBuf]) {
        let mut updates = TreeReader::new(tree, &[]).stat_with_ancestors(paths);
        let mut encoded = Vec::with_capacity(self.encoded.len() + BYTES_PER_THREAD);
        for (folder, entries) in decode_folders(&self.encoded) {
            match updates.remove(folder) {
                None => encode_folder(&mut encoded, folder, entries),
                Some(updates) if files::is_plain_folder(tree, &tree.join(folder)) => {
                    encode_folder(&mut encoded, folder, &apply_updates(entries, &updates));
                }
                // The folder is gone.
                Some(_) => {}
            }
        }
        for (new_folder, updates) in updates {
            if files::is_plain_folder(tree, &tree.join(new_folder)) {
                encode_folder(&mut encoded, new_folder, &apply_updates(&[], &updates));
            }
        }
        self.encoded = encoded;
    }

    /// Returns whether a file may have changed since it was cached. One whose change time is not
    /// before that of the cache may have, since a second write in the same tick of the clock leaves
    /// the time as it is.
    fn may_differ(&self, cached: EntryStat, now: EntryStat) -> bool {
        let is_too_recent =
            matches!(now, EntryStat::File { changed, .. } if changed >= self.written_at);
        cached != now || is_too_recent
    }

    /// Calls `compute` with the path and the encoded entries of each folder, in parallel.
    fn map_folders<R: Send>(&self, compute: impl Fn(&Path, &[u8]) -> R + Sync) -> Vec<R> {
        let folders: Vec<_> = decode_folders(&self.encoded).collect();
        let threads = self.encoded.len().div_ceil(BYTES_PER_THREAD);
        parallel::compute(&folders, threads, |(folder, entries)| {
            compute(folder, entries)
        })
    }
}

/// Returns the encoded `entries` of one folder, with those in `updates` replaced, added or removed.
fn apply_updates(entries: &[u8], updates: &Updates) -> Vec<u8> {
    let mut updated = Vec::new();
    for (name, stat) in decode_entries(entries) {
        if !updates.contains_key(name) {
            encode_entry(&mut updated, name, stat);
        }
    }
    for (name, stat) in updates {
        if let Some(stat) = stat {
            encode_entry(&mut updated, name, *stat);
        }
    }
    updated
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_updated_cache_knows_the_new_tree_and_one_that_is_cut_short_is_refused() {
        let scratch = tempfile::tempdir().unwrap();
        let tree = &scratch.path().join("tree");
        let file = &scratch.path().join("cache");
        let create = |names: &[&str]| {
            for name in names {
                files::write(&tree.join(name), name).unwrap();
            }
        };
        create(&["same", "gone/deep/a", "kind/a", "other"]);
        let mut cache = StatCache::scan(tree, &[]).unwrap();
        for name in ["gone", "kind", "other"] {
            files::remove(&tree.join(name)).unwrap();
        }
        create(&["kind", "other/a", "new/deep/a"]);
        let paths = [
            "gone/deep/a",
            "kind/a",
            "kind",
            "other",
            "other/a",
            "new/deep/a",
        ];
        cache.update(tree, &paths.map(PathBuf::from));
        cache.write(file).unwrap();

        let mut cache = StatCache::read(file).unwrap();
        cache.written_at = i64::MAX;
        assert!(cache.has("new/deep".as_ref()));
        assert!(cache.has("same".as_ref()));
        assert!(!cache.has("gone".as_ref()));
        create(&["new/deep/b"]);
        files::remove(&tree.join("other/a")).unwrap();
        let touched = cache.touched(tree, &[]).unwrap();
        assert_eq!(touched.added, [PathBuf::from("new/deep/b")]);
        assert_eq!(touched.changed, [PathBuf::from("other/a")]);

        for length in 0..cache.encoded.len() {
            files::write(file, &cache.encoded[..length]).unwrap();
            assert!(StatCache::read(file).is_none(), "{length}");
        }
    }
}
