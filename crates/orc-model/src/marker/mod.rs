//! The result marker with which a worker ends.

mod escapes;
mod quotation;
mod scanner;
#[cfg(test)]
mod tests;

pub use quotation::{Sighting, last_own};
pub use scanner::Scanner;
use serde_json::Value;

pub const SENTINEL: &str = "===RESULT===";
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

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoMarker {
    #[error("the worker ended without a result marker")]
    Missing,
    #[error("the worker's last result marker is malformed: {0}")]
    Malformed(String),
    #[error("the worker reported success, but did not exit with code 0")]
    Unconfirmed,
}

/// Rewrites text that goes into a prompt, so that an echo of it is never read as a marker.
pub fn defuse(text: &str) -> String {
    // The scanner drops colour codes, which would join the halves of a sentinel that they split.
    let mut plain = Vec::with_capacity(text.len());
    escapes::Stripper::default().strip(text.as_bytes(), &mut plain);
    // With no `=` of its own, the replacement cannot form a sentinel with its neighbours.
    String::from_utf8_lossy(&plain).replace(SENTINEL, "[RESULT]")
}

impl Marker {
    fn from_payload(payload: &Value) -> Result<Self, String> {
        let field = |key| text_of(&payload[key]);
        match field("status").trim().to_lowercase().as_str() {
            "ok" => {
                // What a reviewer makes is a decision, or a list of findings.
                let artifact = if payload["decision"].is_string() {
                    "decision"
                } else {
                    "artifact"
                };
                let notes = if payload["findings"].is_array() {
                    "findings"
                } else {
                    "notes"
                };
                Ok(Self::Ok {
                    artifact: field(artifact),
                    notes: field(notes),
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

fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
