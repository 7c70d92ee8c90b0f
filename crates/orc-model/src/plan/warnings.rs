//! Finds the lines of a valid plan that may ask for more than orc has read from them.
//!
//! Such a line is often only a remark, so it is listed and does not make the plan invalid.

use std::collections::{HashMap, HashSet};

use super::heading::Noun;
use super::label::Label;
use super::lines::{Kind, Line};
use super::outline::{Outline, Section};
use super::problem::Problem;
use super::slice::Draft;
use super::{heading, inline, openings, references};

/// The words with which a line may put slices in an order.
const ORDER_WORDS: [&str; 20] = [
    "after",
    "before",
    "blocked",
    "blocker",
    "blockers",
    "blocks",
    "depend",
    "dependencies",
    "dependency",
    "dependent",
    "depends",
    "deps",
    "follows",
    "needs",
    "once",
    "prerequisite",
    "prerequisites",
    "requires",
    "until",
    "→",
];

/// A line with one of these words probably says that there is no order.
const NEGATIONS: [&str; 4] = ["no", "none", "not", "nothing"];

/// The words by which a line may name a slice without its number.
const SLICE_NOUNS: [&str; 4] = ["slice", "slices", "task", "tasks"];
const POSITIONS: [&str; 9] = [
    "above",
    "earlier",
    "first",
    "one",
    "preceding",
    "previous",
    "prior",
    "three",
    "two",
];

/// The keys under which front matter may list work or an order, as Cursor's does under `todos`.
const WORK_KEYS: [&str; 7] = [
    "dependencies",
    "depends_on",
    "phases",
    "slices",
    "steps",
    "tasks",
    "todos",
];

/// Returns a warning for each key of the front matter that may list work or an order.
pub(super) fn about_front_matter(front_matter: &str) -> Vec<Problem> {
    let mut warnings = Vec::new();
    for (line, number) in front_matter.lines().zip(1..) {
        if let Some((key, value)) = line.split_once(':')
            && WORK_KEYS.contains(&key)
            && value.trim() != "[]"
        {
            let message = format!("`{key}` is in the front matter, which orc does not read");
            warnings.push(Problem::new(number, message));
        }
    }
    warnings
}

/// Returns a warning for each line that looks like work and is in no task.
pub(super) fn about_work(outline: &Outline, drafts: &[Draft]) -> Vec<Problem> {
    let mut warnings = Vec::new();
    let names = SliceNames::of(&outline.slices);
    let mut enclosing: Vec<&Line> = Vec::new();
    for line in &outline.context {
        if let Kind::Heading(level) = line.kind {
            enclosing.retain(|other| matches!(other.kind, Kind::Heading(it) if it < level));
            if is_among_slices(line, enclosing.last().copied(), &outline.slices) {
                let why =
                    "is not numbered as the slices are, so it is only context for the workers";
                warnings.push(warning(line, why));
            }
            enclosing.push(line);
        } else if is_open_item(line) && !names.has(line.text) {
            let why = "is in no slice, so it is only context for the workers";
            warnings.push(warning(line, why));
        }
    }
    for (section, draft) in outline.slices.iter().zip(drafts) {
        for line in section.bodies.iter().flatten() {
            if draft.is_done && is_open_item(line) {
                let name = draft.slice.name();
                let why = format!("is open, but gets no task, because slice {name} is ticked off");
                warnings.push(warning(line, &why));
            }
        }
    }
    warnings
}

/// Returns a warning for each line that may state a dependency, and is not among the `read_lines`
/// from which one was read.
pub(super) fn about_order(
    outline: &Outline,
    drafts: &[Draft],
    read_lines: &HashSet<usize>,
) -> Vec<Problem> {
    let mut lines = outline.context.clone();
    for (section, draft) in outline.slices.iter().zip(drafts) {
        if !draft.is_done {
            lines.push(section.line);
            let body = section.bodies.iter().flatten();
            lines.extend(body.filter(|line| draft.description_lines.contains(&line.number)));
        }
    }
    let why = "may state an order, but orc has read none from it; if it does, write `depends_on`";
    lines
        .into_iter()
        .filter(|line| !read_lines.contains(&line.number) && may_state_order(line))
        .map(|line| warning(line, why))
        .collect()
}

