//! The wire format of OpenAI's streaming Chat Completions API, with the tools of opencode.

use serde_json::{Value, json};

use super::{
    Conversation, INPUT_TOKENS, OUTPUT_TOKENS, Reply, Response, error_response, event_stream,
    fragments, items, result_text,
};

pub(super) fn completions(
    request: &Value,
    script: impl FnOnce(&Conversation) -> Reply,
) -> Response {
    let conversation = conversation(items(&request["messages"]));
    // A request without tools is the agent's own housekeeping.
    let reply = if items(&request["tools"]).is_empty() {
        Reply::Text("Scripted".into())
    } else {
        script(&conversation)
    };
    let call = |name: &str, arguments: Value| {
        let call = json!({
            "index": 0,
            "id": format!("call_{}", conversation.tool_results),
            "type": "function",
            "function": {"name": name, "arguments": arguments.to_string()},
        });
        (vec![json!({"tool_calls": [call]})], "tool_calls")
    };
    let (deltas, finish) = match reply {
        Reply::Shell(command) => call(
            "bash",
            json!({"command": command, "description": "scripted"}),
        ),
        Reply::Tool(name, arguments) => call(&name, arguments),
        Reply::Text(answer) => (
            fragments(&answer)
                .iter()
                .map(|part| json!({"content": part}))
                .collect(),
            "stop",
        ),
        Reply::Error(status) => return error_response(status),
    };
    let mut chunks: Vec<_> = deltas
        .iter()
        .map(|delta| json!({"choices": [{"index": 0, "delta": delta}]}))
        .collect();
    chunks.push(json!({
        "choices": [{"index": 0, "delta": {}, "finish_reason": finish}],
        "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS},
    }));
    event_stream(&chunks, "data: [DONE]\n\n")
}

fn conversation(messages: &[Value]) -> Conversation {
    let mut texts = Vec::new();
    for message in messages.iter().filter(|message| message["role"] == "user") {
        texts.extend(message["content"].as_str());
        texts.extend(
            items(&message["content"])
                .iter()
                .filter_map(|part| part["text"].as_str()),
        );
    }
    let results: Vec<_> = messages
        .iter()
        .filter(|message| message["role"] == "tool")
        .collect();
    let last_result = results
        .last()
        .map(|last| result_text(&last["content"]))
        .unwrap_or_default();
    Conversation {
        prompt: texts.join("\n"),
        tool_results: results.len(),
        last_result,
    }
}
