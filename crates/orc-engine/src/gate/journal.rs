//! Moves branches and remotes: the intent is recorded, each move is made against its expected old value, and a crash
//! is reconciled from what git shows.

use orc_git::{Advance, Repo};
use orc_model::error::Result;
use orc_model::names::{FlowId, Oid, RepoName};
use orc_model::records::FlowStatus;
use orc_model::task::{Change, Resolution, Status};
use orc_store::{Db, LandedPatch, Move, MoveState, Shipped};
use orc_sys::crash;
use orc_sys::process::Cancel;

use super::GateLock;
use super::evaluate::{Candidate, Cleared};
use crate::workspace::Workspace;

pub enum Landing {
    Made,
    /// A target, a task or a decision has changed since the candidate was built. Moves before that one stand.
    Stale,
    /// Something of the user's is in the way, or a remote says no. Moves before that one stand.
    Waits {
        repo: RepoName,
        why: String,
        is_push: bool,
    },
}

pub struct Intent<'a> {
    /// The flow that lands, if this is not a landing of tasks.
    pub flow: Option<&'a FlowId>,
    pub reverts: bool,
    /// Asked in the transaction that records the intent: whether the landing is still wanted.
    pub still_wanted: &'a dyn Fn(&Db) -> Result<bool>,
}

/// Makes the moves in order.
pub fn land(
    ws: &Workspace,
    turn: &GateLock,
    cleared: &Cleared,
    intent: &Intent,
) -> Result<Landing> {
    let mut moves = plan(ws, cleared, intent)?;
    // A single move finds its obstacle as it goes; several must know that all can be made.
    if moves.len() > 1
        && let Some(stop) = find_obstacle(ws, &moves)?
    {
        return Ok(stop);
    }
    let recorded = ws.store.write(|db| {
        let mut cargo = cleared
            .candidates()
            .iter()
            .flat_map(|candidate| &candidate.cargo);
        let wanted = cargo.try_fold((intent.still_wanted)(db)?, |all, (shipped, _)| {
            Ok::<_, orc_model::error::Error>(all && stands(db, shipped)?)
        })?;
        moves
            .iter_mut()
            .filter(|_| wanted)
            .try_for_each(|step| db.intend(step))
            .map(|()| wanted)
    })?;
    if !recorded {
        return Ok(Landing::Stale);
    }
    for (index, step) in moves.iter().enumerate() {
        let (repo, old) = (ws.repo(&step.repo)?, step.old.as_ref());
        let advance = if step.is_push {
            repo.push(&step.branch, old, &step.new)
        } else {
            repo.advance(&step.branch, old, &step.new, turn.of(&step.repo)?)
        };
        crash::point();
        let stop = match advance {
            Ok(Advance::Moved) => {
                ws.store
                    .write(|db| made(db, step, index + 1 == moves.len()))?;
                continue;
            }
            Ok(Advance::Elsewhere) => Landing::Stale,
            Ok(Advance::Waits(why)) => Landing::Waits {
                repo: step.repo.clone(),
                why,
                is_push: step.is_push,
            },
            Err(error) => return settle(ws, &moves[index..]).and(Err(error)),
        };
        ws.store.write(|db| {
            moves[index..]
                .iter()
                .try_for_each(|step| db.settle_move(step, MoveState::Dropped))
        })?;
        return Ok(stop);
    }
    Ok(Landing::Made)
}

/// In each repo the remote goes first, so that a refusal leaves that repo as it was.
fn plan(ws: &Workspace, cleared: &Cleared, intent: &Intent) -> Result<Vec<Move>> {
    let (landing, owner) = (ulid::Ulid::generate().to_string(), ws.owner()?);
    let moves_of = |Candidate {
                        target,
                        from,
                        commit,
                        cargo,
                        push,
                    }: &Candidate| {
        let cargo = cargo.iter().map(|(shipped, commit)| LandedPatch {
            patch_set: shipped.patch_set().id.clone(),
            decision: shipped.decision().clone(),
            commit: commit.clone(),
        });
        let local = Move {
            id: 0,
            landing: landing.clone(),
            owner: owner.clone(),
            flow: intent.flow.cloned(),
            reverts: intent.reverts,
            repo: target.repo.name.clone(),
            branch: target.branch.clone(),
            is_push: false,
            pull: None,
            old: from.local.clone(),
            base: from.commit.clone(),
            new: commit.clone(),
            checks: cleared.runs().iter().map(|run| run.id.clone()).collect(),
            state: MoveState::Pending,
            cargo: cargo.collect(),
        };
        [
            push.clone().map(|old| Move {
                is_push: true,
                old,
                ..local.clone()
            }),
            Some(local),
        ]
    };
    Ok(cleared
        .candidates()
        .iter()
        .flat_map(moves_of)
        .flatten()
        .filter(|step| step.old.as_ref() != Some(&step.new))
        .collect())
}

