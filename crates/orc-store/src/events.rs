//! The history of tasks and flows, and how much of it the views show.

use orc_model::error::Result;
use orc_model::names::{FlowId, TaskId};
use orc_model::records::{Event, EventKind};
use orc_model::task::Resolution;
use rusqlite::{Row, params};

use crate::row::Columns;
use crate::{Db, now};

/// Appends `detail` to the message of an event, if there is any.
pub(crate) fn with_detail(message: String, detail: &str) -> String {
    if detail.is_empty() {
        message
    } else {
        format!("{message}: {detail}")
    }
}

fn read_event(row: &Row) -> rusqlite::Result<Event> {
    Ok(Event {
        at: row.get("at")?,
        task: row.optional_text("task")?,
        kind: row.text("kind")?,
        message: row.get("message")?,
    })
}

impl Db<'_> {
    /// Records an event of a task, which is also one of the task's flow.
    pub fn event(&self, id: &TaskId, kind: EventKind, message: &str) -> Result<()> {
        let sql = "INSERT INTO events (at, task, flow, kind, message)
                   SELECT ?, id, flow, ?, ? FROM tasks WHERE id = ?";
        self.execute(sql, [&now(), &kind.to_string(), message, id.as_str()])
    }

    /// Records that the task has just been closed because its target branch had its change already.
    ///
    /// The mark is on the closing event, so it does not apply if the task is reopened and closed
    /// again.
    pub fn mark_already_on_target(&self, id: &TaskId) -> Result<()> {
        let sql = "UPDATE events SET already_on_target = 1
                   WHERE id = (SELECT max(id) FROM events WHERE task = ? AND kind = ?)";
        let closed = EventKind::Closed(Resolution::Done).to_string();
        self.execute(sql, [id.as_str(), &closed])
    }

    /// Records an event of a flow as a whole.
    pub fn flow_event(&self, id: &FlowId, kind: EventKind, message: &str) -> Result<()> {
        let sql = "INSERT INTO events (at, flow, kind, message) VALUES (?, ?, ?, ?)";
        self.execute(sql, [&now(), id.as_str(), &kind.to_string(), message])
    }

    pub fn events_of_task(&self, id: &TaskId) -> Result<Vec<Event>> {
        let sql = "SELECT * FROM events WHERE task = ? ORDER BY id";
        self.all(sql, [id.as_str()], read_event)
    }

    /// Returns the events of the flow and of its tasks.
    pub fn events_of_flow(&self, id: &FlowId) -> Result<Vec<Event>> {
        let sql = "SELECT * FROM events WHERE flow = ? ORDER BY id";
        self.all(sql, [id.as_str()], read_event)
    }

    /// Returns the id of the latest event. Later events get higher ids.
    pub fn last_event(&self) -> Result<i64> {
        let sql = "SELECT coalesce(max(id), 0) FROM events";
        Ok(self.value(sql, [])?.unwrap_or(0))
    }

    /// Returns the flows that have had an event since their views were written.
    pub fn flows_behind_their_views(&self) -> Result<Vec<FlowId>> {
        let sql = "SELECT id FROM flows
                   WHERE viewed < (SELECT max(events.id) FROM events WHERE flow = flows.id)";
        self.names(sql, [])
    }

    /// Records that the flow's views show all events up to the one with the id `event`.
    pub fn set_viewed(&self, id: &FlowId, event: i64) -> Result<()> {
        let sql = "UPDATE flows SET viewed = ? WHERE id = ?";
        self.execute(sql, params![event, id.as_str()])
    }

    /// Marks the views of all flows as out of date.
    pub fn forget_views(&self) -> Result<()> {
        self.execute("UPDATE flows SET viewed = 0", [])
    }
}
