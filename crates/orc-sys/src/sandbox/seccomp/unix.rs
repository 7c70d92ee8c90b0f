//! Decides which unix sockets a job may reach, and connects it to them.
//!
//! Landlock can decide that only from Linux 7.1, and its rules do not bind the supervisor, which
//! makes the connection.

use std::ffi::OsStr;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use socket2::{SockAddr, Socket};

use super::call::{Answer, Call};
use super::servers::Servers;
use super::socket_tables::{self, Inode};
use super::sockets;

/// Connects `socket` to the socket at `path`, if that lies under one of the canonical paths
/// `allowed`.
pub fn connect_to_path(
    call: &Call,
    socket: Socket,
    path: &Path,
    allowed: &[PathBuf],
) -> io::Result<Answer> {
    let path = match path.strip_prefix("/proc/self") {
        Ok(rest) => call.proc_folder().join(rest),
        Err(_) => call.proc_folder().join("cwd").join(path),
    };
    // The check and the connection both use this descriptor, so that the job gains nothing by
    // swapping a symlink in between.
    let file = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    let file_path = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
    let canonical = file_path.read_link()?;
    if !allowed.iter().any(|top| canonical.starts_with(top)) {
        return Err(Errno::ACCESS.into());
    }
    sockets::connect(call, socket, SockAddr::unix(file_path)?, file)
}

/// Connects `socket` to the abstract socket `name`, if the job has bound that itself.
pub fn connect_to_abstract(
    call: &Call,
    socket: Socket,
    name: &[u8],
    servers: &Servers,
) -> io::Result<Answer> {
    let name = [&[0], name].concat();
    let listed_name = String::from_utf8_lossy(&name).replace('\0', "@");
    // A stream that a server has accepted is listed under the server's name.
    let bound: Vec<Inode> = socket_tables::unix_rows()?
        .into_iter()
        .filter(|row| row.name == listed_name)
        .filter(|row| !row.is_connected || row.kind == libc::SOCK_DGRAM)
        .map(|row| row.inode)
        .filter(|inode| *inode != 0)
        .collect();
    if !servers.include_all(&bound) {
        return Err(Errno::CONNREFUSED.into());
    }
    sockets::connect(call, socket, SockAddr::unix(OsStr::from_bytes(&name))?, ())
}
