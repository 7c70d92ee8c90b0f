//! Reads and replaces a JSON file below a folder that a worker controls, without following any
//! symlink.

use std::fs::File;
use std::io;
use std::io::{BufReader, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_sys::files::IoContext;
use rustix::fs::{AtFlags, Mode, OFlags, openat, renameat, unlinkat};
use serde_json::Value;

const MAX_BYTES: u64 = 32 << 20;

pub(super) struct JsonFile {
    root: PathBuf,
    /// The path from `root`, in which no symlink is followed.
    relative: PathBuf,
}

/// A value that differs after any change to a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct FileVersion {
    /// The change time, in seconds and nanoseconds.
    changed: (i64, i64),
    inode: u64,
    size: u64,
}

impl FileVersion {
    /// Returns a value that changes whenever the file at `path` is written or replaced, or `None`
    /// if there is no file.
    pub fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok()?;
        Some(Self {
            changed: (file.ctime(), file.ctime_nsec()),
            inode: file.ino(),
            size: file.len(),
        })
    }
}

impl JsonFile {
    /// Names a file below `root`, where a worker may have put symlinks.
    pub fn untrusted(root: &Path, relative: impl Into<PathBuf>) -> Self {
        Self {
            root: root.into(),
            relative: relative.into(),
        }
    }

    /// Names a file of the user's, whose symlinks are followed. Returns `None` if it does not
    /// exist.
    pub fn trusted(path: &Path) -> Option<Self> {
        let path = path.canonicalize().ok()?;
        Some(Self {
            root: path.parent()?.into(),
            relative: path.file_name()?.into(),
        })
    }

    fn path(&self) -> PathBuf {
        self.root.join(&self.relative)
    }

    /// Opens the folder that holds the file.
    fn open_folder(&self) -> io::Result<File> {
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let mut folder = File::open(&self.root)?;
        for name in self.relative.parent().unwrap_or(Path::new("")) {
            folder = openat(&folder, name, flags, Mode::empty())?.into();
        }
        Ok(folder)
    }

    /// Returns the content, or `None` unless this is a regular file that holds a JSON object.
    pub fn read(&self) -> Option<Value> {
        // Without `NONBLOCK`, opening a FIFO would wait for a writer.
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let folder = self.open_folder().ok()?;
        let name = self.relative.file_name()?;
        let file = File::from(openat(folder, name, flags, Mode::empty()).ok()?);
        let metadata = file.metadata().ok()?;
        if !metadata.is_file() || metadata.len() > MAX_BYTES {
            return None;
        }
        let content: Value = serde_json::from_reader(BufReader::new(file.take(MAX_BYTES))).ok()?;
        content.is_object().then_some(content)
    }

    /// Replaces the file atomically with one that only its owner can read.
    pub fn replace(&self, content: &Value) -> Result<()> {
        self.write_and_rename(&format!("{content:#}\n"))
            .at("write", self.path())
    }

    /// Writes `text` to a new file and renames that over this one. Both steps go through an open
    /// handle on the folder, so a symlink that a worker puts there cannot redirect them.
    fn write_and_rename(&self, text: &str) -> io::Result<()> {
        let folder = self.open_folder()?;
        let temp_name = format!(".orc-{}", ulid::Ulid::generate());
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut file = File::from(openat(&folder, &temp_name, flags, Mode::RUSR | Mode::WUSR)?);
        let name = self.relative.file_name().unwrap_or_default();
        let mut finish = || -> io::Result<()> {
            file.write_all(text.as_bytes())?;
            file.sync_all()?;
            renameat(&folder, &temp_name, &folder, name)?;
            Ok(())
        };
        let result = finish();
        if result.is_err() {
            let _ = unlinkat(&folder, &temp_name, AtFlags::empty());
        }
        result
    }
}
