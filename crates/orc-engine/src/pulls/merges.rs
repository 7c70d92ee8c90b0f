//! Finds the merges that a forge made for orc with a tree other than the one that orc had checked.
//!
//! A forge can pin the head of a merge, but not its base. The journal has both as orc saw them, so
//! the comparison can be made at any later time, and a crash cannot skip it.

use orc_git::{Merge, Repo};
use orc_model::error::Result;
use orc_model::records::{EventKind, Flow};
use orc_store::{Move, MoveState};
use orc_sys::process::Cancel;

use crate::workspace::Workspace;

/// Returns the merges of `flow` whose trees have not passed the checks, oldest first.
pub fn unchecked_merges(ws: &Workspace, flow: &Flow, cancel: &Cancel) -> Result<Vec<Move>> {
    let (moves, events) = ws
        .store
        .read(|db| Ok((db.moves_of_flow(&flow.id)?, db.events_of_flow(&flow.id)?)))?;
    let mut unchecked = Vec::new();
    for step in moves {
        let is_merge = step.pull.is_some() && step.state == MoveState::Made;
        if !is_merge
            || events.iter().any(|event| {
                event.kind == EventKind::MergeChecked && event.message == describe(&step)
            })
        {
            continue;
        }
        let repo = ws.repo(&step.repo)?;
        if repo.git.resolve(step.new.as_str())?.is_none() {
            repo.refetch(cancel)?;
        }
        if !is_as_cleared(ws, repo, &step)? {
            unchecked.push(step);
        }
    }
    Ok(unchecked)
}

pub fn record_checked_merge(ws: &Workspace, flow: &Flow, step: &Move) -> Result<()> {
    ws.store
        .write(|db| db.flow_event(&flow.id, EventKind::MergeChecked, &describe(step)))
}

fn describe(step: &Move) -> String {
    format!(
        "{}#{} as {}",
        step.repo,
        step.pull.unwrap_or_default(),
        step.new
    )
}

/// Returns whether the forge's merge has the tree that orc checked.
fn is_as_cleared(ws: &Workspace, repo: &Repo, step: &Move) -> Result<bool> {
    let Some(patch) = step.patches.first() else {
        return Ok(false);
    };
    let head = ws.store.read(|db| db.patch_set(&patch.patch_set))?.head;
    for commit in [&step.base, &head, &step.new] {
        if repo.git.resolve(commit.as_str())?.is_none() {
            return Ok(false);
        }
    }
    match repo.merge(&step.base, &head)? {
        Merge::Clean(checked_tree) => Ok(checked_tree == repo.git.tree_of(&step.new)?),
        Merge::Conflict(_) => Ok(false),
    }
}
