//! Reads Claude Code's `stream-json` events.

use serde_json::Value;

use super::failure::{Failure, by_specific_words, rate_limit, says_signed_out, summarize};
use super::json::{items, sum, text};
use super::reset::Reset;
use super::shorten::{excerpt, tool_call};
use super::transcript::{EventReader, Signal, Transcript};
use super::usage::{Usage, increase_since};

#[derive(Default)]
pub(super) struct Claude {
    usage_at_last_result: Usage,
    /// One message comes as an event for each block, and each event repeats the message's usage.
    last_counted_message_id: String,
    /// The agent's latest text, which a `result` event repeats.
    last_text: String,
    /// The kind of error on the latest message, which a `result` event does not repeat.
    last_error_kind: String,
    /// Whether the latest `rate_limit_event` has said that requests are rejected, and until when.
    is_rejected: bool,
    reset: Option<Reset>,
}

impl EventReader for Claude {
    fn read(&mut self, event: &Value, transcript: &mut Transcript) {
        match (text(&event["type"]), text(&event["subtype"])) {
            ("system", "init") => transcript.record_session(&event["session_id"]),
            ("system", "api_retry") => self.read_retry(event, transcript),
            ("rate_limit_event", _) => self.read_limit(&event["rate_limit_info"], transcript),
            ("assistant", _) => self.read_message(event, transcript),
            ("user", _) => log_tool_results(event, transcript),
            ("result", _) => {
                self.usage_at_last_result = self.usage_after_result(event, transcript);
                let cached = sum(&event["usage"], &["cache_read_input_tokens"]);
                transcript.cached_tokens = transcript.cached_tokens.max(cached);
                transcript.set_usage(self.usage_at_last_result);
                self.read_result(event, transcript);
            }
            _ => {}
        }
    }
}

impl Claude {
    /// Logs the text and the tool calls of an `assistant` event, and counts its usage once.
    fn read_message(&mut self, event: &Value, transcript: &mut Transcript) {
        let message = &event["message"];
        let is_sub_agent = !event["parent_tool_use_id"].is_null();
        // An answer means that whatever was being retried has passed.
        transcript.failure = None;
        transcript.retrying = None;
        self.last_error_kind = text(&event["error"]).into();
        for block in items(&message["content"]) {
            match text(&block["type"]) {
                "text" if is_sub_agent => transcript.log(&excerpt(text(&block["text"]))),
                "text" => {
                    self.last_text = text(&block["text"]).into();
                    transcript.record_message(&self.last_text);
                }
                "tool_use" => {
                    self.is_rejected = false;
                    let tool = text(&block["name"]);
                    // An agent may update its to-do list after its marker, which must still count.
                    if !is_sub_agent && !matches!(tool, "TodoWrite" | "TaskUpdate") {
                        self.last_text.clear();
                        transcript.record_tool_use();
                    }
                    transcript.log(&tool_call(tool, &block["input"]));
                }
                _ => {}
            }
        }
        // Claude Code words an error of the API as a message, which only this field tells apart.
        if !is_sub_agent && !self.last_error_kind.is_empty() {
            let status = event["api_error_status"].as_u64();
            let failure = self.classify(status, &self.last_error_kind, &self.last_text);
            if !matches!(failure, Failure::Other(_)) {
                transcript.retrying = Some(failure);
            }
        }
        let id = text(&message["id"]);
        if id.is_empty() || id != self.last_counted_message_id {
            self.last_counted_message_id = id.into();
            let cached = sum(&message["usage"], &["cache_read_input_tokens"]);
            transcript.cached_tokens = transcript.cached_tokens.saturating_add(cached);
            transcript.set_usage(transcript.usage + api_usage(&message["usage"]));
        }
    }

    /// Returns this process's total usage, from the most exact figures that a `result` event has.
    fn usage_after_result(&self, event: &Value, transcript: &Transcript) -> Usage {
        // Only this field covers sub-agents and a request that went over the budget.
        if let Some(models) = event["model_usage_since_last_result"].as_object() {
            return models
                .values()
                .map(model_usage)
                .fold(self.usage_at_last_result, |total, usage| total + usage);
        }
        let tokens = if event["usage"].is_null() {
            transcript.usage
        } else {
            self.usage_at_last_result + api_usage(&event["usage"])
        };
        // `total_cost_usd` keeps growing across `--resume`.
        let earlier_cost = transcript.earlier_usage.cost_usd.unwrap_or(0.0);
        let cost_usd = event["total_cost_usd"]
            .as_f64()
            .map(|total| increase_since(total, earlier_cost));
        Usage { cost_usd, ..tokens }
    }

