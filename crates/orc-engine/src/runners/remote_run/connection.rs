//! Holds one TCP connection to a job's process on its node.

use std::io;
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::time::Duration;

use orc_exec::runner::tls::ClientTls;
use orc_exec::runner::wire::Link;
use orc_model::error::Error;
use orc_sys::process::Cancel;
use rustix::event::{PollFd, PollFlags, poll};

const LONGEST_CONNECT: Duration = Duration::from_secs(10);

pub struct Connection {
    pub link: Link,
    /// A second handle on the link's socket, for setting timeouts and shutting it down.
    socket: TcpStream,
}

/// Why an exchange with the node failed.
pub enum ExchangeError {
    /// The connection failed, and the exchange may work on a new one.
    Connection(io::Error),
    Fatal(Error),
}

impl From<io::Error> for ExchangeError {
    fn from(error: io::Error) -> Self {
        Self::Connection(error)
    }
}

impl From<Error> for ExchangeError {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl Connection {
    /// Connects to a job at `address`. `timeout` then limits each read and write. The caller has
    /// yet to show the job's secret.
    pub fn open(
        address: SocketAddr,
        tls: Option<ClientTls>,
        timeout: Duration,
    ) -> io::Result<Self> {
        let socket = TcpStream::connect_timeout(&address, timeout.min(LONGEST_CONNECT))?;
        let connection = Self {
            link: Link::to_node(socket.try_clone()?, tls)?,
            socket,
        };
        connection.set_timeout(timeout)?;
        Ok(connection)
    }

    /// Sets how long any one read or write may take.
    pub fn set_timeout(&self, timeout: Duration) -> io::Result<()> {
        self.socket.set_read_timeout(Some(timeout))?;
        self.socket.set_write_timeout(Some(timeout))
    }

    pub fn clone_socket(&self) -> io::Result<TcpStream> {
        self.socket.try_clone()
    }
}

/// Runs `exchange`, and shuts `socket` down if `cancel` fires first, which ends a blocked read.
pub fn interruptible(
    socket: &TcpStream,
    cancel: &Cancel,
    exchange: impl FnOnce() -> Result<(), ExchangeError>,
) -> Result<(), ExchangeError> {
    let finished = Cancel::new()?;
    std::thread::scope(|scope| {
        scope.spawn(|| {
            wait_for_either(&finished, cancel);
            if !finished.is_cancelled() {
                let _ = socket.shutdown(Shutdown::Both);
            }
        });
        let result = exchange();
        finished.cancel();
        result
    })
}

/// Blocks until one of the two has been cancelled.
fn wait_for_either(first: &Cancel, second: &Cancel) {
    while !first.is_cancelled() && !second.is_cancelled() {
        let mut signals = [
            PollFd::new(first, PollFlags::IN),
            PollFd::new(second, PollFlags::IN),
        ];
        let _ = poll(&mut signals, None);
    }
}
