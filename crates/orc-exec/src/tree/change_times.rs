//! Knows where a write always gives a file a new change time, and makes up for it where it does
//! not.
//!
//! On tmpfs, a write through `mmap` can leave every time of a file as it was. There the stat cache
//! compares content, and orc moves the time of each edited file itself, because git decides by the
//! times too.

use std::fs::{File, Metadata};
use std::hash::{BuildHasher, Hasher};
use std::io;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Mode, OFlags, Timespec, Timestamps, UTIME_NOW};

/// One of the times that the file system keeps for a file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FileTime {
    seconds: i64,
    nanoseconds: i64,
}

impl FileTime {
    /// Returns when the file's content was last written. A program can set this time.
    pub fn modified(metadata: &Metadata) -> Self {
        Self {
            seconds: metadata.mtime(),
            nanoseconds: metadata.mtime_nsec(),
        }
    }

    /// Returns when the file's content or metadata last changed. No program can set this time.
    pub fn changed(metadata: &Metadata) -> Self {
        Self {
            seconds: metadata.ctime(),
            nanoseconds: metadata.ctime_nsec(),
        }
    }
}

/// Returns the modification time of `path`, without following a symlink.
pub(super) fn modified_at(path: &Path) -> Option<FileTime> {
    Some(FileTime::modified(&path.symlink_metadata().ok()?))
}

/// Returns the change time of `path`, without following a symlink.
pub(super) fn changed_at(path: &Path) -> Option<FileTime> {
    Some(FileTime::changed(&path.symlink_metadata().ok()?))
}

/// Tells whether the file system of `folder` is one that is known to note a write through `mmap` at
/// once.
///
/// An overlay is not, as it does not tell which file system lies beneath it.
#[cfg(target_os = "linux")]
#[allow(clippy::unnecessary_cast, reason = "the type differs between systems")]
pub(super) fn can_be_trusted(folder: &Path) -> bool {
    const EXT4: u32 = 0xEF53;
    const XFS: u32 = 0x5846_5342;
    const BTRFS: u32 = 0x9123_683E;
    const F2FS: u32 = 0xF2F5_2010;
    rustix::fs::statfs(folder)
        .is_ok_and(|found| [EXT4, XFS, BTRFS, F2FS].contains(&(found.f_type as u32)))
}

/// POSIX promises a new time only after `msync`, which a program need not call.
#[cfg(not(target_os = "linux"))]
pub(super) fn can_be_trusted(_folder: &Path) -> bool {
    false
}

/// Hashes the content of a regular file.
pub(super) fn content_hash(file: &Path) -> io::Result<u64> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut reader = BufReader::with_capacity(
        64 << 10,
        File::from(rustix::fs::open(file, flags, Mode::empty())?),
    );
    let mut hasher = foldhash::quality::FixedState::default().build_hasher();
    loop {
        let chunk = reader.fill_buf()?;
        if chunk.is_empty() {
            return Ok(hasher.finish());
        }
        let length = chunk.len();
        hasher.write_usize(length);
        hasher.write(chunk);
        reader.consume(length);
    }
}

/// Gives a file the present time. One that is gone needs none.
pub(super) fn touch(file: &Path) {
    let now = Timespec {
        tv_sec: 0,
        tv_nsec: UTIME_NOW,
    };
    let times = Timestamps {
        last_access: now,
        last_modification: now,
    };
    let _ = rustix::fs::utimensat(CWD, file, &times, AtFlags::SYMLINK_NOFOLLOW);
}
