//! Telling limits and empty accounts apart, and pricing tokens.

use serde_json::{Value, json};

use super::tests::kind;
use super::*;
use crate::config::Prices;

const BUILT_IN: [Dialect; 4] = [
    Dialect::Claude,
    Dialect::Codex,
    Dialect::Gemini,
    Dialect::Opencode,
];

fn report(mut decoder: Decoder, events: &[Value]) -> Report {
    for event in events {
        decoder.push(format!("{event}\n").as_bytes());
    }
    decoder.finish().1
}

fn failure(dialect: Dialect, events: &[Value]) -> Option<Failure> {
    report(Decoder::new(dialect), events).failure
}

fn error_event(dialect: Dialect, message: &str) -> Value {
    match dialect {
        Dialect::Claude => json!({"type": "result", "is_error": true, "result": message}),
        Dialect::Codex => json!({"type": "turn.failed", "error": {"message": message}}),
        Dialect::Gemini => json!({"type": "result", "error": {"message": message}}),
        _ => json!({"type": "error", "error": {"data": {"message": message}}}),
    }
}

const WORDINGS: &[(&str, &str)] = &[
    ("account", "Credit balance is too low"),
    ("account", "Your workspace is out of credits."),
    ("account", "You hit your spend cap set in your workspace."),
    ("account", "You've hit your monthly spend limit"),
    (
        "account",
        "Quota exceeded. Check your plan and billing details.",
    ),
    (
        "account",
        "429 You exceeded your current quota, please check your plan",
    ),
    (
        "account",
        "[API Error: Your prepayment credits are depleted.]",
    ),
    (
        "account",
        "Quota exceeded for metric: requests, limit: 0, model: m\nPlease retry in 9s.",
    ),
    ("model", "There's an issue with the selected model (m)."),
    ("model", "unexpected status 404 Not Found"),
    (
        "model",
        "[API Error: models/m is not found for API version v1beta]",
    ),
    ("model", "Model not found: mock/m."),
    (
        "limit",
        "Selected model is at capacity. Please try a different model.",
    ),
    ("limit", "503 We're currently experiencing high demand"),
    (
        "limit",
        "Server is temporarily limiting requests (not your usage limit)",
    ),
    ("usage", "You’ve hit your usage limit. Try again later."),
    (
        "usage",
        "You have exhausted your daily quota on this model.",
    ),
    (
        "usage until",
        "You've hit your session limit · resets 4am (UTC)",
    ),
    (
        "usage until",
        "You're out of extra usage · resets 4am (UTC)",
    ),
    (
        "usage until",
        "You've hit your usage limit. Buy more credits or try again at 3:45 PM.",
    ),
    (
        "usage until",
        "You have exhausted your capacity. Your quota will reset after 3h19m30s.",
    ),
    (
        "stale",
        "Your refresh token was already used. Please log out and sign in again.",
    ),
    (
        "stale",
        "Failed to refresh OAuth token: another Claude Code process is refreshing it",
    ),
    ("other", "write failed: Disk quota exceeded"),
];

#[test]
fn an_error_is_told_by_its_words_whichever_agent_passes_it_on() {
    for dialect in BUILT_IN {
        for (expected, message) in WORDINGS {
            let found = failure(dialect, &[error_event(dialect, message)]);
            assert_eq!(kind(found.as_ref()), *expected, "{dialect:?}: {message}");
        }
    }
    let per_minute = "You exceeded your current quota.\nQuota exceeded for metric: requests, \
                      limit: 20, model: m\nPlease retry in 33.5s.";
    assert_eq!(kind(Some(&failure::classify(None, per_minute))), "limit");
}

