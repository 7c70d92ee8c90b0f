//! The JSON Schema of `orc.toml`, for editors and the reference.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value};

use super::patterns::{OneOrMorePatterns, Patterns};
use super::root::Config;
use super::sandbox::NetworkSetting;
use super::values::{CommandLine, Dollars, Period, Size};
use crate::sandbox::HostRule;

/// Returns the schema in draft 7, which is the one that TOML editors read.
pub fn schema() -> Value {
    let mut settings = SchemaSettings::draft07();
    // This transform must run first, while each reference is still next to its description.
    settings
        .transforms
        .insert(0, Box::new(RecursiveTransform(for_toml)));
    let mut schema = settings.into_generator().into_root_schema_for::<Config>();
    schema.insert("title".into(), "orc.toml".into());
    schema.to_value()
}

/// Adapts one node of the schema to TOML.
///
/// TOML has no null, so an optional key can only be left out. Rust's formats for numbers mean
/// nothing to an editor.
fn for_toml(schema: &mut Schema) {
    let Some(keys) = schema.as_object_mut() else {
        return;
    };
    remove_null_choice(keys);
    // A table's defaults are shown at its keys.
    let is_redundant = |default: &Value| {
        default.is_null() || default.as_object().is_some_and(|table| !table.is_empty())
    };
    if keys.get("default").is_some_and(is_redundant) {
        keys.shift_remove("default");
    }
    keys.shift_remove("format");
    if let Some(Value::String(text)) = keys.get_mut("description") {
        *text = unwrap_lines(text);
    }
}

/// Turns the schema of "a `T` or null" into that of a `T`. schemars writes it in one of two ways.
fn remove_null_choice(keys: &mut Map<String, Value>) {
    if let Some(Value::Array(choices)) = keys.get("anyOf")
        && let [Value::Object(some), none] = choices.as_slice()
        && none["type"] == "null"
    {
        let some = some.clone();
        keys.shift_remove("anyOf");
        keys.extend(some);
    }
    if let Some(Value::Array(types)) = keys.get("type")
        && let [some, none] = types.as_slice()
        && none == "null"
    {
        keys.insert("type".into(), some.clone());
    }
}

/// Joins the lines of each paragraph of a doc comment.
fn unwrap_lines(text: &str) -> String {
    let paragraphs: Vec<String> = text
        .split("\n\n")
        .map(|paragraph| paragraph.replace('\n', " "))
        .collect();
    paragraphs.join("\n\n")
}

/// Gives a type a schema by hand.
///
/// These types are read from any TOML value so that they can word their own errors, and so no
/// schema can be derived for them.
macro_rules! written_as {
    ($type:ty, $name:literal, $schema:tt) => {
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                $name.into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

written_as!(CommandLine, "command", {
    "description": "A string, which `sh -c` runs, or an array of a program and its arguments.",
    "anyOf": [{ "type": "string", "pattern": "\\S" }, { "type": "array", "items": { "type": "string" }, "minItems": 1 }],
});
written_as!(Period, "time", {
    "description": "A string such as `\"90s\"`, `\"45m\"` or `\"2h\"`, of at most a year.",
    "type": "string",
    "pattern": "^\\s*[0-9][^M]*[^M0-9]$",
});
written_as!(Size, "size", {
    "description": "A string such as `\"500 MB\"` or `\"20 GB\"`.",
    "type": "string",
    "pattern": "^[0-9.]+\\s*[A-Za-z]+$",
});
written_as!(Dollars, "dollars", { "description": "A number above 0.", "type": "number", "exclusiveMinimum": 0 });
written_as!(OneOrMorePatterns, "globs", {
    "description": "One glob as a string, or an array of globs.",
    "type": ["string", "array"],
    "items": { "type": "string", "pattern": "^[^!]" },
});

written_as!(Patterns, "patterns", {
    "description": "An array of globs. One without a slash inside matches at any depth, and one with a slash from the \
                    repo's root. A folder covers all that is in it. There is no `!`.",
    "type": "array",
    "items": { "type": "string", "pattern": "^[^!]" },
});

written_as!(HostRule, "host", {
    "description": "A name or an address such as `\"example.com\"`, `\"*.example.com\"` or `\"10.0.0.5:5432\"`, or a port \
                    on this machine such as `5432`. A host without a port is allowed on every port.",
    "anyOf": [{ "type": "string", "pattern": "\\S" }, { "type": "integer", "minimum": 1, "maximum": 65535 }],
});

impl JsonSchema for NetworkSetting {
    fn schema_name() -> Cow<'static, str> {
        "network".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "An array of hosts, which may be ports on this machine, or `\"open\"`.",
            "anyOf": [generator.subschema_for::<Vec<HostRule>>(), { "const": "open" }],
        })
    }
}