fn warning(line: &Line, why: &str) -> Problem {
    const LONGEST_QUOTE: usize = 60;

    let is_cut = line.text.chars().count() > LONGEST_QUOTE;
    let ellipsis = if is_cut { "…" } else { "" };
    let message = format!("\"{:.LONGEST_QUOTE$}{ellipsis}\" {why}", line.text);
    Problem::new(line.number, message)
}

fn is_open_item(line: &Line) -> bool {
    line.is_ticked == Some(false)
}

/// The titles and labels by which an overview, such as `- [ ] Task 1`, may repeat the slices.
#[derive(Default)]
struct SliceNames<'a> {
    titles: HashSet<&'a str>,
    labels: HashMap<&'a Label, Noun>,
}

impl<'a> SliceNames<'a> {
    fn of(slices: &'a [Section]) -> Self {
        let mut names = Self::default();
        for slice in slices {
            names.titles.insert(slice.opening.title);
            for label in slice.opening.label.iter().chain(&slice.part_labels) {
                names.labels.insert(label, slice.opening.noun);
            }
        }
        names
    }

    fn has(&self, text: &str) -> bool {
        match heading::parse(text) {
            Some(item) => {
                self.titles.contains(item.title) || self.labels.get(&item.label) == Some(&item.noun)
            }
            None => self.titles.contains(text),
        }
    }
}

/// Tells whether `heading`, under `parent`, is of the slices' level and stands between two of them,
/// or follows one in a section such as `## Tasks`.
fn is_among_slices(heading: &Line, parent: Option<&Line>, slices: &[Section]) -> bool {
    let count_above = slices.partition_point(|slice| slice.line.number < heading.number);
    let Some(previous) = slices[..count_above].last() else {
        return false;
    };
    if previous.line.kind != heading.kind || openings::announces_other(heading.text) {
        return false;
    }
    match parent {
        Some(parent) if parent.number > previous.line.number => false,
        Some(parent) if openings::announces_work(parent.text) => true,
        _ => count_above < slices.len(),
    }
}

fn may_state_order(line: &Line) -> bool {
    let is_code = line.kind == Kind::Verbatim && !line.text.starts_with('>');
    if is_code {
        return false;
    }
    // A slice's own number, or that of a heading, refers to nothing.
    let is_opening = matches!(line.kind, Kind::Heading(_)) || line.is_ticked.is_some();
    let text = match heading::parse(line.text) {
        Some(numbered) if is_opening => numbered.title,
        _ => line.text.trim_start_matches('>'),
    };
    let tokens = references::tokenize(text);
    let has_any = |words: &[&str]| tokens.iter().any(|token| words.contains(&token.as_str()));
    if !has_any(&ORDER_WORDS) || has_any(&NEGATIONS) {
        return false;
    }
    let is_column_name = text.starts_with('|') && text.to_lowercase().contains("| depend");
    let is_key_with_numbers = inline::key_value(text).is_some_and(|(key, value)| {
        let starts_with_order_word = ORDER_WORDS.iter().any(|word| key.starts_with(word));
        starts_with_order_word && references::in_value(&value).is_some_and(|it| !it.is_empty())
    });
    let names_position = tokens.windows(2).any(|pair| {
        let [first, second] = [pair[0].as_str(), pair[1].as_str()];
        (POSITIONS.contains(&first) && SLICE_NOUNS.contains(&second))
            || (SLICE_NOUNS.contains(&first) && POSITIONS.contains(&second))
    });
    is_column_name || is_key_with_numbers || names_position || references::has_named(text)
}
