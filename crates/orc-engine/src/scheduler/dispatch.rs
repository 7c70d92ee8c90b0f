//! The loop of a run. It hands ready tasks to workers and queued ones to the gate, and sleeps until something happens.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use orc_exec::agent::Agent;
use orc_model::agent::Failure;
use orc_model::config::{Autonomy, Period};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{RepoName, TaskId};
use orc_model::outcome::TaskOutcome;
use orc_model::records::{Scope, Step, Task};
use orc_model::task::{Change, Reason, Status};
use orc_model::task_kind::TaskKind;
use orc_store::{Db, Lease, Presence};
use orc_sys::progress::Watch;

use super::options::Options;
use super::settle::{self, WhenApproved};
use super::steps;
use super::threads::{Ended, Threads};
use crate::agents::backoff::Backoff;
use crate::agents::budget::Budget;
use crate::workspace::Workspace;
use crate::{recovery, runners, views};

/// Nothing announces that the user has committed the edit that was in a landing's way, so `--watch` looks again.
const CHECKOUT_RETRY: Duration = Duration::from_secs(5);

/// Nothing announces that an invalid configuration has been fixed either.
const CONFIG_RETRY: Duration = Duration::from_secs(1);

/// The views of a large flow take a while to write, so changes that come close together share one writing.
const VIEWS_INTERVAL: Duration = Duration::from_secs(1);

/// The open files that one worker needs, with room to spare. Up to 50 workers fit the usual limit.
const FILES_PER_WORKER: u64 = 20;

struct Scheduler<'scope, 'env> {
    ws: &'env Workspace,
    scope: &'env Scope,
    options: &'env Options,
    watch: Watch<'env>,
    presence: &'env Presence,
    threads: Threads<'scope, 'env>,
    /// When the gate last finished with each repo.
    last_gate_turn: HashMap<RepoName, Instant>,
    /// The tasks that have been leased since anything last landed, and so have seen the present targets.
    up_to_date: HashSet<TaskId>,
    views_written: Option<Instant>,
    backoff: Backoff,
    /// What the user was last told is wrong with the configuration on disk.
    config_fault: Option<String>,
    /// Why no more workers start. What is under way is finished.
    stopped: Option<Error>,
    /// Why everything stops at once.
    fatal: Option<Error>,
}

enum Next {
    /// Ends the run, once its own threads have ended.
    Finish,
    /// Sleeps until the store changes, or at most for this long.
    Wait(Option<Duration>),
}

/// Works until nothing more can happen in `scope` without a person. Returns the reason if the agents could not go on.
pub fn work_through(
    ws: &Workspace,
    scope: &Scope,
    options: &Options,
    watch: Watch,
) -> Result<Option<Error>> {
    orc_sys::process::allow_open_files(FILES_PER_WORKER * options.workers(ws) as u64);
    let presence = ws.presence()?;
    std::thread::scope(|threads| {
        let scheduler = Scheduler {
            ws,
            scope,
            options,
            watch,
            presence,
            threads: Threads::new(threads, presence, watch.observer),
            last_gate_turn: HashMap::new(),
            up_to_date: HashSet::new(),
            views_written: None,
            backoff: Backoff::new(ws.config.run.backoff.0),
            config_fault: None,
            stopped: None,
            fatal: None,
        };
        scheduler.run()
    })
}

