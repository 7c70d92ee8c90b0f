//! Reads and filters Gradle's scripts. It looks only at their strings, and at the names of the
//! blocks and statements around those.

use super::filter::{Entry, Filter};

enum Piece<'a> {
    Code(&'a str),
    /// A string, with the code that leads to it in its statement and in the blocks around that.
    Text {
        quote: &'a str,
        value: &'a str,
        context: String,
    },
}

/// Splits a script into code and strings, without its comments.
fn parse(mut text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut blocks = Vec::new();
    let mut statement = String::new();
    while let Some(letter) = text.chars().next() {
        if text.starts_with("//") {
            text = &text[text.find('\n').unwrap_or(text.len())..];
        } else if text.starts_with("/*") {
            text = text.split_once("*/").unwrap_or_default().1;
        } else if let Some(quote) = ["\"\"\"", "'''", "\"", "'"]
            .into_iter()
            .find(|quote| text.starts_with(quote))
        {
            let (value, rest) = split_string(&text[quote.len()..], quote);
            let context = format!("{} {statement}", blocks.join(" "));
            pieces.push(Piece::Text {
                quote,
                value,
                context,
            });
            text = rest;
        } else {
            match letter {
                '{' => blocks.push(std::mem::take(&mut statement)),
                '}' => {
                    blocks.pop();
                    statement.clear();
                }
                '\n' if statement.trim_end().ends_with(['=', '(', ',', '+']) => {}
                '\n' | ';' => statement.clear(),
                _ => statement.push(letter),
            }
            let (code, rest) = text.split_at(letter.len_utf8());
            pieces.push(Piece::Code(code));
            text = rest;
        }
    }
    pieces
}

/// Splits `text` at the first `quote` that is not escaped.
fn split_string<'a>(text: &'a str, quote: &str) -> (&'a str, &'a str) {
    let mut is_escaped = false;
    for (at, letter) in text.char_indices() {
        if !is_escaped && text[at..].starts_with(quote) {
            return (&text[..at], &text[at + quote.len()..]);
        }
        is_escaped = letter == '\\' && !is_escaped;
    }
    (text, "")
}

pub(super) fn entries(text: &str) -> Vec<Entry> {
    let mut entries = Vec::new();
    for piece in parse(text) {
        if let Piece::Text { value, context, .. } = piece
            && !context.contains("publishing")
        {
            entries.push(Entry {
                key: context,
                value: value.into(),
            });
        }
    }
    entries
}

pub(super) fn copy(text: &str, filter: &Filter) -> String {
    let mut copy = String::new();
    for piece in parse(text) {
        match piece {
            Piece::Code(code) => copy.push_str(code),
            Piece::Text {
                quote,
                value,
                context,
            } => {
                // The name of a variable or a property is no secret, and the script needs it.
                let is_name = ["getenv(", "Property("]
                    .iter()
                    .any(|call| context.ends_with(call));
                let kept = if filter.hides(&context) && !is_name {
                    None
                } else {
                    filter.value(value)
                };
                copy.push_str(&format!("{quote}{}{quote}", kept.unwrap_or_default()));
            }
        }
    }
    copy
}
