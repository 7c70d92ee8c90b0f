//! Drives a program through a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::pty::{grantpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use crate::output::Output;
use crate::process::{Invocation, ProcessGroup};
use crate::wait::eventually;

/// A command on a terminal of its own, killed on drop.
pub struct Terminal {
    group: ProcessGroup,
    line: String,
    deadline: Duration,
    keyboard: File,
    written: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
    /// How much of the text `expect` has passed.
    seen: usize,
}

impl Invocation {
    /// Starts the command on a pseudo-terminal of the given size.
    #[track_caller]
    pub fn terminal(self, columns: u16, rows: u16) -> Terminal {
        let (master, slave) = open_pty(columns, rows);
        let mut invocation = self.env("TERM", "xterm-256color");
        attach_to_terminal(&mut invocation.command, slave);
        let group = ProcessGroup::start(&mut invocation);

        let keyboard = File::from(master);
        let written = Arc::new(Mutex::new(Vec::new()));
        let reader = record_output(keyboard.try_clone().unwrap(), Arc::clone(&written));
        Terminal {
            group,
            line: invocation.line,
            deadline: invocation.deadline,
            keyboard,
            written,
            reader,
            seen: 0,
        }
    }
}

impl Terminal {
    /// Waits for `text` to be written after the last text expected.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> &mut Self {
        let mut found = None;
        eventually(self.deadline, || {
            let closed = self.reader.is_finished();
            found = self
                .text()
                .get(self.seen..)
                .and_then(|rest| rest.find(text));
            found.is_some() || closed
        });
        let Some(offset) = found else {
            panic!("expected {text:?} on the terminal\n{}", self.so_far())
        };
        self.seen += offset + text.len();
        self
    }

    /// Types `keys`: `"\r"` is Enter and `"\x03"` is Ctrl-C.
    pub fn send(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Types `keys` once a prompt reads single keys. Any sooner, the terminal itself would act on Ctrl-C.
    #[track_caller]
    pub fn press(&mut self, keys: &str) -> &mut Self {
        let is_raw = || {
            tcgetattr(&self.keyboard)
                .is_ok_and(|modes| !modes.local_modes.contains(LocalModes::ICANON))
        };
        eventually(self.deadline, || is_raw() || self.reader.is_finished());
        assert!(
            !self.reader.is_finished(),
            "nothing is left to read {keys:?}\n{}",
            self.so_far()
        );
        self.send(keys)
    }

    /// Picks the option at `index` of a list.
    #[track_caller]
    pub fn pick(&mut self, index: usize) -> &mut Self {
        self.press(&format!("{}\r", "j".repeat(index)))
    }

    /// Returns everything written so far, escape sequences included.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.written.lock().unwrap()).into_owned()
    }

    /// Returns everything written so far, without escape sequences. Each redrawing of a line
    /// becomes a line of its own.
    pub fn text(&self) -> String {
        strip_ansi_escapes::strip_str(self.raw().replace("\r\n", "\n").replace('\r', "\n"))
    }

    /// Waits for the end. The output's `stdout` is the terminal's text.
    #[track_caller]
    pub fn wait(&mut self) -> Output {
        let ended = eventually(self.deadline, || {
            self.group.status().is_some() && self.reader.is_finished()
        });
        assert!(
            ended,
            "the terminal is still open at its deadline\n{}",
            self.so_far()
        );
        self.so_far()
    }

    fn so_far(&mut self) -> Output {
        Output {
            line: self.line.clone(),
            status: self.group.status(),
            stdout: self.text(),
            stderr: String::new(),
        }
    }
}

/// Opens a pseudo-terminal, and returns its master side and its slave side.
fn open_pty(columns: u16, rows: u16) -> (OwnedFd, OwnedFd) {
    // `posix_openpt` does no more than this, and on macOS it cannot set close-on-exec.
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let master = rustix::fs::open("/dev/ptmx", flags, Mode::empty()).unwrap();
    grantpt(&master).unwrap();
    unlockpt(&master).unwrap();
    let size = Winsize {
        ws_col: columns,
        ws_row: rows,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };

    let slave_path = ptsname(&master, Vec::new()).unwrap();
    let slave = rustix::fs::open(slave_path, flags, Mode::empty()).unwrap();
    // On macOS, a terminal has no size until its slave side is open.
    tcsetwinsize(&slave, size).unwrap();
    (master, slave)
}

/// Makes `slave` the standard streams and the controlling terminal of the command.
fn attach_to_terminal(command: &mut Command, slave: OwnedFd) {
    command.stdin(slave.try_clone().unwrap());
    command.stdout(slave.try_clone().unwrap());
    command.stderr(slave.try_clone().unwrap());
    // SAFETY: between fork and exec the closure only makes system calls, and none allocates.
    #[allow(unsafe_code)]
    unsafe {
        command.pre_exec(move || {
            // A shell starts a background job with these signals ignored, and children inherit
            // that. Ctrl-C would then do nothing on this terminal.
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            libc::signal(libc::SIGQUIT, libc::SIG_DFL);
            rustix::process::setsid()?;
            rustix::process::ioctl_tiocsctty(&slave)?;
            Ok(())
        });
    }
}

/// Starts a thread that appends the terminal's output to `written` until the terminal closes.
fn record_output(mut master: File, written: Arc<Mutex<Vec<u8>>>) -> JoinHandle<()> {
    std::thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(count @ 1..) = master.read(&mut buffer) {
            written.lock().unwrap().extend(&buffer[..count]);
        }
    })
}