#[test]
fn an_error_that_a_worker_only_reads_or_quotes_is_no_failure() {
    for (_, text) in WORDINGS {
        let events = [
            json!({"type": "user", "message": {"content": [{"type": "tool_result", "content": text}]}}),
            json!({"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}}),
            json!({"type": "item.completed", "item": {"type": "command_execution", "aggregated_output": text}}),
            json!({"type": "item.completed", "item": {"type": "agent_message", "text": text}}),
            json!({"type": "tool_result", "error": {"message": text}}),
            json!({"type": "message", "role": "assistant", "content": text}),
            json!({"type": "tool_use", "part": {"state": {"error": text}}}),
            json!({"type": "text", "part": {"text": text}}),
            json!({"type": "result", "status": "success", "is_error": false, "result": text}),
        ];
        for dialect in BUILT_IN {
            assert_eq!(failure(dialect, &events), None, "{dialect:?}: {text}");
        }
        assert_eq!(failure(Dialect::Plain, &events), None);
    }
}

#[test]
fn a_refused_websocket_is_no_reason_to_stop_codex() {
    let is_trouble = |status: &str, scheme: &str| {
        let message = format!(
            "Reconnecting... 2/5 (unexpected status {status}, url: {scheme}://proxy/v1/responses)"
        );
        let event = json!({"type": "error", "message": message});
        let signals = Decoder::new(Dialect::Codex).push(format!("{event}\n").as_bytes());
        signals.iter().any(|it| matches!(it, Signal::Trouble(_)))
    };
    for status in ["404 Not Found", "403 Forbidden"] {
        assert!(!is_trouble(status, "ws") && !is_trouble(status, "wss"));
        assert!(is_trouble(status, "https"));
    }
}

#[test]
fn a_code_counts_where_the_message_says_nothing() {
    for (code, expected) in [("billing_error", "account"), ("model_not_found", "model")] {
        let events = [
            json!({"type": "assistant", "error": code, "message": {"content": []}}),
            json!({"type": "result", "is_error": true, "api_error_status": 400, "result": "no"}),
        ];
        assert_eq!(kind(failure(Dialect::Claude, &events).as_ref()), expected);
    }
    for (data, expected) in [
        (
            json!({"statusCode": 429, "responseBody": "insufficient_quota"}),
            "account",
        ),
        (
            json!({"statusCode": 429, "responseHeaders": {"retry-after": "7200"}}),
            "usage until",
        ),
        (
            json!({"statusCode": 429, "responseHeaders": {"retry-after": "2"}}),
            "limit",
        ),
    ] {
        let event = json!({"type": "error", "error": {"name": "APIError", "data": data}});
        assert_eq!(
            kind(failure(Dialect::Opencode, &[event]).as_ref()),
            expected
        );
    }
}

#[test]
fn a_cause_that_is_only_logged_counts_whichever_stream_is_read_first() {
    let opencode = (
        Dialect::Opencode,
        json!({"type": "error", "error": {"name": "UnknownError"}}),
        r#"level=ERROR message=failed ref=e error="Model not found: a/b." cause="at x""#,
    );
    let gemini = (
        Dialect::Gemini,
        error_event(Dialect::Gemini, "[API Error: no]"),
        "Error when talking to Gemini API Full report at: r.json ModelNotFoundError: no",
    );
    for (dialect, event, line) in [opencode, gemini] {
        let (event, line) = (format!("{event}\n"), format!("{line}\n"));
        for is_logged_first in [true, false] {
            let mut decoder = Decoder::new(dialect);
            if is_logged_first {
                decoder.push_stderr(line.as_bytes());
            }
            decoder.push(event.as_bytes());
            if !is_logged_first {
                decoder.push_stderr(line.as_bytes());
            }
            assert_eq!(kind(decoder.finish().1.failure.as_ref()), "model");
        }
    }
}

#[test]
fn only_a_rejection_is_a_limit_and_its_time_replaces_the_worded_one() {
    let limit = |status: &str, is_overage: bool| {
        let info =
            json!({"status": status, "resetsAt": 1_798_783_200, "isUsingOverage": is_overage});
        json!({"type": "rate_limit_event", "rate_limit_info": info})
    };
    for event in [
        limit("allowed", false),
        limit("allowed_warning", false),
        limit("rejected", true),
    ] {
        assert_eq!(failure(Dialect::Claude, &[event]), None);
    }
    let rejected = limit("rejected", false);
    let error = error_event(Dialect::Claude, "You've hit your limit · resets 4am");
    for events in [
        vec![rejected.clone()],
        vec![rejected.clone(), error.clone()],
        vec![error, rejected],
    ] {
        let Some(Failure::UsageLimit { reset, .. }) = failure(Dialect::Claude, &events) else {
            panic!("{events:?}");
        };
        assert_eq!(
            reset,
            Some(Reset::At("2027-01-01T06:00:00Z".parse().unwrap()))
        );
    }
}

fn cost(dialect: Dialect, earlier: Usage, event: Value) -> Option<f64> {
    let prices: Prices = toml::from_str("input = 2\ncached_input = 0.5\noutput = 10").unwrap();
    let decoder = Decoder::continuing(dialect, earlier).with_prices(Some(prices));
    report(decoder, &[event]).usage.cost_usd
}

#[test]
fn cached_tokens_are_priced_once_however_the_agent_counts_them() {
    let step = |cost: f64| {
        let tokens = json!({"input": 1_000_000, "output": 100_000, "cache": {"read": 2_000_000}});
        json!({"type": "step_finish", "part": {"tokens": tokens, "cost": cost}})
    };
    let codex = json!({"input_tokens": 3_000_000, "cached_input_tokens": 2_000_000, "output_tokens": 100_000});
    let gemini = json!({"input_tokens": 3_000_000, "cached": 2_000_000, "output_tokens": 100_000});
    for (dialect, event, expected) in [
        (
            Dialect::Codex,
            json!({"type": "turn.completed", "usage": codex}),
            4.0,
        ),
        (
            Dialect::Gemini,
            json!({"type": "result", "stats": gemini}),
            4.0,
        ),
        (Dialect::Opencode, step(0.0), 4.0),
        (Dialect::Opencode, step(0.25), 0.25),
    ] {
        assert_eq!(cost(dialect, Usage::default(), event), Some(expected));
    }

    // None of the earlier tokens was cached, so all of the new ones are.
    let earlier = Usage {
        input_tokens: 1_000_000,
        output_tokens: 100_000,
        cost_usd: Some(3.0),
    };
    let resumed = json!({"type": "turn.completed", "usage": codex});
    assert_eq!(cost(Dialect::Codex, earlier, resumed), Some(1.0));
}
