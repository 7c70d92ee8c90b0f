//! The result of one of the doctor's checks.

use orc_model::error::{Code, Error, Result};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Warn,
    Fail,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    /// Such as `git`, `agent/claude` or `repo/api/signing`.
    pub name: String,
    pub status: Status,
    pub message: String,
    pub hint: Option<String>,
}

/// What a check returns. An error becomes a failed finding, so a check can use `?`.
pub(super) type Verdict = Result<Health>;

pub(super) enum Health {
    Good(String),
    Warning { message: String, hint: String },
}

pub(super) fn good(message: impl Into<String>) -> Verdict {
    Ok(Health::Good(message.into()))
}

pub(super) fn warn(message: impl Into<String>, hint: impl Into<String>) -> Verdict {
    Ok(Health::Warning {
        message: message.into(),
        hint: hint.into(),
    })
}

/// Reports an error as only a warning.
pub(super) fn warn_about(error: Error) -> Verdict {
    warn(error.message, error.hint.unwrap_or_default())
}

pub(super) fn fail(message: impl Into<String>, hint: impl Into<String>) -> Verdict {
    Err(Error::failed(Code::Doctor, message).hint(hint))
}

impl Finding {
    /// Turns the result of the check `name` into a finding. An error becomes a failure, which
    /// always has a hint.
    pub(super) fn new(name: impl Into<String>, verdict: Verdict) -> Self {
        let name = name.into();
        match verdict {
            Ok(Health::Good(message)) => Self {
                name,
                status: Status::Ok,
                message,
                hint: None,
            },
            Ok(Health::Warning { message, hint }) => Self {
                name,
                status: Status::Warn,
                message,
                hint: Some(hint),
            },
            Err(error) => {
                let hint = error
                    .hint
                    .unwrap_or_else(|| "fix that, then run `orc doctor` again".into());
                Self {
                    name,
                    status: Status::Fail,
                    message: error.message,
                    hint: Some(hint),
                }
            }
        }
    }
}
