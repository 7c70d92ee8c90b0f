//! Runs the checks on clean checkouts on this machine.

use orc_ecosystem::runners::Selection;
use orc_model::config::{CommandLine, Patterns, TestGuard};
use orc_model::error::Result;
use orc_model::names::Branch;
use orc_model::records::{CheckEnd, CheckResult};
use orc_model::suggest;
use orc_model::test_results::{TestReport, TestSelection};
use orc_sys::progress::Watch;

use super::counting::TestCounter;
use super::execute::{execute, execute_and_read, set_up};
use super::subject::{CheckSet, Subject};
use crate::machine::Machine;
use crate::services;
use crate::services::{ServiceAccess, Startup};
use crate::tree::{Access, Purpose, Slot, TreeSpec};

const MAX_LISTED_FILES: usize = 10;

/// Runs the checks once, with a throwaway environment if they need services.
pub fn run_here(machine: &Machine, subject: &Subject, watch: Watch) -> Result<Vec<CheckResult>> {
    if !subject.needs_services(&machine.config) {
        return run_all(machine, subject, &ServiceAccess::default(), watch);
    }
    match services::for_checks(machine, None, &subject.trees, watch)? {
        Startup::Ready(running) => run_all(machine, subject, running.access(), watch),
        Startup::Failed(not_up) => Ok(vec![not_up.result]),
    }
}

/// Runs the checks with access to `services`, and returns their results.
///
/// They stop at the first failure, unless the subject asks for all tests or for certain ones.
pub fn run_all(
    machine: &Machine,
    subject: &Subject,
    services: &ServiceAccess,
    watch: Watch,
) -> Result<Vec<CheckResult>> {
    let commands = subject.commands(&machine.config);
    let Some((first_repo, _)) = subject.trees.first() else {
        return Ok(Vec::new());
    };
    let selected = select(commands, &subject.tests);
    if selected.is_empty() {
        return Ok(Vec::new());
    }
    let slot = check_out(machine, subject)?;
    for (repo, _) in subject.own() {
        if let Some(failure) = set_up(machine, &slot, repo, watch)? {
            return Ok(vec![failure]);
        }
    }

    let test_report = match subject.checks {
        CheckSet::Repo(_) => &first_repo.settings.test_report,
        CheckSet::Across => &Patterns::default(),
    };
    let counts_tests = machine.config.gate.tests != TestGuard::Off;
    let mut lacks_report_file = counts_tests && !test_report.written().is_empty();
    let mut results = Vec::new();
    for (command, selection) in &selected {
        let mut program = slot.program(first_repo, command.argv(&[]), Access::Write)?;
        services.grant(&mut program);
        if matches!(subject.checks, CheckSet::Across) {
            slot.run_above_trees(&mut program, &subject.trees);
        }
        let mut result;
        if counts_tests {
            let host = machine.host();
            let mut counter =
                TestCounter::start(host, &slot, &mut program, command, *selection, test_report)?;
            let mut read = |bytes: &[u8]| counter.push(bytes);
            result = execute_and_read(machine, &slot, program, command, watch, &mut read)?;
            let (report, has_report_file) = counter.finish();
            result.report = report;
            lacks_report_file &= !has_report_file;
        } else {
            result = execute(machine, &slot, program, command, watch)?;
        }
        services.add_denials(machine, &mut result, watch)?;
        if result.passed {
            fail_if_files_changed(&mut result, &slot, subject)?;
        }
        let passed = result.passed;
        results.push(result);
        if !passed && subject.tests == TestSelection::AsConfigured {
            break;
        }
    }
    // A check that has not run may be the one that writes the report.
    if lacks_report_file && results.len() == commands.len() {
        mark_report_missing(&mut results, test_report);
    }
    Ok(results)
}

/// Returns the checks to run, each with the tests that it should run.
fn select<'a>(
    commands: &'a [CommandLine],
    tests: &'a TestSelection,
) -> Vec<(&'a CommandLine, Selection<'a>)> {
    let selection_for = |command: &CommandLine| match tests {
        TestSelection::AsConfigured => Some(Selection::AsConfigured),
        TestSelection::All => Some(Selection::All),
        TestSelection::Only(listed) => {
            let check = command.to_string();
            let selected = listed.iter().find(|selected| selected.check == check)?;
            if selected.tests.is_empty() {
                return Some(Selection::All);
            }
            Some(Selection::Only(&selected.tests))
        }
    };
    commands
        .iter()
        .filter_map(|command| Some((command, selection_for(command)?)))
        .collect()
}

/// Records that no check has written a report. orc cannot know which one should have, so it picks the last that
/// has no results of its own.
fn mark_report_missing(results: &mut [CheckResult], test_report: &Patterns) {
    let uncounted = results
        .iter()
        .rposition(|result| result.report == TestReport::NoRunner);
    let index = uncounted.unwrap_or(results.len() - 1);
    results[index].report = TestReport::Unreadable(format!(
        "no check wrote a JUnit XML or TAP report at {}, which `test_report` names",
        suggest::quoted(test_report.written())
    ));
}

/// Takes a slot, and checks the subject's trees out in it. There has to be at least one.
fn check_out(machine: &Machine, subject: &Subject) -> Result<Slot> {
    let CheckSet::Repo(base_name) = &subject.checks else {
        return Slot::side_by_side(machine, &subject.trees);
    };
    let (repo, commit) = &subject.trees[0];
    let (_, base) = &subject.before[0];
    let slot = Slot::take_near(machine, repo, Purpose::Check, base)?;
    slot.check_out(&TreeSpec {
        repo,
        commit,
        branch: &Branch::new("orc/candidate"),
        base: (base_name, base),
        extra: None,
        needs: &subject.trees[1..],
    })?;
    Ok(slot)
}

/// Fails a check that has rewritten tracked files, as a formatter does.
///
/// Such a check has passed some other tree than the one that would land.
fn fail_if_files_changed(result: &mut CheckResult, slot: &Slot, subject: &Subject) -> Result<()> {
    for (repo, _) in subject.own() {
        let mut modified = slot.modified(repo)?;
        modified.retain(|path| !repo.settings.volatile.matches(path));
        if modified.is_empty() {
            continue;
        }
        let listed = modified
            .iter()
            .take(MAX_LISTED_FILES)
            .map(|path| path.display());
        result.passed = false;
        result.end = CheckEnd::ChangedFiles {
            files: suggest::quoted(listed),
        };
        result.output = "A check must leave tracked files as they are. Run it, and keep what it writes. Files that it \
                         rewrites on every run belong under `volatile` in orc.toml."
            .into();
        break;
    }
    Ok(())
}
