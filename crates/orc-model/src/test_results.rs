//! What a check's test runners have said about each test.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Says which tests a run of the checks is for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum TestSelection {
    /// The commands run as they are written, up to the first one that fails.
    #[default]
    AsConfigured,
    /// Every test runs, even after a test or a whole check has failed.
    All,
    /// Only these tests matter. A runner that cannot leave the others out runs them too.
    Only(Vec<SelectedTests>),
}

/// The tests to run with one check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SelectedTests {
    pub check: String,
    pub tests: Vec<TestId>,
}

/// Identifies a test from one run to the next.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct TestId {
    /// The runner's name for the test. No other test of the check has it, and it holds no line
    /// number, duration or absolute path.
    pub name: String,
    /// The file that defines the test, from the top of the tree, if the runner says so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

impl TestId {
    /// Returns the name without its file, package, module or class, which a move would change.
    pub fn short_name(&self) -> &str {
        // Whatever follows a `[` is a parameter, and may have any character.
        let path = self.name.split('[').next().unwrap_or_default();
        let mut start = None;
        for separator in [" > ", " - ", "::", "."] {
            if let Some(index) = path.rfind(separator) {
                start = Some(index + separator.len());
                break;
            }
        }
        &self.name[start.unwrap_or(0)..]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestStatus {
    Passed,
    /// The test failed or raised an error, or its file could not be loaded.
    Failed,
    /// The test was skipped, is marked as to do, or is expected to fail.
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestCase {
    #[serde(flatten)]
    pub id: TestId,
    pub status: TestStatus,
    /// The message and the output of a failed test, as plain text of limited length.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
}

/// The results of all the runners that one check has started.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestResults {
    pub cases: Vec<TestCase>,
    /// Whether a runner began and never finished, as when the code under test exits the process.
    pub is_cut_short: bool,
    /// Whether some tests could not run because they did not compile.
    pub build_failed: bool,
}

/// What orc could read about the tests of one check.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestReport {
    /// The check started no runner that orc knows.
    #[default]
    NoRunner,
    /// A report is missing, malformed or too large. The text says which.
    Unreadable(String),
    Counted(TestResults),
}

impl TestReport {
    pub fn results(&self) -> Option<&TestResults> {
        match self {
            Self::Counted(results) => Some(results),
            Self::NoRunner | Self::Unreadable(_) => None,
        }
    }

    /// Returns whether some tests are known not to have compiled.
    pub fn build_failed(&self) -> bool {
        self.results().is_some_and(|results| results.build_failed)
    }

    /// Returns whether a runner is known to have begun and never finished.
    pub fn is_cut_short(&self) -> bool {
        self.results().is_some_and(|results| results.is_cut_short)
    }

    /// Returns the tests, or none if they were not counted.
    pub fn cases(&self) -> &[TestCase] {
        self.results().map_or(&[], |results| &results.cases)
    }

    pub fn with_status(&self, status: TestStatus) -> impl Iterator<Item = &TestCase> {
        self.cases()
            .iter()
            .filter(move |case| case.status == status)
    }
}
