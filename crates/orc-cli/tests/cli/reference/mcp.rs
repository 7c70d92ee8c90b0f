//! Generates `mcp.md` from the server's answers to `tools/list`.

use orc_testkit::Workspace;
use serde_json::{Value, json};

use super::page;
use crate::fixtures::{each, text};
use crate::mcp_client::Mcp;

/// From the least that a client may be allowed to the most.
const FLAGS: [&str; 5] = [
    "--autonomy L0",
    "--autonomy L1",
    "--autonomy L2",
    "--autonomy L3",
    "--reviewer",
];

#[test]
fn the_mcp_reference_is_current() {
    let ws = Workspace::lone();
    let offers = FLAGS.map(|flags| {
        Mcp::start(&ws, flags).0.request("tools/list", json!({}))["result"]["tools"].take()
    });
    let tools = offers[FLAGS.len() - 1].as_array().unwrap();

    let mut page = page::start("MCP tools", "the server's `tools/list`");
    page += "`orc mcp` lists only the tools that its flags allow. Each also answers as a plain JSON-RPC method with the \
             prefix `slate.`.\n\n";
    let rows = tools.iter().map(|tool| {
        let name = text(&tool["name"]);
        let least = offers
            .iter()
            .position(|offer| each(offer, "name").contains(&name))
            .unwrap();
        let hints = [
            ("readOnly", "read-only"),
            ("destructive", "destructive"),
            ("idempotent", "idempotent"),
        ];
        let given = hints
            .iter()
            .filter(|(hint, _)| tool["annotations"][format!("{hint}Hint")] == true);
        let given: Vec<_> = given.map(|(_, word)| *word).collect();
        [
            format!("[`{name}`](#{name})"),
            format!("`{}`", FLAGS[least]),
            given.join(", "),
        ]
    });
    page += &page::table(["Tool", "Needs at least", "Hints"], rows);
    for tool in tools {
        page += &format!(
            "## {}\n\n{}\n\n",
            text(&tool["name"]),
            text(&tool["description"])
        );
        page += &fields("Parameter", &tool["inputSchema"]);
        page += &fields("Result", &tool["outputSchema"]);
    }
    page::assert_current("mcp.md", &page);
}

fn fields(heading: &str, schema: &Value) -> String {
    let rows = schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, field)| {
            let required = schema["required"]
                .as_array()
                .is_some_and(|names| names.contains(&json!(name)));
            let kind = kind(field) + if required { "" } else { "; optional" };
            [
                format!("`{name}`"),
                kind,
                field["description"].as_str().unwrap_or_default().to_owned(),
            ]
        });
    page::table([heading, "Type", "Meaning"], rows)
}

fn kind(schema: &Value) -> String {
    let list = |value: &Value| {
        value
            .as_array()
            .cloned()
            .unwrap_or_else(|| vec![value.clone()])
    };
    let choices: Vec<_> = if let Some(choices) = schema.get("anyOf").or(schema.get("oneOf")) {
        list(choices).iter().map(kind).collect()
    } else if let Some(values) = schema.get("enum").or(schema.get("const")) {
        list(values)
            .iter()
            .map(|value| format!("`{value}`"))
            .collect()
    } else {
        let named = |name: &Value| match (
            name.as_str().unwrap_or("any"),
            schema["properties"].as_object(),
        ) {
            ("array", _) => format!("array of {}", kind(&schema["items"])),
            ("object", Some(fields)) => format!(
                "`{{{}}}`",
                Vec::from_iter(fields.keys().cloned()).join(", ")
            ),
            (other, _) => other.to_owned(),
        };
        list(&schema["type"]).iter().map(named).collect()
    };
    choices.join(" or ")
}
