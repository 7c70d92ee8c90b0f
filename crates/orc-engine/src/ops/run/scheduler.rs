//! Hands ready tasks to workers and queued ones to the gate. It sleeps until something happens.

use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::thread::Scope as Threads;
use std::time::{Duration, Instant};

use orc_exec::agent::Agent;
use orc_model::agent::Failure;
use orc_model::config::{Autonomy, Period};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{RepoName, TaskId};
use orc_model::records::{Scope, Step};
use orc_model::task::{Change, Reason, Status};
use orc_model::task_kind::TaskKind;
use orc_store::{Lease, Presence};
use orc_sys::process::Cancel;
use orc_sys::progress::Watch;

use super::Options;
use super::backoff::Backoff;
use crate::agents::budget::Budget;
use crate::workspace::Workspace;
use crate::{gate, recovery, runners, views};

/// Nothing announces that the user has committed the edit that was in a landing's way, so `--watch` looks again.
const CHECKOUT_RETRY: Duration = Duration::from_secs(5);

/// Nothing announces that an invalid configuration has been fixed either.
const CONFIG_RETRY: Duration = Duration::from_secs(1);

/// The views of a large flow take a while to write, so changes that come close together share one writing.
const VIEWS_EVERY: Duration = Duration::from_secs(1);

/// With room to spare. Up to 50 workers fit the usual limit, which is then left as it is.
const FILES_PER_WORKER: u64 = 20;

enum Done {
    Worker(TaskId),
    Gate(RepoName),
}

/// What a thread has to tell the scheduler.
enum News {
    Landed(usize),
    Worked(Option<Failure>),
}

struct Scheduler<'scope, 'env> {
    ws: &'env Workspace,
    scope: &'env Scope,
    options: &'env Options,
    watch: Watch<'env>,
    presence: &'env Presence,
    threads: &'scope Threads<'scope, 'env>,
    sender: mpsc::Sender<(Done, Result<News>)>,
    workers: HashMap<TaskId, (Arc<Lease>, Arc<Cancel>)>,
    gates: HashMap<RepoName, Arc<Cancel>>,
    /// When the gate last had its turn at each repo.
    gate_turns: HashMap<RepoName, Instant>,
    /// The tasks that have been leased since anything last landed, and so have seen the present targets.
    up_to_date: HashSet<TaskId>,
    views_written: Option<Instant>,
    backoff: Backoff,
    /// What the user was last told is wrong with the configuration on disk.
    config_fault: Option<String>,
    /// Why no more workers start. What is under way and costs nothing is finished.
    stopped: Option<Error>,
    /// Why everything stops at once.
    fault: Option<Error>,
}

/// Gives the reason, if the agents could not go on.
pub fn work_through(
    ws: &Workspace,
    scope: &Scope,
    options: &Options,
    watch: Watch,
) -> Result<Option<Error>> {
    orc_sys::process::allow_open_files(
        FILES_PER_WORKER * u64::from(options.workers.unwrap_or(ws.config.run.workers).get()),
    );
    let presence = ws.presence()?;
    let (sender, receiver) = mpsc::channel();
    std::thread::scope(|threads| {
        let mut scheduler = Scheduler {
            ws,
            scope,
            options,
            watch,
            presence,
            threads,
            sender,
            workers: HashMap::new(),
            gates: HashMap::new(),
            gate_turns: HashMap::new(),
            up_to_date: HashSet::new(),
            views_written: None,
            backoff: Backoff::default(),
            config_fault: None,
            stopped: None,
            fault: None,
        };
        loop {
            receiver
                .try_iter()
                .for_each(|(done, result)| scheduler.collect(&done, result));
            let stopping = watch.cancel.is_cancelled() || scheduler.fault.is_some();
            let next = if stopping {
                Ok(Next::Finish)
            } else {
                scheduler.dispatch()
            };
            let next = next.unwrap_or_else(|error| {
                scheduler.fault = Some(error);
                Next::Finish
            });
            if stopping || scheduler.fault.is_some() {
                scheduler
                    .workers
                    .values()
                    .map(|(_, cancel)| cancel)
                    .chain(scheduler.gates.values())
                    .for_each(|c| c.cancel());
            }
            if !stopping && scheduler.workers.is_empty() && scheduler.gates.is_empty() {
                // A slot that cannot be removed costs disk, and no work.
                let _ = scheduler
                    .ws
                    .machine()
                    .and_then(|machine| orc_exec::tree::trim(machine, false, false));
            }
            let views_due = scheduler.refresh_views();
            match next {
                Next::Finish if scheduler.workers.is_empty() && scheduler.gates.is_empty() => break,
                Next::Finish => presence.wait(Some(watch.cancel).filter(|_| !stopping), views_due),
                Next::Wait(limit) => {
                    presence.wait(Some(watch.cancel), limit.into_iter().chain(views_due).min())
                }
            }
        }
        scheduler.fault.map_or(Ok(scheduler.stopped), Err)
    })
}

