//! A scripted model on loopback, so that real agent CLIs run without a key or a network.

mod anthropic;
mod chat;
mod conversation;
mod gemini;
mod responses;
mod wire;

use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use serde_json::{Value, json};
use tiny_http::Server;

pub use self::conversation::{Conversation, INPUT_TOKENS, OUTPUT_TOKENS, Reply};
use self::wire::{Response, json_response};
use crate::http::respond_and_close;

/// A model API whose replies come from a script. It serves until it is dropped.
pub struct ScriptedModel {
    server: Arc<Server>,
    prompts: Arc<Mutex<Vec<String>>>,
    requests: Arc<Mutex<Vec<String>>>,
    thread: Option<JoinHandle<()>>,
}

impl ScriptedModel {
    /// Starts a server that calls `script` for each of the model's turns.
    pub fn start(mut script: impl FnMut(&Conversation) -> Reply + Send + 'static) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").expect("loopback has a free port"));
        let prompts = Arc::new(Mutex::new(Vec::new()));
        let requests = Arc::new(Mutex::new(Vec::new()));

        let recorded_prompts = Arc::clone(&prompts);
        let mut record_and_reply = move |conversation: &Conversation| {
            if conversation.tool_results == 0 {
                recorded_prompts
                    .lock()
                    .unwrap()
                    .push(conversation.prompt.clone());
            }
            script(conversation)
        };
        let listener = Arc::clone(&server);
        let recorded_requests = Arc::clone(&requests);
        let thread = thread::spawn(move || {
            for mut request in listener.incoming_requests() {
                let body: Value = serde_json::from_reader(request.as_reader()).unwrap_or_default();
                recorded_requests.lock().unwrap().push(body.to_string());
                let response = route(request.url(), &body, &mut record_and_reply);
                // Sending may fail, because tests kill agents in the middle of a request.
                let _ = respond_and_close(request, response);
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

    /// Returns the prompt of each opening request, in order of arrival. A retried request counts
    /// again.
    pub fn prompts(&self) -> Vec<String> {
        self.prompts.lock().unwrap().clone()
    }

    /// Returns whether any request contained `text`, even in the context that the agent adds by
    /// itself.
    pub fn was_told(&self, text: &str) -> bool {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .any(|body| body.contains(text))
    }

    /// Returns the variables that point Claude Code at this model and keep it from calling anything
    /// else.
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
        if let Some(thread) = self.thread.take() {
            let outcome = thread.join();
            assert!(
                outcome.is_ok() || thread::panicking(),
                "the model's script panicked"
            );
        }
    }
}

/// Answers a request in the format of the API that its path belongs to.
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
