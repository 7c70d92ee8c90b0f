//! Lets the orc processes on one store know of each other, with no daemon.
//!
//! Each process holds a FIFO open. A byte in it wakes the process, and a FIFO that nobody reads
//! belongs to a process that has died.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use orc_model::error::Result;
use orc_model::names::Owner;
use orc_sys::files::{self, IoContext};
use orc_sys::process::Cancel;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags, open};
use rustix::io::Errno;

/// The folder of the FIFOs, in the store's folder.
const FOLDER: &str = "running";

/// How often to look whether the peers still run, where the system does not report their end.
const PEER_CHECK_INTERVAL: Duration = Duration::from_millis(500);

/// This process, as the others on the store see it. Dropping it tells them that it has ended.
pub struct Presence {
    pub owner: Owner,
    store_dir: PathBuf,
    fifo: OwnedFd,
}

impl Presence {
    /// Gives this process an id, and creates its FIFO.
    pub fn announce(store_dir: &Path) -> Result<Self> {
        let owner = Owner::new(ulid::Ulid::generate().to_string());
        let path = fifo_path(store_dir, &owner);
        files::create_parent(&path)?;
        // The FIFO has another name until it has its reader, or a peer would think it is dead.
        let staged = store_dir.join(format!("{owner}.new"));
        nix::unistd::mkfifo(&staged, nix::sys::stat::Mode::S_IRWXU).at("create", &staged)?;
        let flags = OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let fifo = open(&staged, flags, Mode::empty()).at("open", &staged)?;
        std::fs::rename(&staged, &path).at("create", &path)?;
        Ok(Self {
            owner,
            store_dir: store_dir.into(),
            fifo,
        })
    }

    /// Returns whether the process `owner` is still running. If that is unclear, it assumes so.
    pub fn is_alive(store_dir: &Path, owner: &Owner) -> bool {
        match open_peer(store_dir, &fifo_path(store_dir, owner)) {
            Ok(_) => true,
            Err(error) => !shows_peer_has_ended(error),
        }
    }

    /// Wakes this process's own [`wait`](Self::wait).
    pub fn wake_self(&self) {
        wake(&self.fifo);
    }

    /// Sleeps until the store changes, a peer ends, `cancel` is cancelled, or `limit` has passed.
    pub fn wait(&self, cancel: Option<&Cancel>, limit: Option<Duration>) {
        // `poll` on macOS does not report that a FIFO has lost its reader.
        let interval = cfg!(target_os = "macos").then_some(PEER_CHECK_INTERVAL);
        self.wait_checking_peers(cancel, limit, interval);
    }

    /// Like [`wait`](Self::wait). With an `interval`, it does not rely on `poll` to report the end of
    /// a peer, but opens the peers' FIFOs again that often.
    fn wait_checking_peers(
        &self,
        cancel: Option<&Cancel>,
        limit: Option<Duration>,
        interval: Option<Duration>,
    ) {
        let start = Instant::now();
        loop {
            let mut peers = match self.open_peers() {
                Ok(peers) => peers,
                Err(error) if shows_peer_has_ended(error) => return,
                Err(_) => Vec::new(),
            };
            let left = limit.map(|limit| limit.saturating_sub(start.elapsed()));
            let mut timeout = left;
            if let Some(interval) = interval
                && !peers.is_empty()
            {
                peers.clear();
                timeout = Some(left.map_or(interval, |left| left.min(interval)));
            }
            if self.poll_once(cancel, &peers, timeout) || timeout == left {
                break;
            }
        }
        self.discard_wake_ups();
    }

    /// Sleeps for at most `limit`, and returns whether something has ended the sleep early.
    fn poll_once(
        &self,
        cancel: Option<&Cancel>,
        peers: &[OwnedFd],
        limit: Option<Duration>,
    ) -> bool {
        let mut watched = vec![PollFd::new(&self.fifo, PollFlags::IN)];
        if let Some(cancel) = cancel {
            watched.push(PollFd::new(cancel, PollFlags::IN));
        }
        for peer in peers {
            // `poll` reports the loss of a FIFO's reader without being asked.
            watched.push(PollFd::new(peer, PollFlags::empty()));
        }
        let timeout = limit.and_then(|limit| Timespec::try_from(limit).ok());
        poll(&mut watched, timeout.as_ref()) != Ok(0)
    }

    /// Opens the FIFO of every other process on this store.
    fn open_peers(&self) -> Result<Vec<OwnedFd>, Errno> {
        let own = fifo_path(&self.store_dir, &self.owner);
        let mut peers = Vec::new();
        for path in files::children(&self.store_dir.join(FOLDER)) {
            if path != own {
                peers.push(open_peer(&self.store_dir, &path)?);
            }
        }
        Ok(peers)
    }

    /// Empties this process's FIFO, so that the next wait does not return at once.
    fn discard_wake_ups(&self) {
        let mut buffer = [0; 512];
        while rustix::io::read(&self.fifo, &mut buffer).is_ok_and(|count| count > 0) {}
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        let _ = files::remove(&fifo_path(&self.store_dir, &self.owner));
        wake_all(&self.store_dir);
    }
}

/// Wakes every process that waits on the store in `store_dir`.
pub(crate) fn wake_all(store_dir: &Path) {
    for path in files::children(&store_dir.join(FOLDER)) {
        if let Ok(fifo) = open_peer(store_dir, &path) {
            wake(&fifo);
        }
    }
}

fn wake(fifo: &OwnedFd) {
    // The write fails if the FIFO is full, and then a wake-up is waiting already.
    let _ = rustix::io::write(fifo, &[0]);
}

fn fifo_path(store_dir: &Path, owner: &Owner) -> PathBuf {
    store_dir.join(FOLDER).join(owner.as_str())
}

/// Opens a process's FIFO for writing. That of a dead process is removed, and the others are woken.
fn open_peer(store_dir: &Path, path: &Path) -> Result<OwnedFd, Errno> {
    let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let opened = open(path, flags, Mode::empty());
    let has_no_reader = matches!(opened, Err(Errno::NXIO));
    if has_no_reader && std::fs::remove_file(path).is_ok() {
        wake_all(store_dir);
    }
    opened
}

/// Returns whether a FIFO could not be opened because it has no reader, or has been removed.
///
/// Any other failure, such as too many open files, says nothing about its process.
fn shows_peer_has_ended(error: Errno) -> bool {
    matches!(error, Errno::NXIO | Errno::NOENT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peer_that_dies_ends_the_wait_although_poll_does_not_report_it() {
        let store = tempfile::tempdir().unwrap();
        let presence = Presence::announce(store.path()).unwrap();
        let peer = fifo_path(store.path(), &Owner::new("peer"));
        nix::unistd::mkfifo(&peer, nix::sys::stat::Mode::S_IRWXU).unwrap();
        let flags = OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let reader = open(&peer, flags, Mode::empty()).unwrap();
        let interval = Duration::from_millis(1);

        presence.wait_checking_peers(None, Some(interval * 5), Some(interval));
        assert!(peer.exists());
        std::thread::scope(|scope| {
            scope.spawn(|| presence.wait_checking_peers(None, None, Some(interval)));
            drop(reader);
        });
        assert!(!peer.exists());
    }
}
