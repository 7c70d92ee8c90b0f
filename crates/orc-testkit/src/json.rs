//! Reads JSON leniently: a missing value, or one of another type, counts as empty.

use serde_json::Value;

/// Returns the elements of an array.
pub(crate) fn items(json: &Value) -> &[Value] {
    match json {
        Value::Array(items) => items,
        _ => &[],
    }
}

/// Returns the content of a string.
pub(crate) fn text(json: &Value) -> &str {
    json.as_str().unwrap_or_default()
}
