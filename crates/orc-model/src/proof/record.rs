//! What a proof has shown, and the line that says so.

use serde::{Deserialize, Serialize};

use super::{LearnedHost, Problem};
use crate::names::{Branch, Oid};
use crate::records::CheckResult;
use crate::text::count;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proof {
    pub base: Branch,
    /// The commit on which `setup` and the checks ran.
    pub commit: Oid,
    /// The commit at which hosts were learned. It is `None` if none is free of code that orc landed.
    pub learned_at: Option<Oid>,
    pub hosts: Vec<LearnedHost>,
    /// An entry for each check. It is empty if `setup` has failed.
    pub checks: Vec<CheckProof>,
    /// The files of tests from which no check runs any test.
    pub files_not_run: Vec<String>,
    /// Why no worker may start, if that is so.
    pub problem: Option<Problem>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckProof {
    /// How the check did on the base.
    pub result: CheckResult,
    /// How many tests passed. It is `None` if they were not counted.
    pub tests_passed: Option<usize>,
    /// The names of all tests that fail on the base, including those in `known_failures`.
    pub failing_tests: Vec<String>,
    /// Whether it started a test runner, or its command is a known test command.
    pub claims_to_run_code: bool,
    pub on_spoiled_sources: OnSpoiledSources,
}

/// How a check did once the sources were spoiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnSpoiledSources {
    Fails,
    /// Something before its tests has failed, such as `setup` or a lint.
    FailsBeforeTests,
    StillPasses,
    /// The repo has no sources or no tests yet, or the check fails on the base anyway.
    NotKnown,
}

impl OnSpoiledSources {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Fails | Self::FailsBeforeTests)
    }
}

impl Proof {
    /// Returns the tests that fail on the base.
    pub fn failing_tests(&self) -> impl Iterator<Item = &String> {
        self.checks.iter().flat_map(|check| &check.failing_tests)
    }

    /// Returns the checks that ran on the base and failed.
    pub fn red_checks(&self) -> impl Iterator<Item = &CheckProof> {
        self.checks.iter().filter(|check| !check.result.passed)
    }

    /// Tells whether nothing is left to prove about the checks that have passed as `results`.
    pub fn vouches_for(&self, results: &[CheckResult]) -> bool {
        let is_settled = |(check, result): (&CheckProof, &CheckResult)| {
            let claims = check.claims_to_run_code || result.report.results().is_some();
            // A check that failed on the base may have lacked the very tests that it now runs.
            check.on_spoiled_sources != OnSpoiledSources::NotKnown
                || (!claims && check.result.passed)
        };
        self.problem.is_none() && self.checks.iter().zip(results).all(is_settled)
    }

    /// Says what was proved, as in "212 tests pass in 9 s, and fail when the code is broken".
    pub fn summary(&self) -> String {
        let (testing, others): (Vec<&CheckProof>, Vec<&CheckProof>) = self
            .checks
            .iter()
            .partition(|check| check.result.passed && check.is_proved_by_tests());
        let mut parts = Vec::new();
        if !testing.is_empty() {
            let tests = testing.iter().filter_map(|check| check.tests_passed).sum();
            let seconds = testing.iter().map(|check| check.result.seconds).sum();
            let verb_ending = if tests == 1 { ["es", "s"] } else { ["", ""] };
            parts.push(format!(
                "{} pass{} in {}, and fail{} when the code is broken",
                count(tests, "test"),
                verb_ending[0],
                whole_seconds(seconds),
                verb_ending[1]
            ));
        }
        parts.extend(others.iter().map(|check| check.describe(&self.base)));
        if parts.is_empty() {
            return "there are no checks".into();
        }
        parts.join("; ")
    }
}

impl CheckProof {
    fn is_proved_by_tests(&self) -> bool {
        self.tests_passed.is_some_and(|tests| tests > 0)
            && self.on_spoiled_sources == OnSpoiledSources::Fails
    }

    fn describe(&self, base: &Branch) -> String {
        let CheckResult { command, end, .. } = &self.result;
        if !self.result.passed {
            return match self.failing_tests.len() {
                0 => format!("`{command}` fails on `{base}` ({end})"),
                failing => format!(
                    "`{command}` fails on `{base}` in {failing} of {}",
                    count(failing + self.tests_passed.unwrap_or_default(), "test")
                ),
            };
        }
        let passes = format!(
            "`{command}` passes in {}",
            whole_seconds(self.result.seconds)
        );
        match (self.on_spoiled_sources, self.claims_to_run_code) {
            (OnSpoiledSources::Fails, _) => format!("{passes}, and fails when the code is broken"),
            (OnSpoiledSources::FailsBeforeTests, _) => {
                format!("{passes}, and fails before its tests start when the code is broken")
            }
            (OnSpoiledSources::StillPasses, true) => {
                format!("{passes}, also when the code is broken")
            }
            (OnSpoiledSources::NotKnown, true) => {
                format!("{passes}, but the repo has no sources or no tests yet")
            }
            (_, false) => format!("`{command}` passes, and is not known to run the code"),
        }
    }
}

fn whole_seconds(seconds: f64) -> String {
    format!("{} s", seconds.ceil().max(1.0))
}
