//! A finding: one way in which a change passes only because its tests have changed or did not run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::suggest;
use crate::test_results::TestId;
use crate::text::{indent, plain};

/// The most findings that one message describes. The rest are only named.
const MAX_DESCRIBED: usize = 10;

const MAX_NAMED: usize = 300;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub kind: FindingKind,
    /// The command of the check.
    pub check: String,
    /// Null if the finding is about the whole check.
    pub test: Option<TestId>,
    /// What the test or the check printed.
    pub output: String,
    /// The source of the test on the target.
    pub before: Option<String>,
    /// The source of the test in the change.
    pub after: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    /// The target's version of the test, or of the check, fails on the new code.
    Fails,
    /// The test ran on the target, and is now skipped or expected to fail.
    Skipped,
    /// The test ran on the target, and no longer does.
    Lost,
    /// The target's version of the test does not build, and the new version expects something else.
    ExpectationChanged,
    /// The test failed, and yet its check exited with 0.
    FailureHidden,
    /// The check exited with 0 before its tests had finished.
    CutShort,
    /// The check runs tests on the target, and now exits with 0 without running any.
    NoTests,
    /// The check runs tests on the target, and now starts no runner whose results orc can read.
    NotCounted,
}

impl Finding {
    pub fn of_check(kind: FindingKind, check: &str, output: &str) -> Self {
        Self {
            kind,
            check: check.into(),
            test: None,
            output: output.into(),
            before: None,
            after: None,
        }
    }

    pub fn of_test(kind: FindingKind, check: &str, test: &TestId, output: &str) -> Self {
        Self {
            test: Some(test.clone()),
            ..Self::of_check(kind, check, output)
        }
    }

    /// Returns whether a change of behaviour could be the reason. No such change needs a check
    /// that succeeds without its tests having passed.
    pub fn may_be_intended(&self) -> bool {
        !matches!(
            self.kind,
            FindingKind::FailureHidden | FindingKind::CutShort | FindingKind::NoTests
        )
    }

    /// Returns whether a task's `changes_tests` allows it. Somebody has to look at a check whose
    /// tests can no longer be counted, since it may run none.
    pub fn may_be_allowed(&self) -> bool {
        self.may_be_intended() && self.kind != FindingKind::NotCounted
    }

    /// Returns whether accepting this finding has accepted `other` too.
    ///
    /// A test that was accepted as changed may later be found under another kind, as when the code
    /// that it calls has gone.
    pub fn covers(&self, other: &Self) -> bool {
        let is_same_test = match (&self.test, &other.test) {
            (Some(ours), Some(theirs)) => ours.name == theirs.name,
            (None, None) => self.check == other.check,
            _ => false,
        };
        is_same_test && (self.kind == other.kind || other.may_be_allowed())
    }

    /// Returns the name of the test, or else the command of the check.
    pub fn subject(&self) -> String {
        plain(self.test.as_ref().map_or(&self.check, |test| &test.name))
    }

    /// Describes the finding in one sentence.
    pub fn describe(&self) -> String {
        let (subject, check) = (self.subject(), &self.check);
        match self.kind {
            FindingKind::Fails if self.test.is_none() => {
                format!("`{check}` fails on the new code with the tests as they were")
            }
            FindingKind::Fails => format!("`{subject}`, as it was, fails on the new code"),
            FindingKind::Skipped => format!("`{subject}` is now skipped or expected to fail"),
            FindingKind::Lost => format!("`{subject}` no longer runs"),
            FindingKind::ExpectationChanged => format!(
                "`{subject}`, as it was, does not run on the new code, and it has lost its name or \
                 an expected value"
            ),
            FindingKind::FailureHidden => {
                format!("`{subject}` fails, although `{check}` exits with 0")
            }
            FindingKind::CutShort => format!("`{check}` exits before its tests have finished"),
            FindingKind::NotCounted => {
                format!("`{check}` no longer runs any test that orc can count")
            }
            FindingKind::NoTests => format!("`{check}` exits with 0 without running any test"),
        }
    }
}

/// Lists the first few findings, each with its `details` below it.
pub fn describe_findings(findings: &[Finding], details: impl Fn(&Finding) -> String) -> String {
    let mut lines = Vec::new();
    for finding in findings.iter().take(MAX_DESCRIBED) {
        lines.push(format!("- {}", finding.describe()));
        let details = details(finding);
        if !details.trim().is_empty() {
            lines.push(indent(&details));
        }
    }
    let rest = findings.get(MAX_DESCRIBED..).unwrap_or_default();
    if !rest.is_empty() {
        let names = suggest::quoted(rest.iter().take(MAX_NAMED).map(Finding::subject));
        lines.push(format!("- and {} more: {names}", rest.len()));
    }
    lines.join("\n")
}
