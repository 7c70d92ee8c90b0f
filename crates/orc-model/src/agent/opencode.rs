//! Reads the events of `opencode run --format json`, and the retries that only its log shows.

use serde_json::Value;

use super::failure::{Failure, classify, classify_with_details};
use super::json::{dollars, sum, text};
use super::shorten::{excerpt, tool_call};
use super::transcript::{EventReader, Transcript};
use super::usage::Usage;

#[derive(Default)]
pub(super) struct Opencode {
    /// Every event repeats the session's id, and only the first is recorded.
    has_session: bool,
}

impl EventReader for Opencode {
    fn read(&mut self, event: &Value, transcript: &mut Transcript) {
        if !self.has_session && event["sessionID"].is_string() {
            self.has_session = true;
            transcript.record_session(&event["sessionID"]);
        }
        let part = &event["part"];
        match text(&event["type"]) {
            "step_start" => {
                transcript.retrying = None;
                transcript.failure = None;
            }
            "text" => transcript.record_message(text(&part["text"])),
            "tool_use" => read_tool_use(part, transcript),
            "step_finish" => {
                let cached = sum(&part["tokens"]["cache"], &["read"]);
                transcript.cached_tokens = transcript.cached_tokens.saturating_add(cached);
                transcript.set_usage(transcript.usage + step_usage(part));
            }
            "error" => read_error(&event["error"], transcript),
            _ => {}
        }
    }

    fn read_stderr(&mut self, line: &str, transcript: &mut Transcript) {
        // The small model only does housekeeping, and the work goes on without it.
        if line.contains(r#"message="stream error""#)
            && !line.contains("small=true")
            && let Some((_, cause)) = line.split_once("error.error=")
        {
            transcript.record_retry(classify(None, cause.trim().trim_matches('"')));
        } else if line.contains(" message=failed ")
            && let Some((_, rest)) = line.split_once(r#" error=""#)
        {
            let cause = rest.split(r#"" cause="#).next().unwrap_or(rest);
            transcript.record_cause(classify(None, cause));
        }
    }
}

fn read_tool_use(part: &Value, transcript: &mut Transcript) {
    // An agent may update its to-do list after its marker, which must still count.
    if part["tool"] != "todowrite" {
        transcript.record_tool_use();
    }
    let state = &part["state"];
    let output = state["output"].as_str().unwrap_or(text(&state["error"]));
    transcript.log(&tool_call(text(&part["tool"]), &state["input"]));
    transcript.log(&excerpt(output));
}

fn step_usage(step: &Value) -> Usage {
    let tokens = &step["tokens"];
    let cached = sum(&tokens["cache"], &["read", "write"]);
    Usage {
        input_tokens: sum(tokens, &["input"]).saturating_add(cached),
        output_tokens: sum(tokens, &["output", "reasoning"]),
        cost_usd: dollars(&step["cost"]),
    }
}

fn read_error(error: &Value, transcript: &mut Transcript) {
    let name = text(&error["name"]);
    let message = error["data"]["message"].as_str().unwrap_or(name);
    transcript.log(message);
    let data = &error["data"];
    let mut details = format!("{name}\n{}", text(&data["responseBody"]));
    if let Some(seconds) = data["responseHeaders"]["retry-after"].as_str() {
        details += &format!("\nretry after {seconds} seconds");
    }
    let failure = match classify_with_details(data["statusCode"].as_u64(), message, &details) {
        Failure::Other(message) if name == "ProviderAuthError" => Failure::Auth(message),
        // For an unknown model, the event only refers to the log.
        other @ Failure::Other(_) if name == "UnknownError" => {
            transcript.retrying.take().unwrap_or(other)
        }
        failure => failure,
    };
    transcript.failure = Some(failure);
}
