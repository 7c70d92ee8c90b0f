//! What the probe's job tries, and what has to come of it.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The first argument that makes the `orc` binary the probe's job.
pub const COMMAND: &str = "__probe";

/// The line that orc's listeners send. A connection alone may only have reached a relay.
pub(super) const GREETING: &str = "orc's probe";

const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Action {
    Read(PathBuf),
    Create(PathBuf),
    /// Connects to this port of the loopback.
    Connect(u16),
    /// Asks the job's proxy for this port of the loopback.
    ConnectThroughProxy(u16),
    /// Listens on the loopback, and connects to itself.
    Serve,
}

/// The error that an action ended with, or `None` if it succeeded.
pub(super) type Failure = Option<String>;

/// Runs in the sandbox: tries the `actions`, which are JSON, and prints how each has ended. `proxy`
/// is the job's `HTTP_PROXY`.
pub fn main(actions: &OsStr, proxy: Option<&OsStr>) -> io::Result<()> {
    let actions: Vec<Action> = serde_json::from_slice(actions.as_encoded_bytes())?;
    let mut failures: Vec<Failure> = Vec::new();
    for action in &actions {
        failures.push(action.attempt(proxy).err().map(|error| error.to_string()));
    }
    writeln!(io::stdout(), "{}", serde_json::to_string(&failures)?)
}

impl Action {
    pub(super) fn attempt(&self, proxy: Option<&OsStr>) -> io::Result<()> {
        match self {
            Self::Read(path) => std::fs::read(path).map(drop),
            Self::Create(path) => std::fs::write(path, GREETING),
            Self::Connect(port) => expect_greeting(connect((Ipv4Addr::LOCALHOST, *port).into())?),
            Self::ConnectThroughProxy(port) => {
                let address = proxy.and_then(proxy_address);
                let mut stream = connect(address.ok_or(io::Error::other("it has no proxy"))?)?;
                let target = format!("127.0.0.1:{port}");
                let request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n");
                stream.write_all(request.as_bytes())?;
                expect_greeting(stream)
            }
            Self::Serve => {
                let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
                let client = connect(listener.local_addr()?)?;
                writeln!(listener.accept()?.0, "{GREETING}")?;
                expect_greeting(client)
            }
        }
    }
}

fn proxy_address(url: &OsStr) -> Option<SocketAddr> {
    url.to_str()?.strip_prefix("http://")?.parse().ok()
}

fn connect(address: SocketAddr) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(address)?;
    // On macOS, this fails if the other end has closed already. A read does not wait then.
    let _ = stream.set_read_timeout(Some(TIMEOUT));
    Ok(stream)
}

fn expect_greeting(stream: TcpStream) -> io::Result<()> {
    for line in BufReader::new(stream).lines() {
        let line = line?;
        if line == GREETING {
            return Ok(());
        }
        if line.starts_with("HTTP/") && line.split(' ').nth(1) != Some("200") {
            return Err(io::Error::other(format!("the proxy answered `{line}`")));
        }
    }
    Err(io::Error::other("the connection was closed"))
}
