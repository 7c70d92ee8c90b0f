//! A task that waits at the gate.

use orc_model::error::{Code, Error, Result};
use orc_model::records::Task;
use orc_store::{Db, Shipped};

use crate::gate::decision::is_still_approved;

/// A queued task as it was read, with the decision that lets its patch set land.
pub struct QueuedTask {
    pub task: Task,
    pub(super) shipped: Shipped,
}

impl QueuedTask {
    /// Pairs a queued task with the `ship` decision on its latest patch set, and fails if there is
    /// none.
    pub fn read(db: &Db, task: Task) -> Result<Self> {
        let shipped = match &task.patch_set {
            Some(id) => db.shipped(id)?,
            None => None,
        };
        match shipped {
            Some(shipped) => Ok(Self { task, shipped }),
            None => Err(Error::failed(
                Code::Store,
                format!("task {} is queued with no decision", task.id),
            )),
        }
    }

    /// Tells whether the task is still as it was read: the same decision, the same work, the
    /// same title and the same target.
    pub fn is_current(&self, db: &Db) -> Result<bool> {
        let now = db.task(&self.task.id)?;
        let has_same_target =
            now.repo == self.task.repo && now.flow == self.task.flow && now.base == self.task.base;
        Ok(
            has_same_target
                && now.title == self.task.title
                && is_still_approved(db, &self.shipped)?,
        )
    }

    /// Tells whether the task is current, and no rework of the same files has the turn.
    pub(super) fn may_land(&self, db: &Db) -> Result<bool> {
        Ok(self.is_current(db)? && db.task(&self.task.id)?.waits_for_turn.is_none())
    }
}
