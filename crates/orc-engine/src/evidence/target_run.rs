//! Gets the run of the checks on the target alone, without running them where that can be helped.

use orc_ecosystem::{adds_sudden_exit, test_text};
use orc_exec::checks::{CheckSet, Subject};
use orc_model::error::Result;
use orc_model::evidence::FindingKind;
use orc_model::records::CheckRun;
use orc_model::test_results::TestSelection;
use orc_sys::progress::Watch;

use super::edits::read_test_sources;
use super::inventory::Inventory;
use super::rules::Comparison;
use super::suite;
use crate::verify::{self, Reuse};
use crate::workspace::Workspace;

/// Returns the checks' run on the target alone, if it is known already or the rules need it.
///
/// The target's files have usually passed when they landed, so this seldom costs a run.
pub(super) fn run_on_target(
    ws: &Workspace,
    subject: &Subject,
    comparison: &Comparison,
    watch: Watch,
) -> Result<Option<CheckRun>> {
    let Some(earlier) = verify::earlier_pass(ws, &subject.without_change())? else {
        if comparison.needs_target() || suggests_missing_tests(ws, subject, comparison)? {
            return verify_target(ws, subject, watch).map(Some);
        }
        return Ok(None);
    };
    let findings = Comparison {
        target: Some(&earlier.results),
        ..*comparison
    }
    .findings();
    // Which tests run can depend on the day or on the commits, so nobody is blamed on an old run's word.
    let rests_on_earlier_run = findings.iter().any(|finding| {
        !matches!(
            finding.kind,
            FindingKind::Fails | FindingKind::ExpectationChanged
        )
    });
    if rests_on_earlier_run {
        return verify_target(ws, subject, watch).map(Some);
    }
    Ok(Some(earlier))
}

/// Runs all tests on the target, without the change.
fn verify_target(ws: &Workspace, subject: &Subject, watch: Watch) -> Result<CheckRun> {
    let mut target = subject.without_change();
    target.tests = TestSelection::All;
    verify::verify(ws, &target, Reuse::Any, watch)
}

/// Tells whether tests seem to be missing from runs that look healthy by themselves.
fn suggests_missing_tests(
    ws: &Workspace,
    subject: &Subject,
    comparison: &Comparison,
) -> Result<bool> {
    let CheckSet::Repo(_) = subject.checks else {
        return Ok(false);
    };
    let (repo, base) = &subject.before[0];
    let on_new_code = Inventory::of(comparison.old_suite.unwrap_or(comparison.own));
    let landed = ws.store.read(|db| db.run_of_last_landing(&repo.name))?;
    let known = Inventory::of(landed.as_ref().map_or(&[], |run| &run.results));
    if known
        .tests()
        .any(|test| on_new_code.status_of(&test).is_none())
    {
        return Ok(true);
    }

    // What is left is that the code itself keeps tests from being found, or from starting.
    let (_, head) = &subject.trees[0];
    let changes = repo.git.changes(base, head)?;
    let changes_code = changes
        .iter()
        .any(|change| test_text::can_read(&change.path.to_string_lossy()));
    if !changes_code || !known.is_empty() {
        return Ok(false);
    }
    if on_new_code.is_empty() {
        return Ok(
            suite::names_known_runner(repo, subject.commands(&ws.config), base)?
                || adds_sudden_exit(&String::from_utf8_lossy(&repo.diff(base, head)?)),
        );
    }
    // Before the first landing, only the source tells which tests the target has.
    let reported = on_new_code.tests().map(|test| test.case.id.name.as_str());
    let sources = read_test_sources(repo, base)?;
    Ok(test_text::lacks_declared_tests(&sources, reported))
}
