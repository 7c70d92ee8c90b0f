//! Learns from the kernel which files of a slot's trees a command opens, and which folders it
//! lists.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The files that a command has opened and the folders that it has listed, from the top of the
/// slot.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Reads {
    pub files: BTreeSet<PathBuf>,
    pub folders: BTreeSet<PathBuf>,
}

pub(super) use self::system::ReadWatcher;

#[cfg(target_os = "linux")]
mod system {
    use std::collections::HashMap;
    use std::ffi::OsStr;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;
    use std::path::{Path, PathBuf};

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use rustix::io::Errno;

    use super::Reads;

    pub struct ReadWatcher {
        inotify: OwnedFd,
        /// The watched folders, by the number that the kernel has given to each watch.
        folders: HashMap<i32, PathBuf>,
    }

    impl ReadWatcher {
        /// Watches the entries of `folders`, which lie in `slot`. Returns `None` past the system's
        /// limit on watches.
        pub fn start(slot: &Path, folders: Vec<PathBuf>) -> Option<Self> {
            let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            let events = WatchFlags::OPEN
                | WatchFlags::ACCESS
                | WatchFlags::ONLYDIR
                | WatchFlags::DONT_FOLLOW;
            let mut watched = HashMap::new();
            for folder in folders {
                let watch = inotify::add_watch(&inotify, slot.join(&folder), events).ok()?;
                watched.insert(watch, folder);
            }
            Some(Self {
                inotify,
                folders: watched,
            })
        }

        /// Returns what has been read since the start, or `None` if the kernel's queue overflowed.
        pub fn finish(self) -> Option<Reads> {
            let mut buffer = [MaybeUninit::uninit(); 16 << 10];
            let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
            let mut reads = Reads::default();
            loop {
                let event = match events.next() {
                    Ok(event) => event,
                    Err(Errno::AGAIN) => return Some(reads),
                    Err(_) => return None,
                };
                // The event that reports an overflow belongs to no folder.
                let folder = self.folders.get(&event.wd())?;
                if let Some(name) = event.file_name() {
                    // A subfolder reports through a watch of its own.
                    if !event.events().contains(ReadFlags::ISDIR) {
                        let name = OsStr::from_bytes(name.to_bytes());
                        reads.files.insert(folder.join(name));
                    }
                } else if event.events().contains(ReadFlags::ACCESS) {
                    // An event without a name is about the folder itself, which has been listed.
                    reads.folders.insert(folder.clone());
                }
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::path::{Path, PathBuf};

    use super::Reads;

    /// Other systems have no watcher, so what a command reads is never known there.
    pub enum ReadWatcher {}

    impl ReadWatcher {
        pub fn start(_slot: &Path, _folders: Vec<PathBuf>) -> Option<Self> {
            None
        }

        pub fn finish(self) -> Option<Reads> {
            match self {}
        }
    }
}
