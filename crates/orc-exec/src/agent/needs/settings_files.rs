//! Reads the formats in which agents keep their settings. A file that is missing or broken counts
//! as empty, since the agent itself reports what is wrong with it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::Value;

const MAX_BYTES: u64 = 32 << 20;

/// Returns the content of a regular file that is not huge.
pub(super) fn read_text(path: &Path) -> String {
    let is_readable = path
        .metadata()
        .is_ok_and(|file| file.is_file() && file.len() <= MAX_BYTES);
    if !is_readable {
        return String::new();
    }
    fs::read_to_string(path).unwrap_or_default()
}

/// Parses JSON that may have comments and trailing commas.
pub(super) fn parse_json(text: &str) -> Value {
    let text = text.trim_start_matches('\u{feff}');
    jsonc_parser::parse_to_serde_value(text, &Default::default()).unwrap_or_default()
}

pub(super) fn read_json(path: &Path) -> Value {
    parse_json(&read_text(path))
}

pub(super) fn parse_toml(text: &str) -> Value {
    toml::from_str(text).unwrap_or_default()
}

pub(super) fn read_toml(path: &Path) -> Value {
    parse_toml(&read_text(path))
}

/// Returns the variables that a `.env` file sets.
pub(super) fn read_dotenv(path: &Path) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::new();
    for line in read_text(path).lines() {
        let line = line.trim();
        let line = line.strip_prefix("export ").unwrap_or(line);
        if let Some((name, value)) = line.split_once('=')
            && !name.starts_with('#')
        {
            variables.insert(name.trim().to_owned(), dotenv_value(value).to_owned());
        }
    }
    variables
}

/// Returns a value without its quotes, and without the comment after it.
fn dotenv_value(text: &str) -> &str {
    let text = text.trim();
    for quote in ['"', '\''] {
        if let Some(rest) = text.strip_prefix(quote)
            && let Some((value, _)) = rest.split_once(quote)
        {
            return value;
        }
    }
    text.split(" #").next().unwrap_or_default().trim()
}

/// Lays `layer` over `settings`. Tables are merged, and any other value replaces the earlier one.
pub(super) fn merge(settings: &mut Value, layer: Value) {
    match (settings, layer) {
        (_, Value::Null) => {}
        (Value::Object(settings), Value::Object(layer)) => {
            for (key, value) in layer {
                merge(settings.entry(key).or_insert(Value::Null), value);
            }
        }
        (settings, layer) => *settings = layer,
    }
}

/// Returns the keys and values of a table, or none if `value` is no table.
pub(super) fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Returns every string in `value`, however deep it lies.
pub(super) fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(table) => table.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}
