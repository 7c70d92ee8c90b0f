//! Answers the system calls of a job, on a thread of its supervisor.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use orc_model::sandbox::Network;
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::OFlags;
use rustix::io::Errno;

use super::address::Address;
use super::call::{Answer, Call, Notifier};
use super::ip::{IpSockets, NetworkEvent, ProxyPort};
use super::servers::Servers;
use super::shared_memory::{self, SharedMemory};
use super::sockets::{CallerSocket, Protocol, Sockets};
use super::{terminals, unix};
use crate::sandbox::Services;

/// How often the supervisor looks for sockets that the job has closed without using them.
const RELEASE_PERIOD: Duration = Duration::from_millis(20);

/// How long the end of a job waits for a call that is still being answered.
const FINISH_TIMEOUT: Duration = Duration::from_secs(2);

/// No path directly in `/dev/shm` or `/dev/pts` is as long as this.
const MAX_PATH_LENGTH: usize = 288;

/// What a job may reach through the calls that its supervisor makes for it.
pub struct Grants {
    pub network: Network,
    pub proxy_port: Option<ProxyPort>,
    pub services: Option<Services>,
    /// The canonical paths under which the job may connect to unix sockets.
    pub socket_paths: Vec<PathBuf>,
    /// Whether the configuration grants the machine's own `/dev/shm`.
    pub shares_memory: bool,
}

/// Answers a job's calls. Drop it once the job has ended, which sends the last events and removes
/// the job's shared memory.
pub struct CallHandler(Arc<Mutex<State>>);

impl CallHandler {
    pub fn start(
        notifier: Notifier,
        grants: Grants,
        report: impl Fn(NetworkEvent) + Send + 'static,
    ) -> io::Result<Self> {
        let state = Arc::new(Mutex::new(State {
            sockets: Sockets::new(grants.network.is_open),
            servers: Servers::new(grants.services.as_ref()),
            ip: IpSockets::new(&grants.network, grants.proxy_port, Box::new(report)),
            socket_paths: grants.socket_paths,
            shared_memory: SharedMemory::default(),
            shares_memory: grants.shares_memory,
        }));
        let handler = Self(Arc::clone(&state));
        std::thread::Builder::new().spawn(move || answer_calls(&notifier, &state))?;
        Ok(handler)
    }
}

impl Drop for CallHandler {
    fn drop(&mut self) {
        if let Some(mut state) = self.0.try_lock_for(FINISH_TIMEOUT) {
            state.ip.report_loopback_refusals();
            state.shared_memory = SharedMemory::default();
        }
    }
}

/// Answers calls until the last of the job's processes has ended.
fn answer_calls(notifier: &Notifier, state: &Mutex<State>) {
    let mut released_at = Instant::now();
    loop {
        let mut timeout = None;
        if state.lock().sockets.has_copies() {
            timeout = Timespec::try_from(RELEASE_PERIOD).ok();
        }
        let mut watched = [PollFd::new(notifier, PollFlags::IN)];
        let _ = poll(&mut watched, timeout.as_ref());
        let events = watched[0].revents();

        let mut state = state.lock();
        if released_at.elapsed() >= RELEASE_PERIOD {
            state.sockets.release_closed();
            released_at = Instant::now();
        }
        if events.contains(PollFlags::IN) {
            if let Ok(call) = notifier.receive() {
                call.answer(state.answer(&call));
            }
        } else if events.contains(PollFlags::HUP) {
            return;
        }
    }
}

struct State {
    sockets: Sockets,
    servers: Servers,
    ip: IpSockets,
    socket_paths: Vec<PathBuf>,
    shared_memory: SharedMemory,
    shares_memory: bool,
}

impl State {
    fn answer(&mut self, call: &Call) -> io::Result<Answer> {
        match call.number {
            libc::SYS_socket => self.sockets.answer_socket(call),
            libc::SYS_bind => self.answer_bind(call),
            libc::SYS_listen => Ok(self.answer_listen(call)),
            libc::SYS_connect => self.answer_connect(call),
            libc::SYS_getsockname => self.ip.answer_getsockname(call),
            libc::SYS_ioctl => terminals::answer_open_peer(call),
            libc::SYS_openat => self.answer_open(call, 1),
            libc::SYS_linkat => self.answer_link(call, 1, 3),
            libc::SYS_unlinkat => self.answer_unlink(call, 1),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_open => self.answer_open(call, 0),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_link => self.answer_link(call, 0, 1),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_unlink => self.answer_unlink(call, 0),
            _ => Err(Errno::NOSYS.into()),
        }
    }

