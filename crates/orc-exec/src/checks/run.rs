//! Runs the checks on clean checkouts on this machine.

use orc_ecosystem::proof::fails_only_in_known_tests;
use orc_ecosystem::runners::Selection;
use orc_git::Repo;
use orc_model::config::{CommandLine, Patterns, TestGuard};
use orc_model::error::Result;
use orc_model::names::Branch;
use orc_model::proof::allow_learned;
use orc_model::records::{CheckEnd, CheckResult};
use orc_model::suggest;
use orc_model::test_results::{TestReport, TestSelection};
use orc_sys::process::Program;
use orc_sys::progress::Watch;

use super::counting::TestCounter;
use super::execute::{execute, execute_and_read, run_setup};
use super::subject::{CheckSet, Subject};
use crate::agent::model_hosts;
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
    if subject.trees.is_empty() || select(commands, &subject.tests).is_empty() {
        return Ok(Vec::new());
    }
    let slot = take_slot(machine, subject)?;
    let checkout = Checkout::new(machine, &slot, subject, watch)?;
    for (repo, _) in subject.own() {
        if let Some(result) = checkout.set_up(repo)?
            && !result.passed
        {
            return Ok(vec![result]);
        }
    }
    checkout.run_checks(services)
}

/// Takes a slot for the subject, which has to have at least one tree. For the checks across repos,
/// it has the trees already.
pub(super) fn take_slot(machine: &Machine, subject: &Subject) -> Result<Slot> {
    match subject.checks {
        CheckSet::Across => Slot::side_by_side(machine, &subject.trees),
        CheckSet::Repo(_) => {
            let (repo, base) = &subject.before[0];
            Slot::take_near(machine, repo, Purpose::Check, base)
        }
    }
}

/// A subject's trees, checked out in a slot.
pub(super) struct Checkout<'a> {
    machine: &'a Machine,
    slot: &'a Slot,
    subject: &'a Subject<'a>,
    watch: Watch<'a>,
}

impl<'a> Checkout<'a> {
    pub fn new(
        machine: &'a Machine,
        slot: &'a Slot,
        subject: &'a Subject<'a>,
        watch: Watch<'a>,
    ) -> Result<Self> {
        if let CheckSet::Repo(base_name) = &subject.checks {
            let (repo, commit) = &subject.trees[0];
            let (_, base) = &subject.before[0];
            slot.check_out(&TreeSpec {
                repo,
                commit,
                branch: &Branch::new("orc/candidate"),
                base: (base_name, base),
                extra: None,
                needs: &subject.trees[1..],
            })?;
        }
        Ok(Self {
            machine,
            slot,
            subject,
            watch,
        })
    }

    /// Runs the repo's `setup` if its tree needs that, and returns the result.
    pub fn set_up(&self, repo: &Repo) -> Result<Option<CheckResult>> {
        let adjust = |program: &mut Program| self.open_network(program);
        run_setup(self.machine, self.slot, repo, &adjust, self.watch)
    }

    /// Runs the checks that the subject asks for, with access to `services`.
    pub fn run_checks(&self, services: &ServiceAccess) -> Result<Vec<CheckResult>> {
        let (config, subject) = (&self.machine.config, self.subject);
        let commands = subject.commands(config);
        let test_report = self.test_report();
        let mut lacks_report_file =
            config.gate.tests != TestGuard::Off && !test_report.written().is_empty();
        let mut results = Vec::new();
        for (command, selection) in select(commands, &subject.tests) {
            let (result, has_report_file) = self.run_check(command, selection, services)?;
            lacks_report_file &= !has_report_file;
            let passed = result.passed;
            results.push(result);
            if !passed && subject.tests == TestSelection::AsConfigured {
                break;
            }
        }
        // A check that has not run may be the one that writes the report.
        if lacks_report_file && !results.is_empty() && results.len() == commands.len() {
            mark_report_missing(&mut results, &test_report);
        }
        Ok(results)
    }

    /// Runs one check. Returns its result, and whether it wrote a file that `test_report` names.
    pub fn run_check(
        &self,
        command: &CommandLine,
        selection: Selection,
        services: &ServiceAccess,
    ) -> Result<(CheckResult, bool)> {
        let Self {
            machine,
            slot,
            subject,
            watch,
        } = *self;
        let (first_repo, _) = &subject.trees[0];
        let mut program = slot.program(first_repo, command.argv(&[]), Access::Write)?;
        services.grant(&mut program);
        self.open_network(&mut program);
        if matches!(subject.checks, CheckSet::Across) {
            slot.run_above_trees(&mut program, &subject.trees);
        }
        let mut result;
        let mut has_report_file = false;
        if machine.config.gate.tests == TestGuard::Off {
            result = execute(machine, slot, program, command, watch)?;
        } else {
            let (host, test_report) = (machine.host(), self.test_report());
            let mut counter =
                TestCounter::start(host, slot, &mut program, command, selection, &test_report)?;
            let mut read = |bytes: &[u8]| counter.push(bytes);
            result = execute_and_read(machine, slot, program, command, watch, &mut read)?;
            (result.report, has_report_file) = counter.finish();
        }
        services.add_denials(machine, &mut result, watch)?;
        if result.passed || fails_only_in_known_tests(&result, subject.known_failures()) {
            fail_if_files_changed(&mut result, slot, subject)?;
        }
        Ok((result, has_report_file))
    }

    fn test_report(&self) -> Patterns {
        match self.subject.checks {
            CheckSet::Repo(_) => self.subject.trees[0].0.settings.test_report.clone(),
            CheckSet::Across => Patterns::default(),
        }
    }

    /// Adds the hosts of the subject's other repos, and lets code that was handed over reach new ones.
    fn open_network(&self, program: &mut Program) {
        let Some(network) = program.network() else {
            return;
        };
        for (repo, _) in &self.subject.own()[1..] {
            allow_learned(network, &repo.hosts());
        }
        if self.subject.is_handed_over {
            let machine = self.machine;
            network.learns = true;
            network.never_learned = model_hosts(&machine.config, machine.host(), machine.root());
        }
    }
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
