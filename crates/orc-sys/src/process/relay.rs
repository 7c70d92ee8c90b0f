//! Runs a program in place of this process, or as its child with the output passing through a
//! filter.

use std::ffi::OsString;
use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::SIGTERM;

use super::{Program, Stream};

/// How often to look whether the program has ended while something else keeps its output open.
const POLL_INTERVAL: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 20_000_000,
};

/// A pipe holds no more than this, so it is all that a program can have left unread.
const BUFFER_SIZE: usize = 1 << 20;

/// Replaces this process by `program`. It returns only if that fails.
pub fn replace_process(program: &OsString, arguments: &[OsString]) -> io::Error {
    Command::new(program).args(arguments).exec()
}

/// Tells whether this process's stdout and stderr are the same file or pipe.
pub fn has_one_output_stream() -> bool {
    let stdout = rustix::fs::fstat(io::stdout().as_fd());
    let stderr = rustix::fs::fstat(io::stderr().as_fd());
    matches!((stdout, stderr), (Ok(a), Ok(b)) if (a.st_dev, a.st_ino) == (b.st_dev, b.st_ino))
}

/// Runs `program` with this process's stdin, and prints what `filter` makes of each piece of its
/// output.
///
/// If this process has one output stream, so has the program. Returns the exit code as a shell
/// would.
pub fn run_filtered(
    program: &Program,
    filter: &mut dyn FnMut(Stream, &[u8]) -> Vec<u8>,
) -> io::Result<i32> {
    let (stdout, stdout_writer) = io::pipe()?;
    let mut pipes = vec![(Stream::Stdout, stdout)];
    let stderr_writer = if has_one_output_stream() {
        stdout_writer.try_clone()?
    } else {
        let (stderr, writer) = io::pipe()?;
        pipes.push((Stream::Stderr, stderr));
        writer
    };
    let is_told_to_stop = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(SIGTERM, Arc::clone(&is_told_to_stop))?;
    let mut child = Command::new(&program.argv[0])
        .args(&program.argv[1..])
        .env_clear()
        .envs(&program.env)
        .stdout(stdout_writer)
        .stderr(stderr_writer)
        .spawn()?;

    let mut buffer = vec![0; BUFFER_SIZE];
    let status = loop {
        if pipes.is_empty() {
            break child.wait()?;
        }
        if is_told_to_stop.swap(false, Ordering::Relaxed) {
            kill_process(Pid::from_child(&child), Signal::TERM)?;
        }
        // A server that a test has left behind may keep the pipes open, so their end is not waited
        // for.
        if let Some(status) = child.try_wait()? {
            relay_ready_output(&mut pipes, &Timespec::default(), &mut buffer, filter);
            break status;
        }
        relay_ready_output(&mut pipes, &POLL_INTERVAL, &mut buffer, filter);
    };
    Ok(status
        .code()
        .unwrap_or_else(|| 128 + status.signal().unwrap_or_default()))
}

/// Reads once from each pipe that becomes ready within `timeout`, and drops those that have closed.
fn relay_ready_output(
    pipes: &mut Vec<(Stream, PipeReader)>,
    timeout: &Timespec,
    buffer: &mut [u8],
    filter: &mut dyn FnMut(Stream, &[u8]) -> Vec<u8>,
) {
    let mut watched: Vec<_> = pipes
        .iter()
        .map(|(_, pipe)| PollFd::new(pipe, PollFlags::IN))
        .collect();
    let _ = poll(&mut watched, Some(timeout));
    let ready: Vec<bool> = watched.iter().map(|fd| !fd.revents().is_empty()).collect();
    for index in (0..pipes.len()).rev().filter(|index| ready[*index]) {
        let (stream, pipe) = &mut pipes[index];
        match pipe.read(buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Ok(0) | Err(_) => drop(pipes.remove(index)),
            Ok(count) => print(*stream, &filter(*stream, &buffer[..count])),
        }
    }
}

/// A reader that has gone, such as `head`, is no reason to stop the program.
pub fn print(stream: Stream, bytes: &[u8]) {
    let _ = match stream {
        Stream::Stderr => io::stderr().write_all(bytes),
        _ => io::stdout()
            .write_all(bytes)
            .and_then(|()| io::stdout().flush()),
    };
}
