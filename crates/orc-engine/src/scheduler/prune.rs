//! Deletes the logs and the refs of work that landed long ago, so that a run can stay up for weeks.
//!
//! Nothing of a task or a flow that has not landed is deleted. The bounds are in
//! [`orc_model::retention`].

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use orc_exec::machine::log_path;
use orc_model::error::Result;
use orc_model::retention::{MAX_AGE, MAX_LOG_BYTES, MIN_AGE, count_over_limit};
use orc_store::{LandedSaved, Store};
use orc_sys::files;
use orc_sys::progress::Watch;

use crate::workspace::Workspace;

const INTERVAL: Duration = Duration::from_secs(3600);

/// Prunes when a run starts, and then at intervals.
pub(super) struct Pruner<'a> {
    /// The workspace with which the run started.
    first: &'a Workspace,
    last_pruned: Option<Instant>,
    /// Whether this process's old objects are to be released, which waits until the run is idle.
    owes_release: bool,
}

impl<'a> Pruner<'a> {
    pub fn new(first: &'a Workspace) -> Self {
        Self {
            first,
            last_pruned: None,
            owes_release: false,
        }
    }

    /// Prunes if that is due, and returns how long it is until the next time. A failure costs only
    /// disk space, so it is reported and the run goes on.
    pub fn prune_if_due(&mut self, ws: &Workspace, is_idle: bool, watch: Watch) -> Duration {
        let mut results = Vec::new();
        if self.time_left().is_zero() {
            self.owes_release = self.last_pruned.is_some();
            self.last_pruned = Some(Instant::now());
            results.push(prune_logs(&ws.store));
            results.push(prune_saved_work(ws, watch));
        }
        if self.owes_release && is_idle {
            self.owes_release = false;
            for repo in self.first.with_successors().flat_map(Workspace::repos) {
                results.push(repo.git.release_objects_older_than(MIN_AGE));
            }
        }
        for error in results.into_iter().filter_map(Result::err) {
            watch.notice(&format!("cannot prune old logs and refs: {error}"));
        }
        self.time_left()
    }

    fn time_left(&self) -> Duration {
        match self.last_pruned {
            Some(last) => INTERVAL.saturating_sub(last.elapsed()),
            None => Duration::ZERO,
        }
    }
}

/// Returns the time `age` ago, in the form that the store holds.
fn cutoff(age: Duration) -> String {
    format!("{:.3}", jiff::Timestamp::now() - age)
}

/// Deletes the saved work of tasks that landed long ago.
///
/// It stays if the base lacks the task's commit, as after a reset or a squash. It may then be the
/// only copy of the change, which `orc diff` and `orc task revert` need too.
fn prune_saved_work(ws: &Workspace, watch: Watch) -> Result<()> {
    let cutoff = cutoff(MAX_AGE);
    let old = ws
        .store
        .read(|db| db.saved_of_tasks_landed_before(&cutoff))?;
    for LandedSaved {
        saved,
        commit,
        base,
    } in old
    {
        if watch.cancel.is_cancelled() {
            break;
        }
        // The repo may have left the workspace.
        if let Ok(repo) = ws.repo(&saved.repo)
            && let Some(tip) = repo.tip(&base)?
            && repo.has_in_history(&tip, &commit)?
        {
            ws.forget_saved(&saved)?;
        }
    }
    Ok(())
}

/// Deletes the logs that are too old, with the results of checks that nothing refers to, and then
/// the oldest logs until the rest are within their limit.
fn prune_logs(store: &Store) -> Result<()> {
    let mut logs = files::children(&store.dir().join("logs"));
    logs.retain(|log| files::is_older_than(log, MIN_AGE));
    if logs.iter().any(|log| files::is_older_than(log, MAX_AGE)) {
        for log in unused_logs(store, &logs, MAX_AGE)? {
            files::remove(&log)?;
        }
        prune_qa_evidence(store)?;
        store.write(|db| db.forget_unused_check_runs(&cutoff(MAX_AGE)))?;
    }

    if logs.iter().map(|log| size(log)).sum::<u64>() <= MAX_LOG_BYTES {
        return Ok(());
    }
    let mut unused = unused_logs(store, &logs, MIN_AGE)?;
    unused.sort_by_cached_key(|log| log.metadata().and_then(|file| file.modified()).ok());
    let sizes: Vec<u64> = unused.iter().map(|log| size(log)).collect();
    for log in &unused[..count_over_limit(&sizes, MAX_LOG_BYTES)] {
        files::remove(log)?;
    }
    Ok(())
}

fn size(log: &Path) -> u64 {
    log.symlink_metadata().map_or(0, |file| file.len())
}

/// Returns those of `logs` that are older than `age`, and that belong either to work which landed
/// that long ago, or to a check on no work, such as one of the target alone.
fn unused_logs(store: &Store, logs: &[PathBuf], age: Duration) -> Result<Vec<PathBuf>> {
    let cutoff = cutoff(age);
    let (attempts, checks_in_use, messages) = store.read(|db| {
        Ok((
            db.attempts_of_tasks_landed_before(&cutoff)?,
            db.check_logs_in_use(&cutoff)?,
            db.attention_messages()?.join("\n"),
        ))
    })?;
    let dir = store.dir();
    let of_landed: HashSet<_> = attempts.iter().map(|id| dir.join(log_path(id))).collect();
    let in_use: HashSet<_> = checks_in_use.iter().map(|log| dir.join(log)).collect();

    let mut unused = Vec::new();
    for log in logs {
        let name = files::file_name(log);
        let is_unused_check =
            name.starts_with("check-") && !in_use.contains(log) && !messages.contains(&name);
        if (is_unused_check || of_landed.contains(log)) && files::is_older_than(log, age) {
            unused.push(log.clone());
        }
    }
    Ok(unused)
}

/// Deletes what QA has left in the store's folder for flows that landed long ago. Their RFCs and
/// diagnoses stay.
fn prune_qa_evidence(store: &Store) -> Result<()> {
    let logs = store.dir().join("logs");
    for flow in store.read(|db| db.flows_landed_before(&cutoff(MAX_AGE)))? {
        let archive = logs.join(flow.as_str());
        let mut folders = vec![logs.join(format!("{flow}-walk")), archive.join("qa")];
        for repo in files::children(&archive.join("repos")) {
            folders.push(repo.join("qa"));
        }
        for folder in folders {
            if files::is_older_than(&folder, MAX_AGE) {
                files::remove(&folder)?;
            }
        }
    }
    Ok(())
}
