//! A plan as numbered lines, each knowing what part it plays in the Markdown.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use super::{Problem, heading};
use crate::text::plain;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Blank,
    Text,
    Bullet,
    Heading(usize),
    /// A thematic break, or the underline of a heading.
    Rule,
    /// Code, a quotation or an HTML comment: kept, but never read.
    Verbatim,
}

#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub number: usize,
    pub kind: Kind,
    pub indent: usize,
    pub raw: &'a str,
    /// Without indent, bullet, checkbox or heading marks.
    pub text: &'a str,
}

/// Evens out what editors do differently. Every line keeps its number.
pub(super) fn normalize(text: &str) -> String {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // A colour code or an invisible character before a heading would hide its slice.
    let text = plain(&text).replace(['\u{200b}', '\u{2060}', '\u{feff}'], "");
    let text = text.replace(['\u{a0}', '\u{2007}', '\u{202f}'], " ");
    let mut lines: Vec<&str> = text.lines().map(str::trim_end).collect();
    if let ["---", rest @ ..] = lines.as_slice()
        && let Some(end) = rest.iter().position(|line| matches!(*line, "---" | "..."))
        && rest[..end].iter().all(|line| is_yaml(line))
    {
        lines[..end + 2].fill("");
    }
    lines.join("\n")
}

/// Tells front matter from a plan that merely opens with a rule.
fn is_yaml(line: &str) -> bool {
    !is_slice_heading(line)
        && (line.is_empty() || line.contains(':') || line.starts_with([' ', '\t', '-', '#']))
}

pub(super) fn classify<'a>(text: &'a str, problems: &mut Vec<Problem>) -> Vec<Line<'a>> {
    let mut lines: Vec<Line> = text
        .split('\n')
        .zip(1..)
        .map(|(raw, number)| Line::new(raw, number))
        .collect();
    let breaks: Vec<usize> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
    let row = |offset: usize| breaks.partition_point(|&at| at < offset);
    let mut fences = Vec::new();
    let (mut lists, mut quotes) = (0, 0);
    for (event, span) in Parser::new(text).into_offset_iter() {
        let rows = || row(span.start)..row(span.end.saturating_sub(1).max(span.start)) + 1;
        let verbatim = match event {
            Event::Start(Tag::BlockQuote(_)) => {
                quotes += 1;
                quotes == 1
            }
            Event::End(TagEnd::BlockQuote(_)) => {
                quotes -= 1;
                false
            }
            _ if quotes > 0 => false,
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => {
                fences.push(rows());
                true
            }
            // Fields that are indented with a tab are code to Markdown, but not to their author.
            Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => {
                lines[rows().start].kind != Kind::Bullet
            }
            Event::Start(Tag::HtmlBlock) => {
                let block = text[span.clone()].trim_start();
                if block.starts_with("<!--") && !block.contains("-->") {
                    problems.push(Problem::new(
                        rows().start + 1,
                        "this comment is never closed, and hides the rest; end it with `-->`",
                    ));
                }
                block.starts_with("<!--")
            }
            other => {
                match other {
                    Event::Start(Tag::List(_)) => lists += 1,
                    Event::End(TagEnd::List(_)) => lists -= 1,
                    Event::Start(Tag::Heading { level, .. }) => {
                        mark_heading(&mut lines[rows()], level as _, lists > 0)
                    }
                    Event::Rule => lines[rows().start].kind = Kind::Rule,
                    _ => {}
                }
                false
            }
        };
        if verbatim {
            lines[rows()]
                .iter_mut()
                .filter(|line| line.kind != Kind::Blank)
                .for_each(|line| line.kind = Kind::Verbatim);
        }
    }
    problems.extend(unclosed_fence(&lines, &fences));
    problems.extend(lines.iter().filter(|line| line.kind == Kind::Text && is_slice_heading(line.text)).map(|line| {
        Problem::new(line.number, "this is not a Markdown heading; put a blank line above it and a space after `#`")
    }));
    lines
}

