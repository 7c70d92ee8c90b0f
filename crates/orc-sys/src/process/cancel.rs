//! A request to stop, which can be polled together with other file descriptors.

use std::io::{IsTerminal, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use orc_model::error::{Error, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::files::IoContext;

/// A flag that asks an operation to stop.
///
/// It is a pipe, so that `poll` can wait for it. Cancelling writes a byte that is never read, so
/// the pipe stays readable from then on.
#[derive(Debug)]
pub struct Cancel {
    reader: PipeReader,
    writer: PipeWriter,
}

impl Cancel {
    pub fn new() -> Result<Self> {
        let (reader, writer) = std::io::pipe().at("open", "a pipe")?;
        Ok(Self { reader, writer })
    }

    /// Returns one that is cancelled by Ctrl-C, by `kill`, or when the terminal closes.
    pub fn on_signals() -> Result<Self> {
        let cancel = Self::new()?;
        let mut signals = vec![SIGINT, SIGTERM];
        // `nohup` ignores the hangup so that a run outlives its terminal. It also redirects stdout.
        if std::io::stdout().is_terminal() {
            signals.push(SIGHUP);
        }
        for signal in signals {
            let writer = cancel.writer.try_clone().at("open", "a pipe")?;
            signal_hook::low_level::pipe::register(signal, writer).at("handle", "signals")?;
        }
        Ok(cancel)
    }

    pub fn cancel(&self) {
        if !self.is_cancelled() {
            let _ = (&self.writer).write(&[0]);
        }
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled_within(Duration::ZERO)
    }

    /// Waits up to `time` for the cancellation. A signal may end the wait early.
    fn is_cancelled_within(&self, time: Duration) -> bool {
        let mut watched = [PollFd::new(self, PollFlags::IN)];
        let timeout = Timespec::try_from(time).ok();
        poll(&mut watched, timeout.as_ref()).is_ok_and(|ready| ready > 0)
    }

    /// Returns another handle on the same request.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            reader: self.reader.try_clone().at("open", "a pipe")?,
            writer: self.writer.try_clone().at("open", "a pipe")?,
        })
    }

    /// Waits for `time`, and fails with `interrupted` as soon as it is cancelled.
    pub fn sleep(&self, time: Duration) -> Result<()> {
        let until = Instant::now() + time;
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            if self.is_cancelled_within(left) {
                break;
            }
        }
        self.check()
    }

    /// Fails with `interrupted` if it has been cancelled.
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() {
            return Err(Error::interrupted());
        }
        Ok(())
    }
}

impl AsFd for Cancel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}
