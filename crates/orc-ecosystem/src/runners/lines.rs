//! Splits a program's output into lines, and keeps excerpts of it, in bounded memory.

use std::borrow::Cow;

use orc_model::text;

/// The rest of a longer line is dropped.
const MAX_LINE_BYTES: usize = 64 << 10;

/// How much of a failed test's output is kept.
const MAX_OUTPUT_BYTES: usize = 4000;

const OMISSION: &str = "\n[…]\n";

#[derive(Default)]
pub struct LineSplitter {
    unfinished: Vec<u8>,
}

impl LineSplitter {
    /// Passes each line that `bytes` completes to `read`, as plain text.
    pub fn push(&mut self, bytes: &[u8], read: &mut dyn FnMut(&str)) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let content = piece.strip_suffix(b"\n");
            let added = content.unwrap_or(piece);
            let room = MAX_LINE_BYTES - self.unfinished.len();
            self.unfinished.extend(&added[..added.len().min(room)]);
            if content.is_some() {
                read(&plain_line(&self.unfinished));
                self.unfinished.clear();
            }
        }
    }

    /// Passes the last line to `read`, if it has no line break.
    pub fn finish(self, read: &mut dyn FnMut(&str)) {
        if !self.unfinished.is_empty() {
            read(&plain_line(&self.unfinished));
        }
    }
}

/// Returns a line without its colours.
pub fn plain_line(bytes: &[u8]) -> Cow<'_, str> {
    let line = String::from_utf8_lossy(bytes);
    if bytes.iter().any(|b| b.is_ascii_control() && *b != b'\t') {
        return Cow::Owned(text::plain(&line));
    }
    line
}

/// Adds a line to what a wrapper prints.
pub fn print_line(printed: &mut Vec<u8>, line: &str) {
    printed.extend(line.as_bytes());
    printed.push(b'\n');
}

/// Adds `text` to a test's output, and drops the middle of an output that has grown long.
pub fn append(output: &mut String, text: &str) {
    output.push_str(text);
    if output.len() > 4 * MAX_OUTPUT_BYTES {
        *output = shorten(output);
    }
}

/// Adds a line to a test's output, as [`append`] does.
pub fn append_line(output: &mut String, line: &str) {
    append(output, line);
    output.push('\n');
}

/// Keeps the start and the end of a long output, because runners put the cause at either.
pub fn shorten(output: &str) -> String {
    if output.len() <= MAX_OUTPUT_BYTES {
        return output.to_owned();
    }
    let half = (MAX_OUTPUT_BYTES - OMISSION.len()) / 2;
    let start = &output[..output.floor_char_boundary(half)];
    let end = &output[output.ceil_char_boundary(output.len() - half)..];
    format!("{start}{OMISSION}{end}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_survive_any_split_and_lose_their_colours() {
        let output = "one\r\n\x1b[32mtwö\x1b[0m\n\nlast".as_bytes();
        for size in 1..output.len() {
            let mut lines = Vec::new();
            let mut splitter = LineSplitter::default();
            for chunk in output.chunks(size) {
                splitter.push(chunk, &mut |line| lines.push(line.to_owned()));
            }
            splitter.finish(&mut |line| lines.push(line.to_owned()));
            assert_eq!(lines, ["one", "twö", "", "last"]);
        }
    }

    #[test]
    fn a_long_output_keeps_its_start_and_its_end() {
        let mut output = "first\n".to_owned();
        for _ in 0..10_000 {
            append_line(&mut output, "ööö");
        }
        append(&mut output, "last");
        let short = shorten(&output);
        assert!(short.len() <= MAX_OUTPUT_BYTES);
        assert!(short.starts_with("first") && short.ends_with("last"));
    }
}
