//! Splits a plan into numbered lines, and finds the part that each plays in the Markdown.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use super::heading;
use super::inline;
use super::label::Label;
use super::problem::Problem;
use crate::text::plain;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Blank,
    Text,
    Bullet,
    /// A heading of this level.
    Heading(usize),
    /// A thematic break, or the underline of a heading.
    Rule,
    /// Code, a quotation or an HTML comment. It is kept, but never searched for fields.
    Verbatim,
}

#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    /// Counted from 1, so it is also the index of the next line.
    pub number: usize,
    pub kind: Kind,
    pub indent: usize,
    pub raw: &'a str,
    /// The line without its indent, bullet, checkbox or heading marks.
    pub text: &'a str,
    /// Whether its checkbox is ticked, if it is a list item with one.
    pub is_ticked: Option<bool>,
}

impl<'a> Line<'a> {
    /// Classifies a line by its own text. [`classify`] corrects that from the lines around it.
    fn new(raw: &'a str, number: usize) -> Self {
        let trimmed = raw.trim_start();
        let (kind, (text, is_ticked)) = match bullet_text(trimmed) {
            Some(text) => (Kind::Bullet, split_checkbox(text)),
            None if trimmed.is_empty() => (Kind::Blank, ("", None)),
            None => (Kind::Text, (trimmed, None)),
        };
        Self {
            number,
            kind,
            indent: indent_width(raw),
            raw,
            text,
            is_ticked,
        }
    }

    /// Returns the number of an item in a numbered list.
    pub fn list_number(&self) -> Option<Label> {
        if self.kind != Kind::Bullet {
            return None;
        }
        let (digits, _) = inline::split_while(self.raw.trim_start(), |c| c.is_ascii_digit());
        Label::parse(digits)
    }

    pub fn has_content(&self) -> bool {
        !matches!(self.kind, Kind::Blank | Kind::Rule)
    }
}

fn indent_width(line: &str) -> usize {
    let mut column = 0;
    for c in line.chars() {
        match c {
            ' ' => column += 1,
            '\t' => column = column / 4 * 4 + 4,
            _ => break,
        }
    }
    column
}

/// Returns the text after the bullet or number, if `line` is a list item.
fn bullet_text(line: &str) -> Option<&str> {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_numbered = after_number.len() < line.len();
    let marks: &[char] = if is_numbered {
        &['.', ')']
    } else {
        &['-', '*', '+', '•']
    };
    let rest = after_number.strip_prefix(marks)?;
    if !rest.is_empty() && !rest.starts_with([' ', '\t']) {
        return None;
    }
    Some(rest.trim())
}

/// Returns an item's text without its checkbox, and whether that is ticked.
///
/// `[-]` and `[~]` mark work in progress, and a `*` after the box marks optional work.
fn split_checkbox(text: &str) -> (&str, Option<bool>) {
    for checkbox in [
        "[ ]", "[]", "[-]", "[~]", "[x]", "[X]", "[✓]", "[✔]", "[✅]",
    ] {
        let Some(rest) = text.strip_prefix(checkbox) else {
            continue;
        };
        let rest = rest.strip_prefix("* ").unwrap_or(rest);
        // `[x](…)` is a link.
        if !rest.starts_with('(') {
            let is_ticked = checkbox.contains(['x', 'X', '✓', '✔', '✅']);
            return (rest.trim(), Some(is_ticked));
        }
    }
    (text, None)
}

/// The text of a plan, in which every line has kept its number.
pub(super) struct Normalized {
    pub front_matter: String,
    /// The whole text, with blank lines in place of the front matter.
    pub body: String,
}

