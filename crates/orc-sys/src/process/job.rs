//! Runs a program under a supervisor, with a deadline, and streams its output.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::ops::ControlFlow;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::{Child, ChildStdin, Stdio};
use std::time::{Duration, Instant};

use orc_model::error::Result;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::{Deserialize, Serialize};

use super::spawn::orc_command;
use super::supervisor::{self, Setup};
use super::{Cancel, Program};
use crate::files::IoContext;
use crate::host::Host;
use crate::proxy::ConnectionLog;

/// How long output may go on after a job was told to stop. Only a process that has escaped its
/// supervisor takes so long.
const STOP_TIMEOUT: Duration = Duration::from_secs(15);

const BUFFER_SIZE: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    Stdout,
    Stderr,
    /// There is no output, but the job's `tick` has passed.
    Tick,
}

/// How a job ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum End {
    Exited(i32),
    /// It was stopped at its deadline.
    Deadline,
    /// It was stopped because it printed nothing for too long.
    Silent,
    Cancelled,
    /// It was stopped because the reader of its output asked for that.
    Stopped,
}

/// A program to run under a supervisor, and the conditions under which it is stopped.
pub struct Job<'a> {
    pub program: Program,
    /// How long it may run.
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
        let mut running = self.start(host)?;
        running.stream_output(&mut read);
        let status = running.supervisor.wait();
        let status = status.at("wait for", &self.program.argv[0])?;
        if let Some(end) = running.stopped_as {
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
    fn start(&self, host: &Host) -> Result<Running<'_>> {
        let mut supervisor = orc_command(host, supervisor::COMMAND)
            .args(&self.program.argv)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .at("start a process in", &self.program.cwd)?;
        let setup = serde_json::to_string(&self.setup()).at("encode", "a path")?;
        let mut control = supervisor.stdin.take();
        if let Some(control) = &mut control {
            // A supervisor that has died shows that through its exit status.
            let _ = writeln!(control, "{setup}");
        }
        let mut pipes = Vec::new();
        if let Some(stdout) = supervisor.stdout.take() {
            pipes.push(Pipe::new(Stream::Stdout, stdout.into()));
        }
        if let Some(stderr) = supervisor.stderr.take() {
            pipes.push(Pipe::new(Stream::Stderr, stderr.into()));
        }
        Ok(Running {
            supervisor,
            control,
            pipes,
            cancel: self.cancel,
            deadline: Instant::now() + self.deadline,
            silence: Timer::start(self.silence),
            tick: Timer::start(self.tick),
            stopped_as: None,
        })
    }

    /// Returns what the supervisor has to know to start the program, apart from its arguments. It
    /// is sent on the supervisor's stdin.
    fn setup(&self) -> Setup {
        Setup {
            cwd: self.program.cwd.clone().into(),
            env: self.program.env.clone().into_iter().collect(),
            stdin: self.stdin.clone(),
            busy: self.busy.clone(),
            merges_streams: self.merges_streams,
            sandbox: self.program.sandbox.clone(),
        }
    }
}

type Reader<'a> = &'a mut dyn FnMut(Stream, &[u8]) -> ControlFlow<()>;

/// A timer that can be restarted. Without a period, it is never due.
struct Timer {
    period: Option<Duration>,
    due_at: Option<Instant>,
}

impl Timer {
    fn start(period: Option<Duration>) -> Self {
        let due_at = period.map(|period| Instant::now() + period);
        Self { period, due_at }
    }

    fn restart(&mut self) {
        *self = Self::start(self.period);
    }

    fn is_due(&self) -> bool {
        self.due_at.is_some_and(|at| at <= Instant::now())
    }
}

/// One of a job's output streams.
struct Pipe {
    stream: Stream,
    file: File,
    /// Whether the last poll found that a read would not block.
    is_ready: bool,
    is_closed: bool,
}

impl Pipe {
    fn new(stream: Stream, fd: OwnedFd) -> Self {
        Self {
            stream,
            file: fd.into(),
            is_ready: false,
            is_closed: false,
        }
    }
}

