//! Runs a program in a cleared environment, under a deadline, and asserts on what it did.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::{Peer, Terminal};

pub(crate) type Env = BTreeMap<String, OsString>;

const DEADLINE: Duration = Duration::from_secs(120);

/// Whether `condition` came true before the deadline.
pub(crate) fn eventually(deadline: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > deadline {
            return false;
        }
        std::thread::sleep(
            Duration::from_millis(2)
                .max(start.elapsed() / 20)
                .min(Duration::from_millis(50)),
        );
    }
    true
}

/// Waits for `condition`, and fails the test if it never holds.
#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(
        eventually(DEADLINE, condition),
        "gave up waiting until {what}"
    );
}

/// A command that has not started yet.
#[must_use]
pub struct Invocation {
    pub(crate) command: Command,
    pub(crate) line: String,
    pub(crate) deadline: Duration,
}

impl Invocation {
    /// `args` is split as a shell would, with no expansion.
    #[track_caller]
    pub(crate) fn new(program: impl AsRef<Path>, args: &str, dir: &Path, env: &Env) -> Self {
        let program = program.as_ref();
        let mut command = Command::new(program);
        command
            .args(shlex::split(args).expect("balanced quotes"))
            .current_dir(dir)
            .env_clear()
            .envs(env);
        let line = format!(
            "{} {args}",
            program.file_name().unwrap_or_default().display()
        );
        Self {
            command,
            line,
            deadline: DEADLINE,
        }
    }

    /// Runs in `dir`, which may be relative to the folder it would have run in.
    pub fn dir(mut self, dir: impl AsRef<Path>) -> Self {
        let dir = self
            .command
            .get_current_dir()
            .expect("set on creation")
            .join(dir);
        self.command.current_dir(dir);
        self
    }

    /// Appends one argument, unsplit.
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.line = format!("{} {:?}", self.line, arg.as_ref());
        self.command.arg(arg);
        self
    }

    pub fn env(mut self, key: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(key, value);
        self
    }

    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.deadline = deadline;
        self
    }

    #[track_caller]
    pub fn run(self) -> Output {
        self.spawn().wait()
    }

    #[track_caller]
    pub fn spawn(self) -> Running {
        self.spawn_with(Stdio::null())
    }

    /// Starts a program that speaks JSON-RPC on its stdin and stdout.
    #[track_caller]
    pub fn peer(self) -> Peer {
        let (reader, writer) = std::io::pipe().unwrap();
        Peer::new(self.spawn_with(reader.into()), writer)
    }

    #[track_caller]
    fn spawn_with(mut self, stdin: Stdio) -> Running {
        // Files rather than pipes: a process that outlives its parent cannot keep a test waiting for the end.
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        self.command
            .stdin(stdin)
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap());
        self.command.process_group(0);
        Running {
            group: Group::start(&mut self),
            line: self.line,
            deadline: self.deadline,
            stdout,
            stderr,
        }
    }

    /// Starts on a pseudo-terminal of the given size.
    #[track_caller]
    pub fn terminal(self, columns: u16, rows: u16) -> Terminal {
        Terminal::start(self, columns, rows)
    }
}

/// A process that leads a group of its own, which is killed on drop.
pub(crate) struct Group(Child);

impl Group {
    #[track_caller]
    pub(crate) fn start(invocation: &mut Invocation) -> Self {
        match invocation.command.spawn() {
            Ok(child) => Self(child),
            Err(error) => panic!(
                "cannot start {:?}: {error}",
                invocation.command.get_program()
            ),
        }
    }

    pub(crate) fn status(&mut self) -> Option<ExitStatus> {
        self.0.try_wait().unwrap()
    }

    fn pid(&self) -> Pid {
        Pid::from_child(&self.0)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // Once the leader is reaped, its id may be someone else's.
        if matches!(self.0.try_wait(), Ok(None)) {
            let _ = kill_process_group(self.pid(), Signal::KILL);
            let _ = self.0.wait();
        }
    }
}

/// A command running in the background, killed on drop.
pub struct Running {
    group: Group,
    line: String,
    deadline: Duration,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    /// Signals the process alone.
    #[track_caller]
    pub fn signal(&mut self, signal: Signal) {
        self.assert_running();
        kill_process(self.group.pid(), signal).unwrap();
    }

