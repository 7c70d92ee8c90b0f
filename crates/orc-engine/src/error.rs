//! The one error type: what happened, a stable code, and what to do next.

use std::fmt;
use std::io::{self, ErrorKind};
use std::path::Path;

use rusqlite::ffi::{SQLITE_FULL, SQLITE_IOERR_SHMSIZE};
use serde::Serialize;

use crate::store::damage;

pub type Result<T, E = Error> = std::result::Result<T, E>;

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
    pub code: &'static str,
    pub message: String,
    pub hint: Option<String>,
}

impl Error {
    pub fn failed(code: &'static str, message: impl Into<String>) -> Self {
        Self { kind: Kind::Failed, code, message: message.into(), hint: None }
    }

    pub fn usage(code: &'static str, message: impl Into<String>) -> Self {
        Self { kind: Kind::Usage, ..Self::failed(code, message) }
    }

    pub fn needs_person(code: &'static str, message: impl Into<String>) -> Self {
        Self { kind: Kind::NeedsPerson, ..Self::failed(code, message) }
    }

    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub(crate) fn interrupted() -> Self {
        Self::needs_person("interrupted", "interrupted").hint("run the command again to carry on")
    }

    pub(crate) fn disk_full(detail: impl fmt::Display) -> Self {
        Self::failed("disk_full", format!("the disk is full: {detail}"))
            .hint("free some space and run the command again; it carries on where it stopped")
    }

    /// Whether the fault lies with the machine or the moment, so that no task should be held for it.
    pub(crate) fn stops_everything(&self) -> bool {
        matches!(self.code, "interrupted" | "config_changed" | "disk_full" | "store" | "nomad")
    }

    /// The message and the hint as one text, for a note.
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

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error().map(|error| error.extended_code) {
            // The second is a failure to grow the index of the log, which even a reader needs.
            Some(SQLITE_FULL | SQLITE_IOERR_SHMSIZE) => Self::disk_full("cannot write the store"),
            _ if damage::shows_damage(&error) => Self::failed(damage::DAMAGE_FOUND, error.to_string()),
            _ => Self::failed("store", format!("cannot use orc's store: {error}"))
                .hint("check that its disk is writable and has space; `orc context` shows where it is"),
        }
    }
}

pub(crate) trait IoContext<T> {
    /// Names what was being done to which file, as in `at("read", path)`.
    fn at(self, action: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<io::Error>> IoContext<T> for Result<T, E> {
    fn at(self, action: &str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| {
            let (error, what) = (error.into(), format!("cannot {action} {}", path.as_ref().display()));
            match error.kind() {
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Error::disk_full(what),
                _ => Error::failed("io", format!("{what}: {error}")),
            }
        })
    }
}
