//! Tells in one pass what has been touched in a tree since it was laid, so that git need look at nothing else.
//!
//! Whatever changes a file gives it a new change time, which no program can set back. On a file system where that is
//! not certain, the census compares the content of each file as well.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use orc_model::error::Result;
use orc_sys::{files, parallel};
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Stat};

use super::change_times;

/// What `lstat` said of each entry of a tree.
pub struct StatCache {
    /// For each folder, the top first: its path, a NUL, the length of its entries, and those. An entry is a mark, a
    /// name and a NUL.
    folders: Vec<u8>,
    /// When it was written, by the file system's clock. An entry that is no older may have changed within that tick.
    taken: i64,
}

#[derive(Default)]
pub struct Touched {
    /// Files that were laid, and may differ or be gone.
    pub changed: Vec<PathBuf>,
    /// A folder stands for all that is in it.
    pub added: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mark {
    Folder {
        mode: u64,
    },
    /// `identity` is the inode, mixed with a hash of the content where change times cannot be trusted.
    File {
        identity: u64,
        changed: i64,
    },
}

/// Among the entries of the top folder, the one that stands for itself.
const TOP: &[u8] = b".";

/// The bytes of a census that are worth a thread: about a thousand files.
const SHARE: usize = 32 << 10;

fn nanoseconds(seconds: i64, part: i64) -> i64 {
    seconds.saturating_mul(1_000_000_000).saturating_add(part)
}

impl Mark {
    #[allow(clippy::unnecessary_cast, reason = "the types differ between systems")]
    fn of(found: &Stat, trusts_times: bool, path: impl FnOnce() -> PathBuf) -> Self {
        let content = match FileType::from_raw_mode(found.st_mode) {
            FileType::Directory => {
                return Self::Folder {
                    mode: found.st_mode as u64,
                };
            }
            FileType::RegularFile if !trusts_times => {
                change_times::content_hash(&path()).unwrap_or_default()
            }
            _ => 0,
        };
        let changed = nanoseconds(found.st_ctime as i64, found.st_ctime_nsec as i64);
        Self::File {
            identity: found.st_ino as u64 ^ content,
            changed,
        }
    }

    fn at(path: &Path, trusts_times: bool) -> Option<Self> {
        Some(Self::of(
            &rustix::fs::lstat(path).ok()?,
            trusts_times,
            || path.to_owned(),
        ))
    }

    fn is_folder(self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    fn note(self, name: &[u8], entries: &mut Vec<u8>) {
        let (number, time) = match self {
            Self::Folder { mode } => (mode, i64::MIN),
            Self::File { identity, changed } => (identity, changed.max(i64::MIN + 1)),
        };
        [&number.to_le_bytes(), &time.to_le_bytes(), name, b"\0"]
            .iter()
            .for_each(|part| entries.extend(*part));
    }
}

fn up_to_nul<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let end = bytes.iter().position(|byte| *byte == 0)?;
    bytes.split_off(..=end).map(|field| &field[..end])
}

fn number(bytes: &mut &[u8]) -> Option<[u8; 8]> {
    bytes.split_off(..8)?.try_into().ok()
}

fn entries(mut bytes: &[u8]) -> impl Iterator<Item = (&[u8], Mark)> {
    std::iter::from_fn(move || {
        let mark = match (
            u64::from_le_bytes(number(&mut bytes)?),
            i64::from_le_bytes(number(&mut bytes)?),
        ) {
            (mode, i64::MIN) => Mark::Folder { mode },
            (identity, changed) => Mark::File { identity, changed },
        };
        Some((up_to_nul(&mut bytes)?, mark))
    })
}

fn add_folder(folders: &mut Vec<u8>, folder: &Path, entries: &[u8]) {
    let length = (entries.len() as u64).to_le_bytes();
    [folder.as_os_str().as_bytes(), b"\0", &length, entries]
        .iter()
        .for_each(|part| folders.extend(*part));
}

fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Calls `see` on each entry of `folder`, but for the tree's own `.git` and those of `caches` that are folders.
fn list(
    tree: &Path,
    folder: &Path,
    caches: &[PathBuf],
    trusts_times: bool,
    mut see: impl FnMut(&[u8], Mark),
) -> Option<()> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut listing =
        Dir::new(rustix::fs::open(tree.join(folder), flags, Mode::empty()).ok()?).ok()?;
    let is_top = folder.as_os_str().is_empty();
    while let Some(entry) = listing.read() {
        let entry = entry.ok()?;
        let name = entry.file_name().to_bytes();
        if name == b".." || name == if is_top { b".git" } else { TOP } {
            continue;
        }
        let found = rustix::fs::statat(
            listing.fd().ok()?,
            entry.file_name(),
            AtFlags::SYMLINK_NOFOLLOW,
        )
        .ok()?;
        let mark = Mark::of(&found, trusts_times, || tree.join(folder).join(path(name)));
        if !(mark.is_folder() && caches.contains(&folder.join(path(name)))) {
            see(name, mark);
        }
    }
    Some(())
}

