//! The exit codes of the `orc` binary.

use std::process::ExitCode;

use orc_model::error::{Error, Kind};

use crate::output::Format;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    NeedsPerson = 3,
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
        Self::from(exit as u8)
    }
}

/// Prints `error`, and returns the exit code for its kind.
pub fn fail(format: Format, error: &Error) -> ExitCode {
    format.error(error);
    Exit::from(error.kind).into()
}
