//! One row as a JSON object, and the metadata keys that orc uses in it.

use serde_json::Value;

use crate::json_file;

pub type Fields = serde_json::Map<String, Value>;

/// The metadata key by which orc recognises a task of its own when that comes back as a bead.
pub const ORIGIN: &str = "orc_created_at";
/// The metadata key by which orc tells a status that it set from one that somebody else did.
pub const MARK: &str = "orc_status";
pub const BASE_REPO: &str = "base_repo";
pub const BASE_BRANCH: &str = "base_branch";

/// Parses one line, or returns a message that names the likely mistake.
pub(super) fn parse(line: &str) -> Result<Fields, String> {
    match serde_json::from_str(line) {
        Ok(Value::Object(fields)) => Ok(fields),
        _ if line.starts_with("<<<<<<<") => Err("a merge conflict has not been resolved".into()),
        _ if line.starts_with('[') => {
            Err("this is an array, not JSONL; `jq -c '.[]'` converts it".into())
        }
        Err(error) if line.starts_with('{') => Err(format!(
            "this is not one whole JSON object: {} at column {}",
            json_file::cause_of(&error),
            error.column()
        )),
        _ => Err("this is not a JSON object, and each line must be one".into()),
    }
}

/// Returns the string in the field `name`. A missing or null field gives `""`.
pub(super) fn string<'a>(fields: &'a Fields, name: &str) -> Result<&'a str, String> {
    match fields.get(name) {
        None | Some(Value::Null) => Ok(""),
        Some(Value::String(text)) => Ok(text),
        Some(_) => Err(format!("`{name}` must be a string")),
    }
}

/// Returns the string in the field `name`, trimmed and in lower case.
pub(super) fn keyword(fields: &Fields, name: &str) -> Result<String, String> {
    Ok(string(fields, name)?.trim().to_lowercase())
}

/// Returns the metadata, or `None` if it is something other than an object, which `bd` allows.
pub(super) fn metadata(fields: &Fields) -> Option<Fields> {
    match fields.get("metadata") {
        None | Some(Value::Null) => Some(Fields::new()),
        Some(Value::Object(metadata)) => Some(metadata.clone()),
        Some(Value::String(text)) if text.is_empty() => Some(Fields::new()),
        Some(Value::String(text)) => serde_json::from_str(text).ok(),
        Some(_) => None,
    }
}
