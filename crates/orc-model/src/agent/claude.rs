//! Claude Code's `stream-json` events.

use serde_json::Value;

use super::brief::{clip, excerpt, tool_call};
use super::failure::signed_out;
use super::json::{items, sum, text};
use super::{Events, Failure, Seen, Signal, Usage, since};

#[derive(Default)]
pub(super) struct Claude {
    /// The usage up to the last `result` event.
    settled: Usage,
    /// The id of the last message counted: one message comes as an event per block, each with its usage.
    message: String,
    /// The agent's latest text, which `result` repeats.
    said: String,
    /// The kind of error on the latest message, which `result` does not repeat.
    error: String,
}

impl Events for Claude {
    fn read(&mut self, event: &Value, seen: &mut Seen) {
        match (text(&event["type"]), text(&event["subtype"])) {
            ("system", "init") => seen.session(&event["session_id"]),
            ("system", "api_retry") => retry(event, seen),
            ("assistant", _) => self.assistant(event, seen),
            ("user", _) => tool_results(event, seen),
            ("result", _) => self.result(event, seen),
            _ => {}
        }
    }
}

impl Claude {
    fn assistant(&mut self, event: &Value, seen: &mut Seen) {
        let message = &event["message"];
        let top_level = event["parent_tool_use_id"].is_null();
        // An answer means that whatever was being retried has passed.
        seen.failure = None;
        self.error = text(&event["error"]).into();
        for block in items(&message["content"]) {
            match text(&block["type"]) {
                "text" if top_level => {
                    self.said = text(&block["text"]).into();
                    seen.say(&self.said);
                }
                "text" => seen.log(&excerpt(text(&block["text"]))),
                "tool_use" => {
                    // Ticking off its own list of steps is no work, and may follow the result.
                    if top_level && !matches!(text(&block["name"]), "TodoWrite" | "TaskUpdate") {
                        self.said.clear();
                        seen.uses_tool();
                    }
                    seen.log(&tool_call(text(&block["name"]), &block["input"]));
                }
                _ => {}
            }
        }
        let id = text(&message["id"]);
        if id.is_empty() || id != self.message {
            self.message = id.into();
            seen.total(seen.usage + api_usage(&message["usage"]));
        }
    }

    fn result(&mut self, event: &Value, seen: &mut Seen) {
        // `total_cost_usd` runs on across `--resume`, and `usage` leaves out sub-agents and a request over budget.
        let cost_usd = event["total_cost_usd"]
            .as_f64()
            .map(|total| since(total, seen.earlier.cost_usd.unwrap_or(0.0)));
        self.settled = match event["model_usage_since_last_result"].as_object() {
            Some(models) => models
                .values()
                .map(model_usage)
                .fold(self.settled, |sum, usage| sum + usage),
            None if event["usage"].is_null() => Usage {
                cost_usd,
                ..seen.usage
            },
            None => Usage {
                cost_usd,
                ..self.settled + api_usage(&event["usage"])
            },
        };
        seen.total(self.settled);

        let (result, subtype) = (text(&event["result"]), text(&event["subtype"]));
        if !event["is_error"]
            .as_bool()
            .unwrap_or(subtype.starts_with("error"))
        {
            seen.failure = None;
            if !result.trim().is_empty() && result.trim() != self.said.trim() {
                seen.say(result);
            }
            return;
        }
        let errors = items(&event["errors"])
            .iter()
            .map(text)
            .collect::<Vec<_>>()
            .join("; ");
        let message = [result, &errors, subtype]
            .into_iter()
            .find(|text| !text.is_empty())
            .unwrap_or("no reason given");
        if message != self.said {
            seen.log(message);
        }
        let kind = event["api_error"].as_str().unwrap_or(&self.error);
        seen.failure = Some(classify(
            event["api_error_status"].as_u64(),
            kind,
            clip(message),
        ));
    }
}

fn retry(event: &Value, seen: &mut Seen) {
    let status = event["error_status"].as_u64();
    let (kind, cause) = match (status, text(&event["error"])) {
        (Some(status), kind) => (kind, format!("HTTP {status} {kind}")),
        (None, "" | "unknown") => ("connection_failed", "no answer from the API".into()),
        (None, kind) => (kind, kind.into()),
    };
    seen.log(&format!(
        "[retry {} of {}: {cause}]",
        event["attempt"], event["max_retries"]
    ));
    let failure = classify(status, kind, cause);
    seen.signals.push(Signal::Trouble(failure.clone()));
    // Stands as the reason if the process is stopped while it retries.
    seen.failure = Some(failure);
}

fn classify(status: Option<u64>, kind: &str, message: String) -> Failure {
    match (status, kind) {
        (Some(401 | 403), _) | (_, "authentication_failed") => Failure::Auth(message),
        (Some(429 | 529), _) | (_, "rate_limit") => Failure::RateLimit(message),
        (Some(500..), _) | (_, "connection_failed" | "server_error") => {
            Failure::Unreachable(message)
        }
        _ if signed_out(&message) => Failure::Auth(message),
        _ => Failure::Other(message),
    }
}

fn tool_results(event: &Value, seen: &mut Seen) {
    for block in items(&event["message"]["content"])
        .iter()
        .filter(|block| block["type"] == "tool_result")
    {
        let content = &block["content"];
        seen.log(&excerpt(text(content)));
        for part in items(content) {
            seen.log(&excerpt(text(&part["text"])));
        }
    }
}

fn api_usage(usage: &Value) -> Usage {
    Usage {
        input_tokens: sum(
            usage,
            &[
                "input_tokens",
                "cache_read_input_tokens",
                "cache_creation_input_tokens",
            ],
        ),
        output_tokens: sum(usage, &["output_tokens"]),
        cost_usd: None,
    }
}

fn model_usage(usage: &Value) -> Usage {
    Usage {
        input_tokens: sum(
            usage,
            &[
                "inputTokens",
                "cacheReadInputTokens",
                "cacheCreationInputTokens",
            ],
        ),
        output_tokens: sum(usage, &["outputTokens"]),
        cost_usd: usage["costUSD"].as_f64(),
    }
}
