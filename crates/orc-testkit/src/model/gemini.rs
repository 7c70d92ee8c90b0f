//! The wire format of the Gemini API, with the tools of Gemini CLI.

use serde_json::{Value, json};

use super::{
    Conversation, INPUT_TOKENS, OUTPUT_TOKENS, Reply, Response, error_response, event_stream,
    fragments, items, json_response, result_text,
};

pub(super) fn stream(request: &Value, script: impl FnOnce(&Conversation) -> Reply) -> Response {
    let parts = match script(&conversation(items(&request["contents"]))) {
        Reply::Shell(command) => {
            vec![
                json!({"functionCall": {"name": "run_shell_command", "args": {"command": command}}}),
            ]
        }
        Reply::Tool(name, args) => vec![json!({"functionCall": {"name": name, "args": args}})],
        Reply::Text(answer) => fragments(&answer)
            .iter()
            .map(|part| json!({"text": part}))
            .collect(),
        Reply::Error(status) => return error_response(status),
    };
    let chunks = parts
        .iter()
        .enumerate()
        .map(|(index, part)| chunk(part, index + 1 == parts.len()));
    event_stream(&Vec::from_iter(chunks), "")
}

/// The agent streams its conversation, so a request that does not stream is a question of its own.
pub(super) fn housekeeping() -> Response {
    json_response(200, &chunk(&json!({"text": "{}"}), true))
}

pub(super) fn count_tokens() -> Response {
    json_response(200, &json!({"totalTokens": INPUT_TOKENS}))
}

fn chunk(part: &Value, last: bool) -> Value {
    let mut chunk =
        json!({"candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}}]});
    if last {
        chunk["candidates"][0]["finishReason"] = "STOP".into();
        chunk["usageMetadata"] = json!({
            "promptTokenCount": INPUT_TOKENS,
            "candidatesTokenCount": OUTPUT_TOKENS,
            "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
        });
    }
    chunk
}

fn conversation(contents: &[Value]) -> Conversation {
    let parts = || {
        contents
            .iter()
            .filter(|turn| turn["role"] == "user")
            .flat_map(|turn| items(&turn["parts"]))
    };
    let texts = parts()
        .filter_map(|part| part["text"].as_str())
        .filter(|text| !text.starts_with("<session_context>"));
    // A continued conversation repeats its results.
    let mut results: Vec<_> = parts()
        .filter_map(|part| part.get("functionResponse"))
        .collect();
    results.dedup_by(|a, b| a["id"].is_string() && a["id"] == b["id"]);
    let last_result = results
        .last()
        .map(|last| result_text(&last["response"]))
        .unwrap_or_default();
    Conversation {
        prompt: Vec::from_iter(texts).join("\n"),
        tool_results: results.len(),
        last_result,
    }
}
