//! Reads the events of `codex exec --json`.

use serde_json::Value;

use super::failure::{Failure, classify};
use super::json::{items, sum, text};
use super::shorten::{clip, excerpt};
use super::transcript::{EventReader, Transcript};
use super::usage::{Usage, increase_since};

/// Tells whether Codex retries after `failure` without end, so that it has to be stopped.
pub fn retries_without_end(failure: &Failure) -> bool {
    matches!(failure, Failure::Unreachable(message) if message.contains("waiting for network"))
}

pub(super) struct Codex;

impl EventReader for Codex {
    fn read(&mut self, event: &Value, transcript: &mut Transcript) {
        let item = &event["item"];
        match text(&event["type"]) {
            "thread.started" => transcript.record_session(&event["thread_id"]),
            "item.started" if item["type"] == "command_execution" => {
                transcript.retrying = None;
                transcript.record_tool_use();
                transcript.log(&format!("$ {}", clip(text(&item["command"]))));
            }
            "item.completed" => read_completed_item(item, transcript),
            // Only `turn.failed` is final, and it never comes while the network is down.
            "error" => {
                let message = text(&event["message"]);
                transcript.log(&format!("[{}]", clip(message)));
                if !is_refused_websocket(message) {
                    transcript.record_retry(classify(None, message));
                }
            }
            "turn.failed" => {
                let message = text(&event["error"]["message"]);
                transcript.failure = Some(classify(None, message));
            }
            "turn.completed" => {
                transcript.retrying = None;
                let totals = &event["usage"];
                transcript.cached_tokens = own_cached_tokens(totals, transcript);
                transcript.set_usage(own_usage(totals, transcript.earlier_usage));
            }
            _ => {}
        }
    }
}

/// Tells whether a server or a proxy has refused a WebSocket. That says nothing of the model or the
/// login, because Codex then goes on over HTTPS.
fn is_refused_websocket(message: &str) -> bool {
    message.contains("unexpected status")
        && (message.contains("url: ws://") || message.contains("url: wss://"))
}

/// Returns this process's share of the token counts, which keep growing across `resume`.
fn own_usage(totals: &Value, earlier: Usage) -> Usage {
    Usage {
        input_tokens: increase_since(sum(totals, &["input_tokens"]), earlier.input_tokens),
        output_tokens: increase_since(sum(totals, &["output_tokens"]), earlier.output_tokens),
        cost_usd: None,
    }
}

/// Returns this process's share of the cached tokens, which Codex counts within `input_tokens`.
fn own_cached_tokens(totals: &Value, transcript: &Transcript) -> u64 {
    let cached = sum(totals, &["cached_input_tokens"]);
    let input = sum(totals, &["input_tokens"]);
    let earlier = transcript.earlier_usage;
    if earlier.input_tokens == 0 || input < earlier.input_tokens {
        return cached;
    }
    // The earlier count is not stored, but follows from the earlier cost.
    if let (Some(prices), Some(cost)) = (transcript.prices, earlier.cost_usd)
        && let Some(before) =
            prices.cached_tokens(earlier.input_tokens, earlier.output_tokens, cost)
    {
        return cached.saturating_sub(before);
    }
    let own_share = (input - earlier.input_tokens) as f64 / input as f64;
    (cached as f64 * own_share) as u64
}

fn read_completed_item(item: &Value, transcript: &mut Transcript) {
    match text(&item["type"]) {
        "error" => {
            transcript.log(&format!("[{}]", clip(text(&item["message"]))));
            return;
        }
        "agent_message" => transcript.record_message(text(&item["text"])),
        // A command that was left running can complete after the last message, so only its start
        // counts as the use of a tool.
        "command_execution" => transcript.log(&excerpt(text(&item["aggregated_output"]))),
        "file_change" => {
            transcript.record_tool_use();
            for change in items(&item["changes"]) {
                let path = clip(text(&change["path"]));
                transcript.log(&format!("{} {path}", text(&change["kind"])));
            }
        }
        "mcp_tool_call" => {
            transcript.record_tool_use();
            transcript.log(&format!(
                "{} {}",
                text(&item["server"]),
                text(&item["tool"])
            ));
        }
        "web_search" => {
            transcript.record_tool_use();
            transcript.log(&format!("search {}", clip(text(&item["query"]))));
        }
        _ => {}
    }
    transcript.retrying = None;
}
