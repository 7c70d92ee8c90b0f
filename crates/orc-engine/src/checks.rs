//! Runs a repo's checks on a clean tree of a commit, with the commands of the user's configuration.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::{Arc, Weak};
use std::time::Instant;

use orc_model::config::CommandLine;
use orc_model::names::{Branch, Oid};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::error::{Error, Result};
use crate::git::Repo;
use crate::log::Log;
use crate::process::{End, Job};
use crate::progress::Watch;
use crate::records::{CheckResult, CheckRun};
use crate::sync::Target;
use crate::tree::{Access, Layout, Listing, Purpose, Slot};
use crate::workspace::Workspace;

/// How much of a failed command's output is kept with its result, and shown to the next worker.
const EXCERPT: usize = 8000;

#[derive(Clone)]
pub struct Subject<'a> {
    pub target: &'a Target<'a>,
    pub commit: &'a Oid,
    /// The target without the change.
    pub base: &'a Oid,
    pub needs: &'a [(&'a Repo, Oid)],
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

/// Which earlier results may stand in for a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reuse {
    Any,
    /// For a worker's result: one that has looked at a failure and changed nothing is owed a second run.
    Passes,
}

pub fn verify(ws: &Workspace, subject: &Subject, reuse: Reuse, watch: Watch) -> Result<CheckRun> {
    let (key, owner) = (key(subject)?, ws.owner()?);
    let turn = ws.checks_in_flight.turn(&key);
    let _turn = turn.lock();
    if let Some(known) = ws.store.read(|db| db.known_check_run(&key, owner))?
        && (reuse == Reuse::Any || known.failure().is_none())
    {
        return Ok(known);
    }
    let results = run_all(ws, subject, watch)?;
    ws.store.write(|db| db.add_check_run(&key, owner, results))
}

/// Whether the target fails without the change too, no later than `failed` did.
pub fn target_fails(ws: &Workspace, subject: &Subject, failed: &CheckRun, watch: Watch) -> Result<bool> {
    let checks = &subject.target.repo.settings.checks;
    // A failed `setup` is in no list, and so comes before every check.
    let place = |run: &CheckRun| run.failure().map(|f| checks.iter().position(|check| check.to_string() == f.command));
    let without = verify(ws, &Subject { commit: subject.base, ..subject.clone() }, Reuse::Any, watch)?;
    Ok(place(&without).is_some_and(|theirs| Some(theirs) <= place(failed)))
}

/// Everything that a result depends on, as far as orc can know.
fn key(subject: &Subject) -> Result<String> {
    let repo = subject.target.repo;
    let mut digest = Sha256::new();
    digest.update(serde_json::json!([repo.settings.setup, repo.settings.checks]).to_string());
    for (repo, commit) in [(repo, subject.commit)].into_iter().chain(subject.needs.iter().map(|(repo, at)| (*repo, at)))
    {
        digest.update(format!("{}\0{}\0", repo.name, repo.git.tree_of(commit)?));
        digest.update(repo.included_digest()?);
    }
    Ok(hex::encode(digest.finalize()))
}

fn run_all(ws: &Workspace, subject: &Subject, watch: Watch) -> Result<Vec<CheckResult>> {
    let Subject { target: Target { repo, base: base_name, .. }, commit, base, needs } = subject;
    if repo.settings.checks.is_empty() {
        return Ok(Vec::new());
    }
    let slot = Slot::take(ws, &repo.name, Purpose::Check, None)?;
    let branch = &Branch::new("orc/candidate");
    let listing = slot.lay(&Layout { repo, commit, branch, base: (base_name, base), extra: None, needs })?;
    if let Some(failed) = set_up(ws, &slot, repo, &listing, watch)? {
        return Ok(vec![failed]);
    }
    let mut results: Vec<CheckResult> = Vec::new();
    for check in &repo.settings.checks {
        if results.iter().all(|result| result.passed) {
            results.push(untouched(execute(ws, &slot, repo, check, watch)?, &slot, repo)?);
        }
    }
    Ok(results)
}

/// A check that rewrites tracked files, as a formatter does, has passed some other tree than the one that would land.
fn untouched(result: CheckResult, slot: &Slot, repo: &Repo) -> Result<CheckResult> {
    let mut modified = if result.passed { slot.modified(repo)? } else { Vec::new() };
    modified.retain(|path| !repo.settings.volatile.matches(path));
    if modified.is_empty() {
        return Ok(result);
    }
    let end = format!("it changed {}", orc_model::suggest::quoted(modified.iter().take(10).map(|path| path.display())));
    let output = "A check must leave tracked files as they are. Run it, and keep what it writes. Files that it rewrites \
                  on every run belong under `volatile` in orc.toml.";
    Ok(CheckResult { passed: false, end, output: output.into(), ..result })
}

/// Runs the repo's `setup` if the tree is owed it, and gives the result if that failed.
pub fn set_up(
    ws: &Workspace,
    slot: &Slot,
    repo: &Repo,
    listing: &Listing,
    watch: Watch,
) -> Result<Option<CheckResult>> {
    let Some(setup) = slot.setup_owed(repo, listing)? else { return Ok(None) };
    let result = execute(ws, slot, repo, setup.command, watch)?;
    if result.passed { setup.done().map(|()| None) } else { Ok(Some(result)) }
}

fn execute(ws: &Workspace, slot: &Slot, repo: &Repo, command: &CommandLine, watch: Watch) -> Result<CheckResult> {
    let path = Workspace::log_path(format!("check-{}", ulid::Ulid::generate()));
    let mut log = Log::create(&ws.store.dir().join(&path), watch)?;
    watch.output(&command.to_string());
    let (program, timeout, start) =
        (slot.program(repo, command.argv(&[]), Access::Write)?, ws.config.run.timeout, Instant::now());
    let job = Job { cancel: Some(watch.cancel), busy: Some(slot.busy()), ..Job::new(program, timeout.0) };
    let end = job.run(ws.host(), |_, bytes| {
        log.push(bytes);
        ControlFlow::Continue(())
    })?;
    let (passed, output) = (end == End::Exited(0), log.last(EXCERPT));
    log.finish()?;
    let end = match end {
        End::Exited(code) => format!("exit code {code}"),
        End::Cancelled => return Err(Error::interrupted()),
        _ => format!("no result within {timeout}"),
    };
    let (command, seconds) = (command.to_string(), start.elapsed().as_secs_f64());
    Ok(CheckResult { command, passed, end, seconds, output: if passed { String::new() } else { output }, log: path })
}

impl CheckResult {
    /// The failure in a sentence that ends with `place`, followed by the end of its output.
    pub(crate) fn describe(&self, place: &str) -> String {
        format!("`{}` failed{place} ({})\n{}", self.command, self.end, self.output).trim_end().to_owned()
    }
}
