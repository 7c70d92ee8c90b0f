//! The events of `opencode run --format json`, and the retries that show only in its printed log.

use serde_json::Value;

use super::brief::{excerpt, tool_call};
use super::failure::classify;
use super::json::{dollars, sum, text};
use super::{Events, Failure, Seen, Usage};

#[derive(Default)]
pub(super) struct Opencode {
    /// Every event repeats the session's id.
    named: bool,
}

impl Events for Opencode {
    fn read(&mut self, event: &Value, seen: &mut Seen) {
        if event["sessionID"].is_string() && !std::mem::replace(&mut self.named, true) {
            seen.session(&event["sessionID"]);
        }
        let part = &event["part"];
        match text(&event["type"]) {
            "step_start" => (seen.trouble, seen.failure) = (None, None),
            "text" => seen.say(text(&part["text"])),
            "tool_use" => {
                if part["tool"] != "todowrite" {
                    seen.uses_tool();
                }
                let state = &part["state"];
                seen.log(&tool_call(text(&part["tool"]), &state["input"]));
                seen.log(&excerpt(
                    state["output"].as_str().unwrap_or(text(&state["error"])),
                ));
            }
            "step_finish" => seen.total(seen.usage + step_usage(part)),
            "error" => error(&event["error"], seen),
            _ => {}
        }
    }

    fn read_stderr(&mut self, line: &str, seen: &mut Seen) {
        // The small model only does housekeeping, and the work goes on without it.
        if line.contains(r#"message="stream error""#)
            && !line.contains("small=true")
            && let Some((_, cause)) = line.split_once("error.error=")
        {
            seen.retrying(classify(None, cause.trim().trim_matches('"')));
        }
    }
}

fn step_usage(step: &Value) -> Usage {
    let tokens = &step["tokens"];
    Usage {
        input_tokens: sum(tokens, &["input"])
            .saturating_add(sum(&tokens["cache"], &["read", "write"])),
        output_tokens: sum(tokens, &["output", "reasoning"]),
        cost_usd: dollars(&step["cost"]),
    }
}

fn error(error: &Value, seen: &mut Seen) {
    let (name, data) = (text(&error["name"]), &error["data"]);
    let message = data["message"].as_str().unwrap_or(name);
    seen.log(message);
    seen.failure = Some(match classify(data["statusCode"].as_u64(), message) {
        Failure::Other(message) if name == "ProviderAuthError" => Failure::Auth(message),
        failure => failure,
    });
}
