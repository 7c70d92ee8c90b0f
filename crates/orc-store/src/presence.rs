//! How the orc processes on one store know of each other, with no daemon and no polling.
//!
//! Each holds a FIFO open. A byte wakes its owner, and a FIFO that nobody reads has an owner that has died.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use orc_model::error::Result;
use orc_model::names::Owner;
use orc_sys::files;
use orc_sys::files::IoContext;
use orc_sys::process::Cancel;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags, open};
use rustix::io::Errno;

const FOLDER: &str = "running";

pub struct Presence {
    pub owner: Owner,
    path: PathBuf,
    fifo: OwnedFd,
}

impl Presence {
    pub fn announce(store_dir: &Path) -> Result<Self> {
        let owner = Owner::new(ulid::Ulid::generate().to_string());
        let path = store_dir.join(FOLDER).join(owner.as_str());
        files::create_parent(&path)?;
        // Under another name until it has its reader, or a peer would take it for dead.
        let unopened = store_dir.join(format!("{owner}.new"));
        nix::unistd::mkfifo(&unopened, nix::sys::stat::Mode::S_IRWXU).at("create", &unopened)?;
        let fifo = open(
            &unopened,
            OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC,
            Mode::empty(),
        )
        .at("open", &unopened)?;
        std::fs::rename(&unopened, &path).at("create", &path)?;
        Ok(Self { owner, path, fifo })
    }

    pub fn is_alive(store_dir: &Path, owner: &Owner) -> bool {
        // Any other failure, such as too many open files, says nothing about the owner.
        !matches!(
            bell(&store_dir.join(FOLDER).join(owner.as_str())),
            Err(Errno::NXIO | Errno::NOENT)
        )
    }

    /// Wakes this process's own [`wait`](Self::wait).
    pub fn ring(&self) {
        let _ = rustix::io::write(&self.fifo, &[0]);
    }

    /// Sleeps until the store changes, a peer ends, `cancel` fires, or `limit` has passed.
    pub fn wait(&self, cancel: Option<&Cancel>, limit: Option<Duration>) {
        let others = files::children(self.path.parent().unwrap_or(&self.path));
        let peers: Result<Vec<_>, _> = others
            .iter()
            .filter(|path| **path != self.path)
            .map(|path| bell(path))
            .collect();
        let peers = match peers {
            Err(Errno::NXIO | Errno::NOENT) => return,
            other => other.unwrap_or_default(),
        };
        let mut fds = vec![PollFd::new(&self.fifo, PollFlags::IN)];
        fds.extend(cancel.map(|cancel| PollFd::new(cancel, PollFlags::IN)));
        fds.extend(
            peers
                .iter()
                .map(|peer| PollFd::new(peer, PollFlags::empty())),
        );
        let _ = poll(
            &mut fds,
            limit
                .and_then(|limit| Timespec::try_from(limit).ok())
                .as_ref(),
        );
        while rustix::io::read(&self.fifo, &mut [0; 512]).is_ok_and(|count| count > 0) {}
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        let _ = files::remove(&self.path);
        ring_folder(self.path.parent().unwrap_or(&self.path));
    }
}

/// Opens a process's FIFO for writing. That of a dead process is cleared away, and the others are told.
fn bell(path: &Path) -> Result<OwnedFd, Errno> {
    open(
        path,
        OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC,
        Mode::empty(),
    )
    .inspect_err(|error| {
        if *error == Errno::NXIO && std::fs::remove_file(path).is_ok() {
            ring_folder(path.parent().unwrap_or(path));
        }
    })
}

fn ring_folder(folder: &Path) {
    for fifo in files::children(folder)
        .iter()
        .filter_map(|path| bell(path).ok())
    {
        // A full FIFO has a wake-up waiting already.
        let _ = rustix::io::write(fifo, &[0]);
    }
}

pub(super) fn ring_all(store_dir: &Path) {
    ring_folder(&store_dir.join(FOLDER));
}
