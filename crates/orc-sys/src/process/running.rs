//! Watches a job that has been started: passes its output on, and stops it when that is due.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::ops::ControlFlow;
use std::os::fd::OwnedFd;
use std::process::{Child, ExitStatus};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::{Deserialize, Serialize};

use super::Cancel;
use super::gateway::Gateway;
use crate::clock::Instant;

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

/// When a job is stopped, and how often its reader is called. The fields are those of `Job`.
pub(super) struct Limits<'a> {
    pub deadline: Duration,
    pub silence: Option<Duration>,
    pub tick: Option<Duration>,
    pub cancel: Option<&'a Cancel>,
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
pub(super) struct Running<'a> {
    supervisor: Child,
    gateway: Gateway,
    pipes: Vec<Pipe>,
    cancel: Option<&'a Cancel>,
    /// The job's deadline, and once it is ending, the time by which its output must have closed.
    deadline: Instant,
    silence: Timer,
    tick: Timer,
    /// Why the job has been told to stop, if it has.
    stopped_as: Option<End>,
    /// Whether it has been told to stop, or had already exited when its time was up.
    is_ending: bool,
}

impl<'a> Running<'a> {
    /// Takes over a `supervisor` that has just been started, and starts the job's timers.
    pub fn new(mut supervisor: Child, gateway: Gateway, limits: &Limits<'a>) -> Self {
        let mut pipes = Vec::new();
        if let Some(stdout) = supervisor.stdout.take() {
            pipes.push(Pipe::new(Stream::Stdout, stdout.into()));
        }
        if let Some(stderr) = supervisor.stderr.take() {
            pipes.push(Pipe::new(Stream::Stderr, stderr.into()));
        }
        Self {
            supervisor,
            gateway,
            pipes,
            cancel: limits.cancel,
            deadline: Instant::now() + limits.deadline,
            silence: Timer::start(limits.silence),
            tick: Timer::start(limits.tick),
            stopped_as: None,
            is_ending: false,
        }
    }

    /// Returns why the job has been told to stop, if it has.
    pub fn stopped_as(&self) -> Option<End> {
        self.stopped_as
    }

    /// Waits for the supervisor to exit, and then closes the job's connections.
    pub fn wait(mut self) -> io::Result<ExitStatus> {
        let status = self.supervisor.wait()?;
        self.gateway.read_last_messages();
        Ok(status)
    }

    /// Passes output to `read` until both streams have closed, and stops the job when that is due.
    pub fn stream_output(&mut self, read: Reader) {
        let mut buffer = vec![0; BUFFER_SIZE];
        while !self.pipes.is_empty() {
            let is_cancelled = self.wait_for_activity();
            let is_overdue = Instant::now() >= self.deadline;
            if is_overdue && self.is_ending {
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

    /// Waits for output, a connection, a timer or a cancellation. It marks the pipes that are ready
    /// and serves the connections. Returns whether the job has just been cancelled.
    fn wait_for_activity(&mut self) -> bool {
        let mut watched = Vec::new();
        for pipe in &self.pipes {
            watched.push(PollFd::new(&pipe.file, PollFlags::IN));
        }
        let sockets = self.gateway.sockets();
        let socket_count = sockets.len();
        for socket in sockets {
            watched.push(PollFd::from_borrowed_fd(socket, PollFlags::IN));
        }
        let mut wake_at = self.deadline;
        // A job that is stopping already waits only for its output and its deadline.
        if !self.is_ending {
            if let Some(cancel) = self.cancel {
                watched.push(PollFd::new(cancel, PollFlags::IN));
            }
            let timers = [self.silence.due_at, self.tick.due_at];
            for due_at in timers.into_iter().flatten() {
                wake_at = wake_at.min(due_at);
            }
        }
        let timeout = Timespec::try_from(wake_at.time_left()).ok();
        let _ = poll(&mut watched, timeout.as_ref());

        let ready: Vec<bool> = watched.iter().map(|fd| !fd.revents().is_empty()).collect();
        let (pipes_ready, others_ready) = ready.split_at(self.pipes.len());
        // The cancellation, if it is watched, comes last.
        let (sockets_ready, cancel_ready) = others_ready.split_at(socket_count);
        for (pipe, is_ready) in self.pipes.iter_mut().zip(pipes_ready) {
            pipe.is_ready = *is_ready;
        }
        self.gateway.serve(sockets_ready);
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

    /// Tells the supervisor to stop the job, unless it is ending already.
    ///
    /// A job that has exited has not run out of time, however late orc gets to read its output.
    fn stop(&mut self, end: End) {
        if self.is_ending {
            return;
        }
        self.is_ending = true;
        self.deadline = Instant::now() + STOP_TIMEOUT;
        let is_timeout = matches!(end, End::Deadline | End::Silent);
        if is_timeout && matches!(self.supervisor.try_wait(), Ok(Some(_))) {
            return;
        }
        self.stopped_as = Some(end);
        self.gateway.tell_supervisor_to_stop();
    }
}
