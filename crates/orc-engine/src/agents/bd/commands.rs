//! Runs each of a worker's `bd` commands, and builds its output.

use orc_model::config::Run;
use orc_model::error::Result;
use orc_model::names::TaskId;
use orc_model::text::headline;
use serde_json::json;

use super::output::{BeadView, Output};
use super::scope::{Scope, refusal};
use super::syntax::{Command, Dep};
use super::{children, update};

/// Carries out one `bd` command, and returns its output both as JSON and as text. `close` is always
/// refused, since a task closes only once its work has landed.
pub fn run(scope: &Scope, command: Command, limits: &Run) -> Result<Output> {
    match command {
        Command::Show { ids } => show(scope, ids),
        Command::List { parent } => list(scope, parent.as_ref()),
        Command::SetState { id, state, reason } => set_state(scope, &id, &state, reason.as_deref()),
        Command::Note { id, text } => {
            update::add_note(scope, &id, &text.join(" "))?;
            let bead = BeadView::load(scope, &id)?;
            Ok(Output::new(bead, format!("Note added to {id}\n")))
        }
        Command::Update(args) => {
            update::apply(scope, &args)?;
            let bead = BeadView::load(scope, &args.id)?;
            Ok(Output::new([bead], format!("Updated {}\n", args.id)))
        }
        Command::Create(args) => {
            let id = children::create(scope, &args, limits)?;
            let text = if args.silent {
                format!("{id}\n")
            } else {
                format!("Created {id}\n")
            };
            Ok(Output::new(BeadView::load(scope, &id)?, text))
        }
        Command::Dep(Dep::Add {
            id,
            depends_on,
            kind,
        }) => {
            children::add_dependency(scope, &id, &depends_on)?;
            let json = json!({
                "status": "added",
                "issue_id": id,
                "depends_on_id": depends_on,
                "type": kind,
            });
            Ok(Output::new(json, format!("{id} depends on {depends_on}\n")))
        }
        Command::Close { .. } => Err(refusal(
            "only orc closes a task, once its work has landed; end with the result marker",
        )),
    }
}

/// Shows the tasks `ids`, or by default the worker's own task.
fn show(scope: &Scope, mut ids: Vec<TaskId>) -> Result<Output> {
    if ids.is_empty() {
        ids.push(scope.own.id.clone());
    }
    let beads = load_all(scope, &ids)?;
    let text = beads.iter().map(BeadView::to_text).collect();
    Ok(Output::new(beads, text))
}

/// Lists the children of `parent`, or by default the worker's task and its children.
fn list(scope: &Scope, parent: Option<&TaskId>) -> Result<Output> {
    let task = scope.task(parent.unwrap_or(&scope.own.id))?;
    let mut ids = scope.db.children_of(&task.id)?;
    ids.retain(|child| scope.task(child).is_ok());
    if parent.is_none() {
        ids.insert(0, task.id);
    }
    let beads = load_all(scope, &ids)?;
    let mut text = String::new();
    for bead in &beads {
        text += headline(&bead.to_text());
        text.push('\n');
    }
    Ok(Output::new(beads, text))
}

/// Performs `bd set-state`: `state` is a status, or a `dimension=value` pair that is kept as
/// metadata. A `reason` becomes a note.
fn set_state(scope: &Scope, id: &TaskId, state: &str, reason: Option<&str>) -> Result<Output> {
    // The real `bd` takes `dimension=value`, for states that mean nothing to the scheduler.
    let (dimension, value) = state.split_once('=').unwrap_or(("status", state));
    if dimension == "status" {
        update::set_status(scope, id, value)?;
    } else {
        update::set_metadata(scope, id, state)?;
    }
    if let Some(reason) = reason {
        update::add_note(scope, id, reason)?;
    }
    let json = json!({
        "issue_id": id,
        "dimension": dimension,
        "new_value": value,
        "changed": true,
    });
    Ok(Output::new(json, format!("{id}: {state}\n")))
}

fn load_all(scope: &Scope, ids: &[TaskId]) -> Result<Vec<BeadView>> {
    ids.iter().map(|id| BeadView::load(scope, id)).collect()
}
