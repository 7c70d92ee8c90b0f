//! A request to stop, which can be waited for together with other files.

use std::io::{PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use orc_model::error::{Error, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::files::IoContext;

/// A pipe that is never drained: once cancelled, it stays readable.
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

    /// Cancelled by Ctrl-C, `kill`, or the closing of the terminal.
    pub fn on_signals() -> Result<Self> {
        let cancel = Self::new()?;
        // `nohup` ignores the hangup so that a run outlives its terminal, and also takes stdout off it.
        let hangup = std::io::IsTerminal::is_terminal(&std::io::stdout()).then_some(SIGHUP);
        for signal in [SIGINT, SIGTERM].into_iter().chain(hangup) {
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
        poll(
            &mut [PollFd::new(self, PollFlags::IN)],
            Some(&Timespec::default()),
        )
        .is_ok_and(|ready| ready > 0)
    }

    /// Another handle on the same request.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            reader: self.reader.try_clone().at("open", "a pipe")?,
            writer: self.writer.try_clone().at("open", "a pipe")?,
        })
    }

    /// Waits for `time`, unless it is cancelled first.
    pub fn sleep(&self, time: Duration) -> Result<()> {
        let until = Instant::now() + time;
        while let Some(left) = until
            .checked_duration_since(Instant::now())
            .filter(|_| !self.is_cancelled())
        {
            let _ = poll(
                &mut [PollFd::new(self, PollFlags::IN)],
                Timespec::try_from(left).ok().as_ref(),
            );
        }
        self.check()
    }

    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() {
            Err(Error::interrupted())
        } else {
            Ok(())
        }
    }
}

impl AsFd for Cancel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}
