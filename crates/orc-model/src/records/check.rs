//! The results of running a repo's checks.

use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Code, Error};
use crate::names::RepoName;
use crate::sandbox::{Connection, Denial, JobDenials, describe_denials};
use crate::suggest;
use crate::test_results::TestReport;

const MAX_TESTS_IN_HEADLINE: usize = 3;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CheckResult {
    pub command: String,
    pub passed: bool,
    /// Whether it has also failed on the same trees.
    pub flaky: bool,
    /// How it ended, as in `exit code 1`.
    #[schemars(with = "String")]
    pub end: CheckEnd,
    pub seconds: f64,
    /// The output of each test that failed, or else the end of what the check printed.
    pub output: String,
    /// The names of the first 100 tests that failed.
    #[serde(default)]
    pub failed_tests: Vec<String>,
    /// The tests that failed, and then passed on the same trees.
    #[serde(default)]
    pub flaky_tests: Vec<String>,
    /// The tests that failed, and that `known_failures` lists.
    #[serde(default)]
    pub known_failures: Vec<String>,
    /// What the sandbox refused it.
    #[serde(default)]
    pub denials: Vec<Denial>,
    /// What it tried to reach outside the sandbox, and whether it was allowed to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub connections: Vec<Connection>,
    /// The file with all its output, from the store's folder.
    pub log: PathBuf,
    /// The result of each test. It can be large, so it is stored and sent apart from the rest.
    #[serde(skip)]
    pub report: TestReport,
}

impl CheckResult {
    /// Describes the failure in a sentence that names `place`, followed by the end of the output,
    /// and by what the sandbox has refused it.
    pub fn describe(&self, place: &str) -> String {
        let mut text = self.describe_without_denials(place);
        if !self.denials.is_empty() {
            text += &format!("\nnote: while it ran, {}", describe_denials(&self.denials));
        }
        text
    }

    /// Returns all its denials.
    pub fn job_denials(&self) -> JobDenials {
        JobDenials::of_command(&self.command, self.passed, self.denials.clone())
    }

    /// Returns the denials that may be why it has failed, judged by its output alone.
    pub fn suspected_denials(&self) -> JobDenials {
        let mut suspects = self.job_denials();
        suspects.denials.retain(|denial| match self.end {
            _ if self.passed => false,
            CheckEnd::ChangedFiles { .. } | CheckEnd::BadComposeFile => false,
            // The output is then that of the failed tests, which say what has stopped them.
            _ if !self.failed_tests.is_empty() => denial.shows_in(&self.output),
            _ => denial.may_explain(&self.output),
        });
        suspects
    }

    /// Returns the error for its failure in `place`, of which `denied` is the cause.
    pub fn denied_error(&self, place: &str, denied: JobDenials) -> Error {
        Error::denied(&self.describe_without_denials(place), denied)
    }

    /// Returns the error for a `setup` that has failed in a worker's tree.
    pub fn setup_error(&self) -> Error {
        let message = self.describe_without_denials(" as the tree's setup");
        Error::failed(Code::Setup, message).with_denials(self.suspected_denials())
    }

    fn describe_without_denials(&self, place: &str) -> String {
        let mut text = format!("`{}` failed{place} ({})", self.command, self.end);
        if !self.failed_tests.is_empty() {
            let named = self.failed_tests.iter().take(MAX_TESTS_IN_HEADLINE);
            text += &format!(" in {}", suggest::quoted(named));
        }
        if self.failed_tests.len() > MAX_TESTS_IN_HEADLINE {
            text += " and more";
        }
        format!("{text}\n{}", self.output).trim_end().to_owned()
    }
}

/// How a check ended. The store and `--json` both hold the text that `Display` gives.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum CheckEnd {
    /// The command exited with this code.
    Exited(i32),
    /// The command was killed at the time limit, which is written as in `orc.toml`.
    TimedOut { limit: String },
    /// The command succeeded, but changed tracked files. `files` lists the first few, quoted.
    ChangedFiles { files: String },
    /// Docker Compose rejected the compose file.
    BadComposeFile,
    /// A service did not start, for the reason given.
    ServiceFailed(String),
}

// These phrases are a storage format. Stored results are read back by them, so none may be reworded.
const EXITED: &str = "exit code ";
const TIMED_OUT: &str = "no result within ";
const CHANGED_FILES: &str = "it changed ";
const BAD_COMPOSE_FILE: &str = "the compose file cannot be used";

impl fmt::Display for CheckEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "{EXITED}{code}"),
            Self::TimedOut { limit } => write!(f, "{TIMED_OUT}{limit}"),
            Self::ChangedFiles { files } => write!(f, "{CHANGED_FILES}{files}"),
            Self::BadComposeFile => f.write_str(BAD_COMPOSE_FILE),
            Self::ServiceFailed(reason) => f.write_str(reason),
        }
    }
}

impl From<String> for CheckEnd {
    fn from(text: String) -> Self {
        if let Some(code) = text.strip_prefix(EXITED)
            && let Ok(code) = code.parse()
        {
            Self::Exited(code)
        } else if let Some(limit) = text.strip_prefix(TIMED_OUT) {
            let limit = limit.to_owned();
            Self::TimedOut { limit }
        } else if let Some(files) = text.strip_prefix(CHANGED_FILES) {
            let files = files.to_owned();
            Self::ChangedFiles { files }
        } else if text == BAD_COMPOSE_FILE {
            Self::BadComposeFile
        } else {
            Self::ServiceFailed(text)
        }
    }
}

impl From<CheckEnd> for String {
    fn from(end: CheckEnd) -> Self {
        end.to_string()
    }
}

/// A test that has failed and then passed on the same tree.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FlakyTest {
    /// The repo whose checks run it. Null for the checks across repos.
    pub repo: Option<RepoName>,
    pub test: String,
    /// How often that has happened.
    pub count: u32,
    pub last_at: String,
}

/// One run of a repo's checks. It usually stops at the first failure.
#[derive(Clone, Debug)]
pub struct CheckRun {
    pub id: String,
    pub results: Vec<CheckResult>,
}

impl CheckRun {
    /// Returns the check that failed, if one did.
    pub fn failure(&self) -> Option<&CheckResult> {
        self.results.iter().find(|result| !result.passed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ends_keep_their_stored_text() {
        let limit = "30m".to_owned();
        let files = "`a`, `b`".to_owned();
        for (text, end) in [
            ("exit code 1", CheckEnd::Exited(1)),
            ("no result within 30m", CheckEnd::TimedOut { limit }),
            ("it changed `a`, `b`", CheckEnd::ChangedFiles { files }),
            ("the compose file cannot be used", CheckEnd::BadComposeFile),
            ("unhealthy", CheckEnd::ServiceFailed("unhealthy".into())),
        ] {
            assert_eq!(serde_json::to_value(&end).unwrap(), text);
            assert_eq!(
                serde_json::from_value::<CheckEnd>(text.into()).unwrap(),
                end
            );
        }
    }
}
