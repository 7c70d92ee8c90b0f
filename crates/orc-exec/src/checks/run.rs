//! Runs the checks on clean checkouts on this machine.

use orc_model::error::Result;
use orc_model::names::Branch;
use orc_model::records::{CheckEnd, CheckResult};
use orc_model::suggest;
use orc_sys::progress::Watch;

use super::execute::{execute, set_up};
use super::subject::{CheckSet, Subject};
use crate::machine::Machine;
use crate::services;
use crate::services::Startup;
use crate::tree::{Access, Purpose, Slot, TreeSpec};

const MAX_LISTED_FILES: usize = 10;

/// Runs the checks once, with a throwaway environment if they need services.
pub fn run_here(machine: &Machine, subject: &Subject, watch: Watch) -> Result<Vec<CheckResult>> {
    if !subject.needs_services(&machine.config) {
        return run_all(machine, subject, &[], watch);
    }
    match services::for_checks(machine, None, &subject.trees, watch)? {
        Startup::Ready(running) => run_all(machine, subject, &running.variables(), watch),
        Startup::Failed(not_up) => Ok(vec![not_up.result]),
    }
}

/// Runs the checks with `variables` set, and returns their results up to the first failure.
pub fn run_all(
    machine: &Machine,
    subject: &Subject,
    variables: &[(String, String)],
    watch: Watch,
) -> Result<Vec<CheckResult>> {
    let commands = subject.commands(&machine.config);
    let Some((first_repo, _)) = subject.trees.first() else {
        return Ok(Vec::new());
    };
    if commands.is_empty() {
        return Ok(Vec::new());
    }
    let slot = check_out(machine, subject)?;
    for (repo, _) in subject.own() {
        if let Some(failure) = set_up(machine, &slot, repo, watch)? {
            return Ok(vec![failure]);
        }
    }

    let mut results = Vec::new();
    for command in commands {
        let mut program = slot.program(first_repo, command.argv(&[]), Access::Write)?;
        program.set_all(variables);
        if matches!(subject.checks, CheckSet::Across) {
            slot.run_above_trees(&mut program, &subject.trees);
        }
        let mut result = execute(machine, &slot, program, command, watch)?;
        if result.passed {
            fail_if_files_changed(&mut result, &slot, subject)?;
        }
        let passed = result.passed;
        results.push(result);
        if !passed {
            break;
        }
    }
    Ok(results)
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