/// Reads every target again, since the checks may have taken long.
fn find_obstacle(ws: &Workspace, moves: &[Move]) -> Result<Option<Landing>> {
    let cancel = Cancel::new()?;
    let stops = orc_sys::parallel::map(moves, |step| {
        let repo = ws.repo(&step.repo)?;
        if present(repo, step, &cancel)? != step.old {
            return Ok(Some(Landing::Stale));
        }
        let obstacle = if step.is_push {
            None
        } else {
            repo.obstacle(&step.branch, step.old.as_ref(), &step.new)?
        };
        Ok(obstacle.map(|why| Landing::Waits {
            repo: step.repo.clone(),
            why,
            is_push: false,
        }))
    });
    Ok(stops
        .into_iter()
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .next())
}

/// Where the branch that `step` moves is at this moment.
fn present(repo: &Repo, step: &Move, cancel: &Cancel) -> Result<Option<Oid>> {
    if !step.is_push {
        return repo.tip(&step.branch);
    }
    repo.refetch(cancel)?;
    Ok(repo.upstream(&step.branch)?.map(|(_, tip)| tip))
}

/// Whether the decision is still the last word on the patch set, and the patch set still the task's work.
pub(super) fn stands(db: &Db, shipped: &Shipped) -> Result<bool> {
    let patch_set = shipped.patch_set();
    let task = patch_set.task.as_ref().map(|id| db.task(id)).transpose()?;
    Ok(db
        .shipped(&patch_set.id)?
        .is_some_and(|now| now.decision() == shipped.decision())
        && task.is_none_or(|task| {
            task.state.status == Status::Queued && task.patch_set.as_ref() == Some(&patch_set.id)
        }))
}

fn made(db: &Db, step: &Move, is_last: bool) -> Result<()> {
    db.settle_move(step, MoveState::Made)?;
    for cargo in &step.cargo {
        let patch_set = db.patch_set(&cargo.patch_set)?;
        let place = format!(
            "on `{}` of `{}` as {}",
            step.branch,
            step.repo,
            cargo.commit.short()
        );
        if let Some(task) = &patch_set.task {
            db.change(task, &Change::Close(Resolution::Landed), &place)?;
        } else if let Some(flow) = &step.flow {
            if step.reverts {
                db.part_reverted(flow, &step.repo)?;
                db.mark_tasks_reverted(flow, &step.repo, &place)?;
            } else {
                db.part_landed(flow, &step.repo, &patch_set.head)?;
                db.mark_tasks_landed_again(flow, &step.repo, &place)?;
            }
            db.flow_event(
                flow,
                if step.is_push {
                    "pushed"
                } else if step.reverts {
                    "reverted"
                } else {
                    "landed"
                },
                &place,
            )?;
        }
    }
    let Some(flow) = &step.flow else {
        return Ok(());
    };
    if is_last {
        conclude(db, flow, step.reverts)
    } else {
        db.set_flow_status(flow, FlowStatus::PartlyLanded)
    }
}

/// Records that nothing of a flow's landing, or of its undoing, is left to do.
pub(super) fn conclude(db: &Db, flow: &FlowId, reverted: bool) -> Result<()> {
    let status = match db.flow(flow)?.standing().next() {
        _ if !reverted => FlowStatus::Completed,
        Some(_) => FlowStatus::InProgress,
        None => FlowStatus::Abandoned,
    };
    db.set_flow_status(flow, status)
}

/// Brings the store and the checkouts in line with what a landing that was cut short has done. It moves no branch.
pub fn reconcile(ws: &Workspace, landing: &str) -> Result<()> {
    let pending = || {
        Ok(ws
            .store
            .read(|db| db.pending_moves())?
            .into_iter()
            .filter(|step| step.landing == landing))
    };
    let repos: Result<Vec<_>> =
        pending().map(|moves| moves.filter_map(|step| ws.repo(&step.repo).ok()).collect());
    let _turn = GateLock::lock(&repos?, &Cancel::new()?)?;
    settle(ws, &pending()?.collect::<Vec<_>>())
}

/// Of the moves that are left of a landing, only the first can have been begun.
fn settle(ws: &Workspace, moves: &[Move]) -> Result<()> {
    let Some((first, rest)) = moves.split_first() else {
        return Ok(());
    };
    if first.pull.is_some() {
        return super::forge::settle(ws, moves);
    }
    // A remote may take a push after its sender has died, so a later look can still find it there.
    let mut state = if first.is_push {
        MoveState::Unsure
    } else {
        MoveState::Dropped
    };
    let mut unknown = false;
    if let Ok(repo) = ws.repo(&first.repo)
        && repo.git.resolve(first.new.as_str())?.is_some()
    {
        if !first.is_push {
            repo.repair_checkout(&first.branch, first.old.as_ref(), &first.new)?;
        }
        match present(repo, first, &Cancel::new()?) {
            Ok(Some(tip)) if repo.contains(&tip, &first.new)? => state = MoveState::Made,
            Err(error) if !first.is_push => return Err(error),
            other => unknown = other.is_err(),
        }
    }
    ws.store.write(|db| {
        if state == MoveState::Made {
            made(db, first, rest.is_empty())
        } else {
            db.settle_move(first, state)
        }?;
        first
            .flow
            .iter()
            .filter(|_| unknown)
            .try_for_each(|flow| db.set_flow_status(flow, FlowStatus::PartlyLanded))?;
        rest.iter()
            .try_for_each(|step| db.settle_move(step, MoveState::Dropped))
    })
}
