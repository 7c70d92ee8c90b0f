//! Describes a program to run, and runs a short one directly.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use orc_model::sandbox::Network;
use rustix::process::{Pid, Signal, kill_process};

use super::spawn::{command, spawn};
use crate::clock;
use crate::host::Env;
use crate::sandbox::{Rules, temp_alias};

/// A program to run.
#[derive(Clone, Debug)]
pub struct Program {
    pub argv: Vec<OsString>,
    pub cwd: PathBuf,
    /// Its whole environment. Nothing is inherited.
    pub env: Env,
    /// Without a sandbox, it has all the user's rights.
    pub sandbox: Option<Rules>,
}

/// What a program reads on its stdin.
#[derive(Debug, Default)]
pub enum Input {
    #[default]
    None,
    Bytes(Vec<u8>),
    File(File),
}

#[derive(Debug, Default)]
pub struct Output {
    /// The exit code, or `None` if a signal ended the program.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Program {
    /// Describes a program that gets exactly the variables `env`, and has no sandbox yet.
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

    /// Sets an environment variable.
    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> &mut Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Sets several environment variables.
    pub fn set_all(&mut self, variables: &[(String, String)]) {
        for (name, value) in variables {
            self.set(name, value);
        }
    }

    /// Sets `TMPDIR` to `folder`, under a name that is short enough for unix sockets in it.
    pub fn set_temp_folder(&mut self, folder: &Path) {
        let alias = temp_alias(folder);
        self.set("TMPDIR", alias.as_deref().unwrap_or(folder));
        if let Some(rules) = &mut self.sandbox {
            rules.temp_alias = alias;
        }
    }

    /// Calls `add` to add rules to the sandbox. It does nothing if the sandbox is off.
    pub fn allow(&mut self, add: impl FnOnce(&mut Rules) -> &mut Rules) {
        if let Some(rules) = &mut self.sandbox {
            add(rules);
        }
    }

    /// Returns what the program may reach over the network, or `None` if the sandbox is off.
    pub fn network(&mut self) -> Option<&mut Network> {
        self.sandbox.as_mut()?.network.as_mut()
    }

    /// Runs a short program to its end.
    ///
    /// Ctrl-C does not reach it, so it never stops halfway through a write.
    pub fn output(&self, input: Input) -> io::Result<Output> {
        self.output_within(input, None)
    }

    /// Like [`output`](Self::output), but kills the program at `limit`.
    ///
    /// Only the program itself is killed, so it must start no other.
    pub fn output_within(&self, input: Input, limit: Option<Duration>) -> io::Result<Output> {
        let (stdin, bytes) = match input {
            Input::None => (Stdio::null(), Vec::new()),
            Input::Bytes(bytes) => (Stdio::piped(), bytes),
            Input::File(file) => (file.into(), Vec::new()),
        };
        let child = self.start(stdin)?;
        let output = feed_and_wait(child, &bytes, limit)?;
        Ok(Output {
            code: output.status.code(),
            stdout: output.stdout,
            stderr: output.stderr,
        })
    }

    /// Starts the program with its output on pipes. It gets a process group of its own, so that the
    /// terminal's Ctrl-C does not reach it.
    fn start(&self, stdin: Stdio) -> io::Result<Child> {
        let mut command = command(&self.argv, &self.env, self.sandbox.as_ref());
        command
            .current_dir(&self.cwd)
            .process_group(0)
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        spawn(&mut command, self.sandbox.as_ref())
    }
}

/// Writes `input` to the child's stdin if that is a pipe, and collects the child's output.
fn feed_and_wait(
    mut child: Child,
    input: &[u8],
    limit: Option<Duration>,
) -> io::Result<std::process::Output> {
    std::thread::scope(|scope| {
        if let Some(mut stdin) = child.stdin.take() {
            scope.spawn(move || {
                // A child that stops reading says why through its exit code.
                let _ = stdin.write_all(input);
            });
        }
        // The sender is dropped once the child has ended, which wakes the timer.
        let (_sender, has_ended) = mpsc::channel::<()>();
        if let Some(limit) = limit {
            let pid = Pid::from_child(&child);
            scope.spawn(move || {
                if clock::recv_timeout(&has_ended, limit) == Err(RecvTimeoutError::Timeout) {
                    let _ = kill_process(pid, Signal::KILL);
                }
            });
        }
        child.wait_with_output()
    })
}