enum Next {
    /// Once this process's own threads have ended.
    Finish,
    Wait(Option<Duration>),
}

impl<'scope, 'env> Scheduler<'scope, 'env> {
    fn collect(&mut self, done: &Done, result: Result<News>) {
        match done {
            Done::Worker(id) => drop(self.workers.remove(id)),
            Done::Gate(repo) => {
                self.gates.remove(repo);
                self.gate_turns.insert(repo.clone(), Instant::now());
            }
        }
        match result {
            Ok(News::Landed(0)) => {}
            Ok(News::Landed(_)) => self.up_to_date.clear(),
            Ok(News::Worked(None)) => self.backoff.reset(),
            Ok(News::Worked(Some(failure))) => {
                match self.backoff.heed(&failure, self.ws.config.run.backoff.0) {
                    Ok(Some(pause)) => self
                        .watch
                        .notice(&format!("{failure}; trying again in {}", Period(pause))),
                    Ok(None) => {}
                    Err(reason) => drop(self.stopped.get_or_insert(reason)),
                }
            }
            Err(error) if error.code == Code::Interrupted || error.code == Code::ConfigChanged => {}
            Err(error) => drop(self.fault.get_or_insert(error)),
        }
    }

    /// Writes the views, or says how long to put that off. A failure is reported when the command ends.
    fn refresh_views(&mut self) -> Option<Duration> {
        let early = self
            .views_written
            .and_then(|last| VIEWS_EVERY.checked_sub(last.elapsed()));
        if early.is_none() && views::are_stale(self.ws) {
            let _ = views::refresh(self.ws);
            self.views_written = Some(Instant::now());
        }
        early
    }

