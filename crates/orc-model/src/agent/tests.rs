//! Decoding trimmed recordings of each agent against a scripted model, and events made up for the
//! rare cases.

use serde_json::{Value, json};

use super::*;
use crate::marker::{Marker, NoMarker};

const MARKER: &str = "===RESULT===\n{\"status\":\"ok\"}";

macro_rules! recording {
    ($case:literal) => {
        recording!("claude", $case)
    };
    ($agent:literal, $case:literal) => {
        include_str!(concat!(
            "../../tests/fixtures/",
            $agent,
            "-",
            $case,
            ".jsonl"
        ))
    };
}

fn decode(dialect: Dialect, output: &str, chunk: usize) -> (Vec<Signal>, Report) {
    let mut decoder = Decoder::new(dialect);
    let signals: Vec<_> = output
        .as_bytes()
        .chunks(chunk)
        .flat_map(|chunk| decoder.push(chunk))
        .collect();
    let (last, report) = decoder.finish();
    ([signals, last].concat(), report)
}

fn claude(output: &str) -> (Vec<Signal>, Report) {
    decode(Dialect::Claude, output, 4096)
}

fn events(events: &[Value]) -> (Vec<Signal>, Report) {
    claude(
        &events
            .iter()
            .map(Value::to_string)
            .collect::<Vec<_>>()
            .join("\n"),
    )
}

fn log(signals: &[Signal]) -> String {
    let output = signals.iter().filter_map(|signal| {
        if let Signal::Output(bytes) = signal {
            Some(bytes)
        } else {
            None
        }
    });
    String::from_utf8(output.flatten().copied().collect()).unwrap()
}

#[test]
fn plain_output_passes_through() {
    let (signals, report) = decode(Dialect::Plain, MARKER, 3);
    assert_eq!(log(&signals), MARKER);
    assert!(report.marker.is_ok());
}

#[test]
fn a_good_run_gives_a_log_a_session_and_a_marker() {
    let (signals, report) = claude(recording!("ok"));
    assert_eq!(
        signals[0],
        Signal::Session("10fcac46-b656-4ed2-a078-673c862913f9".into())
    );
    let log = log(&signals);
    assert!(
        log.starts_with("$ echo hello > hello.txt\n  (Bash completed with no output)\n$ git add"),
        "{log}"
    );
    assert_eq!(log.matches("Done.").count(), 1);
    assert_eq!(
        report.marker,
        Ok(Marker::Ok {
            artifact: "hello.txt".into(),
            notes: "scripted".into(),
            changed_tests: None,
        })
    );
    assert_eq!(
        report.usage,
        Usage {
            input_tokens: 420,
            output_tokens: 60,
            cost_usd: Some(0.002424)
        }
    );
    assert_eq!(report.failure, None);
    assert_eq!(
        decode(Dialect::Claude, recording!("ok"), 1),
        (signals, report)
    );
}

#[test]
fn usage_is_that_of_this_process() {
    let usage = |output| claude(output).1.usage;
    assert_eq!(
        usage(recording!("resume")),
        Usage {
            input_tokens: 140,
            output_tokens: 20,
            cost_usd: Some(0.000808)
        }
    );
    assert_eq!(usage(recording!("max-budget")).input_tokens, 280);

    let block = json!({"type": "assistant", "message": {"id": "m", "usage": {"input_tokens": 5}}});
    assert_eq!(events(&[block.clone(), block]).1.usage.input_tokens, 5);
    let result = json!({"type": "result", "total_cost_usd": 0.5, "usage": {"output_tokens": 2}});
    assert_eq!(
        events(&[result]).1.usage,
        Usage {
            input_tokens: 0,
            output_tokens: 2,
            cost_usd: Some(0.5)
        }
    );
}

#[test]
fn api_failures_show_while_retrying_and_at_the_end() {
    for (output, expected) in [
        (recording!("401"), Failure::Auth(String::new())),
        (recording!("429"), Failure::RateLimit(String::new())),
        (recording!("down"), Failure::Unreachable(String::new())),
    ] {
        let is_expected = |failure: &Failure| {
            std::mem::discriminant(failure) == std::mem::discriminant(&expected)
        };
        let (signals, report) = claude(output);
        assert!(
            signals
                .iter()
                .any(|signal| matches!(signal, Signal::Trouble(failure) if is_expected(failure)))
        );
        assert!(is_expected(&report.failure.unwrap()));

        let retrying: String = output.split_inclusive('\n').take(2).collect();
        assert!(is_expected(&claude(&retrying).1.failure.unwrap()));
        assert_eq!(claude(&(retrying + recording!("ok"))).1.failure, None);
    }
}