    /// For a test that does not mind coming too late.
    pub fn signal_if_running(&mut self, signal: Signal) {
        if self.group.status().is_none() {
            kill_process(self.group.pid(), signal).unwrap();
        }
    }

    /// Waits until the process has ended, or waits for a file lock.
    #[track_caller]
    pub fn until_blocked_or_ended(&mut self) {
        let pid = self.group.0.id().to_string();
        let is_waiter =
            |line: &str| line.contains("->") && line.split_whitespace().any(|word| word == pid);
        let is_blocked = || {
            std::fs::read_to_string("/proc/locks")
                .unwrap()
                .lines()
                .any(is_waiter)
        };
        wait_until("it is blocked or has ended", || {
            self.group.status().is_some() || is_blocked()
        });
    }

    /// Does what Ctrl-C does: interrupts the whole group.
    #[track_caller]
    pub fn interrupt(mut self) -> Output {
        self.assert_running();
        kill_process_group(self.group.pid(), Signal::INT).unwrap();
        self.wait()
    }

    /// Ends the process with no chance to tidy up.
    #[track_caller]
    pub fn kill(mut self) -> Output {
        self.signal(Signal::KILL);
        self.wait()
    }

    /// Waits for `condition`, and fails at once if the process ends first.
    #[track_caller]
    pub fn until(&mut self, what: &str, mut condition: impl FnMut() -> bool) {
        let mut held = false;
        eventually(self.deadline, || {
            let ended = self.group.status().is_some();
            held = condition();
            held || ended
        });
        assert!(held, "gave up waiting until {what}\n{}", self.so_far());
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn pid(&self) -> Pid {
        self.group.pid()
    }

    /// Waits for it on stdout.
    #[track_caller]
    pub fn first_line(&mut self) -> String {
        eventually(self.deadline, || {
            self.group.status().is_some() || self.so_far().stdout.contains('\n')
        });
        let output = self.so_far();
        output
            .stdout
            .lines()
            .next()
            .unwrap_or_else(|| panic!("it has printed nothing\n{output}"))
            .into()
    }

    #[track_caller]
    pub fn wait(mut self) -> Output {
        let ended = eventually(self.deadline, || self.group.status().is_some());
        assert!(ended, "still running at its deadline\n{}", self.so_far());
        self.so_far()
    }

    pub(crate) fn stdout_path(&self) -> &Path {
        self.stdout.path()
    }

    /// What it has printed up to now.
    pub fn so_far(&mut self) -> Output {
        let status = self.group.status();
        let read = |file: &NamedTempFile| {
            String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned()
        };
        Output {
            line: self.line.clone(),
            status,
            stdout: read(&self.stdout),
            stderr: read(&self.stderr),
        }
    }

    #[track_caller]
    fn assert_running(&mut self) {
        assert!(
            self.group.status().is_none(),
            "ended too early\n{}",
            self.so_far()
        );
    }
}

/// What a command did. A failed assertion shows all of it.
pub struct Output {
    pub(crate) line: String,
    pub(crate) status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// The exit code, unless a signal ended it or it still runs.
    pub fn code(&self) -> Option<i32> {
        self.status?.code()
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(
            self.code() == Some(code),
            "expected exit code {code}\n{self}"
        );
        self
    }

    /// Any exit code but 0, short of a panic.
    #[track_caller]
    pub fn fails(self) -> Self {
        assert!(
            matches!(self.code(), Some(1..=3)),
            "expected exit code 1, 2 or 3\n{self}"
        );
        self
    }

    /// Either stream holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.holds(text), "expected {text:?}\n{self}");
        self
    }

    /// Neither stream holds `text`.
    #[track_caller]
    pub fn omits(self, text: &str) -> Self {
        assert!(!self.holds(text), "did not expect {text:?}\n{self}");
        self
    }

    /// The whole of stdout, as one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("stdout is not JSON: {error}\n{self}"),
        }
    }

    /// Stdout is a JSON error with this code.
    #[track_caller]
    pub fn error(self, code: &str) -> Self {
        assert!(
            self.json()["error"]["code"] == code,
            "expected the error `{code}`\n{self}"
        );
        self
    }

    fn holds(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = self
            .status
            .map_or("running".into(), |status| status.to_string());
        write!(
            f,
            "$ {}\n{status}\n--- stdout\n{}--- stderr\n{}",
            self.line, self.stdout, self.stderr
        )
    }
}
