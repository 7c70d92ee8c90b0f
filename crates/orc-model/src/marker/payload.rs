//! What the JSON of a marker means.

use serde_json::Value;

pub const EXAMPLE_OK: &str =
    r#"{"status":"ok","artifact":"<what changed, in one line>","notes":"<details>"}"#;
pub const EXAMPLE_ERROR: &str = r#"{"status":"error","notes":"<what went wrong>"}"#;
pub const EXAMPLE_DECOMPOSED: &str = r#"{"status":"decomposed","children":["<child-id>"]}"#;

/// What a worker claims to have done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Marker {
    Ok { artifact: String, notes: String },
    Error { notes: String },
    Decomposed { children: Vec<String> },
}

/// Why a worker's output has no marker that counts.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoMarker {
    #[error("the worker ended without a result marker")]
    Missing,
    #[error("the worker's last result marker is malformed: {0}")]
    Malformed(String),
    #[error("the worker reported success, but did not exit with code 0")]
    Unconfirmed,
}

impl Marker {
    /// Reads a marker from its JSON, or returns why that is malformed.
    pub(super) fn from_payload(payload: &Value) -> Result<Self, String> {
        let field = |key| text_of(&payload[key]);
        match field("status").trim().to_lowercase().as_str() {
            "ok" => {
                // A reviewer reports a decision or a list of findings, in the place of those
                // fields.
                let artifact_key = if payload["decision"].is_string() {
                    "decision"
                } else {
                    "artifact"
                };
                let notes_key = if payload["findings"].is_array() {
                    "findings"
                } else {
                    "notes"
                };
                Ok(Self::Ok {
                    artifact: field(artifact_key),
                    notes: field(notes_key),
                })
            }
            "error" => Ok(Self::Error {
                notes: field("notes"),
            }),
            "decomposed" => match payload["children"].as_array() {
                Some(ids) if !ids.is_empty() => Ok(Self::Decomposed {
                    children: ids.iter().map(text_of).collect(),
                }),
                _ => Err("it says `decomposed` but lists no `children`".into()),
            },
            "" => Err("it has no `status`".into()),
            other => Err(format!(
                "its `status` is `{other:.40}`, not `ok`, `error` or `decomposed`"
            )),
        }
    }
}

/// Returns a string as it is, nothing for `null`, and any other value as JSON.
fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
