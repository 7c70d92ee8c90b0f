//! What a test's script sees of a conversation, and what it can reply.

use serde_json::{Value, json};

/// The token usage that every answer reports.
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

impl Conversation {
    /// Builds a conversation from the user's texts and the tools' results, both in order.
    pub(super) fn new(texts: &[&str], mut results: Vec<String>) -> Self {
        Self {
            prompt: texts.join("\n"),
            tool_results: results.len(),
            last_result: results.pop().unwrap_or_default(),
        }
    }
}
