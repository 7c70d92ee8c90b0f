//! The exit codes of the `orc` binary.

use std::process::ExitCode;

use orc_model::error::{Error, Kind};

use crate::output::Format;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done,
    Failed,
    Usage,
    NeedsPerson,
    /// The exit code of a command that orc ran for the user.
    OfCommand(u8),
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Failed => 1,
            Self::Usage => 2,
            Self::NeedsPerson => 3,
            Self::OfCommand(code) => code,
        }
    }
}

impl From<Kind> for Exit {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Failed => Self::Failed,
            Kind::Usage => Self::Usage,
            Kind::NeedsPerson => Self::NeedsPerson,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit.code())
    }
}

/// Prints `error`, and returns the exit code for its kind.
pub fn fail(format: Format, error: &Error) -> ExitCode {
    format.error(error);
    Exit::from(error.kind).into()
}
