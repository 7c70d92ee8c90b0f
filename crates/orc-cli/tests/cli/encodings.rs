//! Plans and settings as other editors save them.

use std::fs;

use crate::fixtures::{PLAN, each, two_repos};

#[test]
fn utf_16_with_a_mark_reads_as_utf_8_does() {
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        let ws = two_repos();
        for (file, text) in [
            ("plan.md", PLAN.to_owned()),
            ("orc.toml", ws.read("orc.toml")),
        ] {
            let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
            fs::write(
                ws.root().join(file),
                text.encode_utf16().flat_map(unit).collect::<Vec<_>>(),
            )
            .unwrap();
        }
        let started = ws
            .orc("start feat/sso --plan plan.md --all-repos --json")
            .succeeds()
            .json();
        assert_eq!(
            each(&started["tasks"], "title"),
            ["Token endpoint", "Login form"]
        );
    }
}

#[test]
fn bytes_that_are_no_text_are_refused_on_their_line() {
    let ws = two_repos();
    for (bytes, cause) in [
        (b"# Plan\n\ncaf\xe9\n", "not UTF-8"),
        (b"# Plan\n\ncaf\0\n", "NUL"),
    ] {
        fs::write(ws.root().join("plan.md"), bytes).unwrap();
        ws.orc("start feat/sso --plan plan.md --all-repos")
            .exits(2)
            .says("line 3")
            .says(cause);
    }
}
