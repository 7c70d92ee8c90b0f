//! Tells a slice's heading from any other.

use super::inline;

pub(super) const EXAMPLE: &str = "`### Slice 1 — Title`";

const SEPARATORS: [char; 6] = ['—', '–', '-', ':', '.', ')'];
const NUMBER_WORDS: [&str; 12] = [
    "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "ii", "iii",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Heading<'a> {
    /// A slice's heading. The title may be empty.
    Slice {
        number: u32,
        title: &'a str,
    },
    /// It is meant as a slice's, but has no whole number, as in `Slice A` or `Slice 1.5`.
    BadlyNumbered,
    Other,
}

/// Classifies the text of a heading, without its `#` marks.
pub(super) fn parse(text: &str) -> Heading<'_> {
    let text = inline::strip_bold(text.trim());
    let unmarked = text.trim_start_matches(inline::MARKS);
    let (word, after_word) = split_while(unmarked, char::is_alphabetic);
    if !word.eq_ignore_ascii_case("slice") && !word.eq_ignore_ascii_case("task") {
        return Heading::Other;
    }
    let numbered = after_word.trim_start().trim_start_matches('#');
    let (digits, rest) = split_while(numbered, |c| c.is_ascii_digit());
    if digits.is_empty() {
        let is_compound_word = after_word.starts_with('-');
        if !is_compound_word && starts_with_label(rest) {
            return Heading::BadlyNumbered;
        }
        return Heading::Other;
    }

    let has_fraction = rest
        .strip_prefix('.')
        .is_some_and(inline::starts_with_digit);
    if has_fraction || rest.starts_with(char::is_alphabetic) {
        return Heading::BadlyNumbered;
    }
    let Ok(number) = digits.parse() else {
        return Heading::BadlyNumbered;
    };
    // Emphasis that opened before the word closes on either side of the separator.
    let has_emphasis = unmarked.len() < text.len();
    let closing_marks: &[char] = if has_emphasis { &inline::MARKS } else { &[] };
    let rest = rest.trim_start_matches(closing_marks).trim_start();
    // Only one separator is removed, so that a title may open with `.env` or `--force`.
    let title = rest
        .strip_prefix("-- ")
        .or(rest.strip_prefix(SEPARATORS))
        .unwrap_or(rest);
    let title = inline::strip_bold(title.trim_start_matches(closing_marks).trim());
    Heading::Slice { number, title }
}

/// Returns whether `text`, which follows the word `Slice`, begins with a stand-in for a number.
///
/// That is one letter (`Slice A: …`), a number in words (`Slice two: …`), or nothing (`Slice: …`).
fn starts_with_label(text: &str) -> bool {
    let (label, rest) = split_while(text, char::is_alphabetic);
    let is_label = label.len() <= 1 || NUMBER_WORDS.contains(&label.to_lowercase().as_str());
    is_label && (rest.is_empty() || rest.trim_start().starts_with(SEPARATORS))
}

/// Splits `text` before the first character that fails `test`.
fn split_while(text: &str, test: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !test(c)).unwrap_or(text.len()))
}
