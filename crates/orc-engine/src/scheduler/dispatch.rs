//! The loop of a run. It hands ready tasks to workers and queued ones to the gate, and sleeps until
//! something happens.
//!
//! This file gathers the facts and acts. The rules are in [`orc_model::schedule`].

use std::collections::HashSet;
use std::time::{Duration, Instant};

use orc_model::error::{Error, Result};
use orc_model::names::TaskId;
use orc_model::records::Scope;
use orc_model::schedule::{self, Next, Outstanding};
use orc_model::task::Status;
use orc_store::Presence;
use orc_sys::progress::Watch;

use super::denied::{Release, release_denied};
use super::notify::IdleNotices;
use super::options::Options;
use super::pick::Picker;
use super::prune::Pruner;
use super::retries::Retries;
use super::threads::{Ended, Threads};
use super::{holds, steps};
use crate::agents::availability::Availability;
use crate::agents::budget::Budget;
use crate::report::runs;
use crate::workspace::Workspace;
use crate::{recovery, views};

struct Scheduler<'scope, 'env> {
    ws: &'env Workspace,
    scope: &'env Scope,
    options: &'env Options,
    watch: Watch<'env>,
    presence: &'env Presence,
    threads: Threads<'scope, 'env>,
    retries: Retries,
    /// Whether the tasks that wait for a denial have been looked at under the present configuration.
    has_released_denied: bool,
    views_written: Option<Instant>,
    availability: &'env Availability,
    picker: Picker<'env>,
    /// What the user was last told is wrong with the configuration on disk.
    config_fault: Option<String>,
    /// Why no more workers start. What is under way is finished.
    stopped: Option<Error>,
    /// Why everything stops at once.
    fatal: Option<Error>,
}

/// Works until nothing more can happen in `scope` without a person. Returns the reason if the
/// agents could not go on.
pub fn work_through(
    ws: &Workspace,
    scope: &Scope,
    options: &Options,
    watch: Watch,
) -> Result<Option<Error>> {
    orc_sys::process::raise_open_files_limit();
    let presence = ws.presence()?;
    let availability = &Availability::default();
    std::thread::scope(|threads| {
        let scheduler = Scheduler {
            ws,
            scope,
            options,
            watch,
            presence,
            threads: Threads::new(threads, presence, watch.observer),
            retries: Retries::new(options.when_idle()),
            has_released_denied: false,
            views_written: None,
            availability,
            picker: Picker::new(scope, options, availability, watch),
            config_fault: None,
            stopped: None,
            fatal: None,
        };
        scheduler.run()
    })
}

