//! A JSON file below a folder that a worker controls, reached without following any link.

use std::fs::File;
use std::io;
use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_sys::files::IoContext;
use rustix::fs::{AtFlags, Mode, OFlags, openat, renameat, unlinkat};
use serde_json::Value;

const MAX_SIZE: u64 = 32 << 20;

pub(super) struct Confined {
    root: PathBuf,
    below: PathBuf,
}

/// Differs after any change to a file, and orders changes by their time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stamp {
    changed: (i64, i64),
    inode: u64,
    size: u64,
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok()?;
        Some(Self {
            changed: (file.ctime(), file.ctime_nsec()),
            inode: file.ino(),
            size: file.len(),
        })
    }
}

impl Confined {
    pub fn new(root: &Path, below: impl Into<PathBuf>) -> Self {
        Self {
            root: root.into(),
            below: below.into(),
        }
    }

    /// A file of the user's, whose links are theirs to have.
    pub fn trusted(path: &Path) -> Option<Self> {
        let path = path.canonicalize().ok()?;
        Some(Self::new(path.parent()?, path.file_name()?))
    }

    pub fn path(&self) -> PathBuf {
        self.root.join(&self.below)
    }

    /// The folder that holds the file.
    pub fn folder(&self) -> io::Result<File> {
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let mut names = self.below.parent().into_iter().flatten();
        names.try_fold(File::open(&self.root)?, |folder, name| {
            Ok(openat(folder, name, flags, Mode::empty())?.into())
        })
    }

    /// `None` unless it is a regular file that holds a JSON object.
    pub fn read(&self) -> Option<Value> {
        // Opening a FIFO would otherwise wait for a writer.
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let file = File::from(
            openat(
                self.folder().ok()?,
                self.below.file_name()?,
                flags,
                Mode::empty(),
            )
            .ok()?,
        );
        file.metadata()
            .ok()
            .filter(|metadata| metadata.is_file() && metadata.len() <= MAX_SIZE)?;
        serde_json::from_reader(io::BufReader::new(file.take(MAX_SIZE)))
            .ok()
            .filter(Value::is_object)
    }

    /// Atomically, and for the owner's eyes only.
    pub fn replace(&self, content: &Value) -> Result<()> {
        let replace = || -> io::Result<()> {
            let (folder, staged) = (self.folder()?, format!(".orc-{}", ulid::Ulid::generate()));
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let mut file = File::from(openat(&folder, &staged, flags, Mode::RUSR | Mode::WUSR)?);
            let name = self.below.file_name().unwrap_or_default();
            file.write_all(format!("{content:#}\n").as_bytes())
                .and_then(|()| file.sync_all())
                .and_then(|()| Ok(renameat(&folder, &staged, &folder, name)?))
                .inspect_err(|_| {
                    let _ = unlinkat(&folder, &staged, AtFlags::empty());
                })
        };
        replace().at("write", self.path())
    }
}
