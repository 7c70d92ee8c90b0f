//! The messages between orc and the service host, each of which is one line of JSON.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Program;
use crate::sandbox::Rules;

/// A line on the service host's stdin.
#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// Takes the lock at this path.
    HoldLock(PathBuf),
    /// Leases a port, with its lock in this folder.
    LeasePort(PathBuf),
    /// Leases this very port. The reply has no port if it is in use.
    LeaseExactPort(PathBuf, u16),
    Start(Service),
    /// Opens the machine's ports on which the services with a socket in this folder listen now, and
    /// keeps following them.
    PublishPorts(PathBuf),
    /// Runs `program` after the services have stopped, and removes `marker` if it succeeds.
    RunAtEnd {
        program: EncodedProgram,
        marker: PathBuf,
    },
    /// Keeps the services running after stdin has closed.
    Detach,
}

/// The answer to each request: a port if it asked for one, or the message of an error.
pub(super) type Reply = Result<Option<u16>, String>;

#[derive(Serialize, Deserialize)]
pub(super) struct Service {
    pub program: EncodedProgram,
    pub log: PathBuf,
    /// The lock that the service's processes hold.
    pub busy: PathBuf,
    /// The file that says how the service ended, if it ends by itself.
    pub end_file: PathBuf,
}

/// Returns the file in which the service host keeps the refused connections of the service with
/// this `log`.
pub fn refusals_file(log: &Path) -> PathBuf {
    log.with_extension("refused.json")
}

/// A [`Program`] in a form that JSON can carry, where the keys of a map must be text.
#[derive(Serialize, Deserialize)]
pub(super) struct EncodedProgram {
    argv: Vec<OsString>,
    cwd: OsString,
    env: Vec<(OsString, OsString)>,
    sandbox: Option<Rules>,
}

impl From<Program> for EncodedProgram {
    fn from(program: Program) -> Self {
        Self {
            argv: program.argv,
            cwd: program.cwd.into(),
            env: program.env.into_iter().collect(),
            sandbox: program.sandbox,
        }
    }
}

impl From<EncodedProgram> for Program {
    fn from(encoded: EncodedProgram) -> Self {
        Self {
            argv: encoded.argv,
            cwd: encoded.cwd.into(),
            env: encoded.env.into_iter().collect(),
            sandbox: encoded.sandbox,
        }
    }
}
