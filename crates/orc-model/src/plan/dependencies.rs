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
const OTHER_KEYS: [&str; 11] = [
    "depends_on",
    "depends_upon",
    "depends",
    "deps",
    "dependency",
    "dependencies",
    "dependent_on",
    "blocked_by",
    "blockedby",
    "blockers",
    "waits_for",
];

/// The keys that mean `depends_on` only before a noun, as in `requires: Task 1`.
const VAGUE_KEYS: [&str; 7] = [
    "requires",
    "needs",
    "after",
    "prerequisite",
    "prerequisites",
    "prereq",
    "prereqs",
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
    /// Whether it stands in the middle of a sentence and names steps, which may not be slices.
    pub is_about_steps: bool,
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
    let mut is_under_other_key = false;
    let mut unread = lines;
    while let [line, following @ ..] = unread {
        unread = following;
        if !line.has_content() || line.kind == Kind::Verbatim {
            continue;
        }
        let text;
        (text, unread) = join_wrapped(line, following);
        let (key, value) = inline::key_value(&text)
            .unwrap_or_else(|| (inline::normalize_key(line.text), String::new()));
        let is_other_key = OTHER_KEYS.contains(&key.as_str());
        let has_key = is_other_key || VAGUE_KEYS.contains(&key.as_str());
        is_in_list = (has_key && value.is_empty()) || (is_in_list && line.kind == Kind::Bullet);
        let stated = if has_key {
            is_under_other_key = is_other_key;
            let is_only_numbers =
                !value.contains(char::is_alphabetic) && value.contains(char::is_numeric);
            let has_reference = references::has_named(&value) || (is_other_key && is_only_numbers);
            (has_reference && !inline::begins_with_none(&value)).then_some(value.as_str())
        } else {
            let is_number = is_under_other_key && Label::parse(line.text).is_some();
            let is_item = is_in_list && (is_number || starts_with_reference(line.text));
            is_item.then_some(line.text)
        };
        let sentences = in_sentences(&text, line.number, own);
        // An item of the list that is a whole sentence says for itself which slice waits.
        let is_sentence = !has_key && !sentences.is_empty();
        let (Some(own), Some(stated), false) = (own, stated, is_sentence) else {
            found.extend(sentences);
            continue;
        };
        match references::in_value(stated) {
            Some(references) => found.push(Dependency {
                line: line.number,
                dependent: Side::Own(own),
                prerequisite: Side::Named(references),
                is_about_steps: false,
            }),
            None => problems.push(unclear(line.number, stated)),
        }
    }
    found
}

/// Returns the dependencies in the line that opens the slice at the index `own`.
pub(super) fn in_title(line: &Line, description: &[&Line], own: usize) -> Vec<Dependency> {
    let (text, _) = join_wrapped(line, description);
    in_sentences(&text, line.number, Some(own))
}

/// Returns the text of `line` with that of the following lines onto which a dependency has wrapped,
/// and the lines after those.
fn join_wrapped<'l, 'a>(
    line: &Line,
    following: &'l [&'a Line<'a>],
) -> (String, &'l [&'a Line<'a>]) {
    const OPEN_ENDS: [&str; 6] = [
        "depends",
        "depend",
        "depends on",
        "depend on",
        "blocked by",
        "does not",
    ];

    let mut text = line.text.to_owned();
    let mut last = line.number;
    let mut unread = following;
    while let [next, rest @ ..] = unread
        && next.kind == Kind::Text
        && next.number == last + 1
        && text.len() < LONGEST_SENTENCE
    {
        let lower = text.to_lowercase();
        let is_in_list =
            lower.contains("depend") && (lower.ends_with(',') || lower.ends_with(" and"));
        if !is_in_list && !OPEN_ENDS.iter().any(|end| lower.ends_with(end)) {
            break;
        }
        text.extend([" ", next.text]);
        last = next.number;
        unread = rest;
    }
    (text, unread)
}

fn starts_with_reference(text: &str) -> bool {
    let tokens = references::tokenize(text);
    let (references, _) = references::split_list(&tokens, false);
    !references.is_empty()
}

/// Returns the dependencies in sentences such as `T008 blocks T009`, `This depends on Task 1` and
/// `(depends on 1, 2)`.
fn in_sentences(text: &str, line: usize, own: Option<usize>) -> Vec<Dependency> {
    let text = &text[..text.floor_char_boundary(LONGEST_SENTENCE)];
    let tokens = references::tokenize(text);
    let words: Vec<&str> = tokens.iter().map(String::as_str).collect();
    let mut found = Vec::new();
    let mut clause_start = 0;
    for at in 0..words.len() {
        let Some((verb, length)) = split_verb(&words[at..]) else {
            continue;
        };
        let mut start = at + length;
        start += match (verb, &words[start..]) {
            (Verb::DependsOn, ["-", ">", ..]) => 2,
            (Verb::DependsOn, ["-" | "—" | "→", ..]) | (_, [":" | "|", ..]) => 1,
            _ => 0,
        };
        let before = &tokens[clause_start.min(at)..at];
        let (mut objects, mut rest) = objects_of(verb, &tokens[start..]);
        // In `T3 depends on T1, T4 depends on T2`, the last of the list opens the next clause.
        let end = tokens.len() - rest.len();
        if split_verb(&words[end..]).is_some_and(|(next, _)| next != Verb::After)
            && let Some(comma) = (start..end).rfind(|&i| matches!(words[i], "," | "and"))
        {
            (objects, rest) = objects_of(verb, &tokens[start..comma]);
            clause_start = comma + 1;
        }
        if objects.is_empty() || references::is_elsewhere(rest) {
            continue;
        }
        if verb == Verb::After && !(before.last().is_none_or(|word| word == "(") && is_end(rest)) {
            continue;
        }
        let Some(subject) = subject_of(before, own) else {
            continue;
        };
        let names_step = words[start..end]
            .iter()
            .any(|word| word.starts_with("step"));
        let (dependent, prerequisite) = if verb == Verb::Blocks {
            (Side::Named(objects), subject)
        } else {
            (subject, Side::Named(objects))
        };
        found.push(Dependency {
            line,
            dependent,
            prerequisite,
            is_about_steps: names_step && (at > 0 || verb != Verb::DependsOn),
        });
    }
    found
}

