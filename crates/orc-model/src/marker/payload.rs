//! Reads a worker's result from the JSON of its marker.

use serde_json::Value;

use crate::evidence::Declaration;
use crate::text::plain;

pub const EXAMPLE_OK: &str =
    r#"{"status":"ok","artifact":"<what changed, in one line>","notes":"<details>"}"#;
pub const EXAMPLE_CHANGED_TESTS: &str =
    r#""changed_tests":["<name of a test>"],"reason":"<why the task needs that>""#;
pub const EXAMPLE_ERROR: &str = r#"{"status":"error","notes":"<what went wrong>"}"#;
pub const EXAMPLE_QUESTION: &str = r#"{"status":"question","notes":"<your question>"}"#;
pub const EXAMPLE_DECOMPOSED: &str = r#"{"status":"decomposed","children":["<child-id>"]}"#;

/// What a worker claims to have done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Marker {
    Ok {
        artifact: String,
        notes: String,
        changed_tests: Option<Declaration>,
    },
    Error {
        notes: String,
    },
    /// It cannot go on without an answer. `notes` is the question, as plain text that is not empty.
    Question {
        notes: String,
    },
    Decomposed {
        children: Vec<String>,
    },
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
            "ok" => Ok(Self::success(payload)),
            "error" => Ok(Self::Error {
                notes: field("notes"),
            }),
            "question" => Self::question(payload),
            "decomposed" => match payload["children"].as_array() {
                Some(ids) if !ids.is_empty() => Ok(Self::Decomposed {
                    children: ids.iter().map(text_of).collect(),
                }),
                _ => Err("it says `decomposed` but lists no `children`".into()),
            },
            "" => Err("it has no `status`".into()),
            other => Err(format!(
                "its `status` is `{other:.40}`, not `ok`, `error`, `question` or `decomposed`"
            )),
        }
    }

    /// Reads the JSON of a marker whose status is `question`. Models also write the question itself
    /// under that word.
    fn question(payload: &Value) -> Result<Self, String> {
        let parts = ["question", "notes"].map(|key| plain(&text_of(&payload[key])));
        match parts.join("\n\n").trim() {
            "" => Err("it says `question` but has no question in `notes`".into()),
            notes => Ok(Self::Question {
                notes: notes.into(),
            }),
        }
    }

    /// Reads the JSON of a marker whose status is `ok`.
    ///
    /// A reviewer reports a `decision` in the place of `artifact`, or `findings` in that of `notes`.
    fn success(payload: &Value) -> Self {
        let artifact = match &payload["decision"] {
            decision @ Value::String(_) => decision,
            _ => &payload["artifact"],
        };
        let notes = match &payload["findings"] {
            findings @ Value::Array(_) => findings,
            _ => &payload["notes"],
        };
        Self::Ok {
            artifact: text_of(artifact),
            notes: text_of(notes),
            changed_tests: declaration_in(payload),
        }
    }
}

/// Reads `changed_tests`, which models write as a list of names, a list of objects, one name or `true`.
fn declaration_in(payload: &Value) -> Option<Declaration> {
    let items = match &payload["changed_tests"] {
        Value::Array(items) => items.clone(),
        Value::Null | Value::Bool(false) => Vec::new(),
        Value::Bool(true) => vec!["*".into()],
        Value::String(names) => names.split(',').map(Value::from).collect(),
        other => vec![other.clone()],
    };
    let mut tests = Vec::new();
    let mut reasons = vec![text_of(&payload["reason"])];
    for item in &items {
        if item.is_object() {
            tests.push(text_of(&item["name"]) + &text_of(&item["test"]));
            reasons.push(text_of(&item["reason"]));
        } else if !text_of(item).trim().is_empty() {
            tests.push(text_of(item).trim().to_owned());
        }
    }
    if tests.is_empty() {
        return None;
    }
    reasons.extend([text_of(&payload["notes"]), text_of(&payload["artifact"])]);
    let reason = reasons.into_iter().find(|text| !text.trim().is_empty());
    Some(Declaration {
        tests,
        reason: reason.unwrap_or_else(|| "none was given".into()),
    })
}

/// Returns a string as it is, nothing for `null`, and any other value as JSON.
fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_question_is_plain_text_and_never_empty() {
        let read = |mut payload: Value| {
            payload["status"] = "question".into();
            Marker::from_payload(&payload)
        };
        let asks = |notes: &str| {
            Ok(Marker::Question {
                notes: notes.into(),
            })
        };
        assert_eq!(
            read(json!({"notes": " \u{1b}[1mA or B?\n"})),
            asks("A or B?")
        );
        assert_eq!(
            read(json!({"question": "A?", "notes": "Or B."})),
            asks("A?\n\nOr B.")
        );
        for empty in [
            json!({}),
            json!({"notes": " \n"}),
            json!({"notes": "\u{1b}[0m"}),
        ] {
            assert!(read(empty).unwrap_err().contains("no question"));
        }
    }

    #[test]
    fn changed_tests_is_read_in_each_form_that_models_write() {
        let read = |payload: Value| {
            let declared = declaration_in(&payload)?;
            Some(format!("{}: {}", declared.tests.join("+"), declared.reason))
        };
        for (payload, expected) in [
            (
                json!({"changed_tests": ["a", "b"], "reason": "r"}),
                "a+b: r",
            ),
            (json!({"changed_tests": "a, b", "notes": "n"}), "a+b: n"),
            (
                json!({"changed_tests": [{"name": "a", "reason": "r"}]}),
                "a: r",
            ),
            (json!({"changed_tests": true}), "*: none was given"),
        ] {
            assert_eq!(read(payload).as_deref(), Some(expected));
        }
        for nothing in [json!([]), json!(false), json!(""), json!(null)] {
            assert_eq!(read(json!({"changed_tests": nothing})), None);
        }
    }
}
