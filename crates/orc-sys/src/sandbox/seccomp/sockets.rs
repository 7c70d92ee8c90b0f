//! Creates a job's sockets, and keeps a copy of each until it connects or listens.
//!
//! The copy lets the supervisor connect the very socket that the job holds, with its options and
//! its place in an `epoll` set. `pidfd_getfd` would do that too, but Docker refuses it.

use std::collections::HashMap;
use std::io;
use std::net::Shutdown;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::PathBuf;

use libc::{
    AF_INET, AF_INET6, AF_UNIX, IPPROTO_TCP, IPPROTO_UDP, SOCK_CLOEXEC, SOCK_DGRAM, SOCK_NONBLOCK,
    SOCK_STREAM, c_int,
};
use rustix::io::Errno;
use socket2::{SockAddr, Socket};

use super::call::{Answer, Call};
use super::socket_tables::{self, Inode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// TCP, with its address family.
    Tcp(c_int),
    /// UDP, with its address family.
    Udp(c_int),
    Unix,
    Netlink,
}

/// The socket that is the first argument of a call.
pub struct CallerSocket {
    pub inode: Inode,
    pub protocol: Protocol,
}

impl CallerSocket {
    pub fn of_call(call: &Call) -> io::Result<Self> {
        let path = call.descriptor_path(call.int(0));
        let metadata = match path.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(Errno::BADF.into()),
            other => other?,
        };
        if !metadata.file_type().is_socket() {
            return Err(Errno::NOTSOCK.into());
        }
        let mut name = [0; 32];
        let length = rustix::fs::getxattr(&path, "system.sockprotoname", &mut name)?;
        let protocol = match &name[..length] {
            b"TCP\0" => Protocol::Tcp(AF_INET),
            b"TCPv6\0" => Protocol::Tcp(AF_INET6),
            b"UDP\0" => Protocol::Udp(AF_INET),
            b"UDPv6\0" => Protocol::Udp(AF_INET6),
            b"UNIX\0" | b"UNIX-STREAM\0" => Protocol::Unix,
            b"NETLINK\0" => Protocol::Netlink,
            _ => return Err(Errno::AFNOSUPPORT.into()),
        };
        Ok(Self {
            inode: metadata.ino(),
            protocol,
        })
    }
}

/// The supervisor's copy of a socket.
struct Kept {
    socket: Socket,
    /// The job's descriptor under `/proc`, which shows whether the job has closed it.
    descriptor_path: PathBuf,
}

pub struct Sockets {
    is_network_open: bool,
    kept: HashMap<Inode, Kept>,
}

impl Sockets {
    pub fn new(is_network_open: bool) -> Self {
        Self {
            is_network_open,
            kept: HashMap::new(),
        }
    }

    /// Answers `socket`. Only TCP, UDP and unix sockets are made, so raw, packet, vsock, ICMP,
    /// MPTCP and SCTP sockets are not.
    pub fn answer_socket(&mut self, call: &Call) -> io::Result<Answer> {
        let (family, flags) = (call.int(0), call.int(1));
        let kind = flags & !(SOCK_CLOEXEC | SOCK_NONBLOCK);
        match (family, kind, call.int(2)) {
            (AF_UNIX, _, _)
            | (AF_INET | AF_INET6, SOCK_STREAM, 0 | IPPROTO_TCP)
            | (AF_INET | AF_INET6, SOCK_DGRAM, 0 | IPPROTO_UDP) => {}
            (AF_INET | AF_INET6, _, _) => return Err(Errno::PROTONOSUPPORT.into()),
            _ => return Err(Errno::AFNOSUPPORT.into()),
        }
        let socket = self.create(family, kind)?;
        socket.set_nonblocking(flags & SOCK_NONBLOCK != 0)?;
        let process = call.proc_field("status", "Tgid")?;
        let inode = rustix::fs::fstat(&socket)?.st_ino;
        let fd = call.add_descriptor(&socket, flags & SOCK_CLOEXEC != 0)?;
        let can_connect = self.is_network_open || family == AF_UNIX || kind == SOCK_STREAM;
        if can_connect {
            let kept = Kept {
                socket,
                descriptor_path: format!("/proc/{process}/fd/{fd}").into(),
            };
            self.kept.insert(inode, kept);
        }
        Ok(Answer::Return(fd))
    }

