//! Writes a reference page, and compares it with the one in the repo.

use std::fs;
use std::path::Path;

const BLESS: &str = "ORC_BLESS=1 cargo test -p orc-cli reference::";

pub fn start(title: &str, source: &str) -> String {
    format!("# {title}\n\n<!-- Generated from {source}. Rewrite it with `{BLESS}`. -->\n\n")
}

/// Nothing, if there are no rows.
pub fn table<const N: usize>(
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let line = |row: [String; N]| {
        format!(
            "| {} |\n",
            row.map(|it| it.replace('|', "\\|").replace('\n', " "))
                .join(" | ")
        )
    };
    let body: String = rows.into_iter().map(line).collect();
    if body.is_empty() {
        body
    } else {
        format!(
            "| {} |\n{}|\n{body}\n",
            heading.join(" | "),
            "|---".repeat(N)
        )
    }
}

#[allow(clippy::disallowed_methods)]
#[track_caller]
pub fn assert_current(name: &str, text: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../docs/reference")
        .join(name);
    let text = text.trim_end().to_owned() + "\n";
    if std::env::var_os("ORC_BLESS").is_some_and(|value| value == "1") {
        fs::write(&path, &text).unwrap();
    }
    let stored = fs::read_to_string(path).unwrap_or_default();
    let first = stored
        .lines()
        .zip(text.lines())
        .find(|(old, new)| old != new);
    let change = first
        .map(|(old, new)| format!("\n- {old}\n+ {new}"))
        .unwrap_or_default();
    assert!(
        stored == text,
        "docs/reference/{name} is out of date; run `{BLESS}`{change}"
    );
}
