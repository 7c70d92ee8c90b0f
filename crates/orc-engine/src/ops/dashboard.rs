//! Reads what the dashboard shows beyond `status` and `log`, and tells it when to refresh.

use std::time::Duration;

use orc_model::error::Result;
use orc_model::names::{FlowId, TaskId};
use orc_model::records::{Event, Scope, Task};
use orc_model::task::Status;
pub use orc_store::{Activity, Span};
use orc_sys::process::Cancel;

use crate::workspace::Workspace;

/// A worker's output goes to a file, which wakes nobody, so it is polled while a worker runs.
const OUTPUT_POLL_INTERVAL: Duration = Duration::from_millis(700);

pub struct FlowDetail {
    pub tasks: Vec<Task>,
    pub spans: Vec<Span>,
    pub events: Vec<Event>,
}

/// Returns the tasks, time spans and events of a flow.
pub fn flow(ws: &Workspace, id: &FlowId) -> Result<FlowDetail> {
    let scope = &Scope {
        flow: Some(id.clone()),
        ..Scope::default()
    };
    ws.store.read(|db| {
        Ok(FlowDetail {
            tasks: db.all_tasks(scope)?,
            spans: db.spans(scope)?,
            events: db.events_of_flow(id)?,
        })
    })
}

/// Returns how many tasks wait for a person.
pub fn waiting(ws: &Workspace) -> Result<u32> {
    ws.store.read(|db| db.count_held())
}

/// Returns the time spans of a task's activities.
pub fn spans(ws: &Workspace, task: &TaskId) -> Result<Vec<Span>> {
    ws.store.read(|db| {
        db.spans(&Scope {
            tasks: Some(vec![task.clone()]),
            ..Scope::default()
        })
    })
}

/// Returns one page of the tasks that match `text`, and `status` if it is given.
pub fn search(
    ws: &Workspace,
    status: Option<Status>,
    text: &str,
    skip: u32,
    limit: u32,
) -> Result<Vec<Task>> {
    ws.store
        .read(|db| db.search_tasks(status, text.trim(), skip, limit))
}

/// Calls `changed` whenever any orc may have changed what there is to see, until `cancel` fires.
pub fn watch(ws: &Workspace, cancel: &Cancel, changed: impl Fn()) -> Result<()> {
    let presence = ws.presence()?;
    while !cancel.is_cancelled() {
        // A store that cannot be read now is reported by the pages, and may be readable at the next
        // change.
        let _ = crate::recovery::recover(ws);
        let attempts = ws
            .store
            .read(|db| db.running_or_unsaved_attempts())
            .unwrap_or_default();
        let is_running = attempts.iter().any(|attempt| attempt.outcome.is_none());
        changed();
        presence.wait(Some(cancel), is_running.then_some(OUTPUT_POLL_INTERVAL));
    }
    Ok(())
}
