//! Reads the fields of events leniently, since they come and go between versions of an agent.

use serde_json::Value;

/// Returns the sum of the counts under `keys`. A missing one counts as 0.
pub(super) fn sum(object: &Value, keys: &[&str]) -> u64 {
    keys.iter()
        .filter_map(|key| object[key].as_u64())
        .fold(0, u64::saturating_add)
}

/// Returns a string, or `""` for any other value.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Returns the items of an array, or none for any other value.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Returns a cost, or `None` if the value is negative or is not a number.
pub(super) fn dollars(value: &Value) -> Option<f64> {
    value.as_f64().filter(|cost| *cost >= 0.0)
}
