//! Reads the number and the title in a heading or a list item.

use super::inline::{self, split_while};
use super::label::Label;

pub(super) const EXAMPLE: &str = "`### Slice 1 — Title`";

const SEPARATORS: [char; 8] = ['—', '–', '-', ':', '：', '.', '．', ')'];
const NUMBER_WORDS: [&str; 12] = [
    "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "ii", "iii",
];

/// The marks with which people tick a heading off, before or after its text.
const DONE_MARKS: [&str; 12] = [
    "[x]",
    "✅",
    "✔️",
    "✔",
    "✓",
    "☑️",
    "(done)",
    "[done]",
    "(complete)",
    "[complete]",
    "(completed)",
    "[completed]",
];

/// What stands before the number.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Noun {
    /// `Slice 1`, `Task 1` or `TASK-001`.
    Slice,
    /// `T001`, `U1` or `Unit 1`.
    Id,
    Step,
    Phase,
    /// Nothing, as in `1. Parser`.
    None,
}

#[derive(Clone, PartialEq)]
pub(super) struct Numbered<'a> {
    pub noun: Noun,
    pub label: Label,
    /// It may be empty.
    pub title: &'a str,
    /// Whether punctuation or the end follows the number, which is not so in `Task 1 is hard`.
    pub is_set_off: bool,
    pub is_done: bool,
}

/// Reads a text that begins with a number, such as `Task 1: Parser` or `2.1 Printer`.
pub(super) fn parse(text: &str) -> Option<Numbered<'_>> {
    let (text, is_done) = strip_done_mark(text);
    let text = inline::strip_bold(text);
    // Emphasis or an emoji may come first.
    let unmarked = text.trim_start_matches(|c: char| !c.is_alphanumeric());
    let (word, after_word) = split_while(unmarked, char::is_alphabetic);
    let noun = match word.to_lowercase().as_str() {
        "slice" | "task" | "subtask" => Noun::Slice,
        "t" | "u" | "unit" => Noun::Id,
        "step" => Noun::Step,
        "phase" | "stage" | "milestone" => Noun::Phase,
        "" => Noun::None,
        _ => return None,
    };
    let numbered = after_word.trim_start().trim_start_matches(['#', '-']);
    let (label, rest) = Label::split_off(numbered)?;
    // `2D rendering` and `3 ways to log in` begin with a number, but are not numbered.
    let after_number = rest.trim_start_matches(inline::MARKS).trim_start();
    let has_separator = after_number.starts_with(SEPARATORS);
    if noun == Noun::None && !has_separator && !label.to_string().contains('.') {
        return None;
    }
    // Emphasis that opened before the word closes on either side of the separator.
    let opening = &text[..text.len() - unmarked.len()];
    let has_emphasis = opening.contains(inline::MARKS);
    let closing_marks: &[char] = if has_emphasis { &inline::MARKS } else { &[] };
    let mut rest = rest.trim_start_matches(closing_marks);
    if opening.contains('[') {
        rest = rest.trim_start_matches(']');
    }
    let rest = rest.trim_start();
    // Only one separator is removed, so that a title may open with `.env` or `--force`.
    let title = rest
        .strip_prefix("-- ")
        .or(rest.strip_prefix(SEPARATORS))
        .unwrap_or(rest);
    Some(Numbered {
        noun,
        label,
        title: inline::strip_bold(title.trim_start_matches(closing_marks).trim()),
        is_set_off: has_separator || after_number.is_empty(),
        is_done,
    })
}

/// Tells whether `text` is `Slice` or `Task` with a number.
pub(super) fn names_a_slice(text: &str) -> bool {
    parse(text).is_some_and(|numbered| numbered.noun == Noun::Slice)
}

/// Tells whether `text` is `Slice` or `Task` with a stand-in for a number.
///
/// That is one letter (`Slice A: …`), a number in words (`Slice two: …`), nothing (`Slice: …`), or
/// digits that make no label (`Slice 2nd`).
pub(super) fn is_badly_numbered(text: &str) -> bool {
    let unmarked = inline::strip_bold(text.trim()).trim_start_matches(inline::MARKS);
    let (word, after_word) = split_while(unmarked, char::is_alphabetic);
    let is_noun = word.eq_ignore_ascii_case("slice") || word.eq_ignore_ascii_case("task");
    if !is_noun || after_word.starts_with('-') || names_a_slice(text) {
        return false;
    }
    let numbered = after_word.trim_start().trim_start_matches('#');
    if inline::starts_with_digit(numbered) {
        return true;
    }
    let (label, rest) = split_while(numbered, char::is_alphabetic);
    let is_label = label.len() <= 1 || NUMBER_WORDS.contains(&label.to_lowercase().as_str());
    is_label && (rest.is_empty() || rest.trim_start().starts_with(SEPARATORS))
}

/// Tells whether a status such as `**Done** (May 3)` says that the work is finished.
pub(super) fn means_done(status: &str) -> bool {
    let without_remark = status.split('(').next().unwrap_or(status);
    let words = inline::words(without_remark).join(" ");
    matches!(words.as_str(), "done" | "complete" | "completed")
}

/// Returns `text` without a mark that ticks it off, and whether it had one.
pub(super) fn strip_done_mark(text: &str) -> (&str, bool) {
    let text = text.trim();
    let struck_out = text
        .strip_prefix("~~")
        .and_then(|rest| rest.strip_suffix("~~"));
    if let Some(inner) = struck_out {
        return (inner, true);
    }
    // A word and a date may follow the mark, as in `Parser - ✅ Complete (May 3)`.
    if let Some((title, status)) = text.rsplit_once(" ✅")
        && means_done(status)
    {
        return (title.trim_end_matches([' ', '-', '—', '–']), true);
    }
    for mark in DONE_MARKS {
        if let Some((start, rest)) = text.split_at_checked(mark.len())
            && start.eq_ignore_ascii_case(mark)
        {
            return (rest.trim(), true);
        }
        if let Some((rest, end)) = text.split_at_checked(text.len().saturating_sub(mark.len()))
            && end.eq_ignore_ascii_case(mark)
            && rest.ends_with(' ')
        {
            return (rest.trim(), true);
        }
    }
    (text, false)
}
