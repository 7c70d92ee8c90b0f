//! The one error type: what happened, a stable code, and what to do next.

use std::fmt;

use serde::Serialize;

mod code;

pub use self::code::Code;
use crate::sandbox::{JobDenials, allow_hint, describe_denials};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The class of an error, which decides the exit code of the command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Failed,
    Usage,
    NeedsPerson,
}

#[derive(Clone, Debug, Serialize)]
pub struct Error {
    #[serde(skip)]
    pub kind: Kind,
    pub code: Code,
    pub message: String,
    pub hint: Option<String>,
    /// With the code `denied`, the denials that are the cause. With another, those that may be.
    #[serde(skip)]
    pub denials: Option<Box<JobDenials>>,
    /// Whether a fetch has failed. A task that this error holds goes on once a fetch works.
    #[serde(skip)]
    pub is_failed_fetch: bool,
}

impl Error {
    pub fn failed(code: Code, message: impl Into<String>) -> Self {
        Self {
            kind: Kind::Failed,
            code,
            message: message.into(),
            hint: None,
            denials: None,
            is_failed_fetch: false,
        }
    }

    pub fn usage(code: Code, message: impl Into<String>) -> Self {
        Self {
            kind: Kind::Usage,
            ..Self::failed(code, message)
        }
    }

    pub fn needs_person(code: Code, message: impl Into<String>) -> Self {
        Self {
            kind: Kind::NeedsPerson,
            ..Self::failed(code, message)
        }
    }

    /// Adds an instruction that says what to do next.
    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self {
            hint: Some(hint.into()),
            ..self
        }
    }

    pub fn interrupted() -> Self {
        Self::needs_person(Code::Interrupted, "interrupted")
            .hint("run the command again to carry on")
    }

    /// Returns the error of a job that the sandbox has made fail. `failure` is a clause that says how.
    pub fn denied(failure: &str, denied: JobDenials) -> Self {
        let message = format!("{}, and {failure}", describe_denials(&denied.denials));
        Self::needs_person(Code::Denied, message)
            .hint(allow_hint(&denied.denials))
            .with_denials(denied)
    }

    /// Adds the denials that are, or may be, the cause.
    #[must_use]
    pub fn with_denials(self, denials: JobDenials) -> Self {
        Self {
            denials: Some(Box::new(denials)),
            ..self
        }
    }

    /// Returns the error of a failure to fetch `what`.
    pub fn failed_fetch(what: &str, cause: &Self) -> Self {
        Self {
            is_failed_fetch: true,
            ..Self::failed(Code::Sync, format!("cannot fetch {what}: {cause}"))
        }
    }

    pub fn disk_full(detail: impl fmt::Display) -> Self {
        Self::failed(Code::DiskFull, format!("the disk is full: {detail}"))
            .hint("free some space and run the command again; it carries on where it stopped")
    }

    /// See [`Code::stops_everything`].
    pub fn stops_everything(&self) -> bool {
        self.code.stops_everything()
    }

    /// Returns the message and the hint as one text, for a note.
    pub fn in_full(&self) -> String {
        match &self.hint {
            Some(hint) => format!("{}\nhint: {hint}", self.message),
            None => self.message.clone(),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
