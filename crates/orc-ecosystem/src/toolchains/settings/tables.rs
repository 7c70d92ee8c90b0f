//! Reads and filters TOML and JSON.

use toml::Value;

use super::filter::{Entry, Filter};
use crate::toolchains::toolchain::Format;

/// The keys of these tables are names that the user chose, such as that of a registry.
const TABLES_OF_NAMES: &[&str] = &["registries", "repositories", "scopes", "source", "tools"];

/// The tables whose keys do not tell that they hold credentials.
const CREDENTIAL_TABLES: &[&str] = &[
    "bitbucket-oauth",
    "github-oauth",
    "gitlab-oauth",
    "http-basic",
];

fn parse(format: Format, text: &str) -> Option<Value> {
    match format {
        Format::Json => serde_json::from_str(text).ok(),
        _ => toml::from_str(text).ok(),
    }
}

pub(super) fn entries(format: Format, text: &str) -> Vec<Entry> {
    let mut entries = Vec::new();
    let mut pending = Vec::from_iter(parse(format, text).map(|top| (String::new(), top)));
    while let Some((key, value)) = pending.pop() {
        match value {
            Value::String(value) => entries.push(Entry { key, value }),
            Value::Array(items) => {
                pending.extend(items.into_iter().map(|item| (key.clone(), item)))
            }
            Value::Table(table) => {
                for (name, value) in table {
                    let path = if key.is_empty() {
                        name
                    } else {
                        format!("{key}.{name}")
                    };
                    pending.push((path, value));
                }
            }
            _ => {}
        }
    }
    entries
}

pub(super) fn copy(format: Format, text: &str, filter: &Filter) -> Option<String> {
    let kept = filtered("", parse(format, text)?, filter)?;
    match format {
        Format::Json => serde_json::to_string_pretty(&kept).ok(),
        _ => toml::to_string(&kept).ok(),
    }
}

/// Returns what `filter` keeps of the `value` of `key`.
fn filtered(key: &str, value: Value, filter: &Filter) -> Option<Value> {
    match value {
        Value::String(text) => filter.value(&text).map(Value::String),
        Value::Array(items) => {
            let kept = items
                .into_iter()
                .filter_map(|item| filtered("", item, filter));
            Some(Value::Array(kept.collect()))
        }
        Value::Table(table) => {
            let mut kept = toml::Table::new();
            for (name, value) in table {
                let is_withheld =
                    CREDENTIAL_TABLES.contains(&name.as_str()) && !filter.audience.gets_credentials;
                let is_dropped = !TABLES_OF_NAMES.contains(&key) && filter.drops(&name);
                if !is_withheld
                    && !is_dropped
                    && let Some(value) = filtered(&name, value, filter)
                {
                    kept.insert(name, value);
                }
            }
            Some(Value::Table(kept))
        }
        other => Some(other),
    }
}
