//! The wire format of OpenAI's streaming Chat Completions API, with the tools of opencode.

use serde_json::{Value, json};

use super::{
    Conversation, INPUT_TOKENS, OUTPUT_TOKENS, Reply, Response, error_response, event_stream, fragments, items,
};

pub(super) fn completions(request: &Value, script: impl FnOnce(&Conversation) -> Reply) -> Response {
    let conversation = conversation(items(&request["messages"]));
    // A request without tools is the agent's own housekeeping.
    let reply =
        if items(&request["tools"]).is_empty() { Reply::Text("Scripted".into()) } else { script(&conversation) };
    let (deltas, finish) = match reply {
        Reply::Shell(command) => {
            let arguments = json!({"command": command, "description": "scripted"}).to_string();
            let call = json!({
                "index": 0,
                "id": format!("call_{}", conversation.tool_results),
                "type": "function",
                "function": {"name": "bash", "arguments": arguments},
            });
            (vec![json!({"tool_calls": [call]})], "tool_calls")
        }
        Reply::Text(answer) => (fragments(&answer).iter().map(|part| json!({"content": part})).collect(), "stop"),
        Reply::Error(status) => return error_response(status),
    };
    let mut chunks: Vec<_> = deltas.iter().map(|delta| json!({"choices": [{"index": 0, "delta": delta}]})).collect();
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
        texts.extend(items(&message["content"]).iter().filter_map(|part| part["text"].as_str()));
    }
    let tool_results = messages.iter().filter(|message| message["role"] == "tool").count();
    Conversation { prompt: texts.join("\n"), tool_results }
}
