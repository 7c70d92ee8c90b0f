//! Telling a slice's heading from any other.

use super::inline;

pub(super) const EXAMPLE: &str = "`### Slice 1 — Title`";

const SEPARATORS: [char; 6] = ['—', '–', '-', ':', '.', ')'];
const NUMBER_WORDS: [&str; 12] = [
    "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "ii", "iii",
];

/// The number and title, which may be empty, of a slice's heading. `Err` when it has no whole number.
pub(super) fn slice(text: &str) -> Option<Result<(u32, &str), ()>> {
    let text = inline::unbold(text.trim());
    let bare = text.trim_start_matches(['*', '_', '`']);
    let is_mark = |c: char| bare.len() < text.len() && matches!(c, '*' | '_' | '`');
    let (word, after_word) = split_while(bare, char::is_alphabetic);
    if !word.eq_ignore_ascii_case("slice") && !word.eq_ignore_ascii_case("task") {
        return None;
    }
    let rest = after_word.trim_start().trim_start_matches('#');
    let (digits, rest) = split_while(rest, |c| c.is_ascii_digit());
    if digits.is_empty() {
        let (label, rest) = split_while(rest, char::is_alphabetic);
        let is_label = label.len() <= 1 || NUMBER_WORDS.contains(&label.to_lowercase().as_str());
        let compound = after_word.starts_with('-');
        let ends = rest.is_empty() || rest.trim_start().starts_with(SEPARATORS);
        return (is_label && ends && !compound).then_some(Err(()));
    }
    let fractional = rest
        .strip_prefix('.')
        .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    if fractional || rest.starts_with(char::is_alphabetic) {
        return Some(Err(()));
    }
    let rest = rest.trim_start_matches(is_mark).trim_start();
    // Only one separator goes, so that a title may open with `.env` or `--force`.
    let title = rest
        .strip_prefix("-- ")
        .or(rest.strip_prefix(SEPARATORS))
        .unwrap_or(rest);
    let title = inline::unbold(title.trim_start_matches(is_mark).trim());
    Some(digits.parse().map(|number| (number, title)).map_err(drop))
}

fn split_while(text: &str, test: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !test(c)).unwrap_or(text.len()))
}
