//! The wire format of OpenAI's streaming Responses API, with the tools of Codex.

use serde_json::{Value, json};

use super::{
    Conversation, INPUT_TOKENS, OUTPUT_TOKENS, Reply, Response, error_response, event_stream,
    items, result_text,
};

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
    let is_context = |text: &str| {
        ["<environment_context>", "# AGENTS.md"]
            .iter()
            .any(|start| text.starts_with(start))
    };
    let parts = input
        .iter()
        .filter(|item| item["role"] == "user")
        .flat_map(|item| items(&item["content"]));
    let texts: Vec<_> = parts
        .filter_map(|part| part["text"].as_str())
        .filter(|text| !is_context(text))
        .collect();
    let results: Vec<_> = input
        .iter()
        .filter(|item| item["type"] == "function_call_output")
        .collect();
    let last_result = results
        .last()
        .map(|last| result_text(&last["output"]))
        .unwrap_or_default();
    Conversation {
        prompt: texts.join("\n"),
        tool_results: results.len(),
        last_result,
    }
}
