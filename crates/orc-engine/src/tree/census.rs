//! Tells in one pass what has been touched in a tree since it was laid, so that git need look at nothing else.
//!
//! Whatever changes a file gives it a new change time, which no program can set back.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use crate::error::Result;
use crate::{files, parallel};

/// What `lstat` said of each entry of a tree: a mark, a space, the path and a NUL.
pub struct Census {
    entries: Vec<u8>,
    /// When it was written, by the file system's clock. An entry that is no older may have changed within that tick.
    taken: (i64, i64),
}

#[derive(Default)]
pub struct Touched {
    /// Files that were laid, and may differ or be gone.
    pub changed: Vec<PathBuf>,
    /// A folder stands for all that is in it.
    pub added: Vec<PathBuf>,
}

const FOLDER: u8 = b'/';

fn note(entries: &mut Vec<u8>, path: &[u8], found: &Metadata) {
    let _ = match found.is_dir() {
        true => write!(entries, "/{:x} ", found.mode()),
        false => write!(entries, "{:x}.{:x}.{:x} ", found.ino(), found.ctime(), found.ctime_nsec()),
    };
    entries.extend_from_slice(path);
    entries.push(0);
}

fn lines(entries: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    entries.split(|byte| *byte == 0).filter_map(|line| {
        let gap = line.iter().position(|byte| *byte == b' ')?;
        Some((&line[gap + 1..], &line[..gap]))
    })
}

fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Calls `see` on each entry of `folder` but the tree's own `.git`.
fn list(tree: &Path, folder: &[u8], mut see: impl FnMut(&[u8], &Metadata)) -> Option<()> {
    let mut full = if folder.is_empty() { Vec::new() } else { [folder, b"/"].concat() };
    let start = full.len();
    for entry in fs::read_dir(tree.join(path(folder))).ok()? {
        let entry = entry.ok()?;
        full.truncate(start);
        full.extend_from_slice(entry.file_name().as_bytes());
        if full != b".git" {
            see(&full, &entry.metadata().ok()?);
        }
    }
    Some(())
}

impl Census {
    /// Of a tree that has just been laid.
    pub fn take(tree: &Path, caches: &[PathBuf]) -> Option<Self> {
        let (mut entries, mut level) = (Vec::new(), vec![Vec::new()]);
        note(&mut entries, b"", &tree.symlink_metadata().ok()?);
        while !level.is_empty() {
            let listed = parallel::map(&level, |folder| {
                let mut own = Vec::new();
                let is_cache =
                    |name: &[u8], found: &Metadata| found.is_dir() && caches.iter().any(|cache| cache == path(name));
                list(tree, folder, |name, found| _ = (!is_cache(name, found)).then(|| note(&mut own, name, found)))
                    .map(|()| own)
            });
            let listed = listed.into_iter().collect::<Option<Vec<_>>>()?.concat();
            level = lines(&listed).filter(|(_, mark)| mark[0] == FOLDER).map(|(name, _)| name.to_vec()).collect();
            entries.extend(listed);
        }
        Some(Self { entries, taken: (0, 0) })
    }

    pub fn read(file: &Path) -> Option<Self> {
        let found = file.metadata().ok()?;
        Some(Self { entries: fs::read(file).ok()?, taken: (found.mtime(), found.mtime_nsec()) })
    }

    pub fn write(&self, file: &Path) -> Result<()> {
        files::write(file, &self.entries)
    }

    pub fn has(&self, wanted: &Path) -> bool {
        lines(&self.entries).any(|(name, _)| name == wanted.as_os_str().as_bytes())
    }

    /// `None` if a folder that was laid is no longer as it was. `caches` are passed over while they are folders.
    pub fn touched(&self, tree: &Path, caches: &[PathBuf]) -> Option<Touched> {
        let mut by_folder: HashMap<&[u8], Vec<_>> = HashMap::default();
        for (name, mark) in lines(&self.entries) {
            if mark[0] == FOLDER {
                // All are seen to be folders before any is entered.
                let mut now = Vec::new();
                note(&mut now, name, &tree.join(path(name)).symlink_metadata().ok()?);
                now.starts_with(&[mark, b" "].concat()).then_some(())?;
                by_folder.entry(name).or_default();
            }
            if !name.is_empty() {
                let folder = &name[..name.iter().rposition(|byte| *byte == b'/').unwrap_or(0)];
                by_folder.entry(folder).or_default().push((name, mark));
            }
        }
        let folders: Vec<_> = by_folder.into_iter().collect();
        let each = parallel::map(&folders, |(folder, known)| {
            let (mut known, mut touched) = (HashMap::from_iter(known.iter().copied()), Touched::default());
            list(tree, folder, |name, found| match known.remove(name) {
                None if found.is_dir() && caches.iter().any(|cache| cache == path(name)) => {}
                None => touched.added.push(path(name).into()),
                Some([FOLDER, ..]) => {}
                Some(mark) => touched.changed.extend(self.differs(mark, found).then(|| path(name).into())),
            })?;
            touched.changed.extend(known.into_keys().map(|gone| path(gone).to_owned()));
            Some(touched)
        });
        each.into_iter().try_fold(Touched::default(), |mut all, one| {
            let one = one?;
            all.changed.extend(one.changed);
            all.added.extend(one.added);
            Some(all)
        })
    }

    /// The full paths of the files that were laid and may differ, whatever has become of their folders.
    pub fn stale_files(&self, tree: &Path) -> Vec<PathBuf> {
        let laid: Vec<_> = lines(&self.entries).filter(|(_, mark)| mark[0] != FOLDER).collect();
        let stale = parallel::map(&Vec::from_iter(laid.chunks(1000)), |some| {
            let files = some.iter().map(|(name, mark)| (tree.join(path(name)), mark));
            let differs = |(file, mark): &(PathBuf, &&[u8])| {
                file.symlink_metadata().is_ok_and(|found| self.differs(mark, &found))
            };
            Vec::from_iter(files.filter(differs).map(|(file, _)| file))
        });
        stale.concat()
    }

    fn differs(&self, mark: &[u8], found: &Metadata) -> bool {
        let mut now = Vec::with_capacity(48);
        note(&mut now, b"", found);
        now[..now.len() - 2] != *mark || (found.ctime(), found.ctime_nsec()) >= self.taken
    }

    /// Looks again at `paths` and the folders above them, after orc has written or removed them.
    pub fn amend<'a>(&mut self, tree: &Path, paths: impl Iterator<Item = &'a PathBuf>) {
        let mut again: Vec<_> =
            paths.flat_map(|path| path.ancestors()).map(|path| path.as_os_str().as_bytes()).collect();
        again.sort_unstable();
        again.dedup();
        let stale = HashSet::from_iter(again.iter().copied());
        let mut entries = Vec::with_capacity(self.entries.len());
        let is_reached =
            |name: &[u8]| path(name).parent().is_none_or(|folder| files::is_plain_folder(tree, &tree.join(folder)));
        for name in again.iter().filter(|name| is_reached(name)) {
            tree.join(path(name)).symlink_metadata().iter().for_each(|found| note(&mut entries, name, found));
        }
        for (name, mark) in lines(&self.entries).filter(|(name, _)| !stale.contains(name)) {
            [mark, b" ", name, b"\0"].iter().for_each(|part| entries.extend_from_slice(part));
        }
        self.entries = entries;
    }
}
