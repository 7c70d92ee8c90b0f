//! A task as the real `bd` prints it, where empty fields are left out.

use orc_model::records::Task;
use orc_model::task::Status;
use serde_json::{Value, json};

/// beads' word for a task's status.
pub fn status(task: &Task) -> &'static str {
    match task.state.status {
        Status::Open => "open",
        Status::InProgress | Status::Review | Status::Queued => "in_progress",
        Status::Blocked => "blocked",
        Status::Closed => "closed",
    }
}

pub fn bead(task: &Task, status: &str, base: Option<&str>) -> Value {
    let mut metadata = task.metadata.clone();
    metadata.extend(
        task.repo
            .iter()
            .map(|repo| ("base_repo".into(), json!(repo))),
    );
    metadata.extend(base.map(|base| ("base_branch".into(), json!(base))));
    let mut bead = json!({
        "id": task.id,
        "title": task.title,
        "description": task.description,
        "acceptance_criteria": task.acceptance.join("\n"),
        "notes": task.notes.iter().map(|note| note.text.as_str()).collect::<Vec<_>>().join("\n"),
        "status": status,
        "priority": task.priority,
        "issue_type": "task",
        "created_at": task.created_at,
        "updated_at": task.updated_at,
        "metadata": metadata,
        "parent": task.parent,
    });
    if let Some(fields) = bead.as_object_mut() {
        fields.retain(|_, value| ![json!(null), json!(""), json!({})].contains(value));
    }
    bead
}

/// The same, for reading.
pub fn text(bead: &Value) -> String {
    let field = |name: &str| bead[name].as_str().unwrap_or_default();
    let mut text = format!(
        "{} · {}  [P{} · {}]\n",
        field("id"),
        field("title"),
        bead["priority"],
        field("status")
    );
    for (heading, name) in [
        ("Description", "description"),
        ("Acceptance", "acceptance_criteria"),
        ("Notes", "notes"),
    ] {
        text.extend(
            bead[name]
                .as_str()
                .map(|body| format!("\n{heading}\n{body}\n")),
        );
    }
    for other in bead["dependencies"].as_array().into_iter().flatten() {
        text += &format!(
            "Depends on {} ({})\n",
            other["id"].as_str().unwrap_or_default(),
            other["status"].as_str().unwrap_or_default()
        );
    }
    text
}