/// The word that links the two sides of a dependency in a sentence.
#[derive(Clone, Copy, PartialEq)]
enum Verb {
    DependsOn,
    Requires,
    Blocks,
    /// This counts only if it stands alone, as in `(after T003)`.
    After,
}

/// Returns the verb at the start of `words`, and how many of them it takes.
fn split_verb(words: &[&str]) -> Option<(Verb, usize)> {
    match words {
        ["depends" | "depend" | "dependent", "on" | "upon", ..] | ["blocked", "by" | "on", ..] => {
            Some((Verb::DependsOn, 2))
        }
        ["must", "come" | "run" | "land", "after", ..] => Some((Verb::Requires, 3)),
        ["must", "come" | "run" | "land", "before", ..] => Some((Verb::Blocks, 3)),
        ["waits", "for" | "on", ..] | ["builds", "on" | "upon", ..] => Some((Verb::Requires, 2)),
        ["depends", "-", "on", ..] => Some((Verb::DependsOn, 3)),
        ["requires" | "needs", ..] => Some((Verb::Requires, 1)),
        ["blocks" | "block", ..] => Some((Verb::Blocks, 1)),
        ["after", ..] => Some((Verb::After, 1)),
        _ => None,
    }
}

/// Returns the references that follow `verb` in `tokens`, with the tokens after them.
fn objects_of(verb: Verb, tokens: &[String]) -> (Vec<Reference>, &[String]) {
    if verb != Verb::DependsOn {
        return references::split_list(tokens, false);
    }
    // Bare numbers count if nothing follows, which rules out `depends on 3 libraries`.
    let (bare, rest) = references::split_list(tokens, true);
    if !bare.is_empty() && is_end(rest) {
        return (bare, rest);
    }
    references::find_in_phrase(tokens)
}

fn is_end(rest: &[String]) -> bool {
    rest.first()
        .is_none_or(|word| matches!(word.as_str(), "." | "(" | ")" | "|"))
}

/// Returns the slices that the words before a verb stand for, if they clearly stand for any.
fn subject_of(before: &[String], own: Option<usize>) -> Option<Side> {
    let mut before = before;
    while let [earlier @ .., last] = before
        && matches!(last.as_str(), "is" | "are" | "also")
    {
        before = earlier;
    }
    if let [earlier @ .., last] = before
        && matches!(last.as_str(), "(" | "." | "," | "-" | "—" | ":" | "|")
    {
        if let Some(own) = own {
            return Some(Side::Own(own));
        }
        // Outside the slices, a line may name its subject first: `Task 3 (form): depends on …`.
        let (references, rest) = references::split_list(earlier, false);
        let is_subject = !references.is_empty() && references::skip_remark(rest).is_empty();
        return is_subject.then_some(Side::Named(references));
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

fn missing(noun: &str, label: &Label) -> String {
    format!(
        "this line refers to {noun} {label}, which is not in the plan; add it, or correct the number"
    )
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
                Err(message) => problems.push(Problem::new(line, message)),
            }
        }
        indexes
    }

    /// Returns the indexes that `reference` names, or else the message of a problem.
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
                .ok_or_else(|| missing("phase", label)),
        }
    }

    /// In a plan with the slices `1a` and `1b`, the label `1` stands for both.
    fn find_label(&self, label: &Label) -> Result<Vec<usize>, String> {
        if let Some(&index) = self.by_label.get(label) {
            if self.sections[index].shares_label {
                return Err(format!(
                    "this line refers to slice {label}, but several slices have that number; \
                     give each its own"
                ));
            }
            return Ok(vec![index]);
        }
        let is_part = |section: &Section| match &section.opening.label {
            Some(other) => other.is_part_of(label),
            None => false,
        };
        self.matching(is_part)
            .ok_or_else(|| missing("slice", label))
    }

    fn matching(&self, test: impl Fn(&Section) -> bool) -> Option<Vec<usize>> {
        let indexes: Vec<usize> = (0..self.sections.len())
            .filter(|&index| test(&self.sections[index]))
            .collect();
        (!indexes.is_empty()).then_some(indexes)
    }
}
