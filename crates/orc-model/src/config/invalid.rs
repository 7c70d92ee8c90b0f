//! Turns an error of the TOML parser into a message with a line and a hint.

use crate::suggest;

/// The tables of the keys that are most often put in the wrong table, or in none.
const KEYS_BY_TABLE: &[(&str, &[&str])] = &[
    (
        "[run]",
        &[
            "agent",
            "workers",
            "attempts",
            "timeout",
            "autonomy",
            "budget_usd",
            "budget_tokens",
        ],
    ),
    (
        "[repo] or [repos.NAME]",
        &["checks", "setup", "base", "cache", "needs", "strategy"],
    ),
    (
        "[sandbox]",
        &["enabled", "writable", "readable", "sockets", "network"],
    ),
    (
        "[gate]",
        &[
            "approval",
            "protected",
            "reviewer",
            "retries",
            "on_conflict",
        ],
    ),
];

/// What is wrong with a configuration file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid {
    pub line: usize,
    pub message: String,
    pub hint: Option<String>,
}

impl Invalid {
    /// Explains an `error` in the file whose content is `text`.
    pub(super) fn explain(error: &toml::de::Error, text: &str) -> Self {
        let line = error.span().map_or(1, |span| line_at(text, span.start));
        let source = text.lines().nth(line - 1).unwrap_or_default();
        let cause = error.message();

        // serde gives names only in its message, in back quotes: the unknown one, then the valid
        // ones.
        let names: Vec<&str> = cause.split('`').skip(1).step_by(2).collect();
        let (message, hint) = match names.split_first() {
            Some((typed, valid)) if cause.starts_with("unknown field") => {
                let hint = hint_for_misplaced_key(typed)
                    .unwrap_or_else(|| hint_for_name(typed, valid, source));
                (format!("unknown key `{typed}`"), Some(hint))
            }
            Some((typed, valid)) if cause.starts_with("unknown variant") => (
                format!("unknown value `{typed}`"),
                Some(hint_for_name(typed, valid, source)),
            ),
            _ => {
                let message = format!("{}, in `{:.80}`", without_rust_types(cause), source.trim());
                (message, hint_for_syntax(cause, source).map(String::from))
            }
        };
        Self {
            line,
            message,
            hint,
        }
    }
}

/// Returns the number of the line that holds the byte at `offset`.
pub(super) fn line_at(text: &str, offset: usize) -> usize {
    let line_breaks = text.bytes().take(offset).filter(|byte| *byte == b'\n');
    line_breaks.count() + 1
}

/// Replaces the names of Rust's number types in the parser's message with plain words.
fn without_rust_types(cause: &str) -> String {
    cause
        .trim()
        .replace("a nonzero u32", "a whole number from 1")
        .replace("a nonzero u64", "a whole number from 1")
}

fn hint_for_misplaced_key(key: &str) -> Option<String> {
    let (table, _) = KEYS_BY_TABLE.iter().find(|(_, keys)| keys.contains(&key))?;
    Some(format!("`{key}` belongs under {table}"))
}

/// Suggests the valid name that is nearest to `typed`, unless the mistake is `[repo.NAME]` for
/// `[repos.NAME]`.
fn hint_for_name(typed: &str, valid: &[&str], source_line: &str) -> String {
    if source_line.trim_start().starts_with("[repo.") {
        return format!("one repo's table is [repos.{typed}]");
    }
    suggest::hint(typed, valid.iter().copied())
}

/// Recognises the common mistakes, from the parser's `cause` and the line that it refused.
fn hint_for_syntax(cause: &str, source_line: &str) -> Option<&'static str> {
    if source_line.contains(['“', '”', '‘', '’']) {
        Some("use straight quotes")
    } else if source_line.contains('\u{a0}') {
        Some("the line has a non-breaking space; type a plain one")
    } else if source_line.starts_with("```") {
        Some("remove the Markdown code fence")
    } else if source_line.trim_start().starts_with("[[") {
        Some("a table takes single brackets, as in [repos.NAME]")
    } else if source_line.contains('\\') && (cause.contains("escape") || cause.contains("unicode"))
    {
        Some("a backslash stands for itself only in 'single quotes'")
    } else if cause.contains("string") && cause.contains("expected a nonzero") {
        Some("write the number without quotes")
    } else if cause.contains("expected a string") || cause.contains("must be quoted") {
        Some("put the value in \"quotes\"")
    } else if cause.contains("expected a sequence") {
        Some("this key takes a list: put the value in [brackets]")
    } else {
        None
    }
}
