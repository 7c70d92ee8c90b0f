//! Refuses a call in which a parameter is over its limit.

use orc_model::error::{Code, Error, Result};
use orc_model::limits;
use orc_model::limits::Limit;
use serde_json::Value;

pub fn check(arguments: &Value) -> Result<()> {
    let Some(parameters) = arguments.as_object() else {
        return Ok(());
    };
    for (name, value) in parameters {
        if let Err(message) = check_parameter(name, value) {
            return Err(Error::usage(Code::TooLarge, message).hint(hint_for(name)));
        }
    }
    Ok(())
}

/// Checks the length of a string, or the number of items in a list and the length of each.
fn check_parameter(name: &str, value: &Value) -> Result<(), String> {
    let subject = format!("`{name:.40}`");
    match value {
        Value::String(text) => limit_of(name).check(&subject, text.len()),
        Value::Array(items) => {
            limits::MCP_LIST.check(&subject, items.len())?;
            let longest = items.iter().filter_map(Value::as_str).map(str::len).max();
            limit_of(name).check(&subject, longest.unwrap_or_default())
        }
        _ => Ok(()),
    }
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
