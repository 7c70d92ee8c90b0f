//! Reads requests and builds HTTP responses in the ways that all the model APIs share.

use std::io::Cursor;

use serde_json::{Value, json};
use tiny_http::Header;

pub(super) type Response = tiny_http::Response<Cursor<Vec<u8>>>;

/// Returns the text of a tool's result, which may be a string, a list of parts or an object.
pub(super) fn result_text(result: &Value) -> String {
    match result {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts
            .iter()
            .filter_map(|part| part["text"].as_str())
            .collect(),
        other => other.to_string(),
    }
}

/// Returns server-sent events, each named after its `type` if it has one, followed by `end`.
pub(super) fn event_stream(events: &[Value], end: &str) -> Response {
    let mut body = String::new();
    for event in events {
        if let Some(name) = event["type"].as_str() {
            body += &format!("event: {name}\n");
        }
        body += &format!("data: {event}\n\n");
    }
    body += end;
    response("text/event-stream", body)
}

/// Returns an error in a shape that fits the APIs of both OpenAI and Google.
pub(super) fn error_response(status: u16) -> Response {
    json_response(
        status,
        &json!({"error": {"code": status, "message": format!("scripted {status}")}}),
    )
}

pub(super) fn json_response(status: u16, body: &Value) -> Response {
    response("application/json", body.to_string()).with_status_code(status)
}

fn response(content_type: &str, body: String) -> Response {
    Response::from_data(body)
        .with_header(Header::from_bytes("content-type", content_type).expect("an ASCII header"))
}

/// Cuts `text` into pieces short enough to split the result marker, as a real stream may.
pub(super) fn fragments(text: &str) -> Vec<String> {
    text.chars()
        .collect::<Vec<_>>()
        .chunks(8)
        .map(String::from_iter)
        .collect()
}

/// Returns the texts of a message's content, which is either a string or a list of parts.
pub(super) fn content_texts(content: &Value) -> Vec<&str> {
    match content {
        Value::String(text) => vec![text.as_str()],
        Value::Array(parts) => parts
            .iter()
            .filter_map(|part| part["text"].as_str())
            .collect(),
        _ => Vec::new(),
    }
}