/// Removes the differences between editors, and separates the front matter.
pub(super) fn normalize(text: &str) -> Normalized {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // A colour code or an invisible character before a heading would hide its slice.
    let text = plain(&text).replace(['\u{ad}', '\u{200b}', '\u{2060}', '\u{feff}'], "");
    let text = text.replace(['\u{2010}', '\u{2011}'], "-");
    let text = text.replace(['\u{a0}', '\u{2007}', '\u{202f}'], " ");
    let mut lines: Vec<&str> = text.lines().map(str::trim_end).collect();
    let length = front_matter_length(&lines).unwrap_or(0);
    let front_matter = lines[..length].join("\n");
    lines[..length].fill("");
    Normalized {
        front_matter,
        body: lines.join("\n"),
    }
}

/// Returns the number of lines of YAML front matter, including the two that delimit it.
fn front_matter_length(lines: &[&str]) -> Option<usize> {
    let ["---", rest @ ..] = lines else {
        return None;
    };
    let end = rest
        .iter()
        .position(|line| matches!(*line, "---" | "..."))?;
    if !rest[..end].iter().all(|line| is_yaml(line)) {
        return None;
    }
    Some(end + 2)
}

/// Tells a line of front matter from one of a plan that merely opens with a rule.
fn is_yaml(line: &str) -> bool {
    !is_slice_heading(line)
        && (line.is_empty() || line.contains(':') || line.starts_with([' ', '\t', '-', '#']))
}

/// Returns the lines of `text`, and reports Markdown mistakes that would hide a slice.
pub(super) fn classify<'a>(text: &'a str, problems: &mut Vec<Problem>) -> Vec<Line<'a>> {
    let mut lines: Vec<Line> = text
        .split('\n')
        .zip(1..)
        .map(|(raw, number)| Line::new(raw, number))
        .collect();
    let fenced_blocks = mark_blocks(text, &mut lines, problems);
    if let Some(line) = unclosed_fence(&lines, &fenced_blocks) {
        let message = "this code fence is never closed, and hides slice headings; close it";
        problems.push(Problem::new(line, message));
    }
    for line in &lines {
        if line.kind == Kind::Text && is_slice_heading(line.text) {
            let message =
                "this is not a Markdown heading; put a blank line above it and a space after `#`";
            problems.push(Problem::new(line.number, message));
        }
    }
    lines
}

/// Marks the headings, rules and verbatim blocks that a Markdown parser finds.
///
/// Returns the indexes of the lines of each fenced code block.
fn mark_blocks(text: &str, lines: &mut [Line], problems: &mut Vec<Problem>) -> Vec<Range<usize>> {
    let line_breaks: Vec<usize> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
    let mut fenced_blocks = Vec::new();
    let mut list_depth = 0;
    let mut quote_depth = 0;
    for (event, span) in Parser::new(text).into_offset_iter() {
        let rows = || rows_of(&span, &line_breaks);
        match event {
            Event::Start(Tag::BlockQuote(_)) => {
                if quote_depth == 0 {
                    mark_verbatim(&mut lines[rows()]);
                }
                quote_depth += 1;
            }
            Event::End(TagEnd::BlockQuote(_)) => quote_depth -= 1,
            _ if quote_depth > 0 => {}
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => {
                fenced_blocks.push(rows());
                mark_verbatim(&mut lines[rows()]);
            }
            // Fields that are indented with a tab are code to Markdown, but not to their author.
            Event::Start(Tag::CodeBlock(CodeBlockKind::Indented))
                if lines[rows().start].kind != Kind::Bullet =>
            {
                mark_verbatim(&mut lines[rows()]);
            }
            Event::Start(Tag::HtmlBlock) if text[span.clone()].trim_start().starts_with("<!--") => {
                if !text[span.clone()].contains("-->") {
                    let message =
                        "this comment is never closed, and hides the rest; end it with `-->`";
                    problems.push(Problem::new(rows().start + 1, message));
                }
                mark_verbatim(&mut lines[rows()]);
            }
            Event::Start(Tag::List(_)) => list_depth += 1,
            Event::End(TagEnd::List(_)) => list_depth -= 1,
            Event::Start(Tag::Heading { level, .. }) => {
                mark_heading(&mut lines[rows()], level as usize, list_depth);
            }
            Event::Rule => lines[rows().start].kind = Kind::Rule,
            _ => {}
        }
    }
    fenced_blocks
}

