//! Finds the merges that a forge made for orc with a tree other than the one that orc had checked.
//!
//! A forge can pin the head of a merge, but not its base. The journal has both as orc saw them, so
//! the comparison can be made at any later time, and a crash cannot skip it.

use orc_git::{Merge, Repo};
use orc_model::error::Result;
use orc_model::records::{EventKind, Flow};
use orc_store::{Move, MoveState, Store};
use orc_sys::process::Cancel;

use crate::workspace::Workspace;

/// Returns the merges of `flow` whose trees have not passed the checks, oldest first.
pub fn unchecked_merges(ws: &Workspace, flow: &Flow, cancel: &Cancel) -> Result<Vec<Move>> {
    let (moves, events) = ws.store.read(|db| {
        let moves = db.moves_of_flow(&flow.id)?;
        let events = db.events_of_flow(&flow.id)?;
        Ok((moves, events))
    })?;
    let mut unchecked = Vec::new();
    for merge in moves {
        let is_merge = merge.pull.is_some() && merge.state == MoveState::Made;
        if !is_merge {
            continue;
        }
        let description = describe(&merge);
        let was_checked_later = events
            .iter()
            .any(|event| event.kind == EventKind::MergeChecked && event.message == description);
        if was_checked_later {
            continue;
        }
        let repo = ws.repo(&merge.repo)?;
        if repo.git.resolve(merge.new.as_str())?.is_none() {
            repo.refetch(cancel)?;
        }
        if !has_checked_tree(&ws.store, repo, &merge)? {
            unchecked.push(merge);
        }
    }
    Ok(unchecked)
}

/// Records that the tree of `merge` has passed the checks after the forge made it.
pub fn record_checked_merge(store: &Store, flow: &Flow, merge: &Move) -> Result<()> {
    store.write(|db| db.flow_event(&flow.id, EventKind::MergeChecked, &describe(merge)))
}

/// Returns the message of the event that marks `merge` as checked. Stored events are found by this
/// text, so it must not change.
fn describe(merge: &Move) -> String {
    let number = merge.pull.unwrap_or_default();
    format!("{}#{number} as {}", merge.repo, merge.new)
}

/// Returns whether the forge's merge has the tree that orc checked. It counts as another tree if
/// a commit that the comparison needs is missing.
fn has_checked_tree(store: &Store, repo: &Repo, merge: &Move) -> Result<bool> {
    let Some(patch) = merge.patches.first() else {
        return Ok(false);
    };
    let head = store.read(|db| db.patch_set(&patch.patch_set))?.head;
    for commit in [&merge.base, &head, &merge.new] {
        if repo.git.resolve(commit.as_str())?.is_none() {
            return Ok(false);
        }
    }
    match repo.merge(&merge.base, &head)? {
        Merge::Clean(checked_tree) => Ok(checked_tree == repo.git.tree_of(&merge.new)?),
        Merge::Conflict(_) => Ok(false),
    }
}
