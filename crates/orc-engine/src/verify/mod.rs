//! Verifies commits with the checks of the user's configuration, and never the same thing twice.

mod key;

use orc_exec::checks::Subject;
use orc_model::error::Result;
use orc_model::records::{CheckResult, CheckRun};
use orc_sys::progress::Watch;

use crate::workspace::Workspace;

/// Which earlier results may stand in for a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reuse {
    Any,
    /// For a worker's result: one that has looked at a failure and changed nothing is owed a second run.
    Passes,
}

/// Runs the checks, unless an earlier result stands.
///
/// Every decision and every landing rests on this result, so it fails with `config_changed` if the rules that were
/// loaded are no longer those on disk.
pub fn verify(ws: &Workspace, subject: &Subject, reuse: Reuse, watch: Watch) -> Result<CheckRun> {
    ws.require_current_config()?;
    let run = reuse_or_run(ws, subject, reuse, watch)?;
    ws.require_current_config()?;
    Ok(run)
}

fn reuse_or_run(ws: &Workspace, subject: &Subject, reuse: Reuse, watch: Watch) -> Result<CheckRun> {
    let (key, owner) = (key::of(ws, subject)?, ws.owner()?);
    let key = key.whole;
    let turn = ws.checks_in_flight.turn(&key);
    let _turn = turn.lock();
    let mut failed: Vec<String> = Vec::new();
    if let Some(known) = ws.store.read(|db| db.known_check_run(&key, owner))? {
        match known.failure() {
            Some(failure) if reuse == Reuse::Passes => failed.push(failure.command.clone()),
            _ => return Ok(known),
        }
    }
    let repos: Vec<_> = subject.trees.iter().map(|(repo, _)| *repo).collect();
    record(ws, &key, failed, watch, || {
        match subject.commands(&ws.config) {
            [] => Ok(Vec::new()),
            _ => crate::runners::for_repos(ws, &repos, watch)?.checks(ws, subject, &key, watch),
        }
    })
}

/// Runs the checks afresh, against services that the caller has started. A pass stands for [`verify`] too.
pub fn verify_against(
    ws: &Workspace,
    subject: &Subject,
    variables: &[(String, String)],
    watch: Watch,
) -> Result<CheckRun> {
    let key = key::of(ws, subject)?.whole;
    let turn = ws.checks_in_flight.turn(&key);
    let _turn = turn.lock();
    record(ws, &key, Vec::new(), watch, || {
        orc_exec::checks::run_all(ws.machine()?, subject, variables, watch)
    })
}

/// Tries `run` as often as is allowed, and stores the last results. `failed` has failed on these trees before.
fn record(
    ws: &Workspace,
    key: &str,
    mut failed: Vec<String>,
    watch: Watch,
    run: impl Fn() -> Result<Vec<CheckResult>>,
) -> Result<CheckRun> {
    let (mut results, owner) = (Vec::new(), ws.owner()?);
    // Each try has a clean tree, so that what a failure left behind cannot make the next one pass.
    for _ in 0..=ws.config.gate.retries {
        results = run()?;
        let Some(failure) = results.iter().find(|result| !result.passed) else {
            break;
        };
        failed.push(failure.command.clone());
    }
    for result in results
        .iter_mut()
        .filter(|result| result.passed && failed.contains(&result.command))
    {
        result.flaky = true;
        watch.notice(&format!(
            "`{}` is flaky: it failed, and then passed on the same tree",
            result.command
        ));
    }
    ws.store.write(|db| db.add_check_run(key, owner, results))
}

/// Whether the checks fail without the change too, no later than `failed` did.
pub fn target_fails(
    ws: &Workspace,
    subject: &Subject,
    failed: &CheckRun,
    watch: Watch,
) -> Result<bool> {
    let checks = subject.commands(&ws.config);
    // A failed `setup` is in no list, and so comes before every check.
    let place = |run: &CheckRun| {
        run.failure().map(|f| {
            checks
                .iter()
                .position(|check| check.to_string() == f.command)
        })
    };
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
    let without = verify(ws, &target, Reuse::Any, watch)?;
    Ok(place(&without).is_some_and(|theirs| Some(theirs) <= place(failed)))
}