#[test]
fn other_failures_carry_their_reason() {
    let failure = claude(recording!("max-budget")).1.failure;
    assert_eq!(
        failure,
        Some(Failure::Other("Reached maximum budget ($0.001)".into()))
    );
    let result = json!({"type": "result", "subtype": "success", "is_error": true, "result": "Not logged in"});
    assert_eq!(
        events(&[result]).1.failure,
        Some(Failure::Auth("Not logged in".into()))
    );
    assert_eq!(
        claude("Not logged in\n").1.failure,
        Some(Failure::Auth("Not logged in".into()))
    );
}

#[test]
fn only_the_agents_own_words_hold_a_marker() {
    let text = json!({"type": "text", "text": MARKER});
    let (_, report) = events(&[
        json!({"type": "user", "message": {"content": [text, {"type": "tool_result", "content": MARKER}]}}),
        json!({"type": "assistant", "parent_tool_use_id": "t", "message": {"content": [text]}}),
        json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "input": {"command": MARKER}}]}}),
    ]);
    assert_eq!(report.marker, Err(NoMarker::Missing));
    let (signals, report) = claude(MARKER);
    assert_eq!(
        (log(&signals).trim(), report.marker),
        (MARKER, Err(NoMarker::Missing))
    );
}

#[test]
fn an_overlong_line_is_skipped() {
    let (signals, report) = claude(&format!(
        "{}\n{}",
        "x".repeat(lines::MAX_LINE + 1),
        recording!("resume")
    ));
    assert!(log(&signals).starts_with("[skipped an event of over 8 MiB]\nDone."));
    assert!(report.marker.is_ok());
}

pub(super) fn kind(failure: Option<&Failure>) -> &'static str {
    match failure {
        None => "none",
        Some(Failure::Auth(_)) => "auth",
        Some(Failure::RateLimit(_)) => "limit",
        Some(Failure::Unreachable(_)) => "down",
        Some(Failure::Other(_)) => "other",
        Some(Failure::StaleToken(_)) => "stale",
        Some(Failure::UsageLimit { reset: None, .. }) => "usage",
        Some(Failure::UsageLimit { .. }) => "usage until",
        Some(Failure::Account(_)) => "account",
        Some(Failure::UnknownModel(_)) => "model",
    }
}

fn trouble(signals: &[Signal]) -> &'static str {
    kind(signals.iter().find_map(|signal| {
        if let Signal::Trouble(failure) = signal {
            Some(failure)
        } else {
            None
        }
    }))
}

#[test]
fn every_agent_gives_a_log_a_session_usage_and_a_marker() {
    for (dialect, output, usages) in [
        (Dialect::Codex, recording!("codex", "ok"), 1),
        (Dialect::Gemini, recording!("gemini", "ok"), 1),
        (Dialect::Opencode, recording!("opencode", "ok"), 3),
    ] {
        let (signals, report) = decode(dialect, output, 4096);
        assert!(matches!(signals[0], Signal::Session(_)));
        assert_eq!(
            signals
                .iter()
                .filter(|signal| matches!(signal, Signal::Usage(_)))
                .count(),
            usages
        );
        let log = log(&signals);
        assert!(
            log.contains("echo hello > hello.txt") && log.contains("\nDone.\n===RESULT===\n"),
            "{log}"
        );
        assert_eq!(
            report.marker,
            Ok(Marker::Ok {
                artifact: "hello.txt".into(),
                notes: "scripted".into(),
                changed_tests: None,
            })
        );
        assert_eq!(
            (
                report.usage.input_tokens,
                report.usage.output_tokens,
                &report.failure
            ),
            (300, 60, &None)
        );
        assert_eq!(
            report.usage.cost_usd.is_some(),
            dialect == Dialect::Opencode
        );
        assert_eq!(decode(dialect, output, 1), (signals, report));
    }
}

#[test]
fn every_agents_failures_are_told_apart() {
    for (dialect, output, expected) in [
        (Dialect::Codex, recording!("codex", "401"), "auth"),
        (Dialect::Codex, recording!("codex", "429"), "limit"),
        (Dialect::Codex, recording!("codex", "down"), "down"),
        (Dialect::Gemini, recording!("gemini", "401"), "auth"),
        (Dialect::Gemini, recording!("gemini", "429"), "limit"),
        (Dialect::Gemini, recording!("gemini", "down"), "down"),
        (Dialect::Gemini, recording!("gemini", "max-turns"), "other"),
        (Dialect::Opencode, recording!("opencode", "401"), "auth"),
        (Dialect::Opencode, recording!("opencode", "429"), "limit"),
        (Dialect::Opencode, recording!("opencode", "down"), "down"),
    ] {
        let (signals, report) = decode(dialect, output, 4096);
        assert_eq!(kind(report.failure.as_ref()), expected, "{output}");
        assert!(dialect != Dialect::Codex || trouble(&signals) == expected);
    }
    let recovered = [recording!("codex", "down"), recording!("codex", "ok")].concat();
    assert_eq!(decode(Dialect::Codex, &recovered, 4096).1.failure, None);
    assert_eq!(
        kind(Some(&failure::classify(
            None,
            "bad request a-401-b to http://host:429/v1"
        ))),
        "other"
    );
}

