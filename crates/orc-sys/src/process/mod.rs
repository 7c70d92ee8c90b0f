//! The only code that starts a process.

#![allow(clippy::disallowed_methods)]

mod cancel;
mod job;
mod ports;
mod service_client;
pub mod service_host;
pub mod supervisor;

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};

pub use self::cancel::Cancel;
pub use self::job::{End, Job, Stream};
pub use self::service_client::ServiceClient;
use crate::host::{Env, Host};
use crate::sandbox;
use crate::sandbox::Rules;

/// A program to run. `env` is its whole environment.
#[derive(Clone, Debug)]
pub struct Program {
    pub argv: Vec<OsString>,
    pub cwd: PathBuf,
    pub env: Env,
    /// With none, it has all the user's rights.
    pub sandbox: Option<Rules>,
}

#[derive(Debug, Default)]
pub enum Input {
    #[default]
    None,
    Bytes(Vec<u8>),
    File(File),
}

#[derive(Debug, Default)]
pub struct Output {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Program {
    pub fn new(
        argv: impl IntoIterator<Item = impl Into<OsString>>,
        cwd: impl Into<PathBuf>,
        env: &Env,
    ) -> Self {
        Self {
            argv: argv.into_iter().map(Into::into).collect(),
            cwd: cwd.into(),
            env: env.clone(),
            sandbox: None,
        }
    }

    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> &mut Self {
        self.env.insert(name.into(), value.into());
        self
    }

    pub fn set_all(&mut self, variables: &[(String, String)]) {
        self.env.extend(
            variables
                .iter()
                .map(|(name, value)| (name.into(), value.into())),
        );
    }

    /// Widens the sandbox, if there is one.
    pub fn allow(&mut self, add: impl FnOnce(&mut Rules) -> &mut Rules) {
        self.sandbox.as_mut().map(add);
    }

    /// Runs a short program to its end. Ctrl-C does not reach it, so it never stops halfway through a write.
    pub fn output(&self, input: Input) -> io::Result<Output> {
        self.output_within(input, None)
    }

    /// The same, for a program that starts no other. At `limit` it is killed.
    pub fn output_within(&self, input: Input, limit: Option<Duration>) -> io::Result<Output> {
        let mut command = Command::new(&self.argv[0]);
        command
            .args(&self.argv[1..])
            .current_dir(&self.cwd)
            .env_clear()
            .envs(&self.env)
            .process_group(0);
        let (stdin, bytes) = match input {
            Input::None => (Stdio::null(), Vec::new()),
            Input::Bytes(bytes) => (Stdio::piped(), bytes),
            Input::File(file) => (file.into(), Vec::new()),
        };
        let mut child = spawn(
            command
                .stdin(stdin)
                .stdout(Stdio::piped())
                .stderr(Stdio::piped()),
            self.sandbox.as_ref(),
        )?;
        let output = std::thread::scope(|scope| {
            if let Some(mut pipe) = child.stdin.take() {
                // A child that stops reading says why through its exit code.
                scope.spawn(move || drop(pipe.write_all(&bytes)));
            }
            let ((_running, ended), pid) = (mpsc::channel::<()>(), Pid::from_child(&child));
            if let Some(limit) = limit {
                scope.spawn(move || {
                    if ended.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout) {
                        let _ = kill_process(pid, Signal::KILL);
                    }
                });
            }
            child.wait_with_output()
        })?;
        Ok(Output {
            code: output.status.code(),
            stdout: output.stdout,
            stderr: output.stderr,
        })
    }
}

/// The running binary, in the role that `command` gives it.
fn orc(host: &Host, command: &str) -> Command {
    // An upgrade may replace the file during a long run; this link stays with the running binary.
    let exe = if cfg!(target_os = "linux") {
        Path::new("/proc/self/exe")
    } else {
        &host.exe
    };
    let mut orc = Command::new(exe);
    orc.arg0("orc")
        .arg(command)
        .current_dir("/")
        .env_clear()
        .envs(&host.env);
    orc
}

fn spawn(command: &mut Command, sandbox: Option<&Rules>) -> io::Result<Child> {
    match sandbox {
        Some(rules) => sandbox::confined(rules, || command.spawn()),
        None => command.spawn(),
    }
}

/// Raises the limit on open files, often 1024, as far as `count` where the system allows that.
pub fn allow_open_files(count: u64) {
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < count) {
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: Some(limit.maximum.map_or(count, |most| most.min(count))),
                ..limit
            },
        );
    }
}