impl<'env> Scheduler<'_, 'env> {
    fn run(mut self) -> Result<Option<Error>> {
        loop {
            while let Some(ended) = self.threads.next_ended() {
                self.collect(ended);
            }
            let is_stopping = self.watch.cancel.is_cancelled() || self.fatal.is_some();
            let mut next = Next::Finish;
            if !is_stopping {
                match self.dispatch() {
                    Ok(wanted) => next = wanted,
                    Err(error) => self.fatal = Some(error),
                }
            }
            if is_stopping || self.fatal.is_some() {
                self.threads.cancel_all();
            }
            if !is_stopping && self.threads.are_idle() {
                self.trim_pool();
            }
            let views_due = self.refresh_views();
            // A cancellation that has fired would end every wait at once.
            let cancel = if is_stopping {
                None
            } else {
                Some(self.watch.cancel)
            };
            match next {
                Next::Finish if self.threads.are_idle() => break,
                Next::Finish => self.presence.wait(cancel, views_due),
                Next::Wait(limit) => self
                    .presence
                    .wait(cancel, [limit, views_due].into_iter().flatten().min()),
            }
        }
        match self.fatal {
            Some(error) => Err(error),
            None => Ok(self.stopped),
        }
    }

    fn collect(&mut self, ended: Ended) {
        if let Ended::Gate(repo, _) = &ended {
            self.last_gate_turn.insert(repo.clone(), Instant::now());
        }
        match ended {
            Ended::Gate(_, Ok(0)) => {}
            Ended::Gate(_, Ok(_)) => self.up_to_date.clear(),
            Ended::Worker(_, Ok(None)) => self.backoff.reset(self.ws.config.run.backoff.0),
            Ended::Worker(_, Ok(Some(failure))) => self.back_off(&failure),
            Ended::Gate(_, Err(error)) | Ended::Worker(_, Err(error)) => {
                // After either of these the next round sees what has happened, and acts on that.
                if !matches!(error.code, Code::Interrupted | Code::ConfigChanged) {
                    self.fatal.get_or_insert(error);
                }
            }
        }
    }

    fn back_off(&mut self, failure: &Failure) {
        match self.backoff.after_failure(failure) {
            Ok(Some(pause)) => self
                .watch
                .notice(&format!("{failure}; trying again in {}", Period(pause))),
            Ok(None) => {}
            Err(reason) => _ = self.stopped.get_or_insert(reason),
        }
    }

    /// A slot that cannot be removed costs disk space but no work, so a failure is ignored.
    fn trim_pool(&self) {
        if let Ok(machine) = self.ws.machine() {
            let _ = orc_exec::tree::trim(machine, orc_exec::tree::TrimOptions::default());
        }
    }

    /// Writes the views, or returns how long to put that off. A failure is reported when the command ends.
    fn refresh_views(&mut self) -> Option<Duration> {
        let time_left = self
            .views_written
            .and_then(|last| VIEWS_INTERVAL.checked_sub(last.elapsed()));
        if time_left.is_none() && views::are_stale(self.ws) {
            let _ = views::refresh(self.ws);
            self.views_written = Some(Instant::now());
        }
        time_left
    }

    /// Starts whatever can start now, and returns what the loop does next.
    fn dispatch(&mut self) -> Result<Next> {
        recovery::recover(self.ws)?;
        self.stop_workers_without_lease()?;
        match self.options.usable_config(self.ws) {
            Ok(current) => self.adopt_config(current)?,
            Err(fault) => return Ok(self.wait_for_config(fault)),
        }
        self.release_tasks_held_for_target()?;

        let (store, scope) = (&self.ws.store, self.scope);
        // This is read first, so that a task which a peer finishes afterwards is seen below, or else waited for.
        let was_being_run = store.read(|db| db.is_being_run(scope))?;
        let waits_for_checkout = self.start_gates()?;
        let has_ready_task = !store.read(|db| db.ready(scope, Some(1)))?.is_empty();
        if self.stopped.is_none() && has_ready_task {
            self.stopped = Budget::of(self.ws)?.exhausted();
        }
        if self.stopped.is_some() {
            return Ok(Next::Finish);
        }
        if has_ready_task {
            if let Some(pause) = self.backoff.time_left() {
                return Ok(Next::Wait(Some(pause)));
            }
            self.start_workers()?;
        }

        if self.options.keep_watching {
            return Ok(Next::Wait(waits_for_checkout.then_some(CHECKOUT_RETRY)));
        }
        if was_being_run || store.read(|db| db.is_being_run(scope))? {
            return Ok(Next::Wait(None));
        }
        Ok(Next::Finish)
    }

    /// A lease is lost when a person closes or changes the task.
    fn stop_workers_without_lease(&self) -> Result<()> {
        for worker in self.threads.workers.values() {
            if !self.ws.store.read(|db| db.holds(&worker.lease))? {
                worker.cancel.cancel();
            }
        }
        Ok(())
    }

    /// Makes `current` the workspace of every worker and every landing that starts from now on.
    fn adopt_config(&mut self, current: &'env Workspace) -> Result<()> {
        let was_unusable = self.config_fault.take().is_some();
        let has_changed = !std::ptr::eq(self.ws, current);
        if was_unusable || has_changed {
            self.watch
                .notice("the configuration has changed; orc now follows the new settings");
        }
        let autonomy = self.options.autonomy(current);
        if autonomy < self.options.autonomy(self.ws) {
            self.hold_queued_tasks(autonomy)?;
        }
        if has_changed {
            // New checks may pass on a target where the old ones failed.
            self.up_to_date.clear();
            self.ws = current;
        }
        Ok(())
    }

    /// Takes back the decisions that orc made at a higher autonomy level, and that the gate has not acted on yet.
    fn hold_queued_tasks(&self, autonomy: Autonomy) -> Result<()> {
        self.ws.store.write(|db| {
            for task in db.tasks_in(Status::Queued, self.scope)? {
                let Some(id) = &task.patch_set else { continue };
                let by_person = db.shipped(id)?.is_some_and(|shipped| shipped.by_person());
                if !by_person && !db.is_landing(id)? {
                    let outcome = TaskOutcome::needs_decision(
                        id,
                        &format!("the autonomy level is now {autonomy}"),
                    );
                    settle::apply(db, &self.ws.config, &task.id, &outcome, WhenApproved::Queue)?;
                }
            }
            Ok(())
        })
    }

    /// Starts nothing while the configuration cannot be used. Workers that are running finish, and their work is kept.
    fn wait_for_config(&mut self, fault: Error) -> Next {
        if !self.options.keep_watching && self.threads.are_idle() {
            self.stopped.get_or_insert(fault);
            return Next::Finish;
        }
        let explanation = fault.in_full();
        if self.config_fault.as_ref() != Some(&explanation) {
            self.watch.notice(&format!(
                "nothing starts or lands until this is fixed: {explanation}"
            ));
            self.config_fault = Some(explanation);
        }
        Next::Wait(Some(CONFIG_RETRY))
    }

    /// Gives the tasks that were held for a failing target another look, whenever that target may have changed.
    fn release_tasks_held_for_target(&self) -> Result<()> {
        let due = |db: &Db| {
            let mut held = db.held_for(Reason::Target, self.scope)?;
            held.retain(|id| !self.up_to_date.contains(id));
            Ok(held)
        };
        // Most rounds have none, and need not take the store's write lock.
        if self.ws.store.read(due)?.is_empty() {
            return Ok(());
        }
        self.ws.store.write(|db| {
            for id in due(db)? {
                db.change(&id, &Change::Release, "the target may have been fixed")?;
            }
            Ok(())
        })
    }

    /// Starts the gate in each repo that has queued tasks. Returns whether a landing waits for the user's checkout.
    fn start_gates(&mut self) -> Result<bool> {
        let (ws, scope) = (self.ws, self.scope);
        let queued = ws.store.read(|db| db.tasks_in(Status::Queued, scope))?;
        for task in &queued {
            let Some(name) = &task.repo else { continue };
            let is_due = task.state.attention.is_none() || self.may_try_checkout_again(name);
            if is_due && !self.threads.gates.contains_key(name) {
                let repo = ws.repo(name)?;
                self.threads.start_gate(name, move |watch| {
                    steps::land_queued(ws, repo, scope, watch)
                })?;
            }
        }
        Ok(queued.iter().any(|task| task.state.attention.is_some()))
    }

    fn may_try_checkout_again(&self, repo: &RepoName) -> bool {
        match self.last_gate_turn.get(repo) {
            None => true,
            Some(last) => self.options.keep_watching && last.elapsed() >= CHECKOUT_RETRY,
        }
    }

    fn start_workers(&mut self) -> Result<()> {
        let ws = self.ws;
        let autonomy = self.options.autonomy(ws);
        while self.threads.workers.len() < self.options.workers(ws) {
            let Some((lease, agent)) = self.lease_next_task()? else {
                break;
            };
            self.up_to_date.insert(lease.task.id.clone());
            self.threads.start_worker(lease, move |lease, watch| {
                steps::work_on(ws, lease, &agent, autonomy, watch)
            })?;
        }
        Ok(())
    }

    fn lease_next_task(&self) -> Result<Option<(Lease, Agent)>> {
        // With nothing ready, there is no need for the store's write lock.
        if self.ws.store.read(|db| self.next_task(db))?.is_none() {
            return Ok(None);
        }
        self.ws.store.write(|db| {
            let Some(task) = self.next_task(db)? else {
                return Ok(None);
            };
            let agent = self.agent_for(db, &task)?;
            Ok(Some((db.lease(&task.id, &self.presence.owner)?, agent)))
        })
    }

    /// A task that has just been sent back is ready before its last thread has been collected, and is passed over.
    fn next_task(&self, db: &Db) -> Result<Option<Task>> {
        let busy = &self.threads.workers;
        let ready = db.ready(self.scope, Some(busy.len() as u32 + 1))?;
        Ok(ready.into_iter().find(|task| !busy.contains_key(&task.id)))
    }

    fn agent_for(&self, db: &Db, task: &Task) -> Result<Agent> {
        if let TaskKind::Exec(command) = &task.kind {
            return Ok(Agent::shell(command));
        }
        let ws = self.ws;
        let chosen = task.agent.as_deref().or(self.options.agent.as_deref());
        let name = chosen.unwrap_or(ws.config.agent_for(task.kind.role()));
        let starts_here = task.next_step != Step::Check && runners::runs_here(ws, db, task)?;
        if starts_here {
            Agent::installed(&ws.config, ws.host(), ws.root(), name)
        } else {
            Agent::named(&ws.config, name)
        }
    }
}
