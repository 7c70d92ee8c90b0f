//! Parses a JSON file that people and other programs edit, and says on which line it is wrong.

use serde::de::DeserializeOwned;

use crate::text::{self, DecodeError};

/// What is wrong with a file, and on which line.
#[derive(Debug, PartialEq, Eq)]
pub struct Fault {
    pub line: usize,
    pub message: String,
}

impl From<DecodeError> for Fault {
    fn from(error: DecodeError) -> Self {
        Self {
            line: error.line,
            message: error.to_string(),
        }
    }
}

/// Parses the content of a file. Returns `None` for a blank file, which holds nothing to lose.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<Option<T>, Fault> {
    let text = text::decode(bytes)?;
    if text.trim_ascii().is_empty() {
        return Ok(None);
    }
    match serde_json::from_str(&text) {
        Ok(value) => Ok(Some(value)),
        Err(error) => Err(Fault {
            line: error.line(),
            message: format!("{:.200}", cause_of(&error)),
        }),
    }
}

/// Returns the message of `error` without the position that `serde_json` appends.
pub(crate) fn cause_of(error: &serde_json::Error) -> String {
    let message = error.to_string();
    match message.rsplit_once(" at line ") {
        Some((cause, _)) => cause.to_owned(),
        None => message,
    }
}
