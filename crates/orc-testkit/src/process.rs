//! Runs a program in a cleared environment and under a deadline.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::NamedTempFile;

use crate::files::read_lossy;
use crate::output::Output;
use crate::wait::{DEADLINE, eventually};

pub(crate) type Env = BTreeMap<String, OsString>;

/// A command that has not started yet.
#[must_use]
pub struct Invocation {
    pub(crate) command: Command,
    pub(crate) line: String,
    pub(crate) deadline: Duration,
}

impl Invocation {
    /// Prepares a command. `args` is split as a shell would split it, with no expansion.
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

    #[track_caller]
    pub(crate) fn spawn_with(mut self, stdin: Stdio) -> Running {
        // Output goes to files, because a process that outlives its parent would keep a pipe open
        // and the test waiting.
        let stdout = NamedTempFile::new().unwrap();
        let stderr = NamedTempFile::new().unwrap();
        self.command
            .stdin(stdin)
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap());
        self.command.process_group(0);
        Running {
            group: ProcessGroup::start(&mut self),
            line: self.line,
            deadline: self.deadline,
            stdout,
            stderr,
        }
    }
}

/// A process that leads a group of its own, which is killed on drop.
pub(crate) struct ProcessGroup(Child);

impl ProcessGroup {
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

impl Drop for ProcessGroup {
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
    group: ProcessGroup,
    line: String,
    deadline: Duration,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    /// Sends a signal to the process, but not to the rest of its group.
    #[track_caller]
    pub fn signal(&mut self, signal: Signal) {
        self.assert_running();
        kill_process(self.group.pid(), signal).unwrap();
    }

    /// Sends a signal to the process, unless it has ended already.
    pub fn signal_if_running(&mut self, signal: Signal) {
        if self.group.status().is_none() {
            kill_process(self.group.pid(), signal).unwrap();
        }
    }

    /// Waits until the process has ended or is blocked on a file lock.
    #[cfg(target_os = "linux")]
    #[track_caller]
    pub fn until_blocked_or_ended(&mut self) {
        let pid = self.group.0.id().to_string();
        crate::wait::wait_until("it is blocked or has ended", || {
            self.group.status().is_some() || is_blocked_on_lock(&pid)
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

    /// Waits for the first line on stdout, and returns it.
    #[track_caller]
    pub fn first_line(&mut self) -> String {
        eventually(self.deadline, || {
            self.group.status().is_some() || self.so_far().stdout.contains('\n')
        });
        let output = self.so_far();
        let Some(line) = output.stdout.lines().next() else {
            panic!("it has printed nothing\n{output}");
        };
        line.to_owned()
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

    /// Returns what the process has printed up to now.
    pub fn so_far(&mut self) -> Output {
        // The status is read first, so that the output of a process that has ended is complete.
        let status = self.group.status();
        Output {
            line: self.line.clone(),
            status,
            stdout: read_lossy(self.stdout.path()),
            stderr: read_lossy(self.stderr.path()),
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

/// Returns whether the process waits for a file lock. `/proc/locks` marks such lines with `->`.
#[cfg(target_os = "linux")]
fn is_blocked_on_lock(pid: &str) -> bool {
    let locks = std::fs::read_to_string("/proc/locks").unwrap();
    let mut waiters = locks.lines().filter(|line| line.contains("->"));
    waiters.any(|line| line.split_whitespace().any(|word| word == pid))
}
