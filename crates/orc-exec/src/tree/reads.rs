//! Learns from the kernel which files of a slot's trees a command opens, and which folders it lists.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Paths from the top of the slot.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Reads {
    pub files: std::collections::BTreeSet<PathBuf>,
    pub folders: std::collections::BTreeSet<PathBuf>,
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
        folders: HashMap<i32, PathBuf>,
    }

    impl ReadWatcher {
        /// Watches the entries of `folders`, which lie in `slot`. Returns `None` past the system's limit on watches.
        pub fn start(slot: &Path, folders: Vec<PathBuf>) -> Option<Self> {
            let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            let events = WatchFlags::OPEN
                | WatchFlags::ACCESS
                | WatchFlags::ONLYDIR
                | WatchFlags::DONT_FOLLOW;
            let mut watched = HashMap::new();
            for folder in folders {
                watched.insert(
                    inotify::add_watch(&inotify, slot.join(&folder), events).ok()?,
                    folder,
                );
            }
            Some(Self {
                inotify,
                folders: watched,
            })
        }

        /// Returns `None` if there was more than the kernel could note.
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
                match event.file_name() {
                    Some(name) if !event.events().contains(ReadFlags::ISDIR) => {
                        reads
                            .files
                            .insert(folder.join(OsStr::from_bytes(name.to_bytes())));
                    }
                    None if event.events().contains(ReadFlags::ACCESS) => {
                        reads.folders.insert(folder.clone());
                    }
                    _ => {}
                }
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::path::{Path, PathBuf};

    use super::Reads;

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