#[test]
fn retries_show_on_standard_error() {
    let gemini = "Attempt 1 failed with status 429. Retrying with backoff... _ApiError: {}\n    at x (y.js:401:2)\n";
    let opencode = "level=ERROR message=\"stream error\" small=false error.error=\"AI_APICallError: scripted 429\"\n";
    for (dialect, stderr, ok) in [
        (Dialect::Gemini, gemini, recording!("gemini", "ok")),
        (Dialect::Opencode, opencode, recording!("opencode", "ok")),
    ] {
        for (stdout, expected) in [("", "limit"), (ok, "none")] {
            let mut decoder = Decoder::new(dialect);
            decoder.push(stdout.as_bytes());
            let signals: Vec<_> = stderr
                .as_bytes()
                .chunks(7)
                .flat_map(|chunk| decoder.push_stderr(chunk))
                .collect();
            assert_eq!(
                (log(&signals).as_str(), trouble(&signals)),
                (stderr, "limit")
            );
            assert_eq!(kind(decoder.finish().1.failure.as_ref()), expected);
        }
    }
}

#[test]
fn a_marker_in_the_prompt_a_tools_output_or_standard_error_does_not_count() {
    for (dialect, event) in [
        (
            Dialect::Codex,
            json!({"type": "item.completed", "item": {"type": "command_execution", "aggregated_output": MARKER}}),
        ),
        (
            Dialect::Gemini,
            json!({"type": "message", "role": "user", "content": MARKER}),
        ),
        (
            Dialect::Gemini,
            json!({"type": "tool_result", "output": MARKER}),
        ),
        (
            Dialect::Opencode,
            json!({"type": "tool_use", "part": {"state": {"output": MARKER}}}),
        ),
        (Dialect::Plain, json!({})),
    ] {
        let mut decoder = Decoder::new(dialect);
        decoder.push(event.to_string().as_bytes());
        decoder.push_stderr(MARKER.as_bytes());
        assert_eq!(decoder.finish().1.marker, Err(NoMarker::Missing));
    }
}

#[test]
fn running_totals_lose_what_was_counted_before() {
    let continued = |dialect, output: &str| {
        let mut decoder = Decoder::continuing(
            dialect,
            Usage {
                input_tokens: 300,
                output_tokens: 60,
                cost_usd: Some(0.5),
            },
        );
        decoder.push(output.as_bytes());
        decoder.finish().1.usage
    };
    let codex = continued(Dialect::Codex, recording!("codex", "resume"));
    assert_eq!(
        codex,
        Usage {
            input_tokens: 100,
            output_tokens: 20,
            cost_usd: None
        }
    );
    assert_eq!(
        continued(
            Dialect::Claude,
            r#"{"type":"result","total_cost_usd":0.75}"#
        )
        .cost_usd,
        Some(0.25)
    );
    assert_eq!(
        continued(Dialect::Claude, recording!("resume")).cost_usd,
        Some(0.000808)
    );
    assert_eq!(
        continued(Dialect::Gemini, recording!("gemini", "ok")).input_tokens,
        300
    );
}

#[test]
fn an_unsafe_session_id_is_dropped() {
    for id in ["", "--yolo", "../x", "a b", &"a".repeat(129)] {
        assert_eq!(
            events(&[json!({"type": "system", "subtype": "init", "session_id": id})]).0,
            []
        );
    }
}

#[test]
fn a_plain_marker_may_carry_usage_and_a_reason_to_retry() {
    let plain = |payload: Value| decode(Dialect::Plain, &format!("===RESULT===\n{payload}"), 5);
    let usage = Usage {
        input_tokens: 7,
        output_tokens: 3,
        cost_usd: Some(0.5),
    };
    let (signals, report) = plain(json!({"status": "ok", "usage": usage, "retry": "auth"}));
    assert_eq!(
        (signals.last(), report.usage, report.failure),
        (Some(&Signal::Usage(usage)), usage, None)
    );
    assert_eq!(
        plain(json!({"status": "ok", "usage": {"input_tokens": -1, "cost_usd": -1}}))
            .1
            .usage,
        Usage::default()
    );
    for (retry, expected) in [("rate_limit", "limit"), ("auth", "auth"), ("later", "none")] {
        assert_eq!(
            kind(
                plain(json!({"status": "error", "retry": retry}))
                    .1
                    .failure
                    .as_ref()
            ),
            expected
        );
    }
}