/// A job that has been started.
struct Running<'a> {
    supervisor: Child,
    /// The supervisor's stdin. It stops the job when this closes, as it also does when orc dies.
    control: Option<ChildStdin>,
    pipes: Vec<Pipe>,
    cancel: Option<&'a Cancel>,
    /// The job's deadline, and once it has been told to stop, the time by which it must have.
    deadline: Instant,
    silence: Timer,
    tick: Timer,
    /// Why the job has been told to stop, if it has.
    stopped_as: Option<End>,
}

impl Running<'_> {
    /// Passes output to `read` until both streams have closed, and stops the job when that is due.
    fn stream_output(&mut self, read: Reader) {
        let mut buffer = vec![0; BUFFER_SIZE];
        while !self.pipes.is_empty() {
            let is_cancelled = self.wait_for_activity();
            let is_overdue = Instant::now() >= self.deadline;
            if is_overdue && self.stopped_as.is_some() {
                let _ = self.supervisor.kill();
                return;
            }
            let after_output = self.read_ready_pipes(&mut buffer, read);
            let after_tick = self.tick_if_due(read);

            // Where several reasons to stop come together, the first of these counts.
            if is_cancelled {
                self.stop(End::Cancelled);
            } else if after_output.is_break() {
                self.stop(End::Stopped);
            } else if is_overdue {
                self.stop(End::Deadline);
            } else if after_tick.is_break() {
                self.stop(End::Stopped);
            } else if self.silence.is_due() {
                self.stop(End::Silent);
            }
        }
    }

    /// Waits for output, a timer or a cancellation, and marks the pipes that are ready. Returns
    /// whether the job has just been cancelled.
    fn wait_for_activity(&mut self) -> bool {
        let mut watched = Vec::new();
        for pipe in &self.pipes {
            watched.push(PollFd::new(&pipe.file, PollFlags::IN));
        }
        let mut wake_at = self.deadline;
        // A job that is stopping already waits only for its output and its deadline.
        if self.stopped_as.is_none() {
            if let Some(cancel) = self.cancel {
                watched.push(PollFd::new(cancel, PollFlags::IN));
            }
            let timers = [self.silence.due_at, self.tick.due_at];
            for due_at in timers.into_iter().flatten() {
                wake_at = wake_at.min(due_at);
            }
        }
        let timeout = Timespec::try_from(wake_at.saturating_duration_since(Instant::now())).ok();
        let _ = poll(&mut watched, timeout.as_ref());

        let ready: Vec<bool> = watched.iter().map(|fd| !fd.revents().is_empty()).collect();
        // The cancellation, if it is watched, comes after the pipes.
        let (pipes_ready, cancel_ready) = ready.split_at(self.pipes.len());
        for (pipe, is_ready) in self.pipes.iter_mut().zip(pipes_ready) {
            pipe.is_ready = *is_ready;
        }
        cancel_ready.contains(&true)
    }

    /// Reads once from each pipe that is ready, and drops those that have closed.
    fn read_ready_pipes(&mut self, buffer: &mut [u8], read: Reader) -> ControlFlow<()> {
        let mut flow = ControlFlow::Continue(());
        for pipe in &mut self.pipes {
            if !pipe.is_ready {
                continue;
            }
            match pipe.file.read(buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => pipe.is_closed = true,
                Ok(count) => {
                    self.silence.restart();
                    if read(pipe.stream, &buffer[..count]).is_break() {
                        flow = ControlFlow::Break(());
                    }
                }
            }
        }
        self.pipes.retain(|pipe| !pipe.is_closed);
        flow
    }

    /// Calls `read` with an empty `Tick` if the job's tick is due, so that the caller can act while
    /// the program prints nothing.
    fn tick_if_due(&mut self, read: Reader) -> ControlFlow<()> {
        if !self.tick.is_due() {
            return ControlFlow::Continue(());
        }
        self.tick.restart();
        read(Stream::Tick, &[])
    }

    /// Tells the supervisor to stop the job, unless it has been told already.
    fn stop(&mut self, end: End) {
        if self.stopped_as.is_none() {
            self.stopped_as = Some(end);
            self.deadline = Instant::now() + STOP_TIMEOUT;
            drop(self.control.take());
        }
    }
}
