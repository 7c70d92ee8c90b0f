//! Finds out what an interrupted landing has done, and records it. It moves no branch.

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::readiness::PullState;
use orc_model::records::FlowStatus;
use orc_store::{Move, MoveState, Store};
use orc_sys::process::Cancel;

use super::record::{Position, record_made, still_pending};
use crate::gate::lock::GateLock;
use crate::pulls::Forges;
use crate::workspace::Workspace;

impl GateLock {
    /// Waits for the locks of `repos`, and reconciles any landing that was left half done in them.
    pub fn take(ws: &Workspace, repos: &[&Repo], cancel: &Cancel) -> Result<Self> {
        loop {
            let lock = Self::acquire(repos, cancel)?;
            let pending = ws.store.read(|db| db.pending_moves())?;
            let Some(entry) = pending.iter().find(|entry| lock.holds(&entry.repo)) else {
                return Ok(lock);
            };
            // That landing may span other repos, and all locks have to be taken in one order.
            drop(lock);
            reconcile(ws, &entry.landing)?;
        }
    }
}

/// Brings the store and the checkouts in line with what an interrupted landing has done.
pub fn reconcile(ws: &Workspace, landing: &str) -> Result<()> {
    let repos: Vec<&Repo> = pending_moves(&ws.store, landing)?
        .iter()
        .filter_map(|entry| ws.repo(&entry.repo).ok())
        .collect();
    let _lock = GateLock::acquire(&repos, &Cancel::new()?)?;
    // Another process may have reconciled it while this one waited for the lock.
    reconcile_moves(ws, &pending_moves(&ws.store, landing)?)
}

fn pending_moves(store: &Store, landing: &str) -> Result<Vec<Move>> {
    let mut pending = store.read(|db| db.pending_moves())?;
    pending.retain(|entry| entry.landing == landing);
    Ok(pending)
}

/// What git shows of a move that may have been begun.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Observed {
    Made,
    NotMade,
    RemoteUnreachable,
}

/// Closes the pending moves of a landing, of which only the first can have been begun.
pub(super) fn reconcile_moves(ws: &Workspace, entries: &[Move]) -> Result<()> {
    let Some((first, later)) = entries.split_first() else {
        return Ok(());
    };
    if first.pull.is_some() {
        return reconcile_merges(ws, entries);
    }
    let observed = repair_and_observe(ws, first)?;
    ws.store.write(|db| {
        if observed == Observed::Made {
            record_made(db, first, Position::before(later))?;
        } else if first.is_push {
            // A remote may accept a push after its sender has died, so it may still turn up.
            db.set_move_state(first, MoveState::Unsure)?;
        } else {
            db.set_move_state(first, MoveState::Dropped)?;
        }
        if observed == Observed::RemoteUnreachable
            && let Some(flow) = &first.flow
        {
            db.set_flow_status(flow, FlowStatus::PartlyLanded)?;
        }
        for entry in later {
            db.set_move_state(entry, MoveState::Dropped)?;
        }
        Ok(())
    })
}

/// Repairs a checkout that the move has left half updated, and looks whether the branch has moved.
fn repair_and_observe(ws: &Workspace, entry: &Move) -> Result<Observed> {
    let Ok(repo) = ws.repo(&entry.repo) else {
        return Ok(Observed::NotMade);
    };
    if repo.git.resolve(entry.new.as_str())?.is_none() {
        return Ok(Observed::NotMade);
    }
    if !entry.is_push {
        repo.repair_checkout(&entry.branch, entry.old.as_ref(), &entry.new)?;
    }
    match current_tip(repo, entry, &Cancel::new()?) {
        Ok(Some(tip)) if repo.contains(&tip, &entry.new)? => Ok(Observed::Made),
        Ok(_) => Ok(Observed::NotMade),
        Err(_) if entry.is_push => Ok(Observed::RemoteUnreachable),
        Err(error) => Err(error),
    }
}

/// Returns where the branch of `entry` is now. For a push, it fetches first.
pub(super) fn current_tip(repo: &Repo, entry: &Move, cancel: &Cancel) -> Result<Option<Oid>> {
    if !entry.is_push {
        return repo.tip(&entry.branch);
    }
    repo.refetch(cancel)?;
    Ok(repo.upstream(&entry.branch)?.map(|(_, tip)| tip))
}

/// Asks the forges what came of the merges that are still pending, and closes their entries. If a
/// forge does not answer, the flow counts as partly landed.
pub(super) fn reconcile_merges(ws: &Workspace, entries: &[Move]) -> Result<()> {
    let pending = ws.store.read(|db| still_pending(db, entries))?;
    let Some(id) = pending.into_iter().find_map(|entry| entry.flow) else {
        return Ok(());
    };
    let flow = ws.store.read(|db| db.flow(&id))?;
    // This records the merges that were made.
    let has_answer = Forges::new(ws, &Cancel::new()?).refresh(&flow).is_ok();
    ws.store.write(|db| {
        for entry in still_pending(db, entries)? {
            db.set_move_state(&entry, MoveState::Unsure)?;
        }
        if !has_answer
            && db
                .pulls(&id)?
                .iter()
                .any(|pull| pull.state != PullState::Merged)
        {
            db.set_flow_status(&id, FlowStatus::PartlyLanded)?;
        }
        Ok(())
    })
}
