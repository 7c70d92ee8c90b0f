//! Divides a plan into title, context, contract and slices.

use std::collections::{BTreeMap, HashMap};

use super::fields::Key;
use super::heading::{self, Noun};
use super::label::Label;
use super::lines::{Kind, Line};
use super::openings::{self, Opening};
use super::problem::Problem;
use super::{inline, merge_order};

#[derive(Default)]
pub(super) struct Outline<'a> {
    pub title: Option<String>,
    pub context: Vec<&'a Line<'a>>,
    pub contract: Vec<&'a Line<'a>>,
    pub slices: Vec<Section<'a>>,
}

/// The line that opens a slice, and the lines below it.
pub(super) struct Section<'a> {
    pub line: &'a Line<'a>,
    pub opening: Opening<'a>,
    /// Its own lines, and then those of each part, such as `Task 1a` under `Task 1`.
    pub bodies: Vec<Vec<&'a Line<'a>>>,
    pub part_labels: Vec<Label>,
    /// Whether other slices have its label too, because the plan's numbering starts over.
    pub shares_label: bool,
}

/// The part of the outline that receives the next line.
#[derive(Clone, Copy)]
enum Part {
    Context,
    Contract {
        level: usize,
    },
    HeadingSlice {
        level: usize,
    },
    ItemSlice {
        indent: usize,
    },
    /// A bold item such as `**Task 1: Parser**`, which serves as the heading of the text below it.
    BoldItemSlice,
}

impl Part {
    /// Returns whether `line` stands below the line that has opened this part.
    fn contains(self, line: &Line) -> bool {
        match (self, line.kind) {
            (Self::Context, _)
            | (Self::ItemSlice { .. } | Self::BoldItemSlice, Kind::Heading(_) | Kind::Rule) => {
                false
            }
            (Self::Contract { level } | Self::HeadingSlice { level }, Kind::Heading(other)) => {
                other > level
            }
            (Self::ItemSlice { indent }, kind) => kind == Kind::Blank || line.indent > indent,
            _ => true,
        }
    }
}

