//! Markers as workers really print them.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::scanner::MAX_PAYLOAD;
use super::*;

const JSON: &str = r#"{"status":"ok","artifact":"a","notes":"n"}"#;

fn done() -> Result<Marker, NoMarker> {
    Ok(Marker::Ok {
        artifact: "a".into(),
        notes: "n".into(),
        changed_tests: None,
    })
}

fn scan_chunks<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Result<Marker, NoMarker> {
    let mut scanner = Scanner::default();
    chunks.into_iter().for_each(|chunk| scanner.push(chunk));
    scanner.finish()
}

/// Scans `text`, in which `@` stands for the sentinel and `%` for a good payload.
fn scan(text: &str) -> Result<Marker, NoMarker> {
    scan_chunks([text.replace('@', SENTINEL).replace('%', JSON).as_bytes()])
}

#[test]
fn dressing_does_no_harm() {
    for text in [
        "@\n%",
        "Done. @ % Bye.",
        "@\r\n\r\n%\r\n",
        "**@**\n```json\n%\n```",
        "```\n@\n%\n```",
        "`@`: `%`",
        "> @\n> %",
        "\x1b]0;title\x07\x1b[1;32m===\x1b[0mRESULT===\x1b(B\n\x1b[2m%\x1b[0m",
        "@\n{\n \"status\": \"OK\",\n \"artifact\": \"a\",\n \"notes\": \"n\",\n \"pr_url\": 1\n}",
        "@\n{broken\n@\n%",
        "@\n%\nI printed the @ line.\n`@` is above, as is @",
    ] {
        assert_eq!(scan(text), done(), "{text:?}");
    }
}

#[test]
fn a_malformed_last_marker_hides_a_good_one() {
    let long = format!(r#"{{"status":"ok","notes":"{}"}}"#, "x".repeat(MAX_PAYLOAD));
    for (payload, why) in [
        ("", "no JSON"),
        ("all good", "no JSON"),
        (r#"{"status":"ok""#, "invalid"),
        ("{}", "no `status`"),
        (r#"{"status":"done"}"#, "`done`"),
        (r#"{"status":"decomposed"}"#, "`children`"),
        (&long, "256 KiB"),
    ] {
        let error = scan(&format!("@\n%\n@\n{payload}"))
            .unwrap_err()
            .to_string();
        assert!(error.contains(why), "{error}");
    }
}

#[test]
fn an_echo_of_the_prompt_is_skipped() {
    let prompt = format!("@\n{EXAMPLE_OK}\n@\n{EXAMPLE_ERROR}\n@ {EXAMPLE_DECOMPOSED}\n");
    assert_eq!(scan(&prompt), Err(NoMarker::Missing));
    assert_eq!(scan(&format!("@\n%\n{prompt}")), done());
}

#[test]
fn fields_are_read_leniently() {
    assert_eq!(
        scan(r#"@{"status":"ok","notes":[1]}"#),
        Ok(Marker::Ok {
            artifact: "".into(),
            notes: "[1]".into(),
            changed_tests: None,
        })
    );
    assert_eq!(
        scan(r#"@{"status":"error","notes":"@ {}"}"#),
        Ok(Marker::Error {
            notes: format!("{SENTINEL} {{}}")
        })
    );
    let children = vec!["t-2".into(), "3".into()];
    assert_eq!(
        scan(r#"@{"status":"decomposed","children":["t-2",3]}"#),
        Ok(Marker::Decomposed { children })
    );
    let invalid: &[u8] = b"\xff\n===RESULT==={\"status\":\"error\",\"notes\":\"\xfe\"}";
    assert_eq!(
        scan_chunks([invalid]),
        Ok(Marker::Error {
            notes: "\u{fffd}".into()
        })
    );
}

#[test]
fn a_marker_is_found_wherever_the_window_moves() {
    let filler = vec![b'x'; 4 * MAX_PAYLOAD];
    let marker = format!("{SENTINEL}\n{JSON}");
    for edge in [3 * MAX_PAYLOAD, 4 * MAX_PAYLOAD] {
        for back in [0, 1, 11, 12, 13, 30] {
            let bytes = [&filler[..edge - back], marker.as_bytes(), &filler].concat();
            assert_eq!(scan_chunks([bytes.as_slice()]), done(), "{edge} - {back}");
        }
    }
}

fn output() -> impl Strategy<Value = String> {
    let pieces = vec![
        SENTINEL, JSON, EXAMPLE_OK, "\n", "\x1b", "[0m", "]", "===", "RESULT", "{", "\"", "`", "é",
    ];
    prop::collection::vec(prop::sample::select(pieces), 0..24).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn chunking_makes_no_difference(text in output(), size in 1..20usize) {
        prop_assert_eq!(scan_chunks(text.as_bytes().chunks(size)), scan_chunks([text.as_bytes()]));
    }

    #[test]
    fn defused_text_holds_no_marker(text in output()) {
        prop_assert_eq!(scan(&defuse(&text)), Err(NoMarker::Missing));
    }
}
