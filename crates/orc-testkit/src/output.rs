//! Asserts on the exit status and the output of a command.

use std::fmt;
use std::process::ExitStatus;

use serde_json::Value;

/// What a command did. A failed assertion shows all of it.
pub struct Output {
    pub(crate) line: String,
    pub(crate) status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Returns the exit code, unless a signal ended the process or it is still running.
    pub fn code(&self) -> Option<i32> {
        self.status?.code()
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(
            self.code() == Some(code),
            "expected exit code {code}\n{self}"
        );
        self
    }

    /// Asserts that the exit code is one of orc's failure codes. A panic does not count.
    #[track_caller]
    pub fn fails(self) -> Self {
        assert!(
            matches!(self.code(), Some(1..=3)),
            "expected exit code 1, 2 or 3\n{self}"
        );
        self
    }

    /// Asserts that stdout or stderr contains `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.contains(text), "expected {text:?}\n{self}");
        self
    }

    /// Asserts that neither stdout nor stderr contains `text`.
    #[track_caller]
    pub fn omits(self, text: &str) -> Self {
        assert!(!self.contains(text), "did not expect {text:?}\n{self}");
        self
    }

    /// Parses the whole of stdout as one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("stdout is not JSON: {error}\n{self}"),
        }
    }

    /// Asserts that stdout is a JSON error with this code.
    #[track_caller]
    pub fn error(self, code: &str) -> Self {
        assert!(
            self.json()["error"]["code"] == code,
            "expected the error `{code}`\n{self}"
        );
        self
    }

    fn contains(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = match self.status {
            Some(status) => status.to_string(),
            None => "running".to_owned(),
        };
        write!(
            f,
            "$ {}\n{status}\n--- stdout\n{}--- stderr\n{}",
            self.line, self.stdout, self.stderr
        )
    }
}
