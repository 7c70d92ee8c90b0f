//! Starts a job's program in the supervisor, in the kind of sandbox that this machine supports.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

#[cfg(target_os = "linux")]
pub(super) use self::linux::start;
#[cfg(target_os = "macos")]
pub(super) use self::macos::start;
use crate::sandbox::{Isolation, Rules};

/// The first line on the supervisor's stdin, which says how to run the program.
///
/// The folder, the variables and Landlock apply only to the program. The job's tree and variables
/// must not affect the supervisor, and the program must not be able to trace or signal it.
#[derive(Serialize, Deserialize)]
pub(super) struct Setup {
    pub cwd: OsString,
    pub env: Vec<(OsString, OsString)>,
    pub stdin: Option<PathBuf>,
    pub busy: Option<PathBuf>,
    pub merges_streams: bool,
    /// The user's limit on open files, if there is one.
    pub open_files_limit: Option<u64>,
    pub sandbox: Option<Rules>,
    /// How to isolate the program, if its sandbox has a network.
    pub isolation: Option<Isolation>,
}

impl Setup {
    /// Gives `command` its folder, its streams and a process group of its own.
    fn apply_to(&self, command: &mut Command) -> io::Result<()> {
        let stdin = match &self.stdin {
            Some(path) => File::open(path)?.into(),
            None => Stdio::null(),
        };
        command.current_dir(&self.cwd).stdin(stdin).process_group(0);
        if self.merges_streams {
            command.stderr(io::stdout());
        }
        Ok(())
    }
}
