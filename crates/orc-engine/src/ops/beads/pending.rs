//! Finds the changes that a tracker has yet to receive, and the order in which to close its beads.

use std::collections::{HashMap, HashSet, VecDeque};

use orc_model::beads::{Bead, LinkKind, ORIGIN, Outgoing, Standing, Viewer};
use orc_model::error::Result;
use orc_model::names::TaskId;
use orc_model::records::Task;
use orc_store::Db;

use super::backlog::{Backlog, parse_copy};
use super::changes::{CLOSED, initial_bead, outgoing};

/// What has to be written to one bead.
pub(super) struct PendingWrite {
    pub task: Task,
    pub changes: Outgoing,
    /// Whether the bead has to be created first.
    pub is_new: bool,
    /// Whether the bead has orc's mark on a status that it no longer has.
    pub has_stale_mark: bool,
    /// Whether the bead is assigned to this store, but will be neither in progress nor closed.
    pub has_stale_claim: bool,
    /// The beads that should close before this one.
    pub closes_after: Vec<TaskId>,
}

/// Returns the writes for the tracker's beads, and then for their descendants that only orc has.
pub(super) fn find(db: &Db, backlog: &Backlog, viewer: &Viewer) -> Result<Vec<PendingWrite>> {
    let mut queue: VecDeque<_> = backlog
        .beads()
        .map(|bead| (bead.id.clone(), Some(bead)))
        .collect();
    let mut seen: HashSet<_> = backlog.beads().map(|bead| bead.id.clone()).collect();
    let mut writes = Vec::new();
    while let Some((id, bead)) = queue.pop_front() {
        let Some(task) = db.find_task(&id)? else {
            continue;
        };
        let children = db.children_of(&id)?;
        for child in &children {
            if seen.insert(child.clone()) && adopt(db, child)? {
                queue.push_back((child.clone(), None));
            }
        }
        let bead = match bead {
            Some(bead) => bead,
            None => &initial_bead(&task)?,
        };
        if let Some(write) = write_for(db, task, bead, children, viewer)? {
            writes.push(write);
        }
    }
    Ok(writes)
}

/// Returns what `bead` lacks of `task`, or `None` if it is up to date.
fn write_for(
    db: &Db,
    task: Task,
    bead: &Bead,
    children: Vec<TaskId>,
    viewer: &Viewer,
) -> Result<Option<PendingWrite>> {
    let copy = db.bead_copy(task.id.as_str())?;
    let mut changes = outgoing(db, &task, bead, copy.as_ref(), viewer)?;
    // A bead that was once closed in the tracker, and no longer is, was reopened by the team.
    let was_closed = copy
        .as_ref()
        .is_some_and(|copy| copy.standing == Standing::Closed);
    if was_closed && changes.status == Some(CLOSED) {
        changes.status = None;
    }
    let is_new = copy.is_none();
    let status = changes.status.unwrap_or(&bead.status);
    let has_stale_mark = viewer.has_marked(bead) && viewer.mark(status).is_none();
    let has_stale_claim = viewer.has_claimed(bead) && !matches!(status, "in_progress" | CLOSED);
    if !is_new && !has_stale_mark && !has_stale_claim && changes == Outgoing::default() {
        return Ok(None);
    }
    let mut closes_after = children;
    closes_after.extend(blockers(db, &task.id)?);
    Ok(Some(PendingWrite {
        task,
        changes,
        is_new,
        has_stale_mark,
        has_stale_claim,
        closes_after,
    }))
}

/// Returns the tasks that block `id` through its links.
fn blockers(db: &Db, id: &TaskId) -> Result<Vec<TaskId>> {
    let mut blockers = Vec::new();
    for link in db.links(id)? {
        match link.kind {
            LinkKind::ParentChild => {}
            LinkKind::WaitsFor | LinkKind::WaitsForAny => {
                blockers.extend(db.children_of(&link.to)?)
            }
            _ => blockers.push(link.to),
        }
    }
    Ok(blockers)
}

/// Returns whether orc created the task and no tracker has it yet.
///
/// If the task came here through an export, that row is forgotten, because the bead that is about
/// to be created starts from nothing.
fn adopt(db: &Db, id: &TaskId) -> Result<bool> {
    let Some(copy) = db.bead_copy(id.as_str())? else {
        return Ok(true);
    };
    if copy.tracker.is_some() || !parse_copy(&copy)?.metadata.contains_key(ORIGIN) {
        return Ok(false);
    }
    db.forget_bead_copy(&copy.key)?;
    Ok(true)
}

/// Returns the writes that close a bead, each after those that it waits for.
///
/// The depth-first search keeps its own stack, because a chain of beads may be very long.
pub(super) fn closing_order(writes: &[PendingWrite]) -> Vec<&PendingWrite> {
    let closings: Vec<_> = writes
        .iter()
        .filter(|write| write.changes.status == Some(CLOSED))
        .collect();
    let mut unvisited: HashMap<_, _> = closings
        .iter()
        .map(|&write| (&write.task.id, write))
        .collect();
    let mut order = Vec::new();
    for root in closings {
        if unvisited.remove(&root.task.id).is_none() {
            continue;
        }
        let mut stack = vec![(root, root.closes_after.iter())];
        while let Some((write, prerequisites)) = stack.last_mut() {
            let Some(id) = prerequisites.next() else {
                order.push(*write);
                stack.pop();
                continue;
            };
            if let Some(prerequisite) = unvisited.remove(id) {
                stack.push((prerequisite, prerequisite.closes_after.iter()));
            }
        }
    }
    order
}
