//! Says which tests of a check have failed, and which of those were only flaky.

use std::collections::BTreeSet;

use orc_exec::checks::EXCERPT;
use orc_model::records::{CheckEnd, CheckResult};
use orc_model::test_results::{TestCase, TestStatus};
use orc_model::text::{count, indent, plain};

/// The most names that a result lists.
const MAX_NAMES: usize = 100;

/// Returns the names of the tests that failed in the checks that failed.
pub(super) fn names<'a>(results: impl IntoIterator<Item = &'a CheckResult>) -> BTreeSet<&'a str> {
    results
        .into_iter()
        .filter(|result| !result.passed)
        .flat_map(new_failures)
        .map(|case| case.id.name.as_str())
        .collect()
}

/// Returns the tests that have failed, apart from those in `known_failures`.
fn new_failures(result: &CheckResult) -> impl Iterator<Item = &TestCase> {
    let failed = result.report.with_status(TestStatus::Failed);
    failed.filter(|case| !result.known_failures.contains(&case.id.name))
}

/// Marks the check and those of its tests that pass now, and failed among the `earlier` results on the same trees.
pub(super) fn mark_flaky(result: &mut CheckResult, earlier: &[&CheckResult]) {
    let mut failures = earlier.to_vec();
    failures.retain(|failure| !failure.passed && failure.command == result.command);
    let failed_before = names(failures.iter().copied());
    result.flaky = result.passed && !failures.is_empty();
    result.flaky_tests = result
        .report
        .with_status(TestStatus::Passed)
        .filter(|case| failed_before.contains(case.id.name.as_str()))
        .map(|case| plain(&case.id.name))
        .take(MAX_NAMES)
        .collect();
}

/// Gives a failed check the names of its failed tests, and their own output in place of the end of its log.
pub fn put_in_place_of_log(result: &mut CheckResult) {
    let failed: Vec<_> = new_failures(result).cloned().collect();
    if result.passed || failed.is_empty() {
        return;
    }
    let mut text = String::new();
    let mut shown = 0;
    for case in failed.iter().take(MAX_NAMES) {
        text += &format!("FAILED {}\n", case.id.name);
        // Once the space is used up, the remaining tests get only their names.
        if text.len() < EXCERPT && !case.output.trim().is_empty() {
            text += &format!("{}\n", indent(&case.output));
        }
        shown += 1;
    }
    if failed.len() > shown {
        text += &format!("and {}\n", count(failed.len() - shown, "more test"));
    }

    // What else went wrong, such as a crash or a compiler's error, is only in the log.
    let tests_explain_it = matches!(result.end, CheckEnd::Exited(_))
        && failed.iter().any(|case| !case.output.trim().is_empty())
        && result
            .report
            .results()
            .is_some_and(|tests| !tests.is_cut_short && !tests.build_failed);
    if !tests_explain_it {
        text += &format!("The end of the output:\n{}", result.output);
    }
    result.failed_tests = failed
        .iter()
        .take(MAX_NAMES)
        .map(|case| plain(&case.id.name))
        .collect();
    result.output = plain(&text);
}
