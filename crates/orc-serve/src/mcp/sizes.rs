//! Refuses a call in which a parameter is over its limit.

use orc_model::error::{Code, Error, Result};
use orc_model::limits;
use orc_model::limits::Limit;
use serde_json::Value;

pub fn check(arguments: &Value) -> Result<()> {
    for (name, value) in arguments.as_object().into_iter().flatten() {
        let subject = format!("`{name:.40}`");
        let checked = match value {
            Value::String(text) => limit_of(name).check(&subject, text.len()),
            Value::Array(items) => {
                let longest = items
                    .iter()
                    .filter_map(Value::as_str)
                    .map(str::len)
                    .max()
                    .unwrap_or_default();
                limits::MCP_LIST
                    .check(&subject, items.len())
                    .and(limit_of(name).check(&subject, longest))
            }
            _ => Ok(()),
        };
        checked.map_err(|message| Error::usage(Code::TooLarge, message).hint(hint_for(name)))?;
    }
    Ok(())
}

fn limit_of(parameter: &str) -> Limit {
    match parameter {
        "content" | "diff" => limits::MCP_MESSAGE,
        // A title has a smaller limit too, which the engine applies with an error of its own.
        "description" | "acceptance" | "rationale" | "title" => limits::TEXT,
        "command" | "message" | "summary" => limits::MCP_ARGUMENT,
        _ => limits::MCP_NAME,
    }
}

fn hint_for(parameter: &str) -> &'static str {
    match parameter {
        "command" => "write the script to a file with `write_file`, and run that",
        _ => "shorten it, and call again",
    }
}
