//! Verifies commits with the checks of the user's configuration, and never the same thing twice.

mod execute;
mod key;

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use orc_model::config::CommandLine;
use orc_model::names::{Branch, Oid};
use parking_lot::Mutex;

pub use self::execute::{EXCERPT, execute, set_up};
use crate::env;
use crate::error::Result;
use crate::git::{Repo, Signature};
use crate::progress::Watch;
use crate::records::{CheckResult, CheckRun, PatchSet, Task};
use crate::workspace::Workspace;

pub type Trees<'a> = Vec<(&'a Repo, Oid)>;

#[derive(Clone)]
pub enum Suite {
    /// The checks of the first tree's repo, whose base has this name. The other trees lie beside it.
    Repo(Branch),
    /// `[gate] checks`, in a folder that holds all the trees.
    Across,
}

#[derive(Clone)]
pub struct Subject<'a> {
    pub suite: Suite,
    pub trees: Trees<'a>,
    /// The same repos without the change.
    pub before: Trees<'a>,
}

impl<'a> Subject<'a> {
    /// A change to one repo, from `base` to `commit`.
    pub fn change(repo: &'a Repo, base_name: &Branch, [base, commit]: [&Oid; 2], needs: &[(&'a Repo, Oid)]) -> Self {
        let at = |commit: &Oid| [(repo, commit.clone())].iter().chain(needs).cloned().collect();
        Self { suite: Suite::Repo(base_name.clone()), trees: at(commit), before: at(base) }
    }

    /// A task's patch set, as the commit that would land it. The gate reuses the pass if the target has not moved.
    pub fn patch_set(
        repo: &'a Repo,
        base_name: &Branch,
        task: &Task,
        patch_set: &PatchSet,
        needs: &[(&'a Repo, Oid)],
    ) -> Result<Self> {
        let tree = repo.git.tree_of(&patch_set.head)?;
        let commit =
            repo.commit(&tree, &[&patch_set.base], &patch_set.commit_message(task), Signature::UserUnsigned)?;
        Ok(Self::change(repo, base_name, [&patch_set.base, &commit], needs))
    }

    fn commands(&self, ws: &'a Workspace) -> &'a [CommandLine] {
        match self.suite {
            Suite::Repo(_) => &self.trees[0].0.settings.checks,
            Suite::Across => &ws.config.gate.checks,
        }
    }

    fn needs_services(&self, ws: &Workspace) -> bool {
        matches!(self.suite, Suite::Across) && !ws.config.gate.checks.is_empty() && env::is_configured(ws)
    }

    /// The trees that the checks may write, and whose `setup` runs.
    fn own(&self) -> &[(&'a Repo, Oid)] {
        if matches!(self.suite, Suite::Across) { &self.trees } else { &self.trees[..1] }
    }
}

/// Which earlier results may stand in for a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reuse {
    Any,
    /// For a worker's result: one that has looked at a failure and changed nothing is owed a second run.
    Passes,
}

/// The runs that this process has under way, so that a second caller waits for the result instead of repeating one.
#[derive(Default)]
pub struct InFlight(Mutex<HashMap<String, Weak<Mutex<()>>>>);

impl InFlight {
    fn turn(&self, key: &str) -> Arc<Mutex<()>> {
        let mut runs = self.0.lock();
        runs.retain(|_, run| run.strong_count() > 0);
        let turn = runs.get(key).and_then(Weak::upgrade).unwrap_or_default();
        runs.insert(key.into(), Arc::downgrade(&turn));
        turn
    }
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
    record(ws, &key, failed, watch, || match subject.commands(ws) {
        [] => Ok(Vec::new()),
        _ => crate::runner::for_repos(ws, &repos, watch)?.checks(ws, subject, &key, watch),
    })
}

/// Runs the checks once on this machine, with services of their own if they need any.
pub fn run_here(ws: &Workspace, subject: &Subject, watch: Watch) -> Result<Vec<CheckResult>> {
    if !subject.needs_services(ws) {
        return execute::run_all(ws, subject, &[], watch);
    }
    match env::for_checks(ws, None, &subject.trees, watch)? {
        Ok(running) => execute::run_all(ws, subject, &running.variables(), watch),
        Err(not_up) => Ok(vec![not_up.result]),
    }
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
    record(ws, &key, Vec::new(), watch, || execute::run_all(ws, subject, variables, watch))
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
        let Some(failure) = results.iter().find(|result| !result.passed) else { break };
        failed.push(failure.command.clone());
    }
    for result in results.iter_mut().filter(|result| result.passed && failed.contains(&result.command)) {
        result.flaky = true;
        watch.notice(&format!("`{}` is flaky: it failed, and then passed on the same tree", result.command));
    }
    ws.store.write(|db| db.add_check_run(key, owner, results))
}

/// Whether the checks fail without the change too, no later than `failed` did.
pub fn target_fails(ws: &Workspace, subject: &Subject, failed: &CheckRun, watch: Watch) -> Result<bool> {
    let checks = subject.commands(ws);
    // A failed `setup` is in no list, and so comes before every check.
    let place = |run: &CheckRun| run.failure().map(|f| checks.iter().position(|check| check.to_string() == f.command));
    let target = Subject { trees: subject.before.clone(), ..subject.clone() };
    // The target's files have usually passed when they landed, against the base of that time. This answer only decides
    // who is blamed, and lets nothing land, so that pass is good enough.
    let files = key::of(ws, &target)?.files;
    if ws.store.read(|db| db.has_pass_with_prefix(&files))? {
        return Ok(false);
    }
    let without = verify(ws, &target, Reuse::Any, watch)?;
    Ok(place(&without).is_some_and(|theirs| Some(theirs) <= place(failed)))
}

impl CheckResult {
    /// The failure in a sentence that ends with `place`, followed by the end of its output.
    pub(crate) fn describe(&self, place: &str) -> String {
        format!("`{}` failed{place} ({})\n{}", self.command, self.end, self.output).trim_end().to_owned()
    }
}