impl StatCache {
    /// Of a tree that has just been laid.
    pub fn take(tree: &Path, caches: &[PathBuf]) -> Option<Self> {
        let trusts_times = change_times::can_be_trusted(tree);
        let (mut folders, mut level) = (Vec::new(), vec![PathBuf::new()]);
        while !level.is_empty() {
            let listed = parallel::compute(&level, usize::MAX, |folder| {
                let mut own = Vec::new();
                list(tree, folder, caches, trusts_times, |name, mark| {
                    mark.note(name, &mut own)
                })
                .map(|()| own)
            });
            for (folder, own) in std::mem::take(&mut level).iter().zip(listed) {
                let own = own?;
                let below = entries(&own).filter(|(name, mark)| mark.is_folder() && *name != TOP);
                level.extend(below.map(|(name, _)| folder.join(path(name))));
                add_folder(&mut folders, folder, &own);
            }
        }
        Some(Self { folders, taken: 0 })
    }

    pub fn read(file: &Path) -> Option<Self> {
        let (found, folders) = (file.metadata().ok()?, fs::read(file).ok()?);
        let census = Self {
            folders,
            taken: nanoseconds(found.mtime(), found.mtime_nsec()),
        };
        // One that was cut short would leave folders unwatched.
        let below = |(_, own)| entries(own).filter(|(_, mark)| mark.is_folder()).count();
        let count = census.folders().count();
        (count > 0 && count == census.folders().map(below).sum::<usize>()).then_some(census)
    }

    pub fn write(&self, file: &Path) -> Result<()> {
        files::write(file, &self.folders)
    }

    fn folders(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        let mut bytes = self.folders.as_slice();
        std::iter::from_fn(move || {
            let folder = path(up_to_nul(&mut bytes)?);
            let length = usize::try_from(u64::from_le_bytes(number(&mut bytes)?)).ok()?;
            Some((folder, bytes.split_off(..length)?))
        })
    }

    fn in_each_folder<R: Send>(&self, look: impl Fn(&Path, &[u8]) -> R + Sync) -> Vec<R> {
        let threads = self.folders.len().div_ceil(SHARE);
        parallel::compute(&Vec::from_iter(self.folders()), threads, |(folder, own)| {
            look(folder, own)
        })
    }

    pub fn has(&self, wanted: &Path) -> bool {
        let (_, own) = self
            .folders()
            .find(|(folder, _)| Some(*folder) == wanted.parent())
            .unzip();
        entries(own.unwrap_or_default())
            .any(|(name, _)| Some(OsStr::from_bytes(name)) == wanted.file_name())
    }

    /// `None` if a folder that was laid is no longer as it was. `caches` are passed over while they are folders.
    pub fn touched(&self, tree: &Path, caches: &[PathBuf]) -> Option<Touched> {
        files::is_real_dir(tree).then_some(())?;
        let trusts_times = change_times::can_be_trusted(tree);
        let each = self.in_each_folder(|folder, own| {
            let mut known = HashMap::with_capacity_and_hasher(own.len() / 24, Default::default());
            known.extend(entries(own));
            let (mut touched, mut is_intact) = (Touched::default(), true);
            list(
                tree,
                folder,
                caches,
                trusts_times,
                |name, now| match known.remove(name) {
                    None => touched.added.push(folder.join(path(name))),
                    Some(laid) if laid.is_folder() => is_intact &= laid == now,
                    Some(laid) => touched
                        .changed
                        .extend(self.differs(laid, now).then(|| folder.join(path(name)))),
                },
            )?;
            touched
                .changed
                .extend(known.keys().map(|gone| folder.join(path(gone))));
            (is_intact && !known.values().any(|gone| gone.is_folder())).then_some(touched)
        });
        each.into_iter()
            .try_fold(Touched::default(), |mut all, one| {
                let one = one?;
                all.changed.extend(one.changed);
                all.added.extend(one.added);
                Some(all)
            })
    }

