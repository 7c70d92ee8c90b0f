//! Decoding trimmed recordings of Claude Code against a scripted model, and events made up for the rare cases.

use serde_json::{Value, json};

use super::*;

const MARKER: &str = "===RESULT===\n{\"status\":\"ok\"}";

macro_rules! recording {
    ($case:literal) => {
        include_str!(concat!("../../tests/fixtures/claude-", $case, ".jsonl"))
    };
}

fn decode(dialect: Dialect, output: &str, chunk: usize) -> (Vec<Signal>, Report) {
    let mut decoder = Decoder::new(dialect);
    let signals: Vec<_> = output.as_bytes().chunks(chunk).flat_map(|chunk| decoder.push(chunk)).collect();
    let (last, report) = decoder.finish();
    ([signals, last].concat(), report)
}

fn claude(output: &str) -> (Vec<Signal>, Report) {
    decode(Dialect::Claude, output, 4096)
}

fn events(events: &[Value]) -> (Vec<Signal>, Report) {
    claude(&events.iter().map(Value::to_string).collect::<Vec<_>>().join("\n"))
}

fn log(signals: &[Signal]) -> String {
    let output =
        signals.iter().filter_map(|signal| if let Signal::Output(bytes) = signal { Some(bytes) } else { None });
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
    assert_eq!(signals[0], Signal::Session("10fcac46-b656-4ed2-a078-673c862913f9".into()));
    let log = log(&signals);
    assert!(log.starts_with("$ echo hello > hello.txt\n  (Bash completed with no output)\n$ git add"), "{log}");
    assert_eq!(log.matches("Done.").count(), 1);
    assert_eq!(report.marker, Ok(Marker::Ok { artifact: "hello.txt".into(), notes: "scripted".into() }));
    assert_eq!(report.usage, Usage { input_tokens: 420, output_tokens: 60, cost_usd: Some(0.002424) });
    assert_eq!(report.failure, None);
    assert_eq!(decode(Dialect::Claude, recording!("ok"), 1), (signals, report));
}

#[test]
fn usage_is_that_of_this_process() {
    let usage = |output| claude(output).1.usage;
    assert_eq!(usage(recording!("resume")), Usage { input_tokens: 140, output_tokens: 20, cost_usd: Some(0.000808) });
    assert_eq!(usage(recording!("max-budget")).input_tokens, 280);

    let block = json!({"type": "assistant", "message": {"id": "m", "usage": {"input_tokens": 5}}});
    assert_eq!(events(&[block.clone(), block]).1.usage.input_tokens, 5);
    let result = json!({"type": "result", "total_cost_usd": 0.5, "usage": {"output_tokens": 2}});
    assert_eq!(events(&[result]).1.usage, Usage { input_tokens: 0, output_tokens: 2, cost_usd: Some(0.5) });
}

#[test]
fn api_failures_show_while_retrying_and_at_the_end() {
    for (output, expected) in [
        (recording!("401"), Failure::Auth(String::new())),
        (recording!("429"), Failure::RateLimit(String::new())),
        (recording!("down"), Failure::Unreachable(String::new())),
    ] {
        let is_expected = |failure: &Failure| std::mem::discriminant(failure) == std::mem::discriminant(&expected);
        let (signals, report) = claude(output);
        assert!(signals.iter().any(|signal| matches!(signal, Signal::Trouble(failure) if is_expected(failure))));
        assert!(is_expected(&report.failure.unwrap()));

        let retrying: String = output.split_inclusive('\n').take(2).collect();
        assert!(is_expected(&claude(&retrying).1.failure.unwrap()));
        assert_eq!(claude(&(retrying + recording!("ok"))).1.failure, None);
    }
}

#[test]
fn other_failures_carry_their_reason() {
    let failure = claude(recording!("max-budget")).1.failure;
    assert_eq!(failure, Some(Failure::Other("Reached maximum budget ($0.001)".into())));
    let result = json!({"type": "result", "subtype": "success", "is_error": true, "result": "Not logged in"});
    assert_eq!(events(&[result]).1.failure, Some(Failure::Auth("Not logged in".into())));
    assert_eq!(claude("Not logged in\n").1.failure, Some(Failure::Auth("Not logged in".into())));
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
    assert_eq!((log(&signals).trim(), report.marker), (MARKER, Err(NoMarker::Missing)));
}

#[test]
fn an_overlong_line_is_skipped() {
    let (signals, report) = claude(&format!("{}\n{}", "x".repeat(lines::MAX_LINE + 1), recording!("resume")));
    assert!(log(&signals).starts_with("[skipped an event of over 8 MiB]\nDone."));
    assert!(report.marker.is_ok());
}
