//! Changes the state of a task, together with all that follows from it.

use orc_model::error::{Code, Error, Result};
use orc_model::names::TaskId;
use orc_model::outcome::Transition;
use orc_model::records::{EventKind, Task};
use orc_model::task::{Change, Reason, Resolution, State, Status};
use rusqlite::params;

use crate::row::to_json;
use crate::{Db, now};

/// Returns the kind of event that records `change`. A lease has none, as its attempt has one.
fn event_kind(change: &Change) -> Option<EventKind> {
    match change {
        Change::Lease | Change::Submit => None,
        Change::Release | Change::Retry => Some(EventKind::Reopened),
        Change::Ship => Some(EventKind::Queued),
        Change::Hold(reason, _) => Some(EventKind::Held(*reason)),
        Change::GiveUp => Some(EventKind::Closed(Resolution::Done)),
        Change::Close(resolution) => Some(EventKind::Closed(*resolution)),
        Change::Revert | Change::RevertCommit => Some(EventKind::Reverted),
        Change::LandAgain => Some(EventKind::LandedAgain),
    }
}

/// Returns whether the message of a hold is also kept as a note, which outlasts the hold.
fn leaves_note(reason: Reason) -> bool {
    matches!(
        reason,
        Reason::Sync | Reason::Conflict | Reason::Worker | Reason::Setup
    )
}

/// Returns the error for a `change` that the task's state does not allow.
fn wrong_state(task: &Task, change: &Change) -> Error {
    let Task { id, state, .. } = task;
    let verb = match change {
        Change::Lease => "start",
        Change::Release => "reopen",
        Change::Ship => "ship",
        Change::Hold(..) => "block",
        Change::Retry => "retry",
        Change::Close(_) | Change::GiveUp => "close",
        Change::Submit => "submit",
        Change::Revert | Change::RevertCommit => "revert",
        Change::LandAgain => "land",
    };
    let message = format!("cannot {verb} task {id}, because it is {}", state.status);
    Error::usage(Code::WrongState, message).hint(format!("see `orc task show {id}`"))
}

impl Db<'_> {
    /// Applies a transition, which is a change of state with what it means for the task's next
    /// attempt.
    pub fn apply_transition(&self, id: &TaskId, transition: &Transition) -> Result<Task> {
        if let Some(step) = transition.next_step {
            self.set_next_step(id, step)?;
        }
        if transition.renews_attempts {
            self.renew_attempts(id)?;
        }
        let task = self.change(id, &transition.change, &transition.detail)?;
        let has_facts = transition.blocking_lock_file.is_some()
            || transition.denied.is_some()
            || transition.waits_for_fetch;
        if !has_facts {
            return Ok(task);
        }
        let lock_file = transition.blocking_lock_file.as_ref();
        // This comes last, because every change of state clears the columns.
        self.execute(
            "UPDATE tasks SET blocking_lock_file = ?, denied = ?, waits_for_fetch = ? WHERE id = ?",
            params![
                lock_file.map(|path| path.to_string_lossy()),
                transition.denied.as_ref().map(to_json),
                transition.waits_for_fetch,
                id.as_str()
            ],
        )?;
        self.task(id)
    }

    /// Applies a change of state, records its event, and updates the tasks that depend on this one.
    ///
    /// `detail` is the message of the event, except for a hold, which has its own.
    pub fn change(&self, id: &TaskId, change: &Change, detail: &str) -> Result<Task> {
        let before = self.task(id)?;
        self.change_only(&before, change, detail)?;
        self.refresh_around_all(std::slice::from_ref(id))?;
        if let Some(flow) = &before.flow {
            self.refresh_phase(flow)?;
        }
        self.task(id)
    }

    /// Applies a change of state and records its event, without updating other tasks or the flow.
    ///
    /// It fails if the change is not legal. Call [`change`](Self::change) instead, unless the
    /// caller updates the dependent tasks and the flow's phase itself, or the change cannot affect
    /// them, as with the mark of a revert.
    pub(crate) fn change_only(&self, before: &Task, change: &Change, detail: &str) -> Result<()> {
        let id = &before.id;
        let Some(mut next) = before.state.after(change) else {
            return Err(wrong_state(before, change));
        };
        // A task that the user has taken stays theirs, even if orc dies while it checks their work.
        if before.is_taken && next == State::OPEN {
            return self.change_only(before, &Change::Hold(Reason::Taken, detail.into()), detail);
        }
        // A task that would go back to a worker goes back to the client whose worktree has it.
        if let Some(leased) = next.after(&Change::Lease)
            && self.worktree_of(id)?.is_some()
        {
            next = leased;
        }
        self.put_state(id, &next, Some(now()))?;
        if before.state.commit_reverted {
            self.restart_reverted_task(before)?;
        }
        if next != before.state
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
        Ok(())
    }

    /// Holds an open task if there is a reason why its dependencies can never be met, and releases
    /// it once there is none.
    ///
    /// This only reflects the state of other tasks, so it records no event and does not count as an
    /// update.
    pub(crate) fn update_dependency_hold(
        &self,
        id: &TaskId,
        why_never_ready: Option<&str>,
    ) -> Result<()> {
        let Some(before) = self.state_of(id)? else {
            return Ok(());
        };
        if before.status != Status::Open {
            return Ok(());
        }
        let change = match why_never_ready {
            Some(why) => Change::Hold(Reason::Dependency, why.into()),
            None if before.reason() == Some(Reason::Dependency) => Change::Retry,
            None => return Ok(()),
        };
        match before.after(&change) {
            Some(after) if after != before => self.put_state(id, &after, None),
            _ => Ok(()),
        }
    }

    /// Changes a task's state as its tracker says, if that change is possible.
    ///
    /// The caller updates the tasks that depend on it, once for a whole import.
    pub fn follow_tracker(&self, id: &TaskId, change: &Change) -> Result<()> {
        let task = self.task(id)?;
        if task.state.after(change).is_none() {
            return Ok(());
        }
        let detail = match change {
            Change::Close(_) => "closed in the tracker",
            _ => "open in the tracker",
        };
        self.change_only(&task, change, detail)?;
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

    /// Writes a state that [`State::after`] has returned, and ends the task's lease. No other
    /// statement changes a state.
    fn put_state(&self, id: &TaskId, state: &State, updated_at: Option<String>) -> Result<()> {
        // A task of a reverted flow is stored as landed, because the flow's branch still has it.
        let is_reverted = state.resolution == Some(Resolution::Reverted) && state.has_landed();
        let resolution = if is_reverted {
            Some(Resolution::Landed)
        } else {
            state.resolution
        };
        self.update_turn(id, state)?;
        self.execute(
            "UPDATE tasks SET status = ?, resolution = ?, reverted = ?, given_up = ?,
                              attention_code = ?, attention_message = ?, owner = NULL, lease = NULL,
                              blocking_lock_file = NULL, denied = NULL, waits_for_fetch = 0,
                              taken = ?1 != 'closed' AND (taken OR ?5 IS 'taken'),
                              updated_at = coalesce(?, updated_at)
             WHERE id = ?",
            params![
                state.status.to_string(),
                resolution.map(|resolution| resolution.to_string()),
                is_reverted,
                state.given_up,
                state.reason().map(|reason| reason.to_string()),
                state.attention.as_ref().map(|attention| &attention.message),
                updated_at,
                id.as_str()
            ],
        )
    }
}
