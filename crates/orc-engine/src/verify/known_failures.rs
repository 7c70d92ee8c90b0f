//! Accepts a check whose only failures are the tests that `known_failures` lists.

use orc_ecosystem::proof::{ends_with_its_tests, fails_only_in_known_tests};
use orc_exec::checks::Subject;
use orc_model::error::Result;
use orc_model::records::CheckResult;
use orc_model::test_results::TestStatus;

use super::commit_files::CommitFiles;

const LATER_COMMANDS: &str = "Only tests in `known_failures` have failed, but this check has \
    commands after its tests, which may have failed or never run. Give those a check of their own in orc.toml.";

/// Marks the known failures among `results`, and passes each check that has no other.
///
/// All tests have to have been asked for, since a runner may otherwise stop at the first failure.
pub fn accept_known_failures(subject: &Subject, results: &mut [CheckResult]) -> Result<()> {
    let known = subject.known_failures();
    if known.is_empty() {
        return Ok(());
    }
    let (repo, commit) = &subject.trees[0];
    for result in results {
        let failed = result.report.with_status(TestStatus::Failed);
        let names = failed.map(|case| case.id.name.clone());
        result.known_failures = names.filter(|name| known.contains(name)).collect();
        let mut checks = repo.settings.checks.iter();
        let Some(check) = checks.find(|check| check.to_string() == result.command) else {
            continue;
        };
        if !fails_only_in_known_tests(result, known) {
            continue;
        }
        if CommitFiles::list(repo, commit)?.ask(|tree| ends_with_its_tests(tree, check))? {
            result.passed = true;
            result.output.clear();
        } else {
            result.output += &format!("\n{LATER_COMMANDS}");
        }
    }
    Ok(())
}
