//! Divides a plan at its headings into title, context, contract and slices.

use super::fields::Key;
use super::heading::{self, Heading};
use super::lines::{Kind, Line};
use super::problem::Problem;
use super::{inline, merge_order};

#[derive(Default)]
pub(super) struct Outline<'a> {
    pub title: Option<String>,
    pub context: Vec<&'a Line<'a>>,
    pub contract: Vec<&'a Line<'a>>,
    pub slices: Vec<Section<'a>>,
}

/// A slice's heading and the lines below it.
pub(super) struct Section<'a> {
    pub number: u32,
    pub line: usize,
    pub title: &'a str,
    pub body: Vec<&'a Line<'a>>,
}

/// The part of the outline that receives the next line, with the level of its heading.
#[derive(Clone, Copy)]
enum Part {
    Context,
    Contract { level: usize },
    Slice { level: usize },
}

impl Part {
    /// Returns whether a heading of `heading_level` opens a subsection of this part.
    fn contains_heading(self, heading_level: usize) -> bool {
        match self {
            Self::Context => false,
            Self::Contract { level } | Self::Slice { level } => heading_level > level,
        }
    }
}

/// Assigns each line to the part of the plan that the headings above it have opened.
pub(super) fn read<'a>(lines: &'a [Line<'a>], problems: &mut Vec<Problem>) -> Outline<'a> {
    let title = find_title(lines);
    let mut outline = Outline {
        title: title.map(|line| inline::strip_bold(line.text).into()),
        ..Outline::default()
    };
    let mut part = Part::Context;
    for line in lines {
        if title.is_some_and(|title| title.number == line.number) {
            continue;
        }
        let Kind::Heading(level) = line.kind else {
            outline.push(part, line);
            continue;
        };
        part = outline.read_heading(line, level, part, lines, problems);
    }
    outline
}

impl<'a> Outline<'a> {
    /// Handles a heading that is found in the part `current`, and returns the part that follows it.
    fn read_heading(
        &mut self,
        line: &'a Line<'a>,
        level: usize,
        current: Part,
        all_lines: &[Line],
        problems: &mut Vec<Problem>,
    ) -> Part {
        let heading = heading::parse(line.text);
        if let Heading::Slice { number, title } = heading {
            if title.is_empty() {
                problems.push(untitled_slice(line, number));
            }
            self.slices.push(Section {
                number,
                line: line.number,
                title,
                body: Vec::new(),
            });
            return Part::Slice { level };
        }

        let is_nested = current.contains_heading(level);
        if heading == Heading::BadlyNumbered || (!is_nested && opens_like_a_slice(line, all_lines))
        {
            problems.push(misnamed_slice(line));
        }
        if is_contract(line.text, is_nested) {
            // A heading that says more than its name, such as `Contract: tokens`, is part of the
            // contract's text.
            if inline::key_value(line.text).is_some_and(|(_, more)| !more.is_empty()) {
                self.contract.push(line);
            }
            return Part::Contract { level };
        }
        let stays_in_part = is_nested && merge_order::stated_in(line).is_none();
        let next = if stays_in_part {
            current
        } else {
            Part::Context
        };
        self.push(next, line);
        next
    }

    /// Adds `line` to `part`. A merge order below a slice's heading goes to the context, because it
    /// is about the whole plan.
    fn push(&mut self, part: Part, line: &'a Line<'a>) {
        match (part, self.slices.last_mut()) {
            (Part::Slice { .. }, Some(slice)) if merge_order::stated_in(line).is_none() => {
                slice.body.push(line)
            }
            (Part::Contract { .. }, _) => self.contract.push(line),
            _ => self.context.push(line),
        }
    }
}

fn untitled_slice(heading: &Line, number: u32) -> Problem {
    let message = format!(
        "slice {number} has no title; write it as {}",
        heading::EXAMPLE
    );
    Problem::new(heading.number, message)
}

fn misnamed_slice(heading: &Line) -> Problem {
    let message = format!(
        "this heading looks like a slice, but is not `Slice` followed by a whole number; write it \
         as {}, or reword it",
        heading::EXAMPLE
    );
    Problem::new(heading.number, message)
}

/// Returns the first heading, if it is at the top level or above all the other sections.
fn find_title<'a>(lines: &'a [Line<'a>]) -> Option<&'a Line<'a>> {
    let headings: Vec<(&Line, usize)> = lines
        .iter()
        .filter_map(|line| match line.kind {
            Kind::Heading(level) => Some((line, level)),
            _ => None,
        })
        .collect();
    let (&(first, first_level), others) = headings.split_first()?;
    let opens_section = match heading::parse(first.text) {
        Heading::Slice { .. } => true,
        // `# Task: add SSO` is a title as long as the slices are below it.
        Heading::BadlyNumbered => others
            .first()
            .is_none_or(|(_, level)| *level <= first_level),
        Heading::Other => matches!(
            inline::normalize_key(first.text).as_str(),
            "" | "slices" | "tasks" | "repo_touchpoints"
        ),
    };
    let is_top_level = first_level == 1;
    if opens_section
        || is_contract(first.text, is_top_level)
        || merge_order::stated_in(first).is_some()
    {
        return None;
    }
    let is_above_others = others
        .iter()
        .all(|(line, level)| *level > first_level || heading::parse(line.text) != Heading::Other);
    if is_top_level || is_above_others {
        Some(first)
    } else {
        None
    }
}

/// Returns whether a heading opens the cross-repo contract.
///
/// `is_ambiguous` says that a plain `Contract` could be a slice's own heading, or the plan's title.
fn is_contract(heading: &str, is_ambiguous: bool) -> bool {
    let name = inline::strip_remark(inline::strip_comment(heading)).trim_end_matches([':', '*']);
    match inline::normalize_key(name).trim_end_matches('s') {
        "cross_repo_contract" => true,
        "contract" => !is_ambiguous,
        _ => false,
    }
}

/// Returns whether `heading` has a number and is followed by a slice's field.
///
/// This catches `Step 2` or `Slcie 2`, whose work would otherwise never become a task.
fn opens_like_a_slice(heading: &Line, all_lines: &[Line]) -> bool {
    // Lines are numbered from 1, so the heading's number is the index of the line after it.
    let below = &all_lines[heading.number..];
    let Some(first) = below.iter().find(|line| line.has_content()) else {
        return false;
    };
    heading.text.contains(|c: char| c.is_ascii_digit())
        && first.kind == Kind::Bullet
        && inline::key_value(first.text).is_some_and(|(key, _)| key.parse::<Key>().is_ok())
}
