//! Decides whether a check has failed for nothing but the tests in `known_failures`.

use orc_model::config::CommandLine;
use orc_model::records::{CheckEnd, CheckResult};
use orc_model::test_results::TestStatus;

use crate::is_below_coverage_floor;
use crate::suite::{Tree, commands, shell};

/// `timeout` and the shell use the exit codes from this one on, for deaths and missing programs.
const FIRST_RESERVED_CODE: i32 = 124;

/// Tells whether the runners of a failed check have run to their end, and only `known` tests failed.
pub fn fails_only_in_known_tests(result: &CheckResult, known: &[String]) -> bool {
    let Some(tests) = result.report.results() else {
        return false;
    };
    let mut failed = result.report.with_status(TestStatus::Failed).peekable();
    matches!(result.end, CheckEnd::Exited(1..FIRST_RESERVED_CODE))
        && !tests.is_cut_short
        && !tests.build_failed
        && !is_below_coverage_floor(&result.output)
        && failed.peek().is_some()
        && failed.all(|case| known.contains(&case.id.name))
}

/// Tells whether a check runs nothing after its tests.
///
/// Otherwise its exit code may be that of a later command, or that command may never have run.
pub fn ends_with_its_tests(tree: Tree, check: &CommandLine) -> bool {
    let reached = commands::follow_in(tree, std::slice::from_ref(check));
    if reached.has_readable_runner || reached.has_runner {
        return !reached.runs_more_after_tests;
    }
    // With a runner that orc does not know, any command could be the one that runs the tests.
    let scripts = reached.files.iter().filter_map(|path| tree.text(path));
    let mut texts = scripts.chain([check.to_string().into()]);
    shell::parse(&check.to_string()).len() == 1
        && texts.all(|text| !text.contains("&&") && !text.contains("set -e"))
}
