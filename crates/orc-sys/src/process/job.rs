//! Runs a program under a supervisor, with a deadline, and streams its output.

use std::io::Write;
use std::ops::ControlFlow;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use orc_model::error::Result;
use orc_model::sandbox::Network;

use super::gateway::Gateway;
use super::launch::Setup;
use super::running::{End, Limits, Running, Stream};
use super::spawn::orc_command;
use super::{Cancel, Program, open_files, supervisor, suspend};
use crate::files::IoContext;
use crate::host::Host;
use crate::proxy::ConnectionLog;
use crate::sandbox;

/// A program to run under a supervisor, and the conditions under which it is stopped.
pub struct Job<'a> {
    pub program: Program,
    /// How long it may run. Like `silence`, this leaves out the time in which orc is stopped.
    pub deadline: Duration,
    /// How long it may print nothing.
    pub silence: Option<Duration>,
    /// How often to call the reader, whether or not there is output.
    pub tick: Option<Duration>,
    pub cancel: Option<&'a Cancel>,
    /// The file that it reads on its stdin.
    pub stdin: Option<PathBuf>,
    /// A lock that is held until the last of the job's processes is gone, even if orc has died.
    pub busy: Option<PathBuf>,
    /// Whether its stderr goes to its stdout, which keeps the two in their exact order.
    pub merges_streams: bool,
    /// Collects what the job reaches or is refused outside its sandbox.
    pub connections: Option<&'a ConnectionLog>,
    /// Whether Ctrl-Z stops it together with orc. That is for agents, which spend money. A check or
    /// a fetch runs on, since its own timeouts and connections would not survive the stop.
    pub suspends_with_orc: bool,
}

impl Job<'_> {
    /// Describes a job that has only a `deadline`: no input, no limit on silence, and no way to
    /// cancel it.
    pub fn new(program: Program, deadline: Duration) -> Self {
        Self {
            program,
            deadline,
            silence: None,
            tick: None,
            cancel: None,
            stdin: None,
            busy: None,
            merges_streams: false,
            connections: None,
            suspends_with_orc: false,
        }
    }

    /// Runs the job, and passes its output to `read`, which may stop it by returning `Break`.
    ///
    /// Returns once the program and everything that it started have ended.
    pub fn run(
        self,
        host: &Host,
        mut read: impl FnMut(Stream, &[u8]) -> ControlFlow<()>,
    ) -> Result<End> {
        let (mut running, _registration) = self.start(host)?;
        running.stream_output(&mut read);
        let stopped_as = running.stopped_as();
        let status = running.wait().at("wait for", &self.program.argv[0])?;
        if let Some(end) = stopped_as {
            return Ok(end);
        }
        Ok(match status.code() {
            Some(code) => End::Exited(code),
            // Ctrl-C can reach a supervisor just before it leaves the terminal's process group.
            None if self.cancel.is_some_and(Cancel::is_cancelled) => End::Cancelled,
            None => End::Exited(-1),
        })
    }

    /// Starts a supervisor, and tells it how to run the program.
    fn start(&self, host: &Host) -> Result<(Running<'_>, Option<suspend::Registration>)> {
        open_files::raise_open_files_limit();
        let setup = serde_json::to_string(&self.setup()?).at("encode", "a path")?;
        let (control, other_end) = UnixStream::pair().at("create", "a socket")?;
        let supervisor = orc_command(host, supervisor::COMMAND)
            .args(&self.program.argv)
            .stdin(OwnedFd::from(other_end))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .at("start a process in", &self.program.cwd)?;
        let send_setup = || {
            // A supervisor that has died shows that through its exit status.
            let _ = (&control).write_all(format!("{setup}\n").as_bytes());
        };
        let registration = if self.suspends_with_orc {
            Some(suspend::register(&control, send_setup).at("create", "a socket")?)
        } else {
            send_setup();
            None
        };
        let log = self.connections.cloned().unwrap_or_default();
        let gateway = Gateway::new(control, self.network(), &host.env, log);
        let limits = Limits {
            deadline: self.deadline,
            silence: self.silence,
            tick: self.tick,
            cancel: self.cancel,
        };
        Ok((Running::new(supervisor, gateway, &limits), registration))
    }

    fn network(&self) -> Option<&Network> {
        self.program.sandbox.as_ref()?.network.as_ref()
    }

    /// Returns what the supervisor has to know to start the program, apart from its arguments. It
    /// is sent on the supervisor's stdin.
    fn setup(&self) -> Result<Setup> {
        let isolation = match self.network() {
            Some(network) => Some(sandbox::isolation(network.is_open)?),
            None => None,
        };
        Ok(Setup {
            cwd: self.program.cwd.clone().into(),
            env: self.program.env.clone().into_iter().collect(),
            stdin: self.stdin.clone(),
            busy: self.busy.clone(),
            merges_streams: self.merges_streams,
            open_files_limit: open_files::original_limit(),
            sandbox: self.program.sandbox.clone(),
            isolation,
        })
    }
}
