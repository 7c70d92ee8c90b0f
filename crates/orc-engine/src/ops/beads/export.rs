//! Writes the backlog as JSONL: every imported row with orc's changes, then orc's own tasks.

use std::collections::HashMap;

use orc_model::beads::{Bead, Fields, Outgoing, Viewer};
use orc_model::error::Result;
use orc_model::records::{Scope, Task};
use orc_store::{BeadCopy, Db};
use serde_json::Value;

use super::backlog::damaged;
use super::changes::{initial_row, outgoing};
use crate::tracker::viewer;
use crate::workspace::Workspace;

/// Returns the lines of the file.
pub fn export(ws: &Workspace) -> Result<Vec<String>> {
    ws.store.read(|db| {
        let viewer = viewer(db)?;
        let tasks = db.all_tasks(&Scope::default())?;
        let mut unwritten: HashMap<_, _> =
            tasks.iter().map(|task| (task.id.as_str(), task)).collect();
        let mut lines = Vec::new();
        for copy in db.bead_copies()? {
            match unwritten.remove(copy.key.as_str()) {
                Some(task) => lines.push(task_line(db, task, Some(copy), &viewer)?),
                None => lines.push(copy.text),
            }
        }
        for task in &tasks {
            if unwritten.contains_key(task.id.as_str()) {
                lines.push(task_line(db, task, None, &viewer)?);
            }
        }
        Ok(lines)
    })
}

/// Returns a task's line. An imported row that orc has not changed comes back byte for byte.
fn task_line(db: &Db, task: &Task, copy: Option<BeadCopy>, viewer: &Viewer) -> Result<String> {
    let mut fields: Fields = match &copy {
        Some(copy) => serde_json::from_str(&copy.text).map_err(damaged)?,
        None => initial_row(task),
    };
    let bead = Bead::of(&fields).map_err(damaged)?;
    let changes = outgoing(db, task, &bead, copy.as_ref(), viewer)?;
    if let Some(copy) = copy
        && changes == Outgoing::default()
    {
        return Ok(copy.text);
    }
    changes.apply(&mut fields, &task.state, &task.updated_at, viewer);
    Ok(Value::from(fields).to_string())
}
