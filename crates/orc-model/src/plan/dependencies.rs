//! Finds the dependencies that a plan states outside `depends_on`, and resolves all of them to
//! slices.

use std::collections::HashMap;

use super::inline;
use super::label::Label;
use super::lines::{Kind, Line};
use super::outline::Section;
use super::problem::Problem;
use super::references::{self, Reference};

/// The keys that mean `depends_on` if their value refers to slices. With any other value, as in
/// `dependencies: serde`, the line is only part of the description.
const OTHER_KEYS: [&str; 7] = [
    "depends_on",
    "depends_upon",
    "depends",
    "deps",
    "dependency",
    "dependencies",
    "blocked_by",
];

/// The keys that mean `depends_on` only before a noun, as in `requires: Task 1`.
const VAGUE_KEYS: [&str; 5] = [
    "requires",
    "needs",
    "after",
    "prerequisite",
    "prerequisites",
];

/// A sentence is looked for in this many bytes of a line.
const LONGEST_SENTENCE: usize = 2000;

/// One side of a dependency.
#[derive(Clone)]
pub(super) enum Side {
    /// The slice with this index, in whose text the dependency stands.
    Own(usize),
    Named(Vec<Reference>),
}

/// The slices of `dependent` wait for those of `prerequisite`.
pub(super) struct Dependency {
    pub line: usize,
    pub dependent: Side,
    pub prerequisite: Side,
}

/// Returns the problem for a value from which no dependency can be read.
pub(super) fn unclear(line: usize, value: &str) -> Problem {
    let message = format!(
        "`depends_on` cannot be `{value:.80}`; write slice numbers, such as `[1, 2]`, and any \
         remark in parentheses"
    );
    Problem::new(line, message)
}

/// Returns the dependencies in `lines`, which belong to the slice at the index `own`, if to any.
pub(super) fn in_prose(
    lines: &[&Line],
    own: Option<usize>,
    problems: &mut Vec<Problem>,
) -> Vec<Dependency> {
    let mut found = Vec::new();
    let mut is_in_list = false;
    for line in lines {
        if !line.has_content() || line.kind == Kind::Verbatim {
            continue;
        }
        let (key, value) = inline::key_value(line.text)
            .unwrap_or_else(|| (inline::normalize_key(line.text), String::new()));
        let is_other_key = OTHER_KEYS.contains(&key.as_str());
        let has_key = is_other_key || VAGUE_KEYS.contains(&key.as_str());
        is_in_list = (has_key && value.is_empty()) || (is_in_list && line.kind == Kind::Bullet);
        let stated = if has_key {
            let is_only_numbers =
                !value.contains(char::is_alphabetic) && value.contains(char::is_numeric);
            let has_reference = references::has_named(&value) || (is_other_key && is_only_numbers);
            (has_reference && !inline::begins_with_none(&value)).then_some(value.as_str())
        } else {
            let is_item = is_in_list && starts_with_reference(line.text);
            is_item.then_some(line.text)
        };
        let sentences = in_sentences(line, own);
        let (Some(own), Some(stated), true) = (own, stated, has_key || sentences.is_empty()) else {
            found.extend(sentences);
            continue;
        };
        match references::in_value(stated) {
            Some(references) => found.push(Dependency {
                line: line.number,
                dependent: Side::Own(own),
                prerequisite: Side::Named(references),
            }),
            None => problems.push(unclear(line.number, stated)),
        }
    }
    found
}

fn starts_with_reference(text: &str) -> bool {
    let tokens = references::tokenize(text);
    let (references, _) = references::split_list(&tokens, false);
    !references.is_empty()
}

/// Returns the dependencies in sentences such as `T008 blocks T009`, `This depends on Task 1` and
/// `(depends on 1, 2)`.
pub(super) fn in_sentences(line: &Line, own: Option<usize>) -> Vec<Dependency> {
    let text = &line.text[..line.text.floor_char_boundary(LONGEST_SENTENCE)];
    let tokens = references::tokenize(text);
    let words: Vec<&str> = tokens.iter().map(String::as_str).collect();
    let mut found = Vec::new();
    for at in 0..words.len() {
        let (mut end, is_reversed) = match words[at..] {
            ["depends" | "depend", "on" | "upon", ..] | ["blocked", "by", ..] => (at + 2, false),
            ["depends", "-", "on", ..] => (at + 3, false),
            ["blocks" | "block", ..] => (at + 1, true),
            _ => continue,
        };
        if words.get(end) == Some(&":") {
            end += 1;
        }
        let (mut objects, _) = references::split_list(&tokens[end..], false);
        if objects.is_empty() && !is_reversed {
            // Bare numbers count if nothing follows, which rules out `depends on 3 libraries`.
            let (bare, rest) = references::split_list(&tokens[end..], true);
            let is_end = |word: &String| matches!(word.as_str(), "." | "(" | ")");
            if rest.first().is_none_or(is_end) {
                objects = bare;
            }
        }
        if objects.is_empty() {
            continue;
        }
        let Some(subject) = subject_of(&tokens[..at], own) else {
            continue;
        };
        let (dependent, prerequisite) = if is_reversed {
            (Side::Named(objects), subject)
        } else {
            (subject, Side::Named(objects))
        };
        found.push(Dependency {
            line: line.number,
            dependent,
            prerequisite,
        });
    }
    found
}

