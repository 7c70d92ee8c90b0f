//! Reading events leniently, since their fields come and go between versions.

use serde_json::Value;

pub(super) fn sum(object: &Value, keys: &[&str]) -> u64 {
    keys.iter()
        .filter_map(|key| object[key].as_u64())
        .fold(0, u64::saturating_add)
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn dollars(value: &Value) -> Option<f64> {
    value.as_f64().filter(|cost| *cost >= 0.0)
}
