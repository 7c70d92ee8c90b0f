//! The wire format of Anthropic's streaming Messages API.

use serde_json::{Value, json};

use super::conversation::{Conversation, INPUT_TOKENS, OUTPUT_TOKENS, Reply};
use super::wire::{Response, content_texts, event_stream, fragments, json_response, result_text};
use crate::json::items;

pub(super) fn messages(request: &Value, script: impl FnOnce(&Conversation) -> Reply) -> Response {
    // A request without tools is the agent's own housekeeping, such as naming the conversation.
    if items(&request["tools"]).is_empty() {
        return text(request, 0, "Scripted");
    }
    let conversation = conversation(request);
    match script(&conversation) {
        Reply::Shell(command) => tool(
            request,
            conversation.tool_results,
            "Bash",
            &json!({"command": command}),
        ),
        Reply::Tool(name, input) => tool(request, conversation.tool_results, &name, &input),
        Reply::Text(answer) => text(request, conversation.tool_results, &answer),
        Reply::Error(status) => error(status),
    }
}

pub(super) fn count_tokens() -> Response {
    json_response(200, &json!({"input_tokens": INPUT_TOKENS}))
}

fn conversation(request: &Value) -> Conversation {
    let mut texts = Vec::new();
    let mut results = Vec::new();
    for message in items(&request["messages"]) {
        if message["role"] != "user" {
            continue;
        }
        texts.extend(content_texts(&message["content"]));
        for block in items(&message["content"]) {
            if block["type"] == "tool_result" {
                results.push(result_text(&block["content"]));
            }
        }
    }
    texts.retain(|text| !text.trim_start().starts_with("<system-reminder>"));
    Conversation::new(&texts, results)
}

fn tool(request: &Value, turn: usize, name: &str, input: &Value) -> Response {
    let block =
        json!({"type": "tool_use", "id": format!("toolu_{turn}"), "name": name, "input": {}});
    let input = fragments(&input.to_string());
    let deltas = input
        .iter()
        .map(|part| json!({"type": "input_json_delta", "partial_json": part}));
    stream(request, turn, block, deltas, "tool_use")
}

fn text(request: &Value, turn: usize, answer: &str) -> Response {
    let deltas = fragments(answer)
        .into_iter()
        .map(|part| json!({"type": "text_delta", "text": part}));
    stream(
        request,
        turn,
        json!({"type": "text", "text": ""}),
        deltas,
        "end_turn",
    )
}

/// Returns the events of a message with one content block, which `deltas` fill in.
fn stream(
    request: &Value,
    turn: usize,
    block: Value,
    deltas: impl Iterator<Item = Value>,
    stop: &str,
) -> Response {
    let message = json!({
        "id": format!("msg_{turn}"),
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": [],
        "stop_reason": null,
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 0},
    });
    let mut events = vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
    ];
    events.extend(
        deltas.map(|delta| json!({"type": "content_block_delta", "index": 0, "delta": delta})),
    );
    events.extend([
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT_TOKENS}}),
        json!({"type": "message_stop"}),
    ]);
    event_stream(&events, "")
}

fn error(status: u16) -> Response {
    let kind = match status {
        400 => "invalid_request_error",
        401 => "authentication_error",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        _ => "api_error",
    };
    json_response(
        status,
        &json!({"type": "error", "error": {"type": kind, "message": format!("scripted {status}")}}),
    )
}