/// Returns the slices that the words before a verb stand for, if they clearly stand for any.
fn subject_of(before: &[String], own: Option<usize>) -> Option<Side> {
    let mut before = before;
    while let [earlier @ .., last] = before
        && matches!(last.as_str(), "is" | "are" | "also")
    {
        before = earlier;
    }
    if let [.., last] = before
        && matches!(last.as_str(), "(" | "." | "," | "-" | "—" | ":" | "|")
    {
        return own.map(Side::Own);
    }
    for start in 0..before.len() {
        let (references, rest) = references::split_list(&before[start..], false);
        let is_in_parentheses = matches!(rest, [closing] if closing == ")");
        if !references.is_empty() && (rest.is_empty() || is_in_parentheses) {
            return Some(Side::Named(references));
        }
    }
    let means_own = match before {
        [.., this, noun] if this == "this" => {
            matches!(noun.as_str(), "task" | "slice" | "step" | "work" | "one")
        }
        [.., last] => matches!(last.as_str(), "this" | "it"),
        [] => true,
    };
    own.filter(|_| means_own).map(Side::Own)
}

/// What one slice waits for.
#[derive(Clone, Default)]
pub(super) struct Prerequisites {
    /// The indexes of the slices, in order.
    pub indexes: Vec<usize>,
    /// The first line that states one of them.
    pub line: Option<usize>,
}

/// Returns the prerequisites of each section, and reports the references that name no slice.
pub(super) fn resolve(
    dependencies: &[Dependency],
    sections: &[Section],
    problems: &mut Vec<Problem>,
) -> Vec<Prerequisites> {
    let index = SliceIndex::new(sections);
    let mut all = vec![Prerequisites::default(); sections.len()];
    for dependency in dependencies {
        let line = dependency.line;
        let dependents = index.resolve(&dependency.dependent, line, problems);
        let prerequisites = index.resolve(&dependency.prerequisite, line, problems);
        for &dependent in &dependents {
            // One part of a slice may wait for another, and a slice may name its own phase. Only
            // a slice that names itself and has no parts is a cycle.
            let names_itself =
                prerequisites == [dependent] && sections[dependent].bodies.len() == 1;
            let others = prerequisites
                .iter()
                .filter(|&&other| other != dependent || names_itself);
            all[dependent].indexes.extend(others);
            all[dependent].indexes.sort_unstable();
            all[dependent].indexes.dedup();
            all[dependent].line.get_or_insert(line);
        }
    }
    all
}

/// Finds the slices that references name.
struct SliceIndex<'a> {
    sections: &'a [Section<'a>],
    by_label: HashMap<&'a Label, usize>,
}

impl<'a> SliceIndex<'a> {
    fn new(sections: &'a [Section<'a>]) -> Self {
        let mut by_label = HashMap::new();
        for (index, section) in sections.iter().enumerate() {
            for label in section.opening.label.iter().chain(&section.part_labels) {
                by_label.entry(label).or_insert(index);
            }
        }
        Self { sections, by_label }
    }

    fn resolve(&self, side: &Side, line: usize, problems: &mut Vec<Problem>) -> Vec<usize> {
        let references = match side {
            Side::Own(index) => return vec![*index],
            Side::Named(references) => references,
        };
        let mut indexes = Vec::new();
        for reference in references {
            match self.find(reference) {
                Ok(found) => indexes.extend(found),
                Err(missing) => {
                    let message = format!(
                        "this line refers to {missing}, which is not in the plan; add it, or \
                         correct the number"
                    );
                    problems.push(Problem::new(line, message));
                }
            }
        }
        indexes
    }

    /// Returns the indexes that `reference` names, or else the name of what is missing.
    fn find(&self, reference: &Reference) -> Result<Vec<usize>, String> {
        match reference {
            Reference::Slice(label) => self.find_label(label),
            Reference::Range(first, last) => {
                let mut ends = self.find_label(first)?;
                ends.extend(self.find_label(last)?);
                ends.sort_unstable();
                Ok((ends[0]..=ends[ends.len() - 1]).collect())
            }
            Reference::Phase(label) => self
                .matching(|section| section.opening.phase.as_ref() == Some(label))
                .ok_or_else(|| format!("phase {label}")),
        }
    }

    /// In a plan with the slices `1a` and `1b`, the label `1` stands for both.
    fn find_label(&self, label: &Label) -> Result<Vec<usize>, String> {
        if let Some(&index) = self.by_label.get(label) {
            return Ok(vec![index]);
        }
        let is_part = |section: &Section| match &section.opening.label {
            Some(other) => other.is_part_of(label),
            None => false,
        };
        self.matching(is_part)
            .ok_or_else(|| format!("slice {label}"))
    }

    fn matching(&self, test: impl Fn(&Section) -> bool) -> Option<Vec<usize>> {
        let indexes: Vec<usize> = (0..self.sections.len())
            .filter(|&index| test(&self.sections[index]))
            .collect();
        (!indexes.is_empty()).then_some(indexes)
    }
}