    /// Records the final text of a `result` event, or the failure that it reports.
    fn read_result(&self, event: &Value, transcript: &mut Transcript) {
        let result = text(&event["result"]);
        let subtype = text(&event["subtype"]);
        let is_error = event["is_error"]
            .as_bool()
            .unwrap_or(subtype.starts_with("error"));
        if !is_error {
            transcript.failure = None;
            if !result.trim().is_empty() && result.trim() != self.last_text.trim() {
                transcript.record_message(result);
            }
            return;
        }
        let errors: Vec<&str> = items(&event["errors"]).iter().map(text).collect();
        let errors = errors.join("; ");
        let message = [result, &errors, subtype]
            .into_iter()
            .find(|text| !text.is_empty())
            .unwrap_or("no reason given");
        if message != self.last_text {
            transcript.log(message);
        }
        // The result of a run that has used up its turns or its budget may be the agent's own words.
        if subtype.starts_with("error_max") {
            transcript.failure = Some(Failure::Other(summarize(message)));
            return;
        }
        let status = event["api_error_status"].as_u64();
        let kind = event["api_error"].as_str().unwrap_or(&self.last_error_kind);
        let failure = match self.classify(status, kind, message) {
            Failure::Other(_) => self.classify(status, &self.last_error_kind, message),
            failure => failure,
        };
        transcript.failure = Some(failure);
    }

    /// Records that Claude Code is retrying a request to the API.
    fn read_retry(&self, event: &Value, transcript: &mut Transcript) {
        let status = event["error_status"].as_u64();
        let (kind, cause) = match (status, text(&event["error"])) {
            (Some(status), kind) => (kind, format!("HTTP {status} {kind}")),
            (None, "" | "unknown") => ("connection_failed", "no answer from the API".into()),
            (None, kind) => (kind, kind.into()),
        };
        transcript.log(&format!(
            "[retry {} of {}: {cause}]",
            event["attempt"], event["max_retries"]
        ));
        let failure = self.classify(status, kind, &cause);
        transcript.signals.push(Signal::Trouble(failure.clone()));
        // This remains the reason if the process is stopped while it retries.
        transcript.failure = Some(failure);
    }

    /// Records the state of the subscription's limits. It is no failure while requests are allowed,
    /// or are paid for as extra usage.
    fn read_limit(&mut self, info: &Value, transcript: &mut Transcript) {
        let uses_overage =
            info["isUsingOverage"] == true || text(&info["overageStatus"]).starts_with("allowed");
        self.is_rejected = info["status"] == "rejected" && !uses_overage;
        self.reset = info["resetsAt"].as_f64().and_then(Reset::at_unix_time);
        if !self.is_rejected {
            return;
        }
        // The event may come before or after the error that it explains.
        transcript.failure = transcript.failure.take().map(|it| self.with_reset(it));
        let rejection = || Failure::RateLimit("its requests are rejected".into());
        let retrying = transcript.retrying.take().unwrap_or_else(rejection);
        transcript.retrying = Some(self.with_reset(retrying));
    }

    /// Makes a limit into the usage limit that an event has announced, whose time is exact.
    fn with_reset(&self, failure: Failure) -> Failure {
        if !self.is_rejected {
            return failure;
        }
        let (message, worded) = match failure {
            Failure::RateLimit(message) => (message, None),
            Failure::UsageLimit { message, reset } => (message, reset),
            other => return other,
        };
        let reset = self.reset.clone().or(worded);
        Failure::UsageLimit { message, reset }
    }

    /// Classifies an error by its words, its HTTP status, or Claude Code's own name for its kind.
    fn classify(&self, status: Option<u64>, kind: &str, message: &str) -> Failure {
        if let Some(failure) = by_specific_words(message, kind) {
            return self.with_reset(failure);
        }
        let summary = summarize(message);
        match (status, kind) {
            (Some(401 | 403), _) | (_, "authentication_failed" | "oauth_org_not_allowed") => {
                Failure::Auth(summary)
            }
            (Some(402), _) => Failure::Account(summary),
            (Some(404), _) => Failure::UnknownModel(summary),
            (Some(429 | 529), _) | (_, "rate_limit") => self.with_reset(rate_limit(message, "")),
            (Some(500..), _) | (_, "connection_failed" | "server_error") => {
                Failure::Unreachable(summary)
            }
            _ if says_signed_out(message) => Failure::Auth(summary),
            (None, "") if self.is_rejected => self.with_reset(Failure::RateLimit(summary)),
            _ => Failure::Other(summary),
        }
    }
}

fn log_tool_results(event: &Value, transcript: &mut Transcript) {
    for block in items(&event["message"]["content"]) {
        if block["type"] != "tool_result" {
            continue;
        }
        // The content is either a string or a list of parts.
        let content = &block["content"];
        transcript.log(&excerpt(text(content)));
        for part in items(content) {
            transcript.log(&excerpt(text(&part["text"])));
        }
    }
}

fn api_usage(usage: &Value) -> Usage {
    let input_keys = [
        "input_tokens",
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
    ];
    Usage {
        input_tokens: sum(usage, &input_keys),
        output_tokens: sum(usage, &["output_tokens"]),
        cost_usd: None,
    }
}

fn model_usage(usage: &Value) -> Usage {
    let input_keys = [
        "inputTokens",
        "cacheReadInputTokens",
        "cacheCreationInputTokens",
    ];
    Usage {
        input_tokens: sum(usage, &input_keys),
        output_tokens: sum(usage, &["outputTokens"]),
        cost_usd: usage["costUSD"].as_f64(),
    }
}
