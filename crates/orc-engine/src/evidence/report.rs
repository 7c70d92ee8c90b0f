//! Fills in the record of the evidence from the runs of the checks. It does no I/O.

use orc_ecosystem::is_test_code;
use orc_ecosystem::test_text::{SourceFile, excerpt};
use orc_model::evidence::{Evidence, Finding, TargetTests, TestChanges, TestCounts};
use orc_model::names::Branch;
use orc_model::records::CheckResult;
use orc_model::test_results::{TestId, TestReport, TestStatus};
use orc_model::text::plain;

use super::edits::SuiteEdits;
use super::inventory::{Inventory, Test};
use super::rules::{Comparison, OldSuiteResult, ran_tests};

/// Only this many findings keep their output and their source, so that the record stays small.
const MAX_DETAILED_FINDINGS: usize = 10;

const MAX_EXCERPT: usize = 3000;

/// Returns the evidence that a change's own run gives by itself.
pub(super) fn of_own_run(target: &Branch, own: &[CheckResult]) -> Evidence {
    let mut evidence = Evidence::new(target);
    if own.iter().any(|result| result.report.results().is_some()) {
        let tests = Inventory::of(own);
        evidence.tests = Some(TestCounts {
            passed: tests.count(TestStatus::Passed),
            failed: tests.count(TestStatus::Failed),
            skipped: tests.count(TestStatus::Skipped),
            flaky: own.iter().map(|result| result.flaky_tests.len()).sum(),
            known_failures: own.iter().map(|result| result.known_failures.len()).sum(),
        });
    }
    evidence.unreadable = own.iter().find_map(|result| match &result.report {
        TestReport::Unreadable(why) => Some(plain(why)),
        _ => None,
    });
    evidence.summarize();
    evidence
}

pub(super) fn of_comparison(target: &Branch, comparison: &Comparison) -> Evidence {
    let mut evidence = of_own_run(target, comparison.own);
    evidence.target_tests = target_tests(comparison);
    if let Some(reference) = comparison.reference()
        && evidence.tests.is_some()
    {
        let difference = reference.difference(&Inventory::of(comparison.own));
        evidence.changes = Some(TestChanges {
            new: difference.new.len(),
            lost: difference.lost.len(),
        });
        evidence.followed_files = followed_files(comparison.edits, &reference);
    }
    evidence.findings = comparison.findings();
    for (index, finding) in evidence.findings.iter_mut().enumerate() {
        if index < MAX_DETAILED_FINDINGS {
            add_source(finding, comparison.edits);
        } else {
            finding.output.clear();
        }
    }
    evidence.summarize();
    evidence
}

fn target_tests(comparison: &Comparison) -> TargetTests {
    if comparison.edits.is_empty() {
        return TargetTests::SuiteUnchanged;
    }
    let (Some(old_suite), Some(reference)) = (comparison.old_suite, comparison.reference()) else {
        return TargetTests::NoTests;
    };
    let tests: Vec<Test> = reference.tests().filter(Test::was_run).collect();
    let on_new_code = Inventory::of(old_suite);
    // What was left out may be something that the checks never ran, such as a benchmark.
    let have_all_run = !tests.is_empty()
        && tests
            .iter()
            .all(|test| on_new_code.status_of(test).is_some());
    if comparison.compares_text() && !have_all_run {
        return TargetTests::Compared;
    }
    let has_failed = comparison
        .own
        .iter()
        .any(|own| comparison.old_suite_result(own) == OldSuiteResult::CheckFailed);
    if has_failed {
        return TargetTests::NotCounted { passed: false };
    }
    if tests.is_empty() && comparison.own.iter().any(ran_tests) {
        return TargetTests::NoTests;
    }
    if tests.is_empty() {
        return TargetTests::NotCounted { passed: true };
    }
    let passed = tests
        .iter()
        .filter(|test| on_new_code.status_of(test) == Some(TestStatus::Passed));
    TargetTests::Counted {
        passed: passed.count(),
        total: tests.len(),
    }
}

/// Returns the deleted files of which the runs have told all that matters. That leaves out a file
/// of tests that the checks do not run.
fn followed_files(edits: &SuiteEdits, reference: &Inventory) -> Vec<String> {
    let is_followed = |file: &&SourceFile| !is_test_code(&file.path) || reference.has_test_in(file);
    edits
        .deleted_files()
        .filter(|file| !reference.is_empty() && is_followed(file))
        .map(|file| file.path.clone())
        .collect()
}

/// Gives a finding the source of its test before and after, if the change has edited that.
fn add_source(finding: &mut Finding, edits: &SuiteEdits) {
    let Some(test) = &finding.test else {
        return;
    };
    let before = source_of(test, &edits.before);
    let after = source_of(test, &edits.after);
    if before != after {
        finding.before = before;
        finding.after = after;
    }
}

fn source_of(test: &TestId, files: &[SourceFile]) -> Option<String> {
    let mut text = plain(&excerpt(test, files)?.text);
    if text.len() > MAX_EXCERPT {
        text.truncate(text.floor_char_boundary(MAX_EXCERPT));
        text += "\n[cut here]";
    }
    text.truncate(text.trim_end().len());
    Some(text)
}

/// Tells whether a reviewer needs more than the source of single tests to see what has changed.
pub(super) fn has_finding_without_source(evidence: &Evidence) -> bool {
    evidence
        .findings
        .iter()
        .any(|finding| finding.before.is_none() || finding.after.is_none())
}

#[cfg(test)]
mod tests {
    use orc_model::evidence::FindingKind;

    use super::*;

    #[test]
    fn a_reviewer_sees_just_the_changed_test_before_and_after() {
        let file = |sum: u32| SourceFile {
            path: "test_calc.py".into(),
            text: format!(
                "def test_add():\n    assert add(2, 2) == {sum}\n\ndef test_other():\n    pass\n"
            ),
        };
        let edits = SuiteEdits {
            before: vec![file(4)],
            after: vec![file(5)],
            ..SuiteEdits::default()
        };
        let test = TestId {
            name: "test_calc.py::test_add".into(),
            file: Some("test_calc.py".into()),
        };
        let mut finding = Finding::of_test(FindingKind::Fails, "pytest", &test, "");
        add_source(&mut finding, &edits);
        let mut evidence = Evidence::new(&Branch::new("main"));
        evidence.findings.push(finding);

        assert_eq!(
            evidence.for_reviewer().lines().collect::<Vec<_>>(),
            [
                "- `test_calc.py::test_add`, as it was, fails on the new code",
                "    Before:",
                "        def test_add():",
                "            assert add(2, 2) == 4",
                "    After:",
                "        def test_add():",
                "            assert add(2, 2) == 5",
            ]
        );
    }
}
