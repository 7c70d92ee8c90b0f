//! orc's end of the pipe to a keeper.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Stdio};

use orc_model::error::{Code, Error, Result};

use super::Program;
use super::service_host::{COMMAND, Order, Reply};
use crate::files::IoContext;
use crate::host::Host;

/// Dropping it ends all that the keeper runs, and waits for that, unless it was [released](Self::release).
pub struct ServiceClient {
    child: Child,
    replies: Option<BufReader<ChildStdout>>,
    released: bool,
}

impl ServiceClient {
    /// It lives for no longer than the file `lifeline`.
    pub fn spawn(host: &Host, lifeline: &Path) -> Result<Self> {
        let mut command = super::orc(host, COMMAND);
        // With orc's own stderr, it would hold up whoever reads orc's output to the end.
        command
            .arg(lifeline)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command.spawn().at("start", "the keeper of the services")?;
        Ok(Self {
            replies: child.stdout.take().map(BufReader::new),
            child,
            released: false,
        })
    }

    pub fn hold(&mut self, lock: PathBuf) -> Result<()> {
        self.ask(&Order::Hold(lock)).map(drop)
    }

    /// A port that nobody else with the same `folder` of leases gets.
    pub fn lease(&mut self, folder: PathBuf) -> Result<u16> {
        self.ask(&Order::Lease(folder))?.ok_or_else(lost)
    }

    /// Starts a service, whose processes hold the lock `busy`. If it ends by itself, the file `end` says how.
    pub fn start(
        &mut self,
        program: Program,
        log: PathBuf,
        busy: PathBuf,
        end: PathBuf,
    ) -> Result<()> {
        self.ask(&Order::Start {
            program: program.into(),
            log,
            busy,
            end,
        })
        .map(drop)
    }

    /// Has `program` run at the very end, and the file `owed` removed if it succeeds.
    pub fn finally(&mut self, program: Program, owed: PathBuf) -> Result<()> {
        self.ask(&Order::Finally {
            program: program.into(),
            owed,
        })
        .map(drop)
    }

    /// Lets it outlive this process.
    pub fn release(mut self) -> Result<()> {
        self.ask(&Order::Stay)?;
        self.released = true;
        Ok(())
    }

    fn ask(&mut self, order: &Order) -> Result<Option<u16>> {
        let (order, mut line) = (
            serde_json::to_string(order).at("encode", "a path")?,
            String::new(),
        );
        let (orders, replies) = self
            .child
            .stdin
            .as_mut()
            .zip(self.replies.as_mut())
            .ok_or_else(lost)?;
        writeln!(orders, "{order}")
            .and_then(|()| replies.read_line(&mut line))
            .map_err(|_| lost())?;
        serde_json::from_str::<Reply>(&line)
            .map_err(|_| lost())?
            .map_err(|message| Error::failed(Code::ServiceClient, message))
    }
}

impl Drop for ServiceClient {
    fn drop(&mut self) {
        if !self.released {
            // This closes its stdin first, which is the order to stop.
            let _ = self.child.wait();
        }
    }
}

fn lost() -> Error {
    Error::failed(
        Code::ServiceClient,
        "the process that keeps the services has ended",
    )
    .hint("run the command again")
}
