//! A scripted model on loopback, so that real agent CLIs run without a key or a network.

mod anthropic;
mod chat;
mod gemini;
mod responses;

use std::io::Cursor;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use serde_json::{Value, json};
use tiny_http::{Header, Server};

type Response = tiny_http::Response<Cursor<Vec<u8>>>;

/// What every answer reports as its usage.
pub const INPUT_TOKENS: u64 = 100;
pub const OUTPUT_TOKENS: u64 = 20;

/// What the agent has sent so far.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Conversation {
    /// The prompt the agent was given, without the context that the agent adds by itself.
    pub prompt: String,
    /// How many commands have reported back.
    pub tool_results: usize,
    /// What the last of them said.
    pub last_result: String,
}

/// The model's next turn.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reply {
    /// Has the agent run a command with its shell tool.
    Shell(String),
    /// Has the agent call any tool, by the name that the agent gives it, with these arguments.
    Tool(String, Value),
    /// Ends the conversation.
    Text(String),
    /// Fails the request with an HTTP status.
    Error(u16),
}

impl Reply {
    /// Ends the conversation with a result marker that claims success.
    pub fn done() -> Self {
        Self::Text(format!(
            "Done.\n===RESULT===\n{}",
            json!({"status": "ok", "notes": "scripted"})
        ))
    }
}

/// Serves until it is dropped.
pub struct ScriptedModel {
    server: Arc<Server>,
    prompts: Arc<Mutex<Vec<String>>>,
    requests: Arc<Mutex<Vec<String>>>,
    thread: Option<JoinHandle<()>>,
}

impl ScriptedModel {
    pub fn start(mut script: impl FnMut(&Conversation) -> Reply + Send + 'static) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").expect("loopback has a free port"));
        let prompts = Arc::new(Mutex::new(Vec::new()));
        let (listener, seen) = (Arc::clone(&server), Arc::clone(&prompts));
        let requests = Arc::new(Mutex::new(Vec::new()));
        let bodies = Arc::clone(&requests);
        let mut recorded = move |conversation: &Conversation| {
            if conversation.tool_results == 0 {
                seen.lock().unwrap().push(conversation.prompt.clone());
            }
            script(conversation)
        };
        let thread = thread::spawn(move || {
            for mut request in listener.incoming_requests() {
                let body: Value = serde_json::from_reader(request.as_reader()).unwrap_or_default();
                bodies.lock().unwrap().push(body.to_string());
                let response = route(request.url(), &body, &mut recorded);
                // Tests kill agents in mid-request.
                let _ = request.respond(response);
            }
        });
        Self {
            server,
            prompts,
            requests,
            thread: Some(thread),
        }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }

    /// The prompt of each opening request, in order of arrival. A retried request counts again.
    pub fn prompts(&self) -> Vec<String> {
        self.prompts.lock().unwrap().clone()
    }

    /// Whether any request held `text`, be it in what the agent adds by itself.
    pub fn was_told(&self, text: &str) -> bool {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .any(|body| body.contains(text))
    }

    /// Points Claude Code at this model and keeps it from calling anything else.
    pub fn claude_env(&self) -> Vec<(&'static str, String)> {
        let switches = [
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
            "DISABLE_AUTOUPDATER",
            "DISABLE_ERROR_REPORTING",
            "DISABLE_TELEMETRY",
        ];
        let mut env = vec![
            ("ANTHROPIC_BASE_URL", self.url()),
            ("ANTHROPIC_API_KEY", "dummy".into()),
        ];
        env.extend(switches.map(|name| (name, "1".into())));
        env
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        self.server.unblock();
        let outcome = self.thread.take().map_or(Ok(()), JoinHandle::join);
        assert!(
            outcome.is_ok() || thread::panicking(),
            "the model's script panicked"
        );
    }
}

fn route(url: &str, body: &Value, script: impl FnOnce(&Conversation) -> Reply) -> Response {
    match url.split('?').next() {
        Some("/v1/messages") => anthropic::messages(body, script),
        Some("/v1/messages/count_tokens") => anthropic::count_tokens(),
        Some("/v1/responses") => responses::create(body, script),
        Some("/v1/chat/completions") => chat::completions(body, script),
        Some(path) if path.ends_with(":streamGenerateContent") => gemini::stream(body, script),
        Some(path) if path.ends_with(":generateContent") => gemini::housekeeping(),
        Some(path) if path.ends_with(":countTokens") => gemini::count_tokens(),
        _ => json_response(404, &json!({})),
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The text of a tool's result, which may be a string, a list of parts or an object.
fn result_text(result: &Value) -> String {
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

/// Server-sent events, each named after its `type` if it has one, and then `end`.
fn event_stream(events: &[Value], end: &str) -> Response {
    let frame = |event: &Value| match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    response(
        "text/event-stream",
        events.iter().map(frame).collect::<String>() + end,
    )
}

/// In the shape that the APIs of OpenAI and Google both fit.
fn error_response(status: u16) -> Response {
    json_response(
        status,
        &json!({"error": {"code": status, "message": format!("scripted {status}")}}),
    )
}

fn json_response(status: u16, body: &Value) -> Response {
    response("application/json", body.to_string()).with_status_code(status)
}

fn response(content_type: &str, body: String) -> Response {
    Response::from_data(body)
        .with_header(Header::from_bytes("content-type", content_type).expect("an ASCII header"))
}

/// Pieces short enough to split the result marker, as a real stream may.
fn fragments(text: &str) -> Vec<String> {
    text.chars()
        .collect::<Vec<_>>()
        .chunks(8)
        .map(String::from_iter)
        .collect()
}