    fn dispatch(&mut self) -> Result<Next> {
        let (ws, scope) = (self.ws, self.scope);
        recovery::recover(ws)?;
        for (lease, cancel) in self.workers.values() {
            if !ws.store.read(|db| db.holds(lease))? {
                cancel.cancel();
            }
        }
        match self.options.usable_config(ws) {
            Ok(current) => self.adopt_config(current)?,
            Err(fault) => return Ok(self.wait_for_config(fault)),
        }
        let ws = self.ws;
        self.release_unblamed()?;
        // Read before the others: a task that a peer finishes after this is seen as queued or ready below, or waited for.
        let peers_busy = ws.store.read(|db| db.is_being_run(scope))?;
        let checkout_waits = self.start_gates()?;
        let has_work = !ws.store.read(|db| db.ready(scope, Some(1)))?.is_empty();
        if self.stopped.is_none() && has_work {
            self.stopped = Budget::of(ws)?.exhausted();
        }
        if self.stopped.is_some() {
            return Ok(Next::Finish);
        }
        if let Some(pause) = self.backoff.left().filter(|_| has_work) {
            return Ok(Next::Wait(Some(pause)));
        } else if has_work {
            self.start_workers()?;
        }
        let peers_busy = peers_busy || ws.store.read(|db| db.is_being_run(scope))?;
        Ok(match (self.options.keep_watching, peers_busy) {
            (true, _) => Next::Wait(checkout_waits.then_some(CHECKOUT_RETRY)),
            (false, true) => Next::Wait(None),
            (false, false) => Next::Finish,
        })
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
                    let why = format!(
                        "{id} waits for a decision, as the autonomy level is now {autonomy}"
                    );
                    db.change(&task.id, &Change::Hold(Reason::Decision, why), "")?;
                }
            }
            Ok(())
        })
    }

    /// Starts nothing while the configuration cannot be used. Workers that are running finish, and their work is kept.
    fn wait_for_config(&mut self, fault: Error) -> Next {
        if !self.options.keep_watching && self.workers.is_empty() && self.gates.is_empty() {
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

    /// Tasks that were set aside for a target whose checks failed get another look whenever it may have changed.
    fn release_unblamed(&self) -> Result<()> {
        let due = |db: &orc_store::Db| {
            Ok(db
                .held_for(Reason::Target, self.scope)?
                .into_iter()
                .filter(|id| !self.up_to_date.contains(id))
                .collect::<Vec<_>>())
        };
        if self.ws.store.read(due)?.is_empty() {
            return Ok(());
        }
        self.ws.store.write(|db| {
            due(db)?.iter().try_for_each(|id| {
                db.change(id, &Change::Release, "the target may have been mended")
                    .map(drop)
            })
        })
    }

    /// Says whether a landing waits for the user's checkout.
    fn start_gates(&mut self) -> Result<bool> {
        let queued = self
            .ws
            .store
            .read(|db| db.tasks_in(Status::Queued, self.scope))?;
        for task in &queued {
            let Some(name) = task
                .repo
                .as_ref()
                .filter(|name| !self.gates.contains_key(name))
            else {
                continue;
            };
            let again =
                |last: &Instant| self.options.keep_watching && last.elapsed() >= CHECKOUT_RETRY;
            if task.state.attention.is_none() || self.gate_turns.get(name).is_none_or(again) {
                let (ws, scope, repo) = (self.ws, self.scope, self.ws.repo(name)?);
                let cancel = self.spawn(Done::Gate(name.clone()), move |watch| {
                    gate::land_queued(ws, repo, scope, watch).map(News::Landed)
                })?;
                self.gates.insert(name.clone(), cancel);
            }
        }
        Ok(queued.iter().any(|task| task.state.attention.is_some()))
    }

    fn start_workers(&mut self) -> Result<()> {
        let (ws, limit) = (
            self.ws,
            self.options
                .workers
                .unwrap_or(self.ws.config.run.workers)
                .get(),
        );
        let next = |db: &orc_store::Db, busy: &HashMap<_, _>| {
            // A task that has just been sent back is ready before its last thread has been collected.
            let ready = db.ready(self.scope, Some(busy.len() as u32 + 1))?;
            Ok(ready.into_iter().find(|task| !busy.contains_key(&task.id)))
        };
        while self.workers.len() < limit as usize
            && ws.store.read(|db| next(db, &self.workers))?.is_some()
        {
            let leased = ws.store.write(|db| {
                let Some(task) = next(db, &self.workers)? else {
                    return Ok(None);
                };
                let named = task.agent.as_deref().or(self.options.agent.as_deref());
                let name = named.unwrap_or(ws.config.agent_for(task.kind.role()));
                let agent = match &task.kind {
                    TaskKind::Exec(command) => Ok(Agent::shell(command)),
                    _ if task.next_step == Step::Check || !runners::runs_here(ws, db, &task)? => {
                        Agent::named(&ws.config, name)
                    }
                    _ => Agent::installed(&ws.config, ws.host(), ws.root(), name),
                };
                Ok(Some((
                    agent?,
                    Arc::new(db.lease(&task.id, &self.presence.owner)?),
                )))
            })?;
            let Some((agent, lease)) = leased else { break };
            let autonomy = self.options.autonomy(ws);
            let (id, held) = (lease.task.id.clone(), Arc::clone(&lease));
            let cancel = self.spawn(Done::Worker(id.clone()), move |watch| {
                crate::task::carry_out(ws, &held, &agent, autonomy, watch).map(News::Worked)
            })?;
            self.up_to_date.insert(id.clone());
            self.workers.insert(id, (lease, cancel));
        }
        Ok(())
    }

    /// Runs `job` on a thread, with a cancellation of its own.
    fn spawn(
        &self,
        done: Done,
        job: impl FnOnce(Watch) -> Result<News> + Send + 'scope,
    ) -> Result<Arc<Cancel>> {
        let cancel = Arc::new(Cancel::new()?);
        let (own, sender, presence, observer) = (
            Arc::clone(&cancel),
            self.sender.clone(),
            self.presence,
            self.watch.observer,
        );
        self.threads.spawn(move || {
            let result = catch_unwind(AssertUnwindSafe(|| job(Watch::new(&own, observer))));
            let _ = sender.send((
                done,
                result.unwrap_or_else(|_| {
                    Err(Error::failed(
                        Code::Internal,
                        "orc has hit a bug of its own",
                    ))
                }),
            ));
            presence.ring();
        });
        Ok(cancel)
    }
}
