//! Turns the fields of one section into a [`Slice`].

use super::fields::{self, Field, Key};
use super::outline::Section;
use super::problem::{Problem, find_repo};
use super::types::Slice;
use super::{inline, lines};
use crate::names::RepoName;
use crate::suggest;

/// The lines of the fields that are checked against other slices.
pub(super) struct FieldLines {
    pub depends_on: usize,
    pub touchpoints: usize,
}

/// Reads as much as it can, so that a bad field does not hide the problems between slices.
pub(super) fn read(
    section: &Section,
    repos: &[RepoName],
    problems: &mut Vec<Problem>,
) -> (Slice, FieldLines) {
    let (fields, description) = fields::split(&section.body, problems);
    let default_repo = match repos {
        [only] => only.clone(),
        _ => RepoName::new(""),
    };
    let mut slice = Slice {
        number: section.number,
        line: section.line,
        title: section.title.to_owned(),
        repo: default_repo,
        description: lines::join(&description),
        acceptance: Vec::new(),
        touchpoints: Vec::new(),
        depends_on: Vec::new(),
        est_loc: None,
        parallel_group: None,
        ships_as_stack: false,
        changes_tests: false,
        agent: None,
    };
    for field in &fields {
        if let Err(problem) = apply_field(&mut slice, field, repos) {
            problems.push(problem);
        }
    }
    if repos.len() != 1 && line_of(Key::Repo, &fields).is_none() {
        let message = format!(
            "slice {} names no repo; add `- repo:` with one of {}",
            slice.number,
            suggest::quoted(repos)
        );
        problems.push(Problem::new(slice.line, message));
    }
    let field_lines = FieldLines {
        depends_on: line_of(Key::DependsOn, &fields).unwrap_or(section.line),
        touchpoints: line_of(Key::Touchpoints, &fields).unwrap_or(section.line),
    };
    (slice, field_lines)
}

/// Returns the line of the field `key`, if the slice gives it a value.
fn line_of(key: Key, fields: &[Field]) -> Option<usize> {
    let field = fields
        .iter()
        .find(|field| field.key == key && field.values().next().is_some())?;
    Some(field.line)
}

/// Stores the value of `field` in `slice`, or returns what is wrong with it.
fn apply_field(slice: &mut Slice, field: &Field, repos: &[RepoName]) -> Result<(), Problem> {
    let key = field.key;
    let invalid = |value: &str, expected: &str| {
        let message = format!("`{key}` cannot be `{value:.80}`; write {expected}");
        Problem::new(field.line, message)
    };
    let values: Vec<&str> = field
        .values()
        .map(|value| inline::strip_markup(inline::strip_remark(value)))
        .collect();
    let value = values.join(", ");
    let flag = || match value.to_lowercase().as_str() {
        "true" | "yes" => Ok(true),
        "false" | "no" => Ok(false),
        _ => Err(invalid(&value, "`true` or `false`")),
    };
    match key {
        Key::Acceptance => slice.acceptance = acceptance_criteria(field),
        _ if value.is_empty() => {}
        Key::Touchpoints => {
            slice.touchpoints = field.values().flat_map(paths).map(String::from).collect()
        }
        Key::DependsOn => {
            for list in field.values() {
                let numbers = inline::slice_numbers(list)
                    .map_err(|item| invalid(item, "slice numbers, such as `[1, 2]`"))?;
                slice.depends_on.extend(numbers);
            }
            slice.depends_on.sort_unstable();
            slice.depends_on.dedup();
        }
        Key::Repo if value.contains(',') => {
            return Err(invalid(
                &value,
                "one repo, and a slice for each of the others",
            ));
        }
        Key::Repo => slice.repo = find_repo(field.line, &value, repos)?,
        Key::EstLoc => match parse_estimate(&value) {
            Some(lines) => slice.est_loc = Some(lines),
            None => return Err(invalid(&value, "a number of lines")),
        },
        Key::ParallelGroup => slice.parallel_group = Some(value),
        Key::ShipsAsStack => slice.ships_as_stack = flag()?,
        Key::ChangesTests => slice.changes_tests = flag()?,
        Key::Agent if value.contains(char::is_whitespace) => {
            return Err(invalid(&value, "the name of one agent"));
        }
        Key::Agent => slice.agent = Some(value),
    }
    Ok(())
}

/// Returns the criteria. They are prose, so commas divide them only inside brackets and `#` is
/// text.
fn acceptance_criteria(field: &Field) -> Vec<String> {
    let value = field.value.trim();
    let list = inline::strip_comment(value);
    let on_own_line = if inline::bracketed(list).is_some() {
        inline::list_items(list)
    } else {
        vec![value]
    };
    let below = field.items.iter().map(|item| item.trim());
    on_own_line
        .into_iter()
        .map(inline::strip_quotes)
        .chain(below)
        .filter(|item| !item.is_empty() && !inline::means_none(item))
        .map(String::from)
        .collect()
}

/// Returns the paths in one value of `touchpoints`.
fn paths(value: &str) -> Vec<&str> {
    let mut paths = Vec::new();
    for item in inline::list_items(inline::strip_markup(value)) {
        let without_remark = inline::strip_remark(item);
        if without_remark.contains('`') {
            // Back quotes single out the paths from the words around them: Create `a.rs` and
            // `b.rs`.
            paths.extend(back_quoted(without_remark));
        } else if item.contains(": `") {
            paths.extend(back_quoted(item));
        } else if let Some((verb, path)) = item.split_once(": ")
            && verb.chars().all(char::is_alphabetic)
            && path.contains(['/', '.'])
        {
            paths.push(inline::strip_markup(inline::strip_remark(path)));
        } else {
            paths.push(inline::strip_markup(without_remark));
        }
    }
    paths.retain(|path| !path.is_empty());
    paths
}

fn back_quoted(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

/// Reads `120`, `~1,200 lines`, or the upper end of `80-120`.
fn parse_estimate(value: &str) -> Option<u32> {
    let value = value.to_lowercase().replace([',', '_', '~', '≈'], "");
    let range = value.trim_end_matches("lines").trim_end_matches("loc");
    let mut last_bound = 0;
    for bound in range.split(['-', '–']) {
        last_bound = bound.trim().parse().ok()?;
    }
    Some(last_bound)
}
