//! Generates `configuration.md` from the schema of `orc.toml`.

use orc_model::{config, policy};
use serde_json::Value;

use super::page;
use crate::fixtures::text;

const EDITORS: &str = "For an editor that reads JSON Schema, save the output of `orc config-schema` \
([orc.schema.json](orc.schema.json)) and start `orc.toml` with the line `#:schema ./orc.schema.json`.";

#[test]
fn the_configuration_reference_is_current() {
    let root = &config::schema();
    let mut page = page::start("Configuration", "the configuration's types");
    page += &format!(
        "{}\n\n{EDITORS}\n\n## Kinds of value\n\n",
        text(&root["description"])
    );
    let kinds = members(&root["definitions"]).filter(|(name, _)| is_kind(name));
    page += &page::table(
        ["Kind", "Written as"],
        kinds.map(|(name, it)| [name.clone(), text(&it["description"]).into()]),
    );

    let mut shown: Vec<(&String, &Value)> = Vec::new();
    for (name, table) in members(&root["properties"]) {
        let (named, names, keys) = match resolve(root, table) {
            (Some(_), keys) => ("", Vec::new(), keys),
            (None, map) => {
                let each = members(&map["properties"])
                    .next()
                    .map_or(&map["additionalProperties"], |(_, each)| each);
                let names = members(&map["properties"]).map(|(name, _)| format!("`{name}`"));
                (".NAME", names.collect(), resolve(root, each).1)
            }
        };
        page += &format!("## `[{name}{named}]`\n\n{}\n\n", description(name, table));
        if !names.is_empty() {
            page += &format!("`NAME` is one of {}.\n\n", names.join(", "));
        }
        page += &match shown.iter().find(|(_, earlier)| *earlier == keys) {
            Some((earlier, _)) => format!("It has the keys of `[{earlier}]`.\n\n"),
            None => page::table(
                ["Key", "Kind", "Default", "Meaning"],
                members(&keys["properties"]).map(|(name, key)| row(root, name, key)),
            ),
        };
        shown.push((name, keys));
    }

    let protected: Vec<_> = policy::ALWAYS_PROTECTED
        .written()
        .iter()
        .map(|pattern| format!("`{pattern}`"))
        .collect();
    page += &format!(
        "## Always protected\n\nThese can make code run on your machine or in CI, so a task that changes one waits for \
         `orc decide`:\n{}, and `core.hooksPath` if it lies in the checkout.",
        protected.join(", ")
    );
    page::assert_current("configuration.md", &page);
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// The kinds of value are named as the reference calls them, and the other definitions as their Rust types.
fn is_kind(definition: &str) -> bool {
    definition.starts_with(char::is_lowercase)
}

/// The definition that `schema` refers to, with its name; or else `schema`.
fn resolve<'a>(root: &'a Value, schema: &'a Value) -> (Option<&'a str>, &'a Value) {
    let reference = schema["$ref"]
        .as_str()
        .or(schema["allOf"][0]["$ref"].as_str());
    let name = reference.and_then(|reference| reference.strip_prefix("#/definitions/"));
    (name, name.map_or(schema, |name| &root["definitions"][name]))
}

fn description<'a>(name: &str, schema: &'a Value) -> &'a str {
    schema["description"]
        .as_str()
        .unwrap_or_else(|| panic!("`{name}` has no doc comment"))
}

fn row(root: &Value, name: &str, key: &Value) -> [String; 4] {
    let described = description(name, key);
    let (meaning, default) = match described.split_once("\n\nDefault: ") {
        Some((meaning, default)) => (meaning, default.trim_end_matches('.').to_owned()),
        None => (
            described,
            key.get("default").map_or("none".into(), |it| {
                format!("`{it}`").replace("\",\"", "\", \"")
            }),
        ),
    };
    let mut meaning = meaning.to_owned();
    for choice in resolve(root, key).1["oneOf"]
        .as_array()
        .into_iter()
        .flatten()
    {
        meaning += &format!("<br>`{}`: {}", choice["const"], description(name, choice));
    }
    [format!("`{name}`"), kind(root, key), default, meaning]
}

fn kind(root: &Value, key: &Value) -> String {
    match resolve(root, key) {
        (Some(name), _) if is_kind(name) => name.into(),
        (_, schema) if schema["oneOf"].is_array() => "choice".into(),
        (_, schema) => match (text(&schema["type"]), schema["enum"].as_array()) {
            (_, Some(values)) => values
                .iter()
                .map(|value| format!("`{value}`"))
                .collect::<Vec<_>>()
                .join(", "),
            ("array", _) => format!("array of {}s", kind(root, &schema["items"])),
            ("object", _) => format!("table of {}s", kind(root, &schema["additionalProperties"])),
            (other, _) => other.into(),
        },
    }
}
