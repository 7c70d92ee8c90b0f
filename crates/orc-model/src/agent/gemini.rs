//! Gemini CLI's `stream-json` events, and the retries that it shows only on standard error.

use serde_json::Value;

use super::brief::{clip, excerpt, tool_call};
use super::failure::{classify, signed_out};
use super::json::{sum, text};
use super::{Events, Failure, Seen, Signal, Usage};

#[derive(Default)]
pub(super) struct Gemini {
    /// Whether a message is under way. It comes in pieces that split words.
    speaking: bool,
}

impl Events for Gemini {
    fn read(&mut self, event: &Value, seen: &mut Seen) {
        let is_speech = event["type"] == "message" && event["role"] == "assistant";
        if std::mem::replace(&mut self.speaking, is_speech) && !is_speech {
            speak("\n", seen);
        }
        match text(&event["type"]) {
            "init" => seen.session(&event["session_id"]),
            "message" if is_speech => {
                seen.trouble = None;
                speak(text(&event["content"]), seen);
            }
            "tool_use" => {
                seen.trouble = None;
                if event["tool_name"] != "write_todos" {
                    seen.uses_tool();
                }
                seen.log(&tool_call(text(&event["tool_name"]), &event["parameters"]));
            }
            "tool_result" => seen.log(&excerpt(
                event["output"]
                    .as_str()
                    .unwrap_or(text(&event["error"]["message"])),
            )),
            "error" => seen.log(&format!("[{}]", clip(text(&event["message"])))),
            "result" => result(event, seen),
            _ => {}
        }
    }

    fn read_stderr(&mut self, line: &str, seen: &mut Seen) {
        let is_retry = line.starts_with("Attempt ") && line.contains(" failed");
        let is_fatal = ["Error when talking to Gemini API", "Error authenticating"]
            .iter()
            .any(|s| line.starts_with(s));
        if is_retry || is_fatal || signed_out(line) {
            seen.retrying(classify(None, line));
        }
    }
}

fn speak(piece: &str, seen: &mut Seen) {
    seen.scanner.push(piece.as_bytes());
    seen.signals.push(Signal::Output(piece.into()));
}

fn result(event: &Value, seen: &mut Seen) {
    let stats = &event["stats"];
    let input_tokens = sum(stats, &["input_tokens"]);
    // Thinking is billed as output, and shows only in the total.
    let output_tokens = sum(stats, &["output_tokens"])
        .max(sum(stats, &["total_tokens"]).saturating_sub(input_tokens));
    seen.total(Usage {
        input_tokens,
        output_tokens,
        cost_usd: None,
    });

    let trouble = seen.trouble.take();
    if event["status"] != "success" {
        let message = text(&event["error"]["message"]);
        seen.log(message);
        seen.failure = match classify(None, message) {
            // The event leaves out the status that standard error gave.
            vague @ Failure::Other(_) => trouble.or(Some(vague)),
            failure => Some(failure),
        };
    }
}
