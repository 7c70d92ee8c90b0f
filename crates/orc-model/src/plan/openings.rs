//! Finds the lines that open slices, in whichever style the plan lists its work.

use std::collections::{BTreeMap, HashSet};

use super::heading::{self, Noun, Numbered};
use super::inline;
use super::label::Label;
use super::lines::{Kind, Line};

/// The last word of a heading under which a plan lists its work, as in `Implementation steps`.
const WORK_WORDS: [&str; 10] = [
    "units",
    "tasks",
    "slices",
    "steps",
    "todo",
    "todos",
    "breakdown",
    "implementation",
    "plan",
    "backlog",
];

/// The words of a heading under which a list says something about the work, and is not work.
const OTHER_WORDS: [&str; 16] = [
    "acceptance",
    "criteria",
    "contract",
    "done",
    "future",
    "gates",
    "metrics",
    "notes",
    "prerequisites",
    "questions",
    "reproduce",
    "risks",
    "rollback",
    "scope",
    "validation",
    "verification",
];

/// What the line that opens a slice says about it.
#[derive(Clone)]
pub(super) struct Opening<'a> {
    pub label: Option<Label>,
    pub noun: Noun,
    pub title: &'a str,
    pub is_done: bool,
    /// The label of the heading `Phase N` that it stands under, or that it is.
    pub phase: Option<Label>,
    /// The line of the nearest heading above it, or 0.
    pub heading_line: usize,
}

/// A heading or a list item, with what surrounds it.
struct Candidate<'a> {
    line: &'a Line<'a>,
    numbered: Option<Numbered<'a>>,
    phase: Option<Label>,
    heading_line: usize,
    /// Whether the nearest heading above it announces the work, as `Tasks` does.
    is_under_work: bool,
    /// Whether the nearest heading above it is of the top level, as a title is.
    is_under_title: bool,
    /// Whether a heading above it announces something else, as `Risks` does.
    is_under_other: bool,
    /// Whether it is an item that is nested under another.
    is_nested: bool,
}

