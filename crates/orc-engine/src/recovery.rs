//! Carries on after an orc that died: its landings, its attempts, its leases and its half-started flows.

use orc_model::error::Result;
use orc_model::records::{Attempt, Flow, Outcome};
use orc_model::task::Change;
use orc_store::Move;
use orc_sys::files::Lock;

use crate::workspace::Workspace;
use crate::{gate, task};

#[derive(Default)]
struct Orphans {
    moves: Vec<Move>,
    attempts: Vec<Attempt>,
    leases: Vec<(orc_model::names::TaskId, orc_model::names::Owner)>,
    flows: Vec<Flow>,
}

impl Orphans {
    fn find(ws: &Workspace) -> Result<Option<Self>> {
        let mut found = ws.store.read(|db| {
            let (moves, mut attempts) = (db.pending_moves()?, db.unsettled_attempts()?);
            // Those on a cluster go on without their orc, and the task's next lease takes them over.
            let jobs = if attempts.is_empty() {
                Vec::new()
            } else {
                db.jobs()?
            };
            attempts.retain(|attempt| jobs.iter().all(|job| job.purpose != attempt.id.as_str()));
            Ok(Self {
                moves,
                attempts,
                leases: db.leases()?,
                flows: db.starting_flows()?,
            })
        })?;
        let mut known = std::collections::HashMap::new();
        let mut is_dead = |owner: &orc_model::names::Owner| {
            !*known
                .entry(owner.clone())
                .or_insert_with(|| ws.is_alive(owner))
        };
        found.moves.retain(|step| is_dead(&step.owner));
        found
            .attempts
            .retain(|attempt| attempt.outcome.is_none() && is_dead(&attempt.owner));
        found.leases.retain(|(_, owner)| is_dead(owner));
        found
            .flows
            .retain(|flow| flow.starter.as_ref().is_some_and(&mut is_dead));
        let none = found.moves.is_empty()
            && found.attempts.is_empty()
            && found.leases.is_empty()
            && found.flows.is_empty();
        Ok((!none).then_some(found))
    }
}

pub fn recover(ws: &Workspace) -> Result<()> {
    if Orphans::find(ws)?.is_none() {
        return Ok(());
    }
    let _alone = Lock::wait(&ws.store.dir().join("recovery.lock"))?;
    // An owner may have finished its work and left between the reading and the asking; it stays dead on a second look.
    let orphans = Orphans::find(ws)?.unwrap_or_default();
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
        let leases = db.leases()?;
        let mut lost = leases.iter().filter(|lease| orphans.leases.contains(lease));
        lost.try_for_each(|(id, _)| {
            db.change(id, &Change::Release, "orc was stopped; its work is kept")
                .map(drop)
        })
    })?;
    orphans
        .flows
        .iter()
        .try_for_each(|flow| crate::flows::roll_back(ws, &flow.id))
}
