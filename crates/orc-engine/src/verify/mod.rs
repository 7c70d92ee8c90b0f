//! Verifies commits with the checks of the user's configuration, and never runs them twice on the same input.

mod key;

use orc_exec::checks::{self, Subject};
use orc_model::error::Result;
use orc_model::outcome::TaskOutcome;
use orc_model::records::{CheckResult, CheckRun};
use orc_sys::progress::Watch;

use crate::runners::{self, Runner};
use crate::targets::Target;
use crate::workspace::Workspace;

/// Which earlier results may stand in for a run.
#[derive(Clone, Copy)]
pub enum Reuse<'a> {
    Any,
    /// Reuses an earlier pass, but runs the checks again after a failure.
    ///
    /// A worker may submit the same files again because it believes that the failure was flaky.
    Passes,
    /// Reuses nothing, and runs the checks here against services that the caller has started with these variables.
    NothingAgainst(&'a [(String, String)]),
}

/// Runs the checks, unless an earlier result stands.
///
/// Every decision and every landing rests on this result, so it fails with `config_changed` if the rules that were
/// loaded are no longer those on disk.
pub fn verify(ws: &Workspace, subject: &Subject, reuse: Reuse, watch: Watch) -> Result<CheckRun> {
    ws.require_current_config()?;
    let key = key::of(ws, subject)?.whole;
    let run = {
        // A second caller with the same key waits here, and then finds the result in the store.
        let mutex = ws.check_mutexes.mutex_for(&key);
        let _guard = mutex.lock();
        reuse_or_run(ws, subject, &key, reuse, watch)?
    };
    ws.require_current_config()?;
    Ok(run)
}

/// Runs the checks afresh, against services that the caller has started. A later [`verify`] reuses the pass.
pub fn verify_against(
    ws: &Workspace,
    subject: &Subject,
    variables: &[(String, String)],
    watch: Watch,
) -> Result<CheckRun> {
    verify(ws, subject, Reuse::NothingAgainst(variables), watch)
}

fn reuse_or_run(
    ws: &Workspace,
    subject: &Subject,
    key: &str,
    reuse: Reuse,
    watch: Watch,
) -> Result<CheckRun> {
    let owner = ws.owner()?;
    let mut failed_before: Vec<String> = Vec::new();
    if let Some(known) = ws.store.read(|db| db.known_check_run(key, owner))? {
        match (reuse, known.failure()) {
            (Reuse::Any, _) | (Reuse::Passes, None) => return Ok(known),
            (Reuse::Passes, Some(failure)) => failed_before.push(failure.command.clone()),
            (Reuse::NothingAgainst(_), _) => {}
        }
    }

    let mut results = Vec::new();
    // Each try has a clean tree, so that what a failure left behind cannot make the next one pass.
    for _ in 0..=ws.config.gate.retries.unwrap_or(0) {
        results = run_once(ws, subject, key, reuse, watch)?;
        match results.iter().find(|result| !result.passed) {
            Some(failure) => failed_before.push(failure.command.clone()),
            None => break,
        }
    }
    for result in &mut results {
        if result.passed && failed_before.contains(&result.command) {
            result.flaky = true;
            watch.notice(&format!(
                "`{}` is flaky: it failed, and then passed on the same tree",
                result.command
            ));
        }
    }
    ws.store.write(|db| db.add_check_run(key, owner, results))
}

fn run_once(
    ws: &Workspace,
    subject: &Subject,
    key: &str,
    reuse: Reuse,
    watch: Watch,
) -> Result<Vec<CheckResult>> {
    if subject.commands(&ws.config).is_empty() {
        return Ok(Vec::new());
    }
    if let Reuse::NothingAgainst(variables) = reuse {
        return checks::run_all(ws.machine()?, subject, variables, watch);
    }
    let repos: Vec<_> = subject.trees.iter().map(|(repo, _)| *repo).collect();
    match runners::for_repos(ws, &repos, watch)? {
        Runner::Local => checks::run_here(ws.machine()?, subject, watch),
        Runner::Nomad(nomad) => runners::run_checks_on(ws, nomad, subject, key, watch),
    }
}

/// Tells whether the checks fail without the change too, at the same check as in `failed` or at an earlier one.
pub fn target_fails(
    ws: &Workspace,
    subject: &Subject,
    failed: &CheckRun,
    watch: Watch,
) -> Result<bool> {
    let target = Subject {
        trees: subject.before.clone(),
        ..subject.clone()
    };
    // The target's files have usually passed when they landed, against the base of that time. This answer only decides
    // who is blamed, and lets nothing land, so that pass is good enough.
    let files = key::of(ws, &target)?.files;
    if ws.store.read(|db| db.has_pass_with_prefix(&files))? {
        return Ok(false);
    }
    let without_change = verify(ws, &target, Reuse::Any, watch)?;
    let (Some(on_target), Some(with_change)) = (without_change.failure(), failed.failure()) else {
        return Ok(false);
    };
    // A failed `setup` is not among the checks, and `None` sorts before every position.
    let commands = subject.commands(&ws.config);
    let position = |failure: &CheckResult| {
        commands
            .iter()
            .position(|check| check.to_string() == failure.command)
    };
    Ok(position(on_target) <= position(with_change))
}

/// Returns the outcome for a task whose target fails by itself. `place` says where, if that is not on the target.
pub fn target_failure(target: &Target, failed: &CheckResult, place: &str) -> TaskOutcome {
    let Target { branch, base, .. } = target;
    let place = if place.is_empty() {
        format!(" on `{branch}`")
    } else {
        place.into()
    };
    let mut why = failed.describe(&format!("{place} already, without this task's change"));
    if branch != base {
        why += &format!(
            "\nhint: fix it in the flow's worktree; if `{base}` has the fix, merge `{base}` there"
        );
    }
    TaskOutcome::TargetFails(why)
}
