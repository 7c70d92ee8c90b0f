//! The sockets on which the supervisors of services answer, and the requests that they take.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::files;
use crate::process::control::receive_file;

/// How long to wait for an answer, so that one supervisor that hangs does not stop the others.
const TIMEOUT: Duration = Duration::from_secs(10);

/// Who is to reach a service's ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Audience {
    /// The other jobs of the flow.
    Jobs,
    /// Every program on this machine.
    Machine,
}

/// The one line that a client sends.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Asks for the ports on which the service listens. The answer is a list in JSON.
    List(Audience),
    /// Asks for a connection to a port. The answer is one byte, with the connection attached.
    Connect(u16),
}

/// The folder with one socket for each service.
///
/// It is reached through an open file. That still works after the folder has been covered, and
/// keeps the sockets' paths below the limit of 108 bytes.
pub struct SocketFolder(File);

impl SocketFolder {
    pub fn open(path: &Path) -> io::Result<Self> {
        File::open(path).map(Self)
    }

    /// Returns the socket of the service that this process supervises.
    pub(super) fn own_socket(&self) -> PathBuf {
        self.path().join(std::process::id().to_string())
    }

    pub(super) fn other_sockets(&self) -> Vec<PathBuf> {
        let own = self.own_socket();
        let mut sockets = files::children(&self.path());
        sockets.retain(|socket| *socket != own);
        sockets
    }

    fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }
}

/// Asks the supervisor at `socket` for the ports of its service.
pub fn list_ports(socket: &Path, audience: Audience) -> io::Result<Vec<u16>> {
    let stream = send(socket, &Request::List(audience))?;
    Ok(serde_json::from_reader(BufReader::new(stream))?)
}

/// Has the supervisor at `socket` connect to a `port` of its service.
pub fn connect(socket: &Path, port: u16) -> io::Result<TcpStream> {
    let stream = send(socket, &Request::Connect(port))?;
    Ok(receive_file(stream, &mut [0])?.into())
}

fn send(socket: &Path, request: &Request) -> io::Result<UnixStream> {
    let mut stream = UnixStream::connect(socket)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.write_all(format!("{}\n", serde_json::to_string(request)?).as_bytes())?;
    Ok(stream)
}

pub fn read_request(stream: &UnixStream) -> io::Result<Request> {
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
