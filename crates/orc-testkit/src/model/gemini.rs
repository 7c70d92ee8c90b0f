//! The wire format of the Gemini API, with the tools of Gemini CLI.

use serde_json::{Value, json};

use super::conversation::{Conversation, INPUT_TOKENS, OUTPUT_TOKENS, Reply};
use super::wire::{Response, error_response, event_stream, fragments, json_response, result_text};
use crate::json::items;

pub(super) fn stream(request: &Value, script: impl FnOnce(&Conversation) -> Reply) -> Response {
    let call = |name: &str, args: Value| json!({"functionCall": {"name": name, "args": args}});
    let parts = match script(&conversation(items(&request["contents"]))) {
        Reply::Shell(command) => vec![call("run_shell_command", json!({"command": command}))],
        Reply::Tool(name, args) => vec![call(&name, args)],
        Reply::Text(answer) => fragments(&answer)
            .iter()
            .map(|part| json!({"text": part}))
            .collect(),
        Reply::Error(status) => return error_response(status),
    };
    let mut chunks: Vec<Value> = parts.iter().map(chunk).collect();
    if let Some(last) = chunks.last_mut() {
        mark_as_last(last);
    }
    event_stream(&chunks, "")
}

/// Answers a request that does not stream. The agent streams its conversation, so such a request is
/// a question of the agent's own.
pub(super) fn housekeeping() -> Response {
    let mut answer = chunk(&json!({"text": "{}"}));
    mark_as_last(&mut answer);
    json_response(200, &answer)
}

pub(super) fn count_tokens() -> Response {
    json_response(200, &json!({"totalTokens": INPUT_TOKENS}))
}

fn chunk(part: &Value) -> Value {
    json!({"candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}}]})
}

/// Adds the finish reason and the usage, which only the last chunk of an answer carries.
fn mark_as_last(chunk: &mut Value) {
    chunk["candidates"][0]["finishReason"] = "STOP".into();
    chunk["usageMetadata"] = json!({
        "promptTokenCount": INPUT_TOKENS,
        "candidatesTokenCount": OUTPUT_TOKENS,
        "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
    });
}

fn conversation(contents: &[Value]) -> Conversation {
    let mut texts = Vec::new();
    let mut responses = Vec::new();
    for turn in contents.iter().filter(|turn| turn["role"] == "user") {
        for part in items(&turn["parts"]) {
            if let Some(text) = part["text"].as_str()
                && !text.starts_with("<session_context>")
            {
                texts.push(text);
            }
            if let Some(response) = part.get("functionResponse") {
                responses.push(response);
            }
        }
    }
    // A continued conversation repeats its results.
    responses.dedup_by(|a, b| a["id"].is_string() && a["id"] == b["id"]);
    let results = responses
        .iter()
        .map(|response| result_text(&response["response"]));
    Conversation::new(&texts, results.collect())
}
