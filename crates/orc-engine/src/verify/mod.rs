//! Verifies commits with the checks of the user's configuration, and never runs them twice on the same input.

pub mod commit_files;
mod failed_tests;
mod key;
mod known_failures;
mod tries;

use orc_exec::checks::Subject;
use orc_exec::services::ServiceAccess;
use orc_model::error::Result;
use orc_model::outcome::TaskOutcome;
use orc_model::records::{CheckResult, CheckRun};
use orc_sys::parallel;
use orc_sys::progress::Watch;

pub use self::failed_tests::put_in_place_of_log;
pub use self::key::configuration_digest;
pub use self::known_failures::accept_known_failures;
pub use self::tries::Reuse;
use self::tries::{Concurrency, FirstTry, Tries};
use crate::targets::Target;
use crate::workspace::Workspace;

/// Runs the checks, unless an earlier result stands.
///
/// Every decision and every landing rests on this result, so it fails with `config_changed` if the rules that were
/// loaded are no longer those on disk.
pub fn verify(ws: &Workspace, subject: &Subject, reuse: Reuse, watch: Watch) -> Result<CheckRun> {
    ws.require_current_config()?;
    let tries = Tries::new(ws, subject.clone(), reuse, watch)?;
    let run = {
        // A second caller with the same key waits here, and then finds the result in the store.
        let mutex = ws.check_mutexes.mutex_for(tries.key());
        let _guard = mutex.lock();
        tries.finish(tries.first()?, Concurrency::Alone)?
    };
    ws.require_current_config()?;
    Ok(run)
}

/// Like [`verify`], and at the same time finds out whether there is a `second` subject and runs
/// the checks on that. Its run is returned only if the first has passed.
pub fn verify_both<'a>(
    ws: &'a Workspace,
    first: &Subject<'a>,
    second: impl FnOnce() -> Result<Option<Subject<'a>>> + Send,
    reuse: Reuse<'a>,
    watch: Watch<'a>,
) -> Result<(CheckRun, Option<CheckRun>)> {
    // Without a second try, the two runs could not recover from wanting the same port.
    if ws.config.gate.retries == Some(0) {
        let first_run = verify(ws, first, reuse, watch)?;
        return match second()? {
            Some(second) if first_run.failure().is_none() => {
                Ok((first_run, Some(verify(ws, &second, reuse, watch)?)))
            }
            _ => Ok((first_run, None)),
        };
    }
    ws.require_current_config()?;
    let first = Tries::new(ws, first.clone(), reuse, watch)?;
    let mutex = ws.check_mutexes.mutex_for(first.key());
    let _guard = mutex.lock();
    let start_second = || -> Result<_> {
        let Some(subject) = second()? else {
            return Ok(None);
        };
        let tries = Tries::new(ws, subject, reuse, watch)?;
        let first_try = tries.first()?;
        Ok(Some((tries, first_try)))
    };
    let (second, first_try) = parallel::join(start_second, || first.first());
    let (first_try, second) = (first_try?, second?);

    let concurrency = match (&first_try, &second) {
        (FirstTry::Ran { .. }, Some((_, FirstTry::Ran { .. }))) => Concurrency::BesideAnotherRun,
        _ => Concurrency::Alone,
    };
    let first_run = first.finish(first_try, concurrency)?;
    let second_run = match second {
        Some((tries, its_try)) if first_run.failure().is_none() => {
            Some(tries.finish(its_try, concurrency)?)
        }
        _ => None,
    };
    ws.require_current_config()?;
    Ok((first_run, second_run))
}

/// Returns an earlier pass on the same files as the subject's, whatever commits led to them.
pub fn earlier_pass(ws: &Workspace, subject: &Subject) -> Result<Option<CheckRun>> {
    let files = key::files_digest(ws, subject)?;
    ws.store.read(|db| db.pass_with_prefix(&files))
}

/// Stores `results`, which the checks have given on the subject, as if [`verify`] had run them.
pub fn store_run(ws: &Workspace, subject: &Subject, results: Vec<CheckResult>) -> Result<()> {
    let (key, owner) = (key::of(ws, subject)?, ws.owner()?);
    ws.store
        .write(|db| db.add_check_run(&key, owner, results))?;
    Ok(())
}

/// Runs the checks again if `results` have failed tests, and replaces each result whose tests
/// prove to be flaky.
pub fn retry_failed_tests(
    ws: &Workspace,
    subject: &Subject,
    results: &mut [CheckResult],
    watch: Watch,
) -> Result<()> {
    if ws.config.gate.retries == Some(0) || failed_tests::names(&*results).is_empty() {
        return Ok(());
    }
    let subject = Subject {
        is_handed_over: false,
        ..subject.clone()
    };
    store_run(ws, &subject, results.to_vec())?;
    let again = verify(ws, &subject, Reuse::Passes, watch)?;
    for (result, later) in results.iter_mut().zip(again.results) {
        if later.command == result.command && (later.passed || !later.flaky_tests.is_empty()) {
            *result = later;
        }
    }
    Ok(())
}

/// Runs the checks afresh, against services that the caller has started. A later [`verify`] reuses the pass.
pub fn verify_against(
    ws: &Workspace,
    subject: &Subject,
    services: &ServiceAccess,
    watch: Watch,
) -> Result<CheckRun> {
    verify(ws, subject, Reuse::NeverWithServices(services), watch)
}

/// Tells whether the checks fail without the change too, at the same check as in `failed` or at an earlier one.
pub fn target_fails(
    ws: &Workspace,
    subject: &Subject,
    failed: &CheckRun,
    watch: Watch,
) -> Result<bool> {
    let target = subject.without_change();
    // The target's files have usually passed when they landed, against the base of that time. This answer only decides
    // who is blamed, and lets nothing land, so that pass is good enough.
    let files = key::files_digest(ws, &target)?;
    if ws
        .store
        .read(|db| db.has_latest_with_prefix_passed(&files))?
    {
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
