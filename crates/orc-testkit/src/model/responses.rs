//! The wire format of OpenAI's streaming Responses API, with the tools of Codex.

use serde_json::{Value, json};

use super::conversation::{Conversation, INPUT_TOKENS, OUTPUT_TOKENS, Reply};
use super::wire::{Response, error_response, event_stream, result_text};
use crate::json::items;

pub(super) fn create(request: &Value, script: impl FnOnce(&Conversation) -> Reply) -> Response {
    let conversation = conversation(items(&request["input"]));
    let turn = conversation.tool_results;
    let call = |name: &str, arguments: Value| {
        let call_id = format!("call_{turn}");
        json!({"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments.to_string()})
    };
    let item = match script(&conversation) {
        Reply::Shell(command) => call("exec_command", json!({"cmd": command})),
        Reply::Tool(name, arguments) => call(&name, arguments),
        Reply::Text(answer) => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": answer}]})
        }
        Reply::Error(status) => return error_response(status),
    };
    let id = format!("resp_{turn}");
    let total = INPUT_TOKENS + OUTPUT_TOKENS;
    let usage = json!({"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": total});
    let events = [
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ];
    event_stream(&events, "")
}

fn conversation(input: &[Value]) -> Conversation {
    let mut texts = Vec::new();
    let mut results = Vec::new();
    for item in input {
        if item["role"] == "user" {
            let parts = items(&item["content"]);
            texts.extend(parts.iter().filter_map(|part| part["text"].as_str()));
        }
        if item["type"] == "function_call_output" {
            results.push(result_text(&item["output"]));
        }
    }
    texts.retain(|text| !is_added_by_agent(text));
    Conversation::new(&texts, results)
}

fn is_added_by_agent(text: &str) -> bool {
    text.starts_with("<environment_context>") || text.starts_with("# AGENTS.md")
}
