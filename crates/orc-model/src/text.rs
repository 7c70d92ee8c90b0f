//! Decodes the text that other people wrote, and makes it safe and short enough to show.

use encoding_rs::{DecoderResult, UTF_8};

/// A file's bytes are not valid in its encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("this is not {encoding} text")]
pub struct DecodeError {
    /// The line of the first invalid byte, counted from 1.
    pub line: usize,
    pub encoding: &'static str,
}

/// Returns the text of a file, without its byte order mark.
///
/// The file is read as UTF-8 unless the mark says that it is UTF-16, which PowerShell writes.
pub fn decode(bytes: &[u8]) -> Result<String, DecodeError> {
    let mut decoder = UTF_8.new_decoder();
    let capacity = decoder
        .max_utf8_buffer_length_without_replacement(bytes.len())
        .expect("the text of bytes that are in memory has a length that fits a usize");
    let mut text = String::with_capacity(capacity);
    let (result, _) = decoder.decode_to_string_without_replacement(bytes, &mut text, true);
    if result != DecoderResult::InputEmpty {
        return Err(DecodeError {
            line: text.matches('\n').count() + 1,
            encoding: decoder.encoding().name(),
        });
    }
    Ok(text)
}

/// Returns `text` without escape sequences or control characters, except line breaks and tabs.
pub fn plain(text: &str) -> String {
    if text.chars().all(is_harmless) {
        return text.to_owned();
    }
    // Each line is stripped alone, so that a sequence that never ends hides no more than its line.
    let lines: Vec<String> = text.split('\n').map(plain_line).collect();
    lines.join("\n")
}

fn plain_line(line: &str) -> String {
    // The library would remove tabs too, so it only sees the text between them.
    let pieces: Vec<String> = line
        .split('\t')
        .map(|piece| strip_ansi_escapes::strip_str(piece).replace(|c| !is_harmless(c), ""))
        .collect();
    pieces.join("\t")
}

fn is_harmless(c: char) -> bool {
    !c.is_control() || c == '\n' || c == '\t'
}

/// Returns `line` with its control characters, and those that reorder text, written as escapes.
///
/// They are not removed, because a reviewer must see that they are there.
pub fn visible(line: &str) -> String {
    let mut shown = String::with_capacity(line.len());
    for c in line.chars() {
        let reorders_text = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders_text || (c.is_control() && c != '\t') {
            shown.extend(c.escape_debug());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Returns the first line that is not blank, trimmed.
pub fn headline(text: &str) -> &str {
    text.lines()
        .map(str::trim)
        .find(|line| !line.is_empty())
        .unwrap_or_default()
}

/// Returns the [`headline`]. If that ends in a colon, the indented list below it is joined to it.
pub fn gist(text: &str) -> String {
    let first = headline(text);
    if !first.ends_with(':') {
        return first.to_owned();
    }
    let items: Vec<&str> = text
        .lines()
        .skip(1)
        .take_while(|line| line.starts_with(' '))
        .map(str::trim)
        .collect();
    let summary = format!("{first} {}", items.join("; "));
    summary.trim_end().to_owned()
}

/// Returns `text` on one line without control characters, cut after `max_chars` characters.
pub fn one_line(text: &str, max_chars: usize) -> String {
    let line = plain(text).split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// Returns `text` with `prefix` before each line. No line ends in spaces, and each ends in a line break.
pub fn prefix_lines(prefix: &str, text: &str) -> String {
    let mut prefixed = String::new();
    for line in text.lines() {
        prefixed += format!("{prefix}{line}").trim_end();
        prefixed.push('\n');
    }
    prefixed
}

/// Returns `text` with four spaces before each line that is not blank, and no final line break.
pub fn indent(text: &str) -> String {
    prefix_lines("    ", text).trim_end().to_owned()
}

/// Returns a number with its noun, as in `1 task` and `2 tasks`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_picks_the_encoding_and_is_dropped() {
        let marked = "\u{feff}café\n";
        assert_eq!(decode(marked.as_bytes()).unwrap(), "café\n");
        for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes: Vec<u8> = marked.encode_utf16().flat_map(to_bytes).collect();
            assert_eq!(decode(&bytes).unwrap(), "café\n");
        }
        assert_eq!(decode(b"").unwrap(), "");
    }

    #[test]
    fn invalid_bytes_are_reported_with_their_line() {
        let error = decode(b"one\ntwo\ncaf\xe9\n").unwrap_err();
        assert_eq!(error.line, 3);
        assert_eq!(error.to_string(), "this is not UTF-8 text");
        assert_eq!(decode(b"\xff\xfe\n\0a").unwrap_err().line, 2);
    }

    #[test]
    fn a_gist_does_not_stop_at_a_colon() {
        assert_eq!(gist("it lacks:\n  one\n  two\nmore"), "it lacks: one; two");
        assert_eq!(gist("it failed\n  output"), "it failed");
    }

    #[test]
    fn no_escape_sequence_gets_through() {
        assert_eq!(
            plain("\x1b[31mred\x1b[0m\tx\r\n\x1b]0;title\nnext\x07"),
            "red\tx\n\nnext"
        );
    }
}
