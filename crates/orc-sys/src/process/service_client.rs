//! Starts a service host, and sends it requests.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Stdio};

use orc_model::error::{Code, Error, Result};

use super::service_protocol::{Reply, Request, Service};
use super::spawn::orc_command;
use super::{Program, service_host};
use crate::files::IoContext;
use crate::host::Host;

/// A handle on a service host. Dropping it stops all services and waits for that, unless it was
/// [released](Self::release).
pub struct ServiceClient {
    child: Child,
    replies: Option<BufReader<ChildStdout>>,
    is_released: bool,
}

impl ServiceClient {
    /// Starts a service host, which ends at the latest when the file `keep_alive` is removed.
    pub fn spawn(host: &Host, keep_alive: &Path) -> Result<Self> {
        let mut child = orc_command(host, service_host::COMMAND)
            .arg(keep_alive)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            // It may outlive orc. If it kept orc's stderr open, a reader of that pipe would hang.
            .stderr(Stdio::null())
            .spawn()
            .at("start", "the process that runs the services")?;
        Ok(Self {
            replies: child.stdout.take().map(BufReader::new),
            child,
            is_released: false,
        })
    }

    /// Has the service host take the lock at `lock`, and hold it for as long as it lives.
    pub fn hold(&mut self, lock: PathBuf) -> Result<()> {
        self.send(&Request::HoldLock(lock))?;
        Ok(())
    }

    /// Reserves a free port, with a lock file in `folder`, for as long as the service host runs.
    pub fn lease(&mut self, folder: PathBuf) -> Result<u16> {
        let port = self.send(&Request::LeasePort(folder))?;
        port.ok_or_else(host_has_ended)
    }

    /// Like [`lease`](Self::lease), but for this very `port`. Returns `false` if it is in use.
    pub fn lease_exactly(&mut self, folder: PathBuf, port: u16) -> Result<bool> {
        Ok(self.send(&Request::LeaseExactPort(folder, port))?.is_some())
    }

    /// Starts a service, whose processes hold the lock `busy`. If it ends by itself, `end_file`
    /// says how.
    pub fn start(
        &mut self,
        program: Program,
        log: PathBuf,
        busy: PathBuf,
        end_file: PathBuf,
    ) -> Result<()> {
        self.send(&Request::Start(Service {
            program: program.into(),
            log,
            busy,
            end_file,
        }))?;
        Ok(())
    }

    /// Opens the ports on the machine's loopback on which the services listen in their own
    /// networks. The service host keeps doing so, and a further call only makes it look at once.
    pub fn publish_ports(&mut self, socket_folder: PathBuf) -> Result<()> {
        self.send(&Request::PublishPorts(socket_folder))?;
        Ok(())
    }

    /// Registers `program` to run after the services have stopped. If it succeeds, the file
    /// `marker` is removed.
    pub fn finally(&mut self, program: Program, marker: PathBuf) -> Result<()> {
        let program = program.into();
        self.send(&Request::RunAtEnd { program, marker })?;
        Ok(())
    }

    /// Lets the service host outlive this process.
    pub fn release(mut self) -> Result<()> {
        self.send(&Request::Detach)?;
        self.is_released = true;
        Ok(())
    }

    /// Sends a request and waits for the reply, which holds a port only if one was asked for.
    fn send(&mut self, request: &Request) -> Result<Option<u16>> {
        let line = serde_json::to_string(request).at("encode", "a path")?;
        let reply = self.exchange(&line).ok_or_else(host_has_ended)?;
        reply.map_err(|message| Error::failed(Code::ServiceClient, message))
    }

    /// Writes one line and reads the reply. Returns `None` if the service host gives none.
    fn exchange(&mut self, request: &str) -> Option<Reply> {
        writeln!(self.child.stdin.as_mut()?, "{request}").ok()?;
        let mut reply = String::new();
        self.replies.as_mut()?.read_line(&mut reply).ok()?;
        serde_json::from_str(&reply).ok()
    }
}

impl Drop for ServiceClient {
    fn drop(&mut self) {
        if !self.is_released {
            // `wait` first closes the child's stdin, which tells it to stop.
            let _ = self.child.wait();
        }
    }
}

fn host_has_ended() -> Error {
    let message = "the process that runs the services has ended unexpectedly";
    Error::failed(Code::ServiceClient, message).hint("run the command again")
}