/// Returns the openings by the numbers of their lines.
///
/// The styles are tried from the most explicit to the least, so that a plan with headings such as
/// `Task 1` may hold any lists.
pub(super) fn find<'a>(lines: &'a [Line<'a>]) -> BTreeMap<usize, Opening<'a>> {
    let candidates = candidates(lines);
    let styles: [fn(&Candidate) -> bool; 9] = [
        |c| c.is_heading() && c.noun() == Some(Noun::Slice),
        |c| c.has_checkbox() && matches!(c.noun(), Some(Noun::Slice | Noun::Id)),
        |c| c.is_heading() && c.noun() == Some(Noun::Id),
        |c| c.is_heading() && c.noun() == Some(Noun::Step) && !c.is_under_other,
        |c| c.is_heading() && c.noun() == Some(Noun::None) && c.is_under_work && c.is_subheading(),
        |c| c.is_checklist_item() && c.noun().is_some(),
        |c| c.is_heading() && c.noun() == Some(Noun::Phase) && !c.is_under_other,
        |c| c.is_checklist_item() || (c.is_item_of_work_list() && !c.is_under_title),
        |c| c.is_item_of_work_list(),
    ];
    let Some(opens) = styles.iter().find(|opens| candidates.iter().any(opens)) else {
        return BTreeMap::new();
    };
    let mut headings_with_items = HashSet::new();
    let mut phases_with_slices = HashSet::new();
    let mut is_numbered_checklist = false;
    for candidate in candidates.iter().filter(|candidate| opens(candidate)) {
        phases_with_slices.extend(&candidate.phase);
        if !candidate.is_heading() {
            headings_with_items.insert(candidate.heading_line);
            is_numbered_checklist |= candidate.noun() == Some(Noun::None);
        }
    }
    let mut openings = BTreeMap::new();
    for candidate in &candidates {
        // An item whose author forgot its number is as much work as its neighbours. So is the
        // checklist of a phase that has not been divided into slices as the others have.
        let is_beside_slices = candidate.has_checkbox()
            && !candidate.is_nested
            && headings_with_items.contains(&candidate.heading_line);
        let is_in_undivided_phase = candidate.phase.as_ref().is_some_and(|phase| {
            !phases_with_slices.is_empty() && !phases_with_slices.contains(phase)
        });
        let is_more_work =
            candidate.is_checklist_item() && (is_numbered_checklist || is_in_undivided_phase);
        if opens(candidate) || is_beside_slices || is_more_work {
            openings.insert(candidate.line.number, candidate.opening());
        }
    }
    openings
}

/// Tells whether a heading announces the plan's work.
pub(super) fn announces_work(heading: &str) -> bool {
    let words = inline::words(inline::strip_remark(heading));
    let is_work = match words.as_slice() {
        [.., task, list] if list == "list" => task == "task" || task == "todo",
        [.., last] => WORK_WORDS.contains(&last.as_str()),
        [] => false,
    };
    is_work && !announces_other(heading) && !words.iter().any(|word| word.starts_with("test"))
}

/// Tells whether a heading announces something about the work, such as its risks.
pub(super) fn announces_other(heading: &str) -> bool {
    let words = inline::words(inline::strip_remark(heading));
    words == ["test", "plan"]
        || words
            .iter()
            .any(|word| OTHER_WORDS.contains(&word.as_str()))
}

/// A heading that the following lines stand under.
struct Enclosing {
    level: usize,
    line: usize,
    phase: Option<Label>,
    is_work: bool,
    is_other: bool,
}

fn candidates<'a>(lines: &'a [Line<'a>]) -> Vec<Candidate<'a>> {
    let mut candidates = Vec::new();
    let mut headings: Vec<Enclosing> = Vec::new();
    // This is the indent of the outermost list item that is still open.
    let mut list_indent = None;
    for line in lines {
        match line.kind {
            Kind::Heading(level) => {
                headings.retain(|enclosing| enclosing.level < level);
                list_indent = None;
                let candidate = Candidate::new(line, &headings, false);
                // `Phase 2: Validation` is work, and a title may hold any words.
                let is_name = candidate.numbered.is_none() && level > 1;
                headings.push(Enclosing {
                    level,
                    line: line.number,
                    phase: candidate.phase.clone(),
                    is_work: announces_work(line.text),
                    is_other: candidate.is_under_other || (is_name && announces_other(line.text)),
                });
                candidates.push(candidate);
            }
            Kind::Bullet => {
                let is_nested = list_indent.is_some_and(|indent| line.indent > indent + 1);
                if !is_nested {
                    list_indent = Some(line.indent);
                }
                candidates.push(Candidate::new(line, &headings, is_nested));
            }
            Kind::Text if line.indent == 0 => list_indent = None,
            _ => {}
        }
    }
    candidates
}

impl<'a> Candidate<'a> {
    fn new(line: &'a Line<'a>, headings: &[Enclosing], is_nested: bool) -> Self {
        let numbered = heading::parse(line.text);
        let parent = headings.last();
        let phase = match &numbered {
            Some(numbered) if numbered.noun == Noun::Phase => Some(numbered.label.clone()),
            _ => parent.and_then(|parent| parent.phase.clone()),
        };
        Self {
            line,
            numbered,
            phase,
            heading_line: parent.map_or(0, |parent| parent.line),
            is_under_work: parent.is_some_and(|parent| parent.is_work && !parent.is_other),
            is_under_title: parent.is_some_and(|parent| parent.level == 1),
            is_under_other: parent.is_some_and(|parent| parent.is_other),
            is_nested,
        }
    }

    fn noun(&self) -> Option<Noun> {
        Some(self.numbered.as_ref()?.noun)
    }

    fn is_heading(&self) -> bool {
        matches!(self.line.kind, Kind::Heading(_))
    }

    /// Directly below a title such as `# Plan`, numbered headings are the document's chapters.
    fn is_subheading(&self) -> bool {
        matches!(self.line.kind, Kind::Heading(3..))
    }

    fn has_checkbox(&self) -> bool {
        self.line.is_ticked.is_some()
    }

    fn is_checklist_item(&self) -> bool {
        self.has_checkbox() && !self.is_nested && !self.is_under_other
    }

    fn is_item_of_work_list(&self) -> bool {
        self.line.list_number().is_some() && !self.is_nested && self.is_under_work
    }

    fn opening(&self) -> Opening<'a> {
        let (label, title, is_done) = match &self.numbered {
            Some(numbered) => (
                Some(numbered.label.clone()),
                numbered.title,
                numbered.is_done,
            ),
            None => {
                let (title, is_done) = heading::strip_done_mark(self.line.text);
                (self.line.list_number(), inline::strip_bold(title), is_done)
            }
        };
        Opening {
            label,
            noun: self.noun().unwrap_or(Noun::None),
            title,
            is_done: self.line.is_ticked.unwrap_or(is_done),
            phase: self.phase.clone(),
            heading_line: self.heading_line,
        }
    }
}
