//! Moves branches: the intent is recorded, each move is made against its expected old value, and a crash is
//! reconciled from what git shows.

use orc_model::names::{FlowId, RepoName};
use orc_model::task::{Change, Resolution, Status};

use super::Turn;
use super::evaluate::Cleared;
use crate::error::Result;
use crate::git::Advance;
use crate::process::Cancel;
use crate::records::FlowStatus;
use crate::store::{Cargo, Db, Move, Shipped};
use crate::workspace::Workspace;

pub enum Landing {
    Made,
    /// A target or a decision has changed since the candidate was built. Moves before that one stand.
    Stale,
    /// Something of the user's is in the way. Moves before that one stand.
    Waits(RepoName, String),
}

/// Makes the moves in order. `flow` is the flow that lands, if this is not a landing of tasks.
pub fn land(ws: &Workspace, turn: &Turn, cleared: &Cleared, flow: Option<&FlowId>) -> Result<Landing> {
    // A single move finds its obstacle as it goes; several must know that all can be made.
    for (candidate, _) in cleared.parts().iter().filter(|_| cleared.parts().len() > 1) {
        let (repo, branch) = (candidate.target.repo, &candidate.target.branch);
        if let Some(why) = repo.obstacle(branch, candidate.from.local.as_ref(), &candidate.commit)? {
            return Ok(Landing::Waits(repo.name.clone(), why));
        }
    }
    let Some(moves) = intend(ws, cleared, flow)? else { return Ok(Landing::Stale) };
    for (index, step) in moves.iter().enumerate() {
        let stop = match ws.repo(&step.repo)?.advance(&step.branch, step.old.as_ref(), &step.new, turn.of(&step.repo)?)
        {
            Ok(Advance::Moved) => {
                ws.store.write(|db| made(db, step, index + 1 == moves.len()))?;
                continue;
            }
            Ok(Advance::Elsewhere) => Landing::Stale,
            Ok(Advance::Waits(why)) => Landing::Waits(step.repo.clone(), why),
            Err(error) => return settle(ws, &moves[index..]).and(Err(error)),
        };
        ws.store.write(|db| moves[index..].iter().try_for_each(|step| db.settle_move(step, false)))?;
        return Ok(stop);
    }
    Ok(Landing::Made)
}

/// Writes the moves down, unless a decision has been withdrawn while the checks ran.
fn intend(ws: &Workspace, cleared: &Cleared, flow: Option<&FlowId>) -> Result<Option<Vec<Move>>> {
    let (landing, owner) = (ulid::Ulid::generate().to_string(), ws.owner()?);
    ws.store.write(|db| {
        for (shipped, _) in cleared.parts().iter().flat_map(|(candidate, _)| &candidate.cargo) {
            if !stands(db, shipped)? {
                return Ok(None);
            }
        }
        let mut moves = Vec::new();
        for (candidate, run) in cleared.parts() {
            let cargo = candidate.cargo.iter().map(|(shipped, commit)| Cargo {
                patch_set: shipped.patch_set().id.clone(),
                decision: shipped.decision().clone(),
                commit: commit.clone(),
            });
            let mut step = Move {
                id: 0,
                landing: landing.clone(),
                owner: owner.clone(),
                flow: flow.cloned(),
                repo: candidate.target.repo.name.clone(),
                branch: candidate.target.branch.clone(),
                old: candidate.from.local.clone(),
                new: candidate.commit.clone(),
                checks: run.id.clone(),
                cargo: cargo.collect(),
            };
            db.intend(&mut step)?;
            moves.push(step);
        }
        Ok(Some(moves))
    })
}

/// Whether the decision is still the last word on the patch set, and the patch set still the task's work.
pub(super) fn stands(db: &Db, shipped: &Shipped) -> Result<bool> {
    let patch_set = shipped.patch_set();
    let task = patch_set.task.as_ref().map(|id| db.task(id)).transpose()?;
    Ok(db.shipped(&patch_set.id)?.is_some_and(|now| now.decision() == shipped.decision())
        && task
            .is_none_or(|task| task.state.status == Status::Queued && task.patch_set.as_ref() == Some(&patch_set.id)))
}

fn made(db: &Db, step: &Move, is_last: bool) -> Result<()> {
    db.settle_move(step, true)?;
    for cargo in &step.cargo {
        let patch_set = db.patch_set(&cargo.patch_set)?;
        let place = format!("on `{}` of `{}` as {}", step.branch, step.repo, cargo.commit.short());
        if let Some(task) = &patch_set.task {
            db.change(task, &Change::Close(Resolution::Landed), &place)?;
        } else if let Some(flow) = &step.flow {
            db.part_landed(flow, &step.repo, &patch_set.head)?;
            db.flow_event(flow, "landed", &place)?;
        }
    }
    let status = if is_last { FlowStatus::Completed } else { FlowStatus::PartlyLanded };
    step.flow.iter().try_for_each(|flow| db.set_flow_status(flow, status))
}

/// Brings the store and the checkouts in line with what a landing that was cut short has done. It moves no branch.
pub fn reconcile(ws: &Workspace, landing: &str) -> Result<()> {
    let pending = || Ok(ws.store.read(|db| db.pending_moves())?.into_iter().filter(|step| step.landing == landing));
    let repos: Result<Vec<_>> = pending().map(|moves| moves.filter_map(|step| ws.repo(&step.repo).ok()).collect());
    let _turn = Turn::lock(&repos?, &Cancel::new()?)?;
    settle(ws, &pending()?.collect::<Vec<_>>())
}

/// Of the moves that are left of a landing, only the first can have been begun.
fn settle(ws: &Workspace, moves: &[Move]) -> Result<()> {
    let Some((first, rest)) = moves.split_first() else { return Ok(()) };
    let mut arrived = false;
    if let Ok(repo) = ws.repo(&first.repo)
        && repo.git.resolve(first.new.as_str())?.is_some()
    {
        repo.mend_checkout(&first.branch, first.old.as_ref(), &first.new)?;
        arrived = repo.tip(&first.branch)?.map(|tip| repo.contains(&tip, &first.new)).transpose()? == Some(true);
    }
    ws.store.write(|db| {
        if arrived { made(db, first, rest.is_empty()) } else { db.settle_move(first, false) }?;
        rest.iter().try_for_each(|step| db.settle_move(step, false))
    })
}
