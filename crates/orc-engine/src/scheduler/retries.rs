//! Gives held tasks another try once their cause may be over, and says when to poll for that.
//!
//! Every run tries such a task once. After that it takes a change: a landing, an edit of the
//! configuration, or what a poll finds under `--watch`.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use orc_model::error::Result;
use orc_model::names::{RepoName, TaskId};
use orc_model::records::{Scope, Task};
use orc_model::schedule::WhenIdle;
use orc_model::task::{Change, Reason};
use orc_store::Db;
use orc_sys::retry::Backoff;

use super::causes::{self, Changes, Poll, Tips};
use crate::workspace::Workspace;

/// The pauses between polls start here, and double up to the limits below.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_LOCAL_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_FETCH_PAUSE: Duration = Duration::from_secs(60);

/// Says when something is due again, after ever longer pauses.
struct Timer {
    pauses: Backoff,
    due: Instant,
}

impl Timer {
    fn new(longest_pause: Duration) -> Self {
        Self {
            pauses: Backoff::new(FIRST_PAUSE, 2.0, longest_pause),
            due: Instant::now() + FIRST_PAUSE,
        }
    }

    fn time_left(&self) -> Duration {
        self.due.saturating_duration_since(Instant::now())
    }

    fn start_next_pause(&mut self) {
        self.due = Instant::now() + self.pauses.next_pause();
    }
}

/// The timers of a run that has tasks to poll for.
struct Polling {
    local: Timer,
    fetch: Timer,
}

pub(super) struct Retries {
    when_idle: WhenIdle,
    /// The tasks that have been tried on the present targets, with the tips that those had. The
    /// tips are read only under `--watch`.
    tried: HashMap<TaskId, Tips>,
    /// The tasks whose remotes have answered. `None` stands for all, as at the start of a run.
    reachable: Option<Vec<TaskId>>,
    /// The repos whose gate has met the user's checkout as it is now.
    tried_checkouts: HashSet<RepoName>,
    /// The tasks that have been polled for. Only a new one makes the pauses short again.
    polled: HashSet<TaskId>,
    polling: Option<Polling>,
    has_held_tasks: bool,
}

impl Retries {
    pub fn new(when_idle: WhenIdle) -> Self {
        Self {
            when_idle,
            tried: HashMap::new(),
            reachable: None,
            tried_checkouts: HashSet::new(),
            polled: HashSet::new(),
            polling: None,
            has_held_tasks: false,
        }
    }

    /// Records that `task` is about to be tried. The tips are read first, so that a fix which
    /// arrives during its checks is not missed.
    pub fn note_try(&mut self, ws: &Workspace, task: &Task) {
        let tips = match self.when_idle {
            WhenIdle::Watch => causes::tips(ws, task),
            WhenIdle::Exit => Tips::new(),
        };
        self.tried.insert(task.id.clone(), tips);
    }

    /// Records that every target may pass now, as after a landing.
    pub fn note_new_targets(&mut self) {
        self.tried.clear();
    }

    pub fn note_gate_ended(&mut self, repo: &RepoName) {
        self.tried_checkouts.insert(repo.clone());
    }

    pub fn note_changes(&mut self, changes: Changes) {
        for id in &changes.moved_targets {
            self.tried.remove(id);
        }
        self.reachable = Some(changes.reachable_remotes);
        self.tried_checkouts = &self.tried_checkouts - &changes.changed_checkouts;
        if let Some(polling) = &mut self.polling {
            polling.local.start_next_pause();
        }
    }

    /// Tells whether the gate should take up the tasks that wait for the checkout of `repo`.
    pub fn may_try_checkout(&self, repo: &RepoName) -> bool {
        !self.tried_checkouts.contains(repo)
    }

    /// Releases the held tasks that are worth another try. Their work is kept, so one that was
    /// finished needs no worker.
    pub fn release_tasks(&mut self, ws: &Workspace, scope: &Scope) -> Result<()> {
        let reachable = self.reachable.replace(Vec::new());
        let tasks_to_release = |db: &Db| {
            let mut chosen = Vec::new();
            for id in held_for_target(db, scope)? {
                if !self.tried.contains_key(&id) {
                    chosen.push((id, "the target may have been fixed"));
                }
            }
            for id in db.held_for_fetch(scope)? {
                if reachable.as_ref().is_none_or(|ids| ids.contains(&id)) {
                    chosen.push((id, "the remote may be reachable again"));
                }
            }
            Ok(chosen)
        };
        // Most rounds have none, and need not take the store's write lock.
        if ws.store.read(tasks_to_release)?.is_empty() {
            return Ok(());
        }
        let released = ws.store.write(|db| {
            let mut released = Vec::new();
            for (id, why) in tasks_to_release(db)? {
                released.push(db.change(&id, &Change::Release, why)?);
            }
            Ok(released)
        })?;
        // Another process may be the one that leases them.
        for task in &released {
            self.note_try(ws, task);
        }
        Ok(())
    }

    /// Returns the poll that is due now, if one is. Call it only while no poll is running.
    pub fn due_poll(&mut self, ws: &Workspace, scope: &Scope) -> Result<Option<Poll>> {
        if self.when_idle == WhenIdle::Exit {
            return Ok(None);
        }
        let [for_target, for_remote, for_checkout] = ws.store.read(|db| {
            Ok([
                held_for_target(db, scope)?,
                db.held_for_fetch(scope)?,
                db.held_for(Reason::Checkout, scope)?,
            ])
        })?;
        self.has_held_tasks = false;
        for id in for_target.iter().chain(&for_remote).chain(&for_checkout) {
            self.has_held_tasks = true;
            if self.polled.insert(id.clone()) {
                self.polling = None;
            }
        }
        if !self.has_held_tasks {
            return Ok(None);
        }
        let polling = self.polling.get_or_insert_with(|| Polling {
            local: Timer::new(LONGEST_LOCAL_PAUSE),
            fetch: Timer::new(LONGEST_FETCH_PAUSE),
        });
        if !polling.local.time_left().is_zero() {
            return Ok(None);
        }
        let fetches = polling.fetch.time_left().is_zero();
        if fetches {
            polling.fetch.start_next_pause();
        }
        let read = |ids: &[TaskId]| -> Result<Vec<Task>> {
            ws.store
                .read(|db| ids.iter().map(|id| db.task(id)).collect())
        };
        let with_tips = |task: Task| {
            let tips = self.tried.get(&task.id).cloned().unwrap_or_default();
            (task, tips)
        };
        Ok(Some(Poll {
            for_target: read(&for_target)?.into_iter().map(with_tips).collect(),
            for_remote: read(&for_remote)?,
            for_checkout: read(&for_checkout)?,
            fetches,
        }))
    }

    /// Returns how long it is until the next poll, or `None` if none lies ahead.
    pub fn poll_due_in(&self) -> Option<Duration> {
        let polling = self.polling.as_ref()?;
        // A poll that is overdue is running, or cannot start, and must not make the loop spin.
        self.has_held_tasks
            .then(|| polling.local.time_left().max(FIRST_PAUSE))
    }
}

/// Returns the tasks that wait for a failing target, or for a failed proof of its checks.
fn held_for_target(db: &Db, scope: &Scope) -> Result<Vec<TaskId>> {
    let mut held = db.held_for(Reason::Target, scope)?;
    held.extend(db.held_for_proof(scope)?);
    Ok(held)
}
