//! Decodes a forge's JSON into structs, treating `null` like a missing field.
//!
//! Forges send `null` for almost anything: an empty list, an empty body, a deleted user. Nulls are
//! removed before decoding, so `#[serde(default)]` on a struct covers both cases for every field.

use orc_model::error::{Code, Error, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The hint for a response that does not look as if it came from the configured kind of forge.
pub const CHECK_SETTINGS: &str = "check `forge` and `forge_url` in orc.toml";

/// Decodes the response to `request`. A response that is `null` gives the default value.
pub fn decode<T: DeserializeOwned + Default>(mut json: Value, request: &str) -> Result<T> {
    if json.is_null() {
        return Ok(T::default());
    }
    remove_nulls(&mut json);
    serde_json::from_value(json).map_err(|error| {
        let message = format!("cannot read the response to {request}: {error}");
        Error::failed(Code::Forge, message).hint(CHECK_SETTINGS)
    })
}

fn remove_nulls(json: &mut Value) {
    match json {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            for value in fields.values_mut() {
                remove_nulls(value);
            }
        }
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            for item in items {
                remove_nulls(item);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[derive(Debug, Default, Deserialize, PartialEq)]
    #[serde(default)]
    struct Node {
        name: String,
        children: Vec<Node>,
    }

    #[test]
    fn a_null_at_any_depth_reads_as_missing() {
        let json = json!({"name": null, "children": [null, {"children": null}]});
        let node: Node = decode(json, "GET /").unwrap();
        assert_eq!(node.children, [Node::default()]);
        assert_eq!(
            decode::<Node>(json!(null), "GET /").unwrap(),
            Node::default()
        );
    }
}
