//! Finishes what a dead orc has left: its landings, its attempts, its leases and turns, its
//! half-started flows and its jobs.

use std::collections::HashSet;

use orc_model::error::Result;
use orc_model::names::{Owner, TaskId};
use orc_model::records::{Attempt, Flow, Outcome};
use orc_model::task::{Change, Status};
use orc_store::{Db, Move, Store};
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
    /// The process of each task that has the turn to be reworked.
    turns: Vec<Owner>,
    flows: Vec<Flow>,
}

impl Unfinished {
    /// Reads all the work that is under way, whether or not its owner is alive. Attempts that run
    /// on a cluster are left out.
    fn read(db: &Db) -> Result<Self> {
        let mut attempts = db.running_or_unsaved_attempts()?;
        attempts.retain(|attempt| attempt.outcome.is_none());
        if !attempts.is_empty() {
            // An attempt on a cluster goes on without its orc, and the task's next lease takes it
            // over.
            let jobs = db.jobs()?;
            attempts.retain(|attempt| jobs.iter().all(|job| job.purpose != attempt.id.as_str()));
        }
        Ok(Self {
            moves: db.pending_moves()?,
            attempts,
            leases: db.leases()?,
            turns: db.turn_owners()?,
            flows: db.starting_flows()?,
        })
    }

    /// Reads the work whose owners have died.
    fn of_dead_owners(ws: &Workspace) -> Result<Self> {
        let mut work = ws.store.read(Self::read)?;
        let mut dead = work.owners();
        dead.retain(|owner| !ws.is_alive(owner));
        work.moves.retain(|step| dead.contains(&step.owner));
        work.attempts
            .retain(|attempt| dead.contains(&attempt.owner));
        work.leases.retain(|(_, owner)| dead.contains(owner));
        work.turns.retain(|owner| dead.contains(owner));
        work.flows.retain(|flow| {
            flow.starter
                .as_ref()
                .is_some_and(|owner| dead.contains(owner))
        });
        Ok(work)
    }

    /// Returns every process that has some of this work.
    fn owners(&self) -> HashSet<Owner> {
        let mut owners = HashSet::new();
        owners.extend(self.moves.iter().map(|step| step.owner.clone()));
        owners.extend(self.attempts.iter().map(|attempt| attempt.owner.clone()));
        owners.extend(self.leases.iter().map(|(_, owner)| owner.clone()));
        owners.extend(self.turns.iter().cloned());
        owners.extend(self.flows.iter().filter_map(|flow| flow.starter.clone()));
        owners
    }

    fn is_empty(&self) -> bool {
        self.moves.is_empty()
            && self.attempts.is_empty()
            && self.leases.is_empty()
            && self.turns.is_empty()
            && self.flows.is_empty()
    }
}

/// Reconciles the landings of dead processes, saves their attempts, frees their tasks and rolls
/// back their starts.
pub fn recover(ws: &Workspace) -> Result<()> {
    if Unfinished::of_dead_owners(ws)?.is_empty() {
        return Ok(());
    }
    let _lock = Lock::wait(&ws.store.dir().join("recovery.lock"))?;
    // An owner may have finished its work and left after the store was read, so everything is read
    // again.
    let orphans = Unfinished::of_dead_owners(ws)?;
    for step in &orphans.moves {
        gate::reconcile(ws, &step.landing)?;
    }
    for attempt in &orphans.attempts {
        // If this fails, the slot stays reserved, and the task's next lease tries again and says
        // what is wrong.
        let _ = task::salvage(ws, attempt);
        ws.store
            .write(|db| db.end_attempt(attempt, Outcome::Interrupted, "orc was stopped"))?;
    }
    ws.store.write(|db| {
        for owner in &orphans.turns {
            db.end_turns_of(owner)?;
        }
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
            && is_still_wanted(&ws.store, attempt)?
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

/// Returns whether a later run will take the attempt over.
fn is_still_wanted(store: &Store, attempt: &Attempt) -> Result<bool> {
    let task = store.read(|db| db.task(&attempt.task))?;
    let goes_on = task.state.status != Status::Closed && !task.state.is_stopped_or_taken();
    Ok(attempt.outcome.is_none() && goes_on)
}

/// Stops the attempt's job, saves its work if that can still be fetched, and ends the attempt.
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
    ws.store.write(|db| {
        db.end_attempt(
            attempt,
            Outcome::Interrupted,
            "its task was closed or stopped",
        )
    })
}