/// Assigns each line to the part of the plan that the lines above it have opened.
pub(super) fn read<'a>(lines: &'a [Line<'a>], problems: &mut Vec<Problem>) -> Outline<'a> {
    let openings = openings::find(lines);
    let title = find_title(lines, &openings);
    let mut outline = Outline {
        title: title.map(|line| inline::strip_bold(line.text).into()),
        ..Outline::default()
    };
    let mut part = Part::Context;
    for line in lines {
        if title.is_some_and(|title| title.number == line.number) {
            continue;
        }
        if let Some(opening) = openings.get(&line.number) {
            part = outline.open_slice_or_part(line, opening, part, problems);
        } else if let Kind::Heading(level) = line.kind {
            part = outline.read_heading(line, level, part, lines, problems);
        } else {
            if !part.contains(line) && !outline.is_continued_by(line) {
                part = Part::Context;
            }
            outline.push(part, line);
        }
    }
    outline.apply_overview(problems);
    outline.mark_shared_labels();
    outline.check_contract_has_heading(problems);
    outline
}

impl<'a> Outline<'a> {
    /// Handles a line with an opening, and returns the part that follows it.
    fn open_slice_or_part(
        &mut self,
        line: &'a Line<'a>,
        opening: &Opening<'a>,
        current: Part,
        problems: &mut Vec<Problem>,
    ) -> Part {
        if let (Some(slice), Some(label)) = (self.slices.last_mut(), &opening.label)
            && let Some(parent) = &slice.opening.label
            && label.is_part_of(parent)
        {
            match current {
                Part::HeadingSlice { .. } if !current.contains(line) => {}
                // Checklists often have `2.1` at the same indent as `2`.
                Part::HeadingSlice { .. } | Part::ItemSlice { .. } | Part::BoldItemSlice => {
                    slice.part_labels.push(label.clone());
                    slice.bodies.push(vec![line]);
                    return current;
                }
                Part::Context | Part::Contract { .. } => {}
            }
        }
        if opening.title.is_empty() {
            problems.push(untitled_slice(line));
        }
        self.slices.push(Section {
            line,
            opening: opening.clone(),
            bodies: vec![Vec::new()],
            part_labels: Vec::new(),
            shares_label: false,
        });
        let is_bold = line.text.starts_with("**") && line.text.ends_with("**");
        match line.kind {
            Kind::Heading(level) => Part::HeadingSlice { level },
            _ if is_bold && opening.noun != Noun::None => Part::BoldItemSlice,
            _ => Part::ItemSlice {
                indent: line.indent,
            },
        }
    }

    /// Tells whether `line` is text that directly follows the last slice, which Markdown takes for
    /// more of the same list item.
    fn is_continued_by(&self, line: &Line) -> bool {
        let Some(slice) = self.slices.last() else {
            return false;
        };
        let last = slice.bodies.iter().flatten().next_back();
        let last = last.unwrap_or(&slice.line);
        line.kind == Kind::Text && last.has_content() && last.number + 1 == line.number
    }

    /// Handles a heading that opens no slice, and returns the part that follows it.
    fn read_heading(
        &mut self,
        line: &'a Line<'a>,
        level: usize,
        current: Part,
        all_lines: &[Line],
        problems: &mut Vec<Problem>,
    ) -> Part {
        let is_nested = current.contains(line);
        let is_misnamed =
            opens_like_a_slice(line, all_lines) || self.continues_numbering(line, current);
        if heading::is_badly_numbered(line.text) || (!is_nested && is_misnamed) {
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

    /// Tells whether a heading has the level of the last slice and the next number, in another
    /// style, as `3. Printer` has after `Task 2: Parser`.
    fn continues_numbering(&self, line: &Line, current: Part) -> bool {
        let (Some(slice), Some(numbered)) = (self.slices.last(), heading::parse(line.text)) else {
            return false;
        };
        let previous = slice.opening.label.as_ref().and_then(Label::whole_number);
        let next = previous.and_then(|number| number.checked_add(1));
        matches!(current, Part::HeadingSlice { .. })
            && line.kind == slice.line.kind
            && numbered.noun != Noun::Phase
            && !openings::announces_other(numbered.title)
            && next.is_some()
            && numbered.label.whole_number() == next
    }

    /// Adds `line` to `part`. A merge order below a slice's heading goes to the context, because it
    /// is about the whole plan.
    fn push(&mut self, part: Part, line: &'a Line<'a>) {
        let body = self
            .slices
            .last_mut()
            .and_then(|slice| slice.bodies.last_mut());
        match (part, body) {
            (
                Part::HeadingSlice { .. } | Part::ItemSlice { .. } | Part::BoldItemSlice,
                Some(body),
            ) if merge_order::stated_in(line).is_none() => body.push(line),
            (Part::Contract { .. }, _) => self.contract.push(line),
            _ => self.context.push(line),
        }
    }

    /// Marks the labels that repeat because each phase, or each list, counts from 1. Any other
    /// repeat may be one slice that is listed twice, and is refused later.
    fn mark_shared_labels(&mut self) {
        let mut first_with_label = HashMap::new();
        for index in 0..self.slices.len() {
            let slice = &self.slices[index];
            let Some(label) = slice.opening.label.clone() else {
                continue;
            };
            let first = *first_with_label.entry(label).or_insert(index);
            let is_plain_item = slice.line.kind == Kind::Bullet && slice.opening.noun == Noun::None;
            let is_in_other_phase = slice.opening.phase.is_some()
                && slice.opening.phase != self.slices[first].opening.phase;
            if first != index && (is_plain_item || is_in_other_phase) {
                self.slices[first].shares_label = true;
                self.slices[index].shares_label = true;
            }
        }
    }

    /// Reports a line that introduces the contract but is no heading, so that nothing is frozen.
    fn check_contract_has_heading(&self, problems: &mut Vec<Problem>) {
        if !self.contract.is_empty() {
            return;
        }
        for line in &self.context {
            let is_only_name = inline::words(line.text).len() <= 3;
            if line.kind == Kind::Text && is_only_name && is_contract(line.text, true) {
                let message = "the contract needs a heading; write it as `## Cross-repo contract`";
                problems.push(Problem::new(line.number, message));
            }
        }
    }

    /// Reads a checklist that repeats the slices' headings, as in `- [x] Task 1`. Its ticks count,
    /// and an open item without a heading would never become a task.
    fn apply_overview(&mut self, problems: &mut Vec<Problem>) {
        for line in &self.context {
            let (Some(is_ticked), Some(item)) = (line.is_ticked, heading::parse(line.text)) else {
                continue;
            };
            // `Task 1 was reviewed` is a sentence about a slice, and does not stand for it.
            let is_sentence = !item.is_set_off && item.title.starts_with(char::is_lowercase);
            if is_sentence || !matches!(item.noun, Noun::Slice | Noun::Id) {
                continue;
            }
            let mut is_known = false;
            for slice in &mut self.slices {
                is_known |= slice.part_labels.contains(&item.label);
                match &slice.opening.label {
                    Some(label) if *label == item.label || label.is_part_of(&item.label) => {
                        is_known = true;
                        slice.opening.is_done |= is_ticked;
                    }
                    _ => {}
                }
            }
            if !is_known && !is_ticked {
                let message = format!(
                    "this item has no heading, as the other slices do; write it as {}",
                    heading::EXAMPLE
                );
                problems.push(Problem::new(line.number, message));
            }
        }
    }
}

fn untitled_slice(line: &Line) -> Problem {
    let message = format!("this slice has no title; write it as {}", heading::EXAMPLE);
    Problem::new(line.number, message)
}

fn misnamed_slice(heading: &Line) -> Problem {
    let message = format!(
        "this heading looks like a slice, but is not numbered as one; write all of them as {}, or \
         reword it",
        heading::EXAMPLE
    );
    Problem::new(heading.number, message)
}

/// Returns the first heading, if it is at the top level or above all the other sections.
fn find_title<'a>(
    lines: &'a [Line<'a>],
    openings: &BTreeMap<usize, Opening>,
) -> Option<&'a Line<'a>> {
    let headings: Vec<(&Line, usize)> = lines
        .iter()
        .filter_map(|line| match line.kind {
            Kind::Heading(level) => Some((line, level)),
            _ => None,
        })
        .collect();
    let (&(first, first_level), others) = headings.split_first()?;
    // A heading below the first item of a checklist opens a section.
    if openings.range(..first.number).next().is_some() {
        return None;
    }
    let is_top_level = first_level == 1;
    let opens_section = if heading::is_badly_numbered(first.text) {
        // `# Task: add SSO` is a title as long as the slices are below it.
        match others.first() {
            Some((_, level)) => *level <= first_level,
            None => openings.is_empty(),
        }
    } else {
        let key = inline::normalize_key(first.text);
        openings.contains_key(&first.number)
            || matches!(key.as_str(), "" | "slices" | "tasks" | "repo_touchpoints")
            || (!is_top_level && heading::parse(first.text).is_some())
    };
    if opens_section
        || is_contract(first.text, is_top_level)
        || merge_order::stated_in(first).is_some()
    {
        return None;
    }
    let is_above_others = others.iter().all(|(line, level)| {
        *level > first_level
            || openings.contains_key(&line.number)
            || heading::is_badly_numbered(line.text)
    });
    if is_top_level || is_above_others {
        Some(first)
    } else {
        None
    }
}

/// Returns whether a heading opens the cross-repo contract. Only its letters count, and a typo is
/// forgiven, because a contract that is taken for context would not be frozen.
///
/// `is_ambiguous` says that a plain `Contract` could be a slice's own heading, or the plan's title.
fn is_contract(heading: &str, is_ambiguous: bool) -> bool {
    const ALLOWED_TYPOS: usize = 2;

    let name = inline::strip_remark(inline::strip_comment(heading));
    let name = name.split(['：', '—']).next().unwrap_or(name);
    let letters = inline::words(name).concat();
    let letters = letters.trim_end_matches('s');
    if letters == "contract" {
        return !is_ambiguous;
    }
    if letters.starts_with("crossrepo") && letters.ends_with("contract") {
        return true;
    }
    ["crossrepocontract", "crossrepositorycontract"]
        .iter()
        .any(|known| {
            letters.len().abs_diff(known.len()) <= ALLOWED_TYPOS
                && strsim::damerau_levenshtein(letters, known) <= ALLOWED_TYPOS
        })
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
