//! Starts the process of a git command, directly or under a supervisor, and collects its output.

use std::io::{self, Read, Seek};
use std::ops::ControlFlow;
use std::time::Duration;

use orc_model::config::Period;
use orc_model::error::{Code, Error, Result};
use orc_sys::files::IoContext;
use orc_sys::process::{End, Input, Job, Output, Stream};
use tempfile::NamedTempFile;

use super::command::GitCommand;

/// The time limit for a sandboxed command, which is far more than the largest tree needs. Whoever
/// wrote the tree could otherwise make git wait for ever.
const SANDBOXED_TIMEOUT: Duration = Duration::from_secs(60 * 60);

impl GitCommand<'_> {
    /// Runs the command once, without the checks and the retries of [`expecting`](Self::expecting).
    pub(super) fn run_once(&self) -> Result<Output> {
        let input = self.fresh_input()?;
        if let Some(timeout) = self.timeout {
            return self.run_supervised(input, timeout);
        }
        if self.program.sandbox.is_none() {
            return self.run_directly(input, None);
        }
        // A process that a filter leaves behind could swap a folder for a symlink while orc writes
        // there, so the supervisor ends it. `update-index` has input and so cannot hold the slot's
        // lock. Its supervisor keeps it from writing the index after orc has died.
        if self.git.runs_no_filter && self.subcommand() != "update-index" {
            self.run_directly(input, Some(SANDBOXED_TIMEOUT))
        } else {
            self.run_supervised(input, SANDBOXED_TIMEOUT)
        }
    }

    /// Returns a copy of the input for one run.
    fn fresh_input(&self) -> Result<Input> {
        match &self.input {
            Input::None => Ok(Input::None),
            Input::Bytes(bytes) => Ok(Input::Bytes(bytes.clone())),
            Input::File(file) => {
                let mut file = file.try_clone().at("read", "the input of a git command")?;
                // An earlier run may have read the file. A pipe cannot be rewound, and is read from
                // where it is.
                let _ = file.rewind();
                Ok(Input::File(file))
            }
        }
    }

    /// Runs git as a child of this process, with no supervisor. A command without input gets the
    /// inherited lock as its stdin, so that it holds that lock even if orc dies.
    fn run_directly(&self, input: Input, timeout: Option<Duration>) -> Result<Output> {
        let git = self.git;
        let input = match (input, &git.inherited_lock) {
            (Input::None, Some(lock)) => Input::File(lock.share()?),
            (input, _) => input,
        };
        let output = self.program.output_within(input, timeout);
        if output.is_err() && git.host.find("git", git.folder()).is_none() {
            return Err(
                Error::usage(Code::NoGit, "git is not on PATH").hint("install git 2.38 or later")
            );
        }
        output.at("run git in", git.folder())
    }

    /// Runs git under a supervisor, which ends it and all that it has started at `timeout`, on
    /// cancellation, or when orc dies.
    fn run_supervised(&self, input: Input, timeout: Duration) -> Result<Output> {
        let input_file = self.write_input_file(input)?;
        let confinement = self.git.confinement.as_ref();
        let job = Job {
            cancel: self.cancel,
            stdin: input_file.as_ref().map(|file| file.path().to_owned()),
            busy: confinement.map(|confinement| confinement.busy_lock.clone()),
            ..Job::new(self.program.clone(), timeout)
        };
        let mut output = Output::default();
        let end = job.run(&self.git.host, |stream, bytes| {
            if stream == Stream::Stdout {
                output.stdout.extend(bytes);
            } else {
                output.stderr.extend(bytes);
            }
            ControlFlow::Continue(())
        })?;
        match end {
            End::Exited(code) => Ok(Output {
                code: Some(code),
                ..output
            }),
            End::Cancelled => Err(Error::interrupted()),
            _ => {
                let message = format!(
                    "`git {}` gave no answer within {}",
                    self.subcommand(),
                    Period(timeout)
                );
                Err(Error::failed(Code::GitTimeout, message))
            }
        }
    }

    /// Writes `input` to a temporary file, from which a supervised program reads it.
    fn write_input_file(&self, input: Input) -> Result<Option<NamedTempFile>> {
        let mut source: Box<dyn Read> = match input {
            Input::None => return Ok(None),
            Input::Bytes(bytes) => Box::new(io::Cursor::new(bytes)),
            Input::File(file) => Box::new(file),
        };
        let folder = if self.git.is_confined() {
            self.git.records()
        } else {
            self.git.dir()
        };
        let mut file = NamedTempFile::new_in(folder).at("write in", folder)?;
        io::copy(&mut source, &mut file).at("write in", folder)?;
        Ok(Some(file))
    }
}
