//! Parses a line as a JSON-RPC message, and builds the error response if it is not one.

use orc_model::error::{Code, Error};
use rmcp::model::{ClientJsonRpcMessage, ErrorCode, JsonRpcMessage};
use serde::Deserialize;
use serde_json::{Value, json};

use super::failure::Failure;
use super::lines::{Line, MAX_MESSAGE};

/// With this prefix, a tool's name is also a plain JSON-RPC method.
pub const PLAIN_PREFIX: &str = "slate.";
/// The id that rmcp sees for a request that has none.
pub const NO_ID: &str = "\0";

pub enum Incoming {
    Message(Box<ClientJsonRpcMessage>),
    /// The line was not a valid message, and this is the response to it.
    Refused(Value),
}

/// The fields by which a client recognises the response to a bad request.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Envelope {
    id: Value,
    method: Value,
}

pub fn parse(line: &Line) -> Incoming {
    if line.is_oversized {
        let message = format!("the request is over the limit of {} MiB", MAX_MESSAGE >> 20);
        let error = Error::usage(Code::TooLarge, message).hint("send it in smaller parts");
        return refuse(line, ErrorCode::INVALID_REQUEST, error);
    }
    let mut message: Value = match serde_json::from_slice(&line.bytes) {
        Ok(message) => message,
        Err(error) => {
            return refuse(
                line,
                ErrorCode::PARSE_ERROR,
                malformed(&format!("is not JSON: {error}")),
            );
        }
    };
    fill_in_defaults(&mut message);
    let problem = match ClientJsonRpcMessage::deserialize(&message) {
        // A request with an id that rmcp cannot read would pass for a notification, and get no answer.
        Ok(JsonRpcMessage::Notification(_)) if !message["id"].is_null() => {
            "has an `id` or `params` of the wrong type"
        }
        Ok(parsed) => return Incoming::Message(Box::new(parsed)),
        Err(_) => "is not JSON-RPC 2.0",
    };
    refuse(line, ErrorCode::INVALID_REQUEST, malformed(problem))
}

/// Adds the `id`, `params` and `jsonrpc` that a client may leave out, because rmcp requires them.
///
/// Without an id, rmcp would treat a request as a notification, and never answer it.
fn fill_in_defaults(message: &mut Value) {
    let Some(method) = message["method"].as_str() else {
        return;
    };
    let is_plain = method.starts_with(PLAIN_PREFIX);
    let is_bare_request = message.get("jsonrpc").is_none() && !method.starts_with("notifications/");
    if message["id"].is_null() && (is_plain || is_bare_request) {
        message["id"] = NO_ID.into();
    }
    if message["params"].is_null() && is_plain {
        message["params"] = json!({});
    }
    if message["jsonrpc"].is_null() {
        message["jsonrpc"] = "2.0".into();
    }
}

fn malformed(problem: &str) -> Error {
    Error::usage(Code::MalformedRequest, format!("the request {problem}"))
        .hint("send one JSON object on one line, with a `method`, and any `params` as an object")
}

/// Builds the error response to `line`, with the request's id if that can be read.
fn refuse(line: &Line, number: ErrorCode, error: Error) -> Incoming {
    // Serde would also fill the struct from an array, whose first item is not an id.
    let envelope: Envelope = if line.outline.bytes.starts_with(b"{") {
        serde_json::from_slice(&line.outline.bytes).unwrap_or_default()
    } else {
        Envelope::default()
    };
    let id = match envelope.id {
        id @ (Value::String(_) | Value::Number(_)) => id,
        _ => Value::Null,
    };
    let operation = envelope
        .method
        .as_str()
        .map(|name| name.strip_prefix(PLAIN_PREFIX).unwrap_or(name));
    let error = Failure::new(error, operation).into_rpc_error_numbered(number);
    Incoming::Refused(json!({"jsonrpc": "2.0", "id": id, "error": error}))
}