    fn create(&self, family: c_int, kind: c_int) -> io::Result<Socket> {
        let socket = Socket::new(family.into(), kind.into(), None)?;
        if family == AF_UNIX || self.is_network_open {
            return Ok(socket);
        }
        // The kernel now neither sends to other hosts nor accepts their connections.
        socket.bind_device(Some(b"lo"))?;
        if kind == SOCK_DGRAM {
            // Each datagram can name its own destination, where no filter can see it, so the
            // socket must not send at all. The kernel reports that it is not connected, and
            // shuts it down for good all the same.
            match socket.shutdown(Shutdown::Write) {
                Err(error) if error.kind() != io::ErrorKind::NotConnected => return Err(error),
                _ => {}
            }
        }
        Ok(socket)
    }

    /// Closes the copy of a socket that is not going to connect.
    pub fn release(&mut self, inode: Inode) {
        self.kept.remove(&inode);
    }

    pub fn copy_of(&self, inode: Inode) -> Option<&Socket> {
        Some(&self.kept.get(&inode)?.socket)
    }

    /// Removes the copy of the caller's socket, and returns it.
    ///
    /// There is none if an earlier `connect` has failed, or if the job has moved the socket to
    /// another descriptor. A new socket then takes its place, without its options.
    pub fn take(&mut self, call: &Call, socket: &CallerSocket) -> io::Result<Socket> {
        if let Some(kept) = self.kept.remove(&socket.inode) {
            return Ok(kept.socket);
        }
        let replacement = self.create_replacement(socket)?;
        let flags = call.proc_field(&format!("fdinfo/{}", call.int(0)), "flags")?;
        let flags = c_int::from_str_radix(&flags, 8).map_err(io::Error::other)?;
        replacement.set_nonblocking(flags & libc::O_NONBLOCK != 0)?;
        call.replace_descriptor(call.int(0), &replacement, flags & libc::O_CLOEXEC != 0)?;
        Ok(replacement)
    }

    /// Creates a socket of the same kind as `socket`, or fails as `connect` would if that is in
    /// use. Some programs call `connect` again to learn whether the first call has finished.
    fn create_replacement(&self, socket: &CallerSocket) -> io::Result<Socket> {
        match socket.protocol {
            Protocol::Tcp(family) => match socket_tables::tcp_row(socket.inode)? {
                Some(row) if row.is_connecting() => Err(Errno::ALREADY.into()),
                Some(_) => Err(Errno::ISCONN.into()),
                None => self.create(family, SOCK_STREAM),
            },
            Protocol::Udp(family) => self.create(family, SOCK_DGRAM),
            Protocol::Unix => {
                let rows = socket_tables::unix_rows()?;
                let row = rows.iter().find(|row| row.inode == socket.inode);
                let row = row.ok_or(Errno::BADF)?;
                if row.is_connected && row.kind != SOCK_DGRAM {
                    return Err(Errno::ISCONN.into());
                }
                self.create(AF_UNIX, row.kind)
            }
            Protocol::Netlink => Err(Errno::OPNOTSUPP.into()),
        }
    }

    pub fn has_copies(&self) -> bool {
        !self.kept.is_empty()
    }

    /// Closes the copies of the sockets that the job has closed, which frees their ports.
    pub fn release_closed(&mut self) {
        self.kept.retain(|inode, kept| {
            let metadata = kept.descriptor_path.metadata();
            metadata.is_ok_and(|metadata| metadata.ino() == *inode)
        });
    }
}

/// Connects `socket` for `call`, and holds on to `needed` until that is done.
///
/// A socket that blocks is connected on a thread, so that the job's other calls do not wait.
pub fn connect(
    call: &Call,
    socket: Socket,
    address: SockAddr,
    needed: impl Send + 'static,
) -> io::Result<Answer> {
    if socket.nonblocking()? {
        socket.connect(&address)?;
        return Ok(Answer::Return(0));
    }
    let call = call.clone();
    std::thread::Builder::new().spawn(move || {
        let result = loop {
            match socket.connect(&address) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => break result,
            }
        };
        drop((socket, needed));
        call.answer(result.map(|()| Answer::Return(0)));
    })?;
    Ok(Answer::Later)
}