    /// The full paths of the files that were laid and may differ, whatever has become of their folders.
    pub fn stale_files(&self, tree: &Path) -> Vec<PathBuf> {
        let trusts_times = change_times::can_be_trusted(tree);
        let stale = self.in_each_folder(|folder, own| {
            let (folder, files) = (
                tree.join(folder),
                entries(own).filter(|(_, laid)| !laid.is_folder()),
            );
            let files = files.map(|(name, laid)| (folder.join(path(name)), laid));
            let stale = files.filter(|(file, laid)| {
                Mark::at(file, trusts_times).is_some_and(|now| self.differs(*laid, now))
            });
            Vec::from_iter(stale.map(|(file, _)| file))
        });
        stale.concat()
    }

    fn differs(&self, laid: Mark, now: Mark) -> bool {
        laid != now || matches!(now, Mark::File { changed, .. } if changed >= self.taken)
    }

    /// Looks again at `paths` and the folders above them, after orc has written or removed them.
    pub fn amend<'a>(&mut self, tree: &Path, paths: impl Iterator<Item = &'a PathBuf>) {
        let trusts_times = change_times::can_be_trusted(tree);
        let mut again: BTreeMap<&Path, BTreeMap<&[u8], Option<Mark>>> = BTreeMap::new();
        for path in paths.flat_map(|path| path.ancestors()) {
            let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
                continue;
            };
            let mark = files::is_plain_folder(tree, &tree.join(folder))
                .then(|| Mark::at(&tree.join(path), trusts_times))
                .flatten();
            again
                .entry(folder)
                .or_default()
                .insert(name.as_bytes(), mark);
        }
        let mut folders = Vec::with_capacity(self.folders.len() + SHARE);
        let mut renew = |folder: &Path, own: &[u8], now: BTreeMap<&[u8], Option<Mark>>| {
            if now.is_empty() {
                add_folder(&mut folders, folder, own);
            } else if files::is_plain_folder(tree, &tree.join(folder)) {
                let (mut all, same) = (
                    Vec::new(),
                    entries(own).filter(|(name, _)| !now.contains_key(name)),
                );
                let present = now
                    .iter()
                    .filter_map(|(name, mark)| Some((*name, (*mark)?)));
                same.chain(present)
                    .for_each(|(name, mark)| mark.note(name, &mut all));
                add_folder(&mut folders, folder, &all);
            }
        };
        self.folders()
            .for_each(|(folder, own)| renew(folder, own, again.remove(folder).unwrap_or_default()));
        again
            .into_iter()
            .for_each(|(folder, now)| renew(folder, &[], now));
        self.folders = folders;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amended_census_knows_the_new_tree_and_one_that_is_cut_short_is_refused() {
        let scratch = tempfile::tempdir().unwrap();
        let (tree, file) = (&scratch.path().join("tree"), &scratch.path().join("census"));
        let put = |names: &[&str]| {
            names
                .iter()
                .for_each(|name| files::write(&tree.join(name), name).unwrap())
        };
        put(&["same", "gone/deep/a", "kind/a", "other"]);
        let mut census = StatCache::take(tree, &[]).unwrap();
        ["gone", "kind", "other"]
            .iter()
            .for_each(|name| files::remove(&tree.join(name)).unwrap());
        put(&["kind", "other/a", "new/deep/a"]);
        let paths = [
            "gone/deep/a",
            "kind/a",
            "kind",
            "other",
            "other/a",
            "new/deep/a",
        ]
        .map(PathBuf::from);
        census.amend(tree, paths.iter());
        census.write(file).unwrap();

        let census = StatCache {
            taken: i64::MAX,
            ..StatCache::read(file).unwrap()
        };
        assert!(
            census.has("new/deep".as_ref())
                && census.has("same".as_ref())
                && !census.has("gone".as_ref())
        );
        put(&["new/deep/b"]);
        files::remove(&tree.join("other/a")).unwrap();
        let touched = census.touched(tree, &[]).unwrap();
        assert_eq!(
            (touched.added, touched.changed),
            (vec!["new/deep/b".into()], vec!["other/a".into()])
        );

        for length in 0..census.folders.len() {
            files::write(file, &census.folders[..length]).unwrap();
            assert!(StatCache::read(file).is_none(), "{length}");
        }
    }
}