/// Returns the indexes of the lines that a range of bytes covers.
fn rows_of(span: &Range<usize>, line_breaks: &[usize]) -> Range<usize> {
    let row_at = |offset: usize| line_breaks.partition_point(|&at| at < offset);
    let last_byte = span.end.saturating_sub(1).max(span.start);
    row_at(span.start)..row_at(last_byte) + 1
}

fn mark_verbatim(lines: &mut [Line]) {
    for line in lines {
        if line.kind != Kind::Blank {
            line.kind = Kind::Verbatim;
            line.is_ticked = None;
        }
    }
}

fn mark_heading(lines: &mut [Line], level: usize, list_depth: usize) {
    match lines {
        [line] if line.kind == Kind::Text => {
            let text = line.text.trim_start_matches('#');
            let without_closing_marks = text.trim_end_matches('#').strip_suffix([' ', '\t']);
            line.text = without_closing_marks.unwrap_or(text).trim();
            line.kind = Kind::Heading(level);
        }
        // In a list, what looks like an underline is an empty bullet.
        [.., line, underline] if list_depth == 0 => {
            line.kind = Kind::Heading(level);
            underline.kind = Kind::Rule;
        }
        _ => {}
    }
}

/// Returns the line of a code fence that was left open, if it hides slice headings.
fn unclosed_fence(lines: &[Line], fenced_blocks: &[Range<usize>]) -> Option<usize> {
    let hiding_slices: Vec<&[Line]> = fenced_blocks
        .iter()
        .map(|rows| &lines[rows.clone()])
        .filter(|block| block.iter().any(|line| is_slice_heading(line.raw)))
        .collect();
    if let Some(block) = hiding_slices.iter().find(|block| !is_closed(block)) {
        return Some(block[0].number);
    }
    // An open fence pairs up with a later one. The block that hides slices then looks closed, and
    // the last block of the plan is the one that is left open.
    let last = &lines[fenced_blocks.last()?.clone()];
    if is_closed(last) {
        return None;
    }
    let block = hiding_slices
        .iter()
        .rfind(|block| fence(&block[0]) == fence(&last[0]))?;
    Some(block[0].number)
}

/// Returns whether a fenced code block ends with a closing fence of its own.
///
/// A similar fence after a slice's heading in the block shows that it has run into a later block.
fn is_closed(block: &[Line]) -> bool {
    let [open, inside @ .., close] = block else {
        return false;
    };
    let is_fence = |line: &Line| line.raw.trim_start().starts_with(fence(open));
    let is_reopened = inside
        .iter()
        .skip_while(|line| !is_slice_heading(line.raw))
        .any(is_fence);
    is_fence(close) && fence(close) == close.text && !is_reopened
}

/// Returns the back quotes or tildes with which a line begins.
fn fence<'a>(line: &Line<'a>) -> &'a str {
    let after_fence = line.text.trim_start_matches(['`', '~']);
    &line.text[..line.text.len() - after_fence.len()]
}

fn is_slice_heading(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with('#') && heading::names_a_slice(line.trim_start_matches('#'))
}

/// Returns the lines as text again, without blank lines or rules at either end.
pub(super) fn join(lines: &[&Line]) -> String {
    let start = lines
        .iter()
        .position(|line| line.has_content())
        .unwrap_or(0);
    let end = lines
        .iter()
        .rposition(|line| line.has_content())
        .map_or(0, |last| last + 1);
    let mut lines = lines[start..end].to_vec();
    // Taking fields out from between blank lines leaves a double gap.
    lines.dedup_by(|next, kept| {
        next.raw.is_empty() && kept.raw.is_empty() && next.number != kept.number + 1
    });
    let texts: Vec<&str> = lines.iter().map(|line| line.raw).collect();
    texts.join("\n")
}