impl<'env> Scheduler<'_, 'env> {
    /// Collects the threads that have ended, starts what can start, and sleeps, until nothing is
    /// left to do. After Ctrl-C or a fatal error, it cancels its threads and waits for them.
    /// Returns the reason if the agents could not go on.
    fn run(mut self) -> Result<Option<Error>> {
        let mut idle_notices = IdleNotices::from_now(self.ws)?;
        let mut pruner = Pruner::new(self.ws);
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
            let prune_due_in = if is_stopping {
                None
            } else {
                Some(pruner.prune_if_due(self.ws, self.threads.are_idle(), self.watch))
            };
            let views_due_in = self.refresh_views();
            if next == Next::Finish && self.threads.are_idle() {
                break;
            }
            if self.options.keep_watching && self.threads.are_idle() {
                idle_notices.send_if_due(self.ws, self.scope, self.watch);
            }
            // A cancellation that has fired would end every wait at once.
            let cancel = if is_stopping {
                None
            } else {
                Some(self.watch.cancel)
            };
            let due_in = [views_due_in, prune_due_in, self.retries.poll_due_in()];
            let limit = schedule::sleep_limit(next, due_in.into_iter().flatten().min());
            self.presence.wait(cancel, limit);
        }
        match self.fatal {
            Some(error) => Err(error),
            None => Ok(self.stopped.or(self.picker.into_stop_reason())),
        }
    }

    /// Takes note of how a thread has ended. The thread has settled its tasks itself.
    fn collect(&mut self, ended: Ended) {
        if let Ended::Gate(repo, _) = &ended {
            self.retries.note_gate_ended(repo);
        }
        match ended {
            Ended::Gate(_, Ok(0)) | Ended::Worker(_, Ok(())) => {}
            Ended::Gate(_, Ok(_)) => self.retries.note_new_targets(),
            Ended::Poll(Ok(changes)) => self.retries.note_changes(changes),
            Ended::Gate(_, Err(error)) | Ended::Worker(_, Err(error)) | Ended::Poll(Err(error)) => {
                if schedule::is_fatal(error.code) {
                    self.fatal.get_or_insert(error);
                }
            }
        }
    }

    /// Trims the pool to its size limit. A slot that cannot be removed costs disk space but no
    /// work, so a failure is ignored.
    fn trim_pool(&self) {
        if let Ok(machine) = self.ws.machine() {
            let _ = orc_exec::tree::trim(machine, orc_exec::tree::TrimOptions::default());
        }
    }

    /// Writes the views, or returns how long to put that off. A failure is reported when the
    /// command ends.
    fn refresh_views(&mut self) -> Option<Duration> {
        let time_left = schedule::views_due_in(self.views_written.map(|last| last.elapsed()));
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
        let (store, scope) = (&self.ws.store, self.scope);
        self.retries.release_tasks(self.ws, scope)?;
        self.start_poll()?;
        if !self.has_released_denied {
            release_denied(self.ws, scope, Release::AllowedOrFree)?;
            self.has_released_denied = true;
        }

        self.picker.begin_round();
        // Another run, which may lack the agent, would hold a task again that this one left ready.
        if self.stopped.is_none() && self.has_free_worker() {
            self.picker.release_held_tasks(self.ws)?;
        }

        // This is read first, so that a task which a peer finishes afterwards is seen below, or
        // else waited for.
        let was_being_run = store.read(|db| db.is_being_run(scope))?;
        let waits_for_turn = || store.read(|db| Ok(!db.waiting_for_turn(scope)?.is_empty()));
        let waited_for_turn = waits_for_turn()?;
        self.start_gates()?;
        let has_ready_task = !store.read(|db| db.ready(scope, Some(1)))?.is_empty();
        if self.stopped.is_none() && has_ready_task {
            self.stopped = Budget::of(self.ws)?.exhausted();
        }
        if self.stopped.is_some() {
            return Ok(Next::Finish);
        }
        if has_ready_task {
            self.start_workers()?;
        }
        runs::record_pause(self.ws, self.picker.wait())?;
        if let Some(wait) = self.picker.wait()
            && self.threads.workers.is_empty()
        {
            self.availability.announce_sleep(wait, self.watch);
        }
        if let Some(next) = self.picker.early_end() {
            return Ok(next);
        }
        let outstanding = Outstanding {
            has_leased_task: was_being_run || store.read(|db| db.is_being_run(scope))?,
            waits_for_turn: waited_for_turn || waits_for_turn()?,
        };
        Ok(schedule::after_round(self.options.when_idle(), outstanding))
    }

    /// Cancels each worker that has lost its lease, which happens when a person closes or changes
    /// the task.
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
        let autonomy = self.options.autonomy(&current.config);
        if autonomy < self.options.autonomy(&self.ws.config) {
            holds::hold_tasks_queued_by_orc(self.ws, self.scope, autonomy)?;
        }
        if has_changed {
            // New checks may pass on a target where the old ones failed.
            self.retries.note_new_targets();
            self.has_released_denied = false;
            self.availability.forget_all();
            self.ws = current;
        }
        Ok(())
    }

    /// Starts nothing while the configuration cannot be used. Workers that are running finish, and
    /// their work is kept.
    fn wait_for_config(&mut self, fault: Error) -> Next {
        let has_threads = !self.threads.are_idle();
        let next = schedule::after_unusable_config(self.options.when_idle(), has_threads);
        if next == Next::Finish {
            self.stopped.get_or_insert(fault);
            return next;
        }
        let explanation = fault.in_full();
        if self.config_fault.as_ref() != Some(&explanation) {
            self.watch.notice(&format!(
                "nothing starts or lands until this is fixed: {explanation}"
            ));
            self.config_fault = Some(explanation);
        }
        next
    }

    /// Starts to look whether held tasks can go on, if that is due.
    fn start_poll(&mut self) -> Result<()> {
        let ws = self.ws;
        if self.threads.poll.is_none()
            && let Some(poll) = self.retries.due_poll(ws, self.scope)?
        {
            self.threads
                .start_poll(move |watch| poll.run(ws, watch.cancel))?;
        }
        Ok(())
    }

    /// Starts the gate in each repo that has a queued task which may land now.
    fn start_gates(&mut self) -> Result<()> {
        let (ws, scope) = (self.ws, self.scope);
        let queued = ws.store.read(|db| db.tasks_in(Status::Queued, scope))?;
        for task in &queued {
            let Some(name) = &task.repo else { continue };
            let is_due = task.waits_for_turn.is_none()
                && (task.state.attention.is_none() || self.retries.may_try_checkout(name));
            if is_due && !self.threads.gates.contains_key(name) {
                let repo = ws.repo(name)?;
                self.threads.start_gate(name, move |watch| {
                    steps::land_queued(ws, repo, scope, watch)
                })?;
            }
        }
        Ok(())
    }

    fn has_free_worker(&self) -> bool {
        self.threads.workers.len() < self.options.workers(&self.ws.config)
    }

    /// Starts workers on ready tasks, until there are as many as the run may have.
    fn start_workers(&mut self) -> Result<()> {
        let (ws, availability) = (self.ws, self.availability);
        let autonomy = self.options.autonomy(&ws.config);
        while self.has_free_worker() {
            let busy: HashSet<&TaskId> = self.threads.workers.keys().collect();
            let picked = self
                .picker
                .lease_next_task(ws, &self.presence.owner, &busy)?;
            let Some((lease, agent)) = picked else {
                break;
            };
            self.retries.note_try(ws, &lease.task);
            self.threads.start_worker(lease, move |lease, watch| {
                steps::work_on(ws, lease, &agent, availability, autonomy, watch)
            })?;
        }
        Ok(())
    }
}
