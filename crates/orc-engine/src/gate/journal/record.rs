//! Stores what follows from a move: its own state, and that of its tasks or its flow.

use orc_model::error::Result;
use orc_model::names::{FlowId, Oid};
use orc_model::records::{EventKind, FlowStatus};
use orc_model::task::{Change, Resolution};
use orc_store::{Db, Move, MoveState};

/// Where a move is in its landing.
#[derive(Clone, Copy)]
pub(super) enum Position {
    Last,
    NotLast,
}

impl Position {
    /// Returns the position of the move that `later` follow.
    pub fn before(later: &[Move]) -> Self {
        if later.is_empty() {
            Self::Last
        } else {
            Self::NotLast
        }
    }
}

/// Records that a branch has moved, closes the tasks that landed, and updates the flow.
pub(super) fn record_made(db: &Db, entry: &Move, position: Position) -> Result<()> {
    db.set_move_state(entry, MoveState::Made)?;
    for patch in &entry.patches {
        let patch_set = db.patch_set(&patch.patch_set)?;
        let place = format!(
            "on `{}` of `{}` as {}",
            entry.branch,
            entry.repo,
            patch.commit.short()
        );
        if let Some(task) = &patch_set.task {
            db.change(task, &Change::Close(Resolution::Landed), &place)?;
        } else if let Some(flow) = &entry.flow {
            record_part(db, flow, entry, &patch_set.head, &place)?;
        } else if let Position::Last = position {
            // After a push alone, running the revert again still has the local branch to move.
            db.finish_task_revert(&patch_set.id, &place)?;
        }
    }
    let Some(flow) = &entry.flow else {
        return Ok(());
    };
    match position {
        Position::NotLast => db.set_flow_status(flow, FlowStatus::PartlyLanded),
        Position::Last if entry.reverts => finish_revert(db, flow),
        Position::Last => finish_flow(db, flow),
    }
}

/// Records that one repo's part of a flow has landed up to `head`, or has been reverted.
fn record_part(db: &Db, flow: &FlowId, entry: &Move, head: &Oid, place: &str) -> Result<()> {
    if entry.reverts {
        db.part_reverted(flow, &entry.repo)?;
        db.mark_tasks_reverted(flow, &entry.repo, place)?;
    } else {
        db.part_landed(flow, &entry.repo, head)?;
        db.mark_tasks_landed_again(flow, &entry.repo, place)?;
    }
    let kind = if entry.is_push {
        EventKind::Pushed
    } else if entry.reverts {
        EventKind::Reverted
    } else {
        EventKind::Landed
    };
    db.flow_event(flow, kind, place)
}

/// Records that nothing of the flow is left to land.
pub fn finish_flow(db: &Db, flow: &FlowId) -> Result<()> {
    db.set_flow_status(flow, FlowStatus::Completed)
}

/// Records that nothing of the flow is left to revert.
pub fn finish_revert(db: &Db, flow: &FlowId) -> Result<()> {
    let has_branches = db.flow(flow)?.remaining_parts().next().is_some();
    let status = if has_branches {
        FlowStatus::InProgress
    } else {
        FlowStatus::Abandoned
    };
    db.set_flow_status(flow, status)
}

/// Returns those of `entries` that the store still has as pending.
pub(super) fn still_pending(db: &Db, entries: &[Move]) -> Result<Vec<Move>> {
    let mut pending = db.pending_moves()?;
    pending.retain(|stored| entries.iter().any(|entry| entry.id == stored.id));
    Ok(pending)
}

/// Drops moves that orc knows it has not made, so that a merge which a person makes later is not
/// taken for one of them.
pub(super) fn drop_pending(db: &Db, entries: &[Move]) -> Result<()> {
    for entry in still_pending(db, entries)? {
        db.set_move_state(&entry, MoveState::Dropped)?;
    }
    Ok(())
}
