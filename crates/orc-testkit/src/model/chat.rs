//! The wire format of OpenAI's streaming Chat Completions API, with the tools of opencode.

use serde_json::{Value, json};

use super::conversation::{Conversation, INPUT_TOKENS, OUTPUT_TOKENS, Reply};
use super::wire::{Response, content_texts, error_response, event_stream, fragments, result_text};
use crate::json::items;

pub(super) fn completions(
    request: &Value,
    script: impl FnOnce(&Conversation) -> Reply,
) -> Response {
    // A request without tools is the agent's own housekeeping.
    if items(&request["tools"]).is_empty() {
        return text("Scripted");
    }
    let conversation = conversation(items(&request["messages"]));
    let turn = conversation.tool_results;
    match script(&conversation) {
        Reply::Shell(command) => {
            let arguments = json!({"command": command, "description": "scripted"});
            tool_call(turn, "bash", &arguments)
        }
        Reply::Tool(name, arguments) => tool_call(turn, &name, &arguments),
        Reply::Text(answer) => text(&answer),
        Reply::Error(status) => error_response(status),
    }
}

fn tool_call(turn: usize, name: &str, arguments: &Value) -> Response {
    let call = json!({
        "index": 0,
        "id": format!("call_{turn}"),
        "type": "function",
        "function": {"name": name, "arguments": arguments.to_string()},
    });
    stream(&[json!({"tool_calls": [call]})], "tool_calls")
}

fn text(answer: &str) -> Response {
    let deltas: Vec<Value> = fragments(answer)
        .iter()
        .map(|part| json!({"content": part}))
        .collect();
    stream(&deltas, "stop")
}

fn stream(deltas: &[Value], finish_reason: &str) -> Response {
    let mut chunks = Vec::new();
    for delta in deltas {
        chunks.push(json!({"choices": [{"index": 0, "delta": delta}]}));
    }
    chunks.push(json!({
        "choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS},
    }));
    event_stream(&chunks, "data: [DONE]\n\n")
}

fn conversation(messages: &[Value]) -> Conversation {
    let mut texts = Vec::new();
    let mut results = Vec::new();
    for message in messages {
        if message["role"] == "user" {
            texts.extend(content_texts(&message["content"]));
        } else if message["role"] == "tool" {
            results.push(result_text(&message["content"]));
        }
    }
    Conversation::new(&texts, results)
}
