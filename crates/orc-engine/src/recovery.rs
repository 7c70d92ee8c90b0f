//! Finishes what a dead orc has left: its landings, its attempts, its leases, its half-started flows and its jobs.

use std::collections::HashMap;

use orc_model::error::Result;
use orc_model::names::{Owner, TaskId};
use orc_model::records::{Attempt, Flow, Outcome};
use orc_model::task::{Change, Status};
use orc_store::{Db, Move};
use orc_sys::files::Lock;
use orc_sys::progress::Watch;

use crate::runners::{self, RemoteRun};
use crate::workspace::Workspace;
use crate::{flows, gate, task};

/// Work that is recorded as under way.
struct Unfinished {
    moves: Vec<Move>,
    attempts: Vec<Attempt>,
    leases: Vec<(TaskId, Owner)>,
    flows: Vec<Flow>,
}

impl Unfinished {
    fn read(db: &Db) -> Result<Self> {
        let mut attempts = db.running_or_unsaved_attempts()?;
        attempts.retain(|attempt| attempt.outcome.is_none());
        if !attempts.is_empty() {
            // An attempt on a cluster goes on without its orc, and the task's next lease takes it over.
            let jobs = db.jobs()?;
            attempts.retain(|attempt| jobs.iter().all(|job| job.purpose != attempt.id.as_str()));
        }
        Ok(Self {
            moves: db.pending_moves()?,
            attempts,
            leases: db.leases()?,
            flows: db.starting_flows()?,
        })
    }

    /// Returns the part of it whose owners have died.
    fn of_dead_owners(ws: &Workspace) -> Result<Self> {
        let mut all = ws.store.read(Self::read)?;
        let mut alive = HashMap::new();
        let mut is_dead = |owner: &Owner| {
            !*alive
                .entry(owner.clone())
                .or_insert_with(|| ws.is_alive(owner))
        };
        all.moves.retain(|step| is_dead(&step.owner));
        all.attempts.retain(|attempt| is_dead(&attempt.owner));
        all.leases.retain(|(_, owner)| is_dead(owner));
        all.flows
            .retain(|flow| flow.starter.as_ref().is_some_and(&mut is_dead));
        Ok(all)
    }

    fn is_empty(&self) -> bool {
        self.moves.is_empty()
            && self.attempts.is_empty()
            && self.leases.is_empty()
            && self.flows.is_empty()
    }
}

pub fn recover(ws: &Workspace) -> Result<()> {
    if Unfinished::of_dead_owners(ws)?.is_empty() {
        return Ok(());
    }
    let _lock = Lock::wait(&ws.store.dir().join("recovery.lock"))?;
    // An owner may have finished its work and left after the store was read, so everything is read again.
    let orphans = Unfinished::of_dead_owners(ws)?;
    for step in &orphans.moves {
        gate::reconcile(ws, &step.landing)?;
    }
    for attempt in &orphans.attempts {
        // If this fails, the slot stays reserved, and the task's next lease tries again and says what is wrong.
        let _ = task::salvage(ws, attempt);
        ws.store
            .write(|db| db.end_attempt(attempt, Outcome::Interrupted, "orc was stopped"))?;
    }
    ws.store.write(|db| {
        for lease in db.leases()? {
            if orphans.leases.contains(&lease) {
                db.change(
                    &lease.0,
                    &Change::Release,
                    "orc was stopped; its work is kept",
                )?;
            }
        }
        Ok(())
    })?;
    for flow in &orphans.flows {
        flows::roll_back(ws, &flow.id)?;
    }
    Ok(())
}

/// Purges the cluster's jobs that no orc will take over. An attempt's work is fetched first.
pub fn purge_orphaned_jobs(ws: &Workspace, watch: Watch) -> Result<()> {
    for orphan in runners::orphaned_jobs(ws)? {
        if let Some(attempt) = &orphan.attempt
            && is_still_wanted(ws, attempt)?
        {
            continue;
        }
        let nomad = runners::nomad(ws)?;
        nomad.check_connection()?;
        // Dropping this purges the job.
        let job = RemoteRun::new(ws, nomad, &orphan.job.purpose, &orphan.job.purpose)?;
        if let Some(attempt) = &orphan.attempt {
            save_remote_attempt(ws, job, attempt, watch)?;
        }
    }
    Ok(())
}

fn is_still_wanted(ws: &Workspace, attempt: &Attempt) -> Result<bool> {
    let task = ws.store.read(|db| db.task(&attempt.task))?;
    Ok(attempt.outcome.is_none() && task.state.status != Status::Closed)
}

fn save_remote_attempt(
    ws: &Workspace,
    mut job: RemoteRun,
    attempt: &Attempt,
    watch: Watch,
) -> Result<()> {
    let is_stored_already = attempt
        .outcome
        .is_some_and(|outcome| outcome != Outcome::Interrupted);
    match task::recall(ws, &mut job, attempt, watch) {
        Ok(()) => job.done(),
        Err(error) if job.leave_running_after(&error) => return Err(error),
        Err(_) if is_stored_already => {}
        Err(error) => watch.notice(&format!(
            "the work of {} could not be fetched: {error}",
            attempt.task
        )),
    }
    ws.store
        .write(|db| db.end_attempt(attempt, Outcome::Interrupted, "its task has closed"))
}
