//! What orc has changed about a bead, and how that shows in its row.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::fields::{self, Fields, MARK};
use super::link::Link;
use super::tracker_state::Viewer;
use crate::task::{Reason, Resolution, State, Status};
use crate::text::plain;

/// The changes to one bead that its tracker has not received yet.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Outgoing {
    pub status: Option<&'static str>,
    pub notes: Vec<String>,
    pub linked: Vec<Link>,
    pub unlinked: Vec<Link>,
}

/// Returns the tracker's status for `state`, or `None` if the state came from the tracker.
pub fn status_of(state: &State) -> Option<&'static str> {
    match (state.status, state.reason()) {
        (_, Some(Reason::Tracker)) => None,
        (Status::Blocked, _) | (_, Some(Reason::Malformed)) => Some("blocked"),
        (Status::Open, _) => Some("open"),
        (Status::InProgress | Status::Review | Status::Queued, _) => Some("in_progress"),
        (Status::Closed, _) => Some("closed"),
    }
}

/// Returns the `close_reason` that the tracker gets for a closed task.
pub fn close_reason(state: &State) -> &'static str {
    match state.resolution {
        Some(Resolution::Landed) => "Landed by orc",
        Some(Resolution::Reverted) => "Landed by orc, and reverted",
        Some(Resolution::Rejected) => "Rejected in orc",
        // `bd` takes this word to mean failure, as it does "rejected".
        _ if state.given_up => "Canceled in orc",
        _ => "Closed in orc",
    }
}

/// Returns a note as a bead holds it.
///
/// The time makes it unique, so finding it in the bead proves that it was delivered.
pub fn note_text(at: &str, author: &str, text: &str) -> String {
    let note = format!("[{at} {author}] {}", text.trim());
    plain(&note).trim_end().into()
}

impl Outgoing {
    /// Writes the changes into a bead's `row` as of the time `at`, and leaves other fields alone.
    pub fn apply(&self, row: &mut Fields, state: &State, at: &str, viewer: &Viewer) {
        if let Some(status) = self.status {
            row.insert("status".into(), status.into());
            row.insert("updated_at".into(), at.into());
            if status == "closed" {
                row.insert("closed_at".into(), at.into());
                row.insert("close_reason".into(), close_reason(state).into());
            } else {
                row.shift_remove("closed_at");
                row.shift_remove("close_reason");
            }
            set_mark(row, viewer.mark(status));
        }
        if !self.notes.is_empty() {
            self.append_notes(row);
        }
        if !self.linked.is_empty() || !self.unlinked.is_empty() {
            self.update_dependencies(row, at);
        }
    }

    fn append_notes(&self, row: &mut Fields) {
        let mut notes = fields::string(row, "notes").unwrap_or_default().to_owned();
        if !notes.is_empty() {
            notes.push('\n');
        }
        notes += &self.notes.join("\n");
        row.insert("notes".into(), notes.into());
    }

    /// Removes the `unlinked` entries from the row's `dependencies`, and adds the `linked` ones.
    fn update_dependencies(&self, row: &mut Fields, at: &str) {
        let mut entries = match row.get("dependencies") {
            Some(Value::Array(entries)) => entries.clone(),
            _ => Vec::new(),
        };
        let removed: HashSet<_> = self.unlinked.iter().map(|link| &link.to).collect();
        entries.retain(|entry| match Link::from_entry(entry) {
            Ok(Some(link)) => !removed.contains(&link.to),
            _ => true,
        });
        for link in &self.linked {
            entries.push(json!({
                "issue_id": row["id"],
                "depends_on_id": link.to,
                "type": link.kind,
                "created_at": at,
            }));
        }
        if entries.is_empty() {
            row.shift_remove("dependencies");
        } else {
            row.insert("dependencies".into(), entries.into());
        }
    }
}

/// Sets or removes orc's mark in the metadata, unless that is something other than an object.
fn set_mark(row: &mut Fields, mark: Option<String>) {
    let mark = mark.map(Value::from);
    let Some(mut metadata) = fields::metadata(row) else {
        return;
    };
    if metadata.get(MARK) == mark.as_ref() {
        return;
    }
    match mark {
        Some(mark) => metadata.insert(MARK.into(), mark),
        None => metadata.shift_remove(MARK),
    };
    let mut metadata = Value::from(metadata);
    // Metadata that came as JSON inside a string goes back in that form.
    if row.get("metadata").is_some_and(Value::is_string) {
        metadata = metadata.to_string().into();
    }
    row.insert("metadata".into(), metadata);
}
