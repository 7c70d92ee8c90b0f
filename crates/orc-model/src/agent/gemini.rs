//! Reads Gemini CLI's `stream-json` events, and the retries that it shows only on standard error.

use serde_json::Value;

use super::failure::{Failure, classify, says_signed_out, summarize};
use super::json::{sum, text};
use super::shorten::{clip, excerpt, tool_call};
use super::transcript::{EventReader, Signal, Transcript};
use super::usage::Usage;

#[derive(Default)]
pub(super) struct Gemini {
    /// Whether the last event was part of a message. A message comes in pieces that split words.
    in_message: bool,
}

impl EventReader for Gemini {
    fn read(&mut self, event: &Value, transcript: &mut Transcript) {
        let is_message = event["type"] == "message" && event["role"] == "assistant";
        if self.in_message && !is_message {
            record_message_piece("\n", transcript);
        }
        self.in_message = is_message;

        match text(&event["type"]) {
            "init" => transcript.record_session(&event["session_id"]),
            "message" if is_message => {
                transcript.retrying = None;
                record_message_piece(text(&event["content"]), transcript);
            }
            "tool_use" => {
                transcript.retrying = None;
                // An agent may update its to-do list after its marker, which must still count.
                if event["tool_name"] != "write_todos" {
                    transcript.record_tool_use();
                }
                transcript.log(&tool_call(text(&event["tool_name"]), &event["parameters"]));
            }
            "tool_result" => {
                let error = text(&event["error"]["message"]);
                transcript.log(&excerpt(event["output"].as_str().unwrap_or(error)));
            }
            "error" => transcript.log(&format!("[{}]", clip(text(&event["message"])))),
            "result" => read_result(event, transcript),
            _ => {}
        }
    }

    fn read_stderr(&mut self, line: &str, transcript: &mut Transcript) {
        let is_retry = line.starts_with("Attempt ") && line.contains(" failed");
        let is_fatal = line.starts_with("Error when talking to Gemini API")
            || line.starts_with("Error authenticating");
        if is_fatal {
            transcript.record_cause(classify(None, line));
        } else if is_retry || says_signed_out(line) {
            transcript.record_retry(classify(None, line));
        }
    }
}

fn record_message_piece(piece: &str, transcript: &mut Transcript) {
    transcript.scanner.push(piece.as_bytes());
    transcript.signals.push(Signal::Output(piece.into()));
}

fn read_result(event: &Value, transcript: &mut Transcript) {
    let stats = &event["stats"];
    let input_tokens = sum(stats, &["input_tokens"]);
    // Thinking is billed as output, and shows only in the total.
    let with_thinking = sum(stats, &["total_tokens"]).saturating_sub(input_tokens);
    transcript.cached_tokens = sum(stats, &["cached"]);
    transcript.set_usage(Usage {
        input_tokens,
        output_tokens: sum(stats, &["output_tokens"]).max(with_thinking),
        cost_usd: None,
    });

    let last_retry = transcript.retrying.take();
    if event["status"] == "success" {
        return;
    }
    let message = text(&event["error"]["message"]);
    transcript.log(message);
    // This error quotes what a tool has printed.
    if event["error"]["type"] == "FatalToolExecutionError" {
        transcript.failure = Some(Failure::Other(summarize(message)));
        return;
    }
    transcript.failure = match classify(None, message) {
        // The event leaves out the HTTP status that standard error gave.
        Failure::Other(_) if last_retry.is_some() => last_retry,
        failure => Some(failure),
    };
}
