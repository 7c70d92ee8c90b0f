//! The evidence of a change, as it is stored and as `--json` shows it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Finding;
use crate::names::Branch;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    /// All of this in one line.
    pub summary: String,
    /// The branch whose tests the change was held to.
    pub target: Branch,
    /// The results of the change's own tests. Null if they were not counted.
    pub tests: Option<TestCounts>,
    /// Why a report of a check could not be read.
    pub unreadable: Option<String>,
    /// How its tests differ from the target's. Null if that is not known.
    pub changes: Option<TestChanges>,
    /// How the target's tests did on its code.
    pub target_tests: TargetTests,
    /// How its new tests did without its code. Null if it has none.
    pub new_tests: Option<NewTests>,
    /// The ways in which it passes only because the tests have changed, or did not run.
    pub findings: Vec<Finding>,
    /// The worker's reason for changing tests.
    pub reason: Option<String>,
    /// What it changes in the suite, if a finding has no test to show before and after.
    pub suite_diff: Option<String>,
    /// The deleted files of the suite whose tests have been followed by name.
    pub followed_files: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TestCounts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    /// How many of those that passed have also failed on the same tree.
    pub flaky: usize,
    /// How many of those that failed are listed in `known_failures`.
    #[serde(default)]
    pub known_failures: usize,
}

/// A test that has only moved is neither new nor lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TestChanges {
    pub new: usize,
    pub lost: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "result", rename_all = "snake_case")]
pub enum TargetTests {
    /// They were not run, since the change's own checks have failed or `gate.tests` is "off".
    NotRun,
    /// The change leaves the suite alone, so its own run is the target's tests on its code.
    SuiteUnchanged,
    /// The target has no tests.
    NoTests,
    /// They ran, and were counted.
    Counted { passed: usize, total: usize },
    /// They ran, and only the exit code is known.
    NotCounted { passed: bool },
    /// They do not build on the new code, so their text was compared with that of the new tests.
    Compared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NewTests {
    pub total: usize,
    /// How many do not pass on the target's code.
    pub failing: usize,
}

impl Evidence {
    /// Returns evidence that says nothing yet.
    pub fn new(target: &Branch) -> Self {
        Self {
            summary: String::new(),
            target: target.clone(),
            tests: None,
            unreadable: None,
            changes: None,
            target_tests: TargetTests::NotRun,
            new_tests: None,
            findings: Vec::new(),
            reason: None,
            suite_diff: None,
            followed_files: Vec::new(),
        }
    }
}
