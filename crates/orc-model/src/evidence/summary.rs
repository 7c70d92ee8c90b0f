//! Puts the evidence into words: one line for every view, and the details for a reviewer.

use super::{Evidence, NewTests, TargetTests, describe_findings};
use crate::text::{count, indent};

impl Evidence {
    /// Writes `summary` from the other fields.
    pub fn summarize(&mut self) {
        let mut parts = vec![self.describe_own_tests()];
        parts.extend(self.describe_target_tests());
        parts.extend(self.new_tests.map(describe_new_tests));
        if !self.findings.is_empty() {
            parts.push(count(self.findings.len(), "finding"));
        }
        self.summary = parts.join("; ");
    }

    fn describe_own_tests(&self) -> String {
        let Some(tests) = self.tests else {
            return match &self.unreadable {
                Some(why) => format!("tests not counted: {why}"),
                None => "tests not counted".into(),
            };
        };
        let mut text = format!("{} passed", tests.passed);
        if let Some(changes) = self.changes {
            text += &format!(", {} new, {} lost", changes.new, changes.lost);
        }
        for (number, state) in [
            (tests.failed.saturating_sub(tests.known_failures), "failed"),
            (tests.skipped, "skipped"),
            (tests.flaky, "flaky"),
        ] {
            if number > 0 {
                text += &format!(", {number} {state}");
            }
        }
        if tests.known_failures > 0 {
            text += &format!(", {}", count(tests.known_failures, "known failure"));
        }
        if let Some(why) = &self.unreadable {
            text += &format!("; other tests not counted: {why}");
        }
        text
    }

    fn describe_target_tests(&self) -> Option<String> {
        let target = &self.target;
        Some(match self.target_tests {
            TargetTests::NotRun => return None,
            TargetTests::SuiteUnchanged => "the suite is unchanged".into(),
            TargetTests::NoTests => format!("{target} has no tests"),
            TargetTests::Counted { passed, total } if passed == total => {
                format!("{target}'s {total} {} on this code", pass_or_passes(total))
            }
            TargetTests::Counted { passed, total } => {
                let verb = pass_or_passes(passed);
                format!("{passed} of {target}'s {total} {verb} on this code")
            }
            TargetTests::NotCounted { passed: true } => {
                format!("{target}'s suite passes on this code")
            }
            TargetTests::NotCounted { passed: false } => {
                format!("{target}'s suite fails on this code")
            }
            TargetTests::Compared => {
                format!("{target}'s tests cannot run on this code, and were compared as text")
            }
        })
    }

    /// Describes the findings for whoever decides on them: the worker's reason, and each test
    /// before and after.
    pub fn for_reviewer(&self) -> String {
        let mut text = String::new();
        if let Some(reason) = &self.reason {
            text += &format!("The worker's reason: {reason}\n");
        }
        text += &describe_findings(&self.findings, |finding| {
            let mut details = String::new();
            if let Some(before) = &finding.before {
                details += &format!("Before:\n{}\n", indent(before));
                details += &match &finding.after {
                    Some(after) => format!("After:\n{}", indent(after)),
                    None => "After: there is no test of this name.".into(),
                };
            }
            details
        });
        if let Some(diff) = &self.suite_diff {
            text += &format!("\nThe change to the suite:\n{}", indent(diff));
        }
        text
    }
}

fn pass_or_passes(number: usize) -> &'static str {
    if number == 1 { "passes" } else { "pass" }
}

fn describe_new_tests(NewTests { total, failing }: NewTests) -> String {
    match (failing, total) {
        (0, 1) => "the new test also passes without this code".into(),
        (0, _) => "the new tests also pass without this code".into(),
        (1, 1) => "the new test fails without this code".into(),
        (1, _) => format!("1 of the {total} new tests fails without this code"),
        _ if failing == total => "the new tests fail without this code".into(),
        _ => format!("{failing} of the {total} new tests fail without this code"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evidence::{TestChanges, TestCounts};
    use crate::names::Branch;

    fn summary(edit: impl FnOnce(&mut Evidence)) -> String {
        let mut evidence = Evidence::new(&Branch::new("main"));
        edit(&mut evidence);
        evidence.summarize();
        evidence.summary
    }

    #[test]
    fn the_line_has_the_counts_of_both_suites() {
        let line = summary(|evidence| {
            evidence.tests = Some(TestCounts {
                passed: 212,
                ..TestCounts::default()
            });
            evidence.changes = Some(TestChanges { new: 3, lost: 0 });
            evidence.target_tests = TargetTests::Counted {
                passed: 209,
                total: 209,
            };
        });
        assert_eq!(
            line,
            "212 passed, 3 new, 0 lost; main's 209 pass on this code"
        );
    }

    #[test]
    fn the_line_says_what_is_not_known() {
        let line = summary(|evidence| {
            evidence.unreadable = Some("`out.xml` is not XML".into());
            evidence.target_tests = TargetTests::NotCounted { passed: true };
        });
        assert_eq!(
            line,
            "tests not counted: `out.xml` is not XML; main's suite passes on this code"
        );
    }
}