fn mark_heading(lines: &mut [Line], level: usize, in_list: bool) {
    match lines {
        [line] if line.kind == Kind::Text => {
            let text = line.text.trim_start_matches('#');
            line.text = text
                .trim_end_matches('#')
                .strip_suffix([' ', '\t'])
                .unwrap_or(text)
                .trim();
            line.kind = Kind::Heading(level);
        }
        // In a list, what looks like an underline is an empty bullet.
        [.., line, underline] if !in_list => {
            (line.kind, underline.kind) = (Kind::Heading(level), Kind::Rule)
        }
        _ => {}
    }
}

/// A fence that was left open pairs up with a later one, so the block that hides slices may itself look closed.
fn unclosed_fence(lines: &[Line], fences: &[Range<usize>]) -> Option<Problem> {
    let blocks = || fences.iter().map(|rows| &lines[rows.clone()]);
    let hides_slices = |block: &&[Line]| block.iter().any(|line| is_slice_heading(line.raw));
    let culprit = blocks()
        .filter(hides_slices)
        .find(|block| !is_closed(block))
        .or_else(|| {
            let last = blocks().next_back().filter(|block| !is_closed(block))?;
            blocks()
                .filter(hides_slices)
                .rfind(|block| fence(&block[0]) == fence(&last[0]))
        })?;
    Some(Problem::new(
        culprit[0].number,
        "this code fence is never closed, and hides slice headings; close it",
    ))
}

fn is_closed(block: &[Line]) -> bool {
    let [open, inside @ .., close] = block else {
        return false;
    };
    let is_fence = |line: &Line| line.raw.trim_start().starts_with(fence(open));
    let reopened = inside
        .iter()
        .skip_while(|line| !is_slice_heading(line.raw))
        .any(is_fence);
    is_fence(close) && fence(close) == close.text && !reopened
}

fn fence<'a>(line: &Line<'a>) -> &'a str {
    &line.text[..line.text.len() - line.text.trim_start_matches(['`', '~']).len()]
}

fn is_slice_heading(line: &str) -> bool {
    let text = line
        .trim_start()
        .strip_prefix('#')
        .map(|text| text.trim_start_matches('#'));
    matches!(text.and_then(heading::slice), Some(Ok(_)))
}

/// The lines as text again, without blank lines or rules at either end.
pub(super) fn join(lines: &[&Line]) -> String {
    let is_content = |line: &&Line| !matches!(line.kind, Kind::Blank | Kind::Rule);
    let start = lines.iter().position(is_content).unwrap_or(0);
    let end = lines
        .iter()
        .rposition(is_content)
        .map_or(0, |last| last + 1);
    let mut lines = lines[start..end].to_vec();
    // Taking fields out from between blank lines leaves a double gap.
    lines.dedup_by(|next, kept| {
        next.raw.is_empty() && kept.raw.is_empty() && next.number != kept.number + 1
    });
    lines
        .iter()
        .map(|line| line.raw)
        .collect::<Vec<_>>()
        .join("\n")
}

impl<'a> Line<'a> {
    fn new(raw: &'a str, number: usize) -> Self {
        let margin = raw.chars().take_while(|c| matches!(c, ' ' | '\t'));
        let indent = margin.fold(0, |column, c| {
            if c == '\t' {
                column / 4 * 4 + 4
            } else {
                column + 1
            }
        });
        let (kind, text) = match (raw.trim_start(), after_bullet(raw.trim_start())) {
            ("", _) => (Kind::Blank, ""),
            (_, Some(text)) => (Kind::Bullet, text),
            (text, None) => (Kind::Text, text),
        };
        Self {
            number,
            kind,
            indent,
            raw,
            text,
        }
    }
}

fn after_bullet(text: &str) -> Option<&str> {
    let after_number = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let marks: &[char] = if after_number.len() < text.len() {
        &['.', ')']
    } else {
        &['-', '*', '+', '•']
    };
    let rest = after_number
        .strip_prefix(marks)
        .filter(|rest| rest.is_empty() || rest.starts_with([' ', '\t']))?
        .trim();
    Some(
        ["[ ]", "[x]", "[X]"]
            .iter()
            .find_map(|b| rest.strip_prefix(b)?.strip_prefix([' ', '\t']))
            .unwrap_or(rest)
            .trim(),
    )
}
