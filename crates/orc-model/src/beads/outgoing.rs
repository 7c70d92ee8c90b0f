//! What orc has changed about a bead, and how that shows in its row.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{Fields, Link, MARK, Viewer, bead};
use crate::task::{Reason, Resolution, State, Status};
use crate::text::plain;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Outgoing {
    pub status: Option<&'static str>,
    pub notes: Vec<String>,
    pub linked: Vec<Link>,
    pub unlinked: Vec<Link>,
}

/// The tracker's word for `state`, unless the state came from the tracker.
pub fn status_of(state: &State) -> Option<&'static str> {
    Some(match (state.status, state.reason()) {
        (_, Some(Reason::Tracker)) => return None,
        (Status::Blocked, _) | (_, Some(Reason::Malformed)) => "blocked",
        (Status::Open, _) => "open",
        (Status::InProgress | Status::Review | Status::Queued, _) => "in_progress",
        (Status::Closed, _) => "closed",
    })
}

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

/// A note as a bead holds it. The time makes it unique, so that finding it there proves that it was delivered.
pub fn note_text(at: &str, author: &str, text: &str) -> String {
    plain(&format!("[{at} {author}] {}", text.trim()))
        .trim_end()
        .into()
}

impl Outgoing {
    /// Writes the changes into a bead's `fields`, and leaves every other field as it is.
    pub fn apply(&self, fields: &mut Fields, state: &State, at: &str, viewer: &Viewer) {
        if let Some(status) = self.status {
            fields.insert("status".into(), status.into());
            fields.insert("updated_at".into(), at.into());
            for (name, value) in [("closed_at", at), ("close_reason", close_reason(state))] {
                put(fields, name, (status == "closed").then(|| value.into()));
            }
            set_mark(fields, viewer.mark(status));
        }
        if !self.notes.is_empty() {
            let earlier = bead::text(fields, "notes")
                .ok()
                .filter(|notes| !notes.is_empty());
            let notes: Vec<_> = earlier
                .into_iter()
                .chain(self.notes.iter().map(String::as_str))
                .collect();
            fields.insert("notes".into(), notes.join("\n").into());
        }
        if !(self.linked.is_empty() && self.unlinked.is_empty()) {
            let mut edges = fields
                .get("dependencies")
                .and_then(Value::as_array)
                .cloned()
                .unwrap_or_default();
            let gone: HashSet<_> = self.unlinked.iter().map(|link| &link.to).collect();
            edges.retain(|edge| {
                !Link::of(edge)
                    .ok()
                    .flatten()
                    .is_some_and(|link| gone.contains(&link.to))
            });
            edges.extend(self.linked.iter().map(
                |link| json!({ "issue_id": fields["id"], "depends_on_id": link.to, "type": link.kind, "created_at": at }),
            ));
            put(
                fields,
                "dependencies",
                (!edges.is_empty()).then(|| edges.into()),
            );
        }
    }
}

fn set_mark(fields: &mut Fields, mark: Option<String>) {
    let mark = mark.map(Value::from);
    let Some(mut metadata) = bead::metadata(fields).filter(|keys| keys.get(MARK) != mark.as_ref())
    else {
        return;
    };
    put(&mut metadata, MARK, mark);
    let (metadata, as_string) = (
        Value::from(metadata),
        fields.get("metadata").is_some_and(Value::is_string),
    );
    fields.insert(
        "metadata".into(),
        if as_string {
            metadata.to_string().into()
        } else {
            metadata
        },
    );
}

fn put(fields: &mut Fields, name: &str, value: Option<Value>) {
    match value {
        Some(value) => fields.insert(name.into(), value),
        None => fields.shift_remove(name),
    };
}
