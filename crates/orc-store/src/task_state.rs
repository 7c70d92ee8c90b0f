//! Changes the state of a task, together with all that follows from it.

use orc_model::error::{Code, Error, Result};
use orc_model::names::TaskId;
use orc_model::records::{EventKind, Task};
use orc_model::task::{Change, Reason, Resolution, State, Status};
use rusqlite::params;

use crate::{Db, now};

/// Returns the kind of event that records `change`. A lease has none, as its attempt has one.
fn event_kind(change: &Change) -> Option<EventKind> {
    match change {
        Change::Lease => None,
        Change::Release | Change::Retry => Some(EventKind::Reopened),
        Change::Ship => Some(EventKind::Queued),
        Change::Hold(reason, _) => Some(EventKind::Held(*reason)),
        Change::GiveUp => Some(EventKind::Closed(Resolution::Done)),
        Change::Close(resolution) => Some(EventKind::Closed(*resolution)),
    }
}

/// Returns whether the message of a hold is also kept as a note, which outlasts the hold.
fn leaves_note(reason: Reason) -> bool {
    matches!(
        reason,
        Reason::Sync | Reason::Conflict | Reason::Worker | Reason::Setup
    )
}

fn wrong_state(task: &Task) -> Error {
    let Task { id, state, .. } = task;
    let message = format!("{id} is {}, so that cannot be done to it", state.status);
    Error::usage(Code::WrongState, message).hint(format!("see `orc task show {id}`"))
}

impl Db<'_> {
    /// Applies a change of state, records its event, and updates the tasks that depend on this one.
    ///
    /// `detail` is the message of the event, except for a hold, which has its own.
    pub fn change(&self, id: &TaskId, change: &Change, detail: &str) -> Result<Task> {
        let before = self.task(id)?;
        let Some(mut after) = before.state.after(change) else {
            return Err(wrong_state(&before));
        };
        // A task that would go back to a worker goes back to the client whose worktree has it.
        if after == State::OPEN && self.worktree_of(id)?.is_some() {
            after.status = Status::InProgress;
        }
        self.put_state(id, &after)?;
        if after != before.state
            && let Some(kind) = event_kind(change)
        {
            let message = match change {
                Change::Hold(_, message) => message,
                _ => detail,
            };
            self.event(id, kind, message)?;
        }
        if let Change::Hold(reason, message) = change
            && leaves_note(*reason)
        {
            self.note(id, "orc", message)?;
        }
        self.refresh_around_all(std::slice::from_ref(id))?;
        if let Some(flow) = &before.flow {
            self.refresh_phase(flow)?;
        }
        self.task(id)
    }

    /// Changes a task's state as its tracker says, if that change is possible.
    ///
    /// The caller updates the tasks that depend on it, once for a whole import.
    pub fn follow_tracker(&self, id: &TaskId, change: &Change) -> Result<()> {
        let task = self.task(id)?;
        let Some(after) = task.state.after(change) else {
            return Ok(());
        };
        self.put_state(id, &after)?;
        let (kind, message) = match change {
            Change::Hold(reason, why) => (EventKind::Held(*reason), why.as_str()),
            Change::Close(resolution) => (EventKind::Closed(*resolution), "closed in the tracker"),
            _ => (EventKind::Reopened, "open in the tracker"),
        };
        self.event(id, kind, message)?;
        if let Some(flow) = &task.flow {
            self.refresh_phase(flow)?;
        }
        Ok(())
    }

    /// Closes a task that is no longer wanted. It counts as given up if another task still depends
    /// on it.
    pub fn close_unwanted(&self, id: &TaskId, why: &str) -> Result<()> {
        let open_dependent = "SELECT 1 FROM edges JOIN tasks ON id = task
                              WHERE depends_on = ? AND status != 'closed'";
        let change = if self.exists(open_dependent, [id.as_str()])? {
            Change::GiveUp
        } else {
            Change::Close(Resolution::Done)
        };
        self.change(id, &change, why)?;
        Ok(())
    }

    /// Writes the state, and ends the task's lease.
    fn put_state(&self, id: &TaskId, state: &State) -> Result<()> {
        self.execute(
            "UPDATE tasks SET status = ?, resolution = ?, given_up = ?, attention_code = ?,
                              attention_message = ?, owner = NULL, lease = NULL, updated_at = ?
             WHERE id = ?",
            params![
                state.status.to_string(),
                state.resolution.map(|resolution| resolution.to_string()),
                state.given_up,
                state.reason().map(|reason| reason.to_string()),
                state.attention.as_ref().map(|attention| &attention.message),
                now(),
                id.as_str()
            ],
        )
    }
}
