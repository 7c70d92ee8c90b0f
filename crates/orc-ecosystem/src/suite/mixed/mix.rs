//! The result of mixing two versions of one file, and a way to edit text by its offsets.

use std::ops::Range;

pub enum Mix {
    /// The file's part of the suite is the same on both sides, so the code's version stays.
    Code,
    /// The suite's version replaces the whole file.
    Suite,
    /// The text with the suite of one side and the code of the other.
    Both(String),
    /// Such a text, in which some of the suite's tests have found no place.
    Incomplete(String),
    /// The file's part of the suite is the same, but it needs this text if other parts differ.
    Support(String),
    /// The side of the code has deleted the file, with the tests in it.
    Gone,
    /// Tests and code cannot be told apart, so the suite's version stays and tests none of the new code.
    Unreadable,
}

impl Mix {
    pub fn from_text(mixed: String, code: &str) -> Self {
        if mixed == code {
            Self::Code
        } else {
            Self::Both(mixed)
        }
    }
}

/// Replacements in a text, by the offsets that it had before any of them.
#[derive(Default)]
pub struct Replacements(Vec<(Range<usize>, String)>);

impl Replacements {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn replace(&mut self, range: Range<usize>, text: impl Into<String>) {
        self.0.push((range, text.into()));
    }

    pub fn insert(&mut self, at: usize, text: impl Into<String>) {
        self.replace(at..at, text);
    }

    /// Removes a range of `text` with the space before it, which keeps a formatter content.
    pub fn remove(&mut self, text: &str, range: Range<usize>) {
        let before = text[..range.start].trim_end();
        // After a comment, the rest of the range's last line has to stay on a line of its own.
        let ends_line = text[range.end..].starts_with(['\n', '\r']) || range.end == text.len();
        self.replace(
            if ends_line {
                before.len()..range.end
            } else {
                range
            },
            "",
        );
    }

    pub fn apply(mut self, text: &str) -> String {
        self.0.sort_by_key(|(range, _)| (range.start, range.end));
        let mut result = String::new();
        let mut done = 0;
        for (range, replacement) in self.0 {
            let is_inside_previous = range.start < done && range.end <= done;
            if is_inside_previous {
                continue;
            }
            result += &text[done..range.start.max(done)];
            result += &replacement;
            done = done.max(range.end);
        }
        result + &text[done..]
    }
}