    fn answer_bind(&mut self, call: &Call) -> io::Result<Answer> {
        // A socket that the job has just closed may have had the same address.
        self.sockets.release_closed();
        let Ok(socket) = CallerSocket::of_call(call) else {
            return Ok(Answer::Continue);
        };
        match socket.protocol {
            Protocol::Tcp(_) => self
                .ip
                .answer_bind(call, &socket, &self.sockets, &self.servers),
            Protocol::Unix => {
                self.servers.add_unix(socket.inode);
                Ok(Answer::Continue)
            }
            Protocol::Udp(_) | Protocol::Netlink => Ok(Answer::Continue),
        }
    }

    /// Answers `listen`, which is safe on any socket of the job's.
    fn answer_listen(&mut self, call: &Call) -> Answer {
        if let Ok(socket) = CallerSocket::of_call(call) {
            self.sockets.release(socket.inode);
            if matches!(socket.protocol, Protocol::Tcp(_)) {
                self.servers.add_tcp(socket.inode);
            }
        }
        Answer::Continue
    }

    /// Answers `connect`, and never leaves it to the kernel: another thread of the job could change
    /// the socket or the address after the check.
    fn answer_connect(&mut self, call: &Call) -> io::Result<Answer> {
        let socket = CallerSocket::of_call(call)?;
        if socket.protocol == Protocol::Netlink {
            // Such a socket talks to the kernel without being connected.
            return Ok(Answer::Return(0));
        }
        match (socket.protocol, Address::of_call(call)?) {
            (Protocol::Tcp(_) | Protocol::Udp(_), Address::Ip(to)) => {
                self.ip
                    .answer_connect(call, &socket, to, &mut self.sockets, &self.servers)
            }
            (Protocol::Unix, Address::UnixPath(path)) => {
                let copy = self.sockets.take(call, &socket)?;
                unix::connect_to_path(call, copy, &path, &self.socket_paths)
            }
            (Protocol::Unix, Address::UnixAbstract(name)) => {
                let copy = self.sockets.take(call, &socket)?;
                unix::connect_to_abstract(call, copy, &name, &self.servers)
            }
            _ => Err(Errno::AFNOSUPPORT.into()),
        }
    }

    /// Answers a call whose path is followed by flags and a mode. Landlock judges any path that is
    /// left to the kernel, here and in the two functions below.
    fn answer_open(&mut self, call: &Call, path_argument: usize) -> io::Result<Answer> {
        let Some(path) = call.read_string(path_argument, MAX_PATH_LENGTH) else {
            return Ok(Answer::Continue);
        };
        let flags = OFlags::from_bits_retain(call.int(path_argument + 1) as u32);
        if let Some(number) = terminals::number_in_path(&path) {
            return terminals::open(call, number, flags);
        }
        match shared_memory::file_name(&path) {
            Some(name) if !self.shares_memory => {
                let mode = call.int(path_argument + 2) as u32;
                self.shared_memory.open(call, &name, flags, mode)
            }
            _ => Ok(Answer::Continue),
        }
    }

    fn answer_link(&mut self, call: &Call, from: usize, to: usize) -> io::Result<Answer> {
        if let Some(from) = self.shared_memory_name(call, from)
            && let Some(to) = self.shared_memory_name(call, to)
        {
            return self.shared_memory.link(&from, &to);
        }
        Ok(Answer::Continue)
    }

    fn answer_unlink(&mut self, call: &Call, path_argument: usize) -> io::Result<Answer> {
        match self.shared_memory_name(call, path_argument) {
            Some(name) => self.shared_memory.unlink(&name),
            None => Ok(Answer::Continue),
        }
    }

    fn shared_memory_name(&self, call: &Call, path_argument: usize) -> Option<OsString> {
        if self.shares_memory {
            return None;
        }
        shared_memory::file_name(&call.read_string(path_argument, MAX_PATH_LENGTH)?)
    }
}
