//! Dividing a plan at its headings into title, context, contract and slices.

use super::fields::Key;
use super::lines::{Kind, Line};
use super::{Problem, heading, inline, merge_order};

#[derive(Default)]
pub(super) struct Outline<'a> {
    pub title: Option<String>,
    pub context: Vec<&'a Line<'a>>,
    pub contract: Vec<&'a Line<'a>>,
    pub slices: Vec<Section<'a>>,
}

pub(super) struct Section<'a> {
    pub number: u32,
    pub line: usize,
    pub title: &'a str,
    pub body: Vec<&'a Line<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Context,
    Contract,
    Slice,
}

pub(super) fn read<'a>(lines: &'a [Line<'a>], problems: &mut Vec<Problem>) -> Outline<'a> {
    let title = title(lines);
    let mut outline = Outline {
        title: title.map(|line| inline::unbold(line.text).into()),
        ..Outline::default()
    };
    let (mut part, mut depth) = (Part::Context, 0);
    for line in lines
        .iter()
        .filter(|line| title.is_none_or(|title| title.number != line.number))
    {
        if let Kind::Heading(level) = line.kind {
            let slice = heading::slice(line.text);
            if let Some(Ok((number, title))) = slice {
                if title.is_empty() {
                    let message = format!(
                        "slice {number} has no title; write it as {}",
                        heading::EXAMPLE
                    );
                    problems.push(Problem::new(line.number, message));
                }
                outline.slices.push(Section {
                    number,
                    line: line.number,
                    title,
                    body: Vec::new(),
                });
                (part, depth) = (Part::Slice, level);
                continue;
            }
            let nested = part != Part::Context && level > depth;
            if slice.is_some() || !nested && opens_like_a_slice(line, &lines[line.number..]) {
                let message = format!(
                    "this heading looks like a slice, but not `Slice` with a whole number; write it as {}, or reword it",
                    heading::EXAMPLE
                );
                problems.push(Problem::new(line.number, message));
            }
            if is_contract(line.text, nested) {
                (part, depth) = (Part::Contract, level);
                // A heading that says more than its name, such as `Contract: tokens`, is part of the text.
                if inline::key_value(line.text).is_none_or(|(_, more)| more.is_empty()) {
                    continue;
                }
            } else if !nested || merge_order::stated(line).is_some() {
                part = Part::Context;
            }
        }
        match (part, outline.slices.last_mut()) {
            (Part::Slice, Some(slice)) if merge_order::stated(line).is_none() => {
                slice.body.push(line)
            }
            (Part::Contract, _) => outline.contract.push(line),
            _ => outline.context.push(line),
        }
    }
    outline
}

/// The first heading, if it is at the top level or stands above all the other sections.
fn title<'a>(lines: &'a [Line<'a>]) -> Option<&'a Line<'a>> {
    let mut headings = lines.iter().filter_map(|line| match line.kind {
        Kind::Heading(level) => Some((line, level)),
        _ => None,
    });
    let (first, top) = headings.next()?;
    let is_section = match heading::slice(first.text) {
        Some(Ok(_)) => true,
        // `# Task: add SSO` is a title as long as the slices stand below it.
        Some(Err(())) => headings
            .clone()
            .next()
            .is_none_or(|(_, level)| level <= top),
        None => matches!(
            inline::key(first.text).as_str(),
            "" | "slices" | "tasks" | "repo_touchpoints"
        ),
    };
    let is_special = is_contract(first.text, top == 1) || merge_order::stated(first).is_some();
    let stands_alone = top == 1
        || headings.all(|(line, level)| level > top || heading::slice(line.text).is_some());
    (stands_alone && !is_section && !is_special).then_some(first)
}

/// A plain `Contract` heading may as well be a slice's own, or the plan's title.
fn is_contract(heading: &str, ambiguous: bool) -> bool {
    let name =
        inline::key(inline::unremark(inline::uncomment(heading)).trim_end_matches([':', '*']));
    match name.trim_end_matches('s') {
        "cross_repo_contract" => true,
        "contract" => !ambiguous,
        _ => false,
    }
}

/// Catches `Step 2` or `Slcie 2`, whose work would otherwise never become a task.
fn opens_like_a_slice(heading: &Line, below: &[Line]) -> bool {
    let first = below
        .iter()
        .find(|line| !matches!(line.kind, Kind::Blank | Kind::Rule));
    let field = first
        .filter(|line| line.kind == Kind::Bullet)
        .and_then(|line| inline::key_value(line.text));
    heading.text.contains(|c: char| c.is_ascii_digit())
        && field.is_some_and(|(key, _)| key.parse::<Key>().is_ok())
}
