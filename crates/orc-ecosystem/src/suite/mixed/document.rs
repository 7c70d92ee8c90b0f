//! Reads, edits and writes manifests in JSON and TOML through one kind of value.

use serde_json::{Map, Value};

use super::mix::Mix;
use crate::suite::tree::Sides;

#[derive(Clone, Copy)]
pub enum Format {
    Json,
    Toml,
}

impl Format {
    /// Returns `None` if the text is no table. An empty text is an empty table.
    pub fn parse(self, text: &str) -> Option<Value> {
        let value = match self {
            _ if text.trim().is_empty() => Value::Object(Map::new()),
            Self::Json => serde_json::from_str(text).ok()?,
            Self::Toml => serde_json::to_value(toml::from_str::<toml::Table>(text).ok()?).ok()?,
        };
        value.is_object().then_some(value)
    }

    pub fn write(self, value: &Value) -> Option<String> {
        match self {
            Self::Json => serde_json::to_string_pretty(value)
                .ok()
                .map(|text| text + "\n"),
            Self::Toml => toml::to_string(value).ok(),
        }
    }
}

/// Mixes a manifest. `take_suite` edits the code's value so that it has the suite's test settings.
pub fn mix(
    sides: Sides,
    path: &str,
    format: Format,
    take_suite: impl FnOnce(&Value, &mut Value),
) -> Mix {
    let (suite, code) = sides.texts(path);
    let (Some(suite), Some(code)) = (format.parse(&suite), format.parse(&code)) else {
        return Mix::Suite;
    };
    let mut mixed = code.clone();
    take_suite(&suite, &mut mixed);
    if mixed == code {
        return Mix::Code;
    }
    match format.write(&mixed) {
        Some(text) if sides.code.has(path) => Mix::Both(text),
        _ => Mix::Suite,
    }
}

pub fn get<'a>(value: &'a Value, keys: &[impl AsRef<str>]) -> Option<&'a Value> {
    keys.iter()
        .try_fold(value, |table, key| table.get(key.as_ref()))
}

/// Sets or removes a nested key.
pub fn set(value: &mut Value, keys: &[impl AsRef<str>], new: Option<Value>) {
    let (Some((key, inner)), Some(table)) = (keys.split_first(), value.as_object_mut()) else {
        return;
    };
    let key = key.as_ref();
    match new {
        Some(new) if inner.is_empty() => _ = table.insert(key.to_owned(), new),
        None if inner.is_empty() => _ = table.shift_remove(key),
        None if !table.contains_key(key) => {}
        _ => set(
            table.entry(key).or_insert(Value::Object(Map::new())),
            inner,
            new,
        ),
    }
}

/// Returns the nested keys of `value` that match `pattern`, in which `*` stands for any key.
pub fn matching(value: &Value, pattern: &[&str]) -> Vec<Vec<String>> {
    let Some((wanted, inner)) = pattern.split_first() else {
        return vec![Vec::new()];
    };
    let mut found = Vec::new();
    for (key, child) in value.as_object().into_iter().flatten() {
        if *wanted == "*" || wanted == key {
            found.extend(
                matching(child, inner)
                    .into_iter()
                    .map(|keys| [vec![key.clone()], keys].concat()),
            );
        }
    }
    found
}

/// Makes `to` agree with `from` at one nested key. Returns whether they differed.
pub fn copy(from: &Value, to: &mut Value, keys: &[impl AsRef<str>]) -> bool {
    let differs = get(from, keys) != get(to, keys);
    set(to, keys, get(from, keys).cloned());
    differs
}

/// Makes `to` agree with `from` wherever one of the patterns matches. Returns whether they differed.
pub fn copy_all(from: &Value, to: &mut Value, patterns: &[&[&str]]) -> bool {
    let mut differed = false;
    for pattern in patterns {
        for keys in [matching(from, pattern), matching(to, pattern)].concat() {
            differed |= copy(from, to, &keys);
        }
    }
    differed
}

/// Returns the strings of the list at a nested key.
pub fn strings(value: &Value, keys: &[&str]) -> Vec<String> {
    let list = get(value, keys).and_then(Value::as_array);
    list.into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .map(str::to_owned)
        .collect()
}

/// Replaces the list at a nested key, unless it has these strings already.
pub fn set_strings(value: &mut Value, keys: &[&str], list: Vec<String>) {
    if strings(value, keys) != list {
        set(value, keys, Some(list.into()));
    }
}
