//! Writes the backlog as JSONL: every imported row with orc's changes, then orc's own tasks.

use std::collections::HashMap;

use orc_model::beads::{Bead, Fields, Outgoing};
use orc_model::error::Result;
use orc_model::records::{Scope, Task};
use orc_store::Copied;
use serde_json::Value;

use super::changes::{first_row, outgoing};
use super::{damaged, viewer};
use crate::workspace::Workspace;

/// The lines of the file. A row that orc has not changed comes back as it was written.
pub fn export(ws: &Workspace) -> Result<Vec<String>> {
    ws.store.read(|db| {
        let (viewer, tasks) = (viewer(db)?, db.tasks(&Scope::default(), true)?);
        let line = |task: &Task, mut fields: Fields, copy: Option<Copied>| -> Result<String> {
            let changes = outgoing(
                db,
                task,
                &Bead::of(&fields).map_err(damaged)?,
                copy.as_ref(),
                &viewer,
            )?;
            if let Some(copy) = copy.filter(|_| changes == Outgoing::default()) {
                return Ok(copy.text);
            }
            changes.apply(&mut fields, &task.state, &task.updated_at, &viewer);
            Ok(Value::from(fields).to_string())
        };
        let mut left: HashMap<_, _> = tasks.iter().map(|task| (task.id.as_str(), task)).collect();
        let mut lines = Vec::new();
        for copy in db.copies()? {
            lines.push(match left.remove(copy.key.as_str()) {
                Some(task) => line(
                    task,
                    serde_json::from_str(&copy.text).map_err(damaged)?,
                    Some(copy),
                )?,
                None => copy.text,
            });
        }
        for task in tasks
            .iter()
            .filter(|task| left.contains_key(task.id.as_str()))
        {
            lines.push(line(task, first_row(task), None)?);
        }
        Ok(lines)
    })
}
