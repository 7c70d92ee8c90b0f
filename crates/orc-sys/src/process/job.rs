//! Runs a program under a supervisor, with a deadline, and streams its output.

use std::fs::File;
use std::io::{Read, Write};
use std::ops::ControlFlow;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use orc_model::error::Result;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::{Deserialize, Serialize};

use super::supervisor::Orders;
use super::{Cancel, Program, supervisor};
use crate::files::IoContext;
use crate::host::Host;

/// How long output may go on after the order to stop. Only a process that escaped its supervisor takes so long.
const LAST_WORDS: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    Stdout,
    Stderr,
    /// No output: the job's `tick` has passed.
    Tick,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum End {
    Exited(i32),
    Deadline,
    Silent,
    Cancelled,
    /// The reader of its output asked for it.
    Stopped,
}

pub struct Job<'a> {
    pub program: Program,
    pub deadline: Duration,
    /// How long it may print nothing.
    pub silence: Option<Duration>,
    /// How often to call the reader, output or not.
    pub tick: Option<Duration>,
    pub cancel: Option<&'a Cancel>,
    pub stdin: Option<PathBuf>,
    /// A lock that is held until the last of the job's processes is gone, even if orc has died.
    pub busy: Option<PathBuf>,
}

impl Job<'_> {
    pub fn new(program: Program, deadline: Duration) -> Self {
        Self {
            program,
            deadline,
            silence: None,
            tick: None,
            cancel: None,
            stdin: None,
            busy: None,
        }
    }

    /// Returns once the program and everything that it started have ended.
    pub fn run(
        self,
        host: &Host,
        mut read: impl FnMut(Stream, &[u8]) -> ControlFlow<()>,
    ) -> Result<End> {
        let Program {
            argv,
            cwd,
            env,
            sandbox,
        } = &self.program;
        let mut command = super::orc(host, supervisor::COMMAND);
        command.args(argv);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().at("start a process in", cwd)?;

        // Closing this pipe, by choice or by dying, is the order to stop.
        let mut leash = child.stdin.take();
        let orders = serde_json::to_string(&Orders {
            cwd: cwd.into(),
            env: env.clone().into_iter().collect(),
            stdin: self.stdin,
            busy: self.busy,
            sandbox: sandbox.clone(),
        })
        .at("encode", "a path")?;
        if let Some(leash) = &mut leash {
            let _ = writeln!(leash, "{orders}");
        }
        let pipes = [
            (Stream::Stdout, child.stdout.take().map(OwnedFd::from)),
            (Stream::Stderr, child.stderr.take().map(OwnedFd::from)),
        ];
        let mut open: Vec<_> = pipes
            .into_iter()
            .filter_map(|(stream, fd)| Some((stream, File::from(fd?))))
            .collect();

        let mut until = Instant::now() + self.deadline;
        let from_now = |period: Option<Duration>| period.map(|period| Instant::now() + period);
        let (mut silent_at, mut tick_at) = (from_now(self.silence), from_now(self.tick));
        let mut cut_short = None;
        let mut buffer = vec![0; 64 << 10];
        while !open.is_empty() {
            let cancel = self.cancel.filter(|_| cut_short.is_none());
            let mut fds: Vec<_> = open
                .iter()
                .map(|(_, pipe)| PollFd::new(pipe, PollFlags::IN))
                .collect();
            fds.extend(cancel.map(|cancel| PollFd::new(cancel, PollFlags::IN)));
            let timers = [silent_at, tick_at]
                .into_iter()
                .flatten()
                .filter(|_| cut_short.is_none());
            let left = Timespec::try_from(
                timers
                    .fold(until, Instant::min)
                    .saturating_duration_since(Instant::now()),
            )
            .ok();
            let _ = poll(&mut fds, left.as_ref());
            let mut ready = fds
                .iter()
                .map(|fd| !fd.revents().is_empty())
                .collect::<Vec<_>>()
                .into_iter();

            let mut stop = (Instant::now() >= until).then_some(End::Deadline);
            if stop.is_some() && cut_short.is_some() {
                let _ = child.kill();
                break;
            }
            open.retain_mut(|(stream, pipe)| {
                match ready
                    .next()
                    .unwrap_or(false)
                    .then(|| pipe.read(&mut buffer))
                {
                    None => true,
                    Some(Ok(0)) => false,
                    Some(Ok(count)) => {
                        silent_at = from_now(self.silence);
                        if read(*stream, &buffer[..count]).is_break() {
                            stop = Some(End::Stopped);
                        }
                        true
                    }
                    Some(Err(error)) => error.kind() == std::io::ErrorKind::Interrupted,
                }
            });
            let is_due = |timer: Option<Instant>| timer.is_some_and(|at| at <= Instant::now());
            if is_due(tick_at) {
                tick_at = from_now(self.tick);
                stop = stop.or(read(Stream::Tick, &[]).is_break().then_some(End::Stopped));
            }
            stop = stop.or(is_due(silent_at).then_some(End::Silent));
            if ready.next() == Some(true) {
                stop = Some(End::Cancelled);
            }
            if stop.is_some() && cut_short.is_none() {
                (cut_short, until) = (stop, Instant::now() + LAST_WORDS);
                leash = None;
            }
        }
        let code = child.wait().at("wait for", &argv[0])?.code();
        drop(leash);
        // Ctrl-C can reach a supervisor in the moment before it leaves the terminal's process group.
        let by_signal = || {
            if self.cancel.is_some_and(Cancel::is_cancelled) {
                End::Cancelled
            } else {
                End::Exited(-1)
            }
        };
        Ok(cut_short
            .or(code.map(End::Exited))
            .unwrap_or_else(by_signal))
    }
}
