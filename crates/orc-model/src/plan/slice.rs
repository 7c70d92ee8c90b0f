//! Turns the fields of one section into a [`Slice`].

use std::collections::HashSet;

use super::dependencies::{self, Dependency, Side};
use super::fields::{self, Field, Key};
use super::lines::Kind;
use super::outline::Section;
use super::problem::{Problem, find_repo};
use super::types::Slice;
use super::{done, inline, lines, references};
use crate::names::RepoName;
use crate::suggest;

/// A list item's text can be a paragraph. Above this many characters, its title is cut short.
const LONGEST_ITEM_TITLE: usize = 120;

/// A slice before it is checked against the others.
pub(super) struct Draft {
    pub slice: Slice,
    pub is_done: bool,
    /// Whether it is marked `[P]`.
    pub is_parallel: bool,
    pub dependencies: Vec<Dependency>,
    /// The numbers of the lines that belong to no field.
    pub description_lines: HashSet<usize>,
    /// The lines to name in a problem with its dependencies or its touchpoints.
    pub dependency_line: usize,
    pub touchpoints_line: usize,
}

/// Reads the section at `index`. It reads as much as it can, so that a bad field does not hide the
/// problems between slices.
pub(super) fn read(
    section: &Section,
    index: usize,
    number: u32,
    repos: &[RepoName],
    problems: &mut Vec<Problem>,
) -> Draft {
    let mut fields = Vec::new();
    let mut description = Vec::new();
    for body in &section.bodies {
        let (own_fields, own_description) = fields::split(body, problems);
        fields.extend(own_fields);
        description.extend(own_description);
    }
    let line = section.line.number;
    let (title, is_parallel) = strip_parallel_mark(section.opening.title);
    let mut slice = Slice {
        number,
        label: match &section.opening.label {
            Some(label) if label.whole_number().is_none() => Some(label.to_string()),
            _ => None,
        },
        line,
        title,
        repo: match repos {
            [only] => only.clone(),
            _ => RepoName::new(""),
        },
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
    if section.line.kind == Kind::Bullet {
        shorten_title(&mut slice);
    }
    for field in &fields {
        if let Err(problem) = apply_field(&mut slice, field, repos) {
            problems.push(problem);
        }
    }
    check_parts_agree(&fields, problems);
    let is_done = done::is_done(section, &description);
    if repos.len() != 1 && !is_done && line_of(Key::Repo, &fields).is_none() {
        let message = format!(
            "slice {} names no repo; add `- repo:` with one of {}",
            slice.name(),
            suggest::quoted(repos)
        );
        problems.push(Problem::new(line, message));
    }

    let mut stated = dependencies_in_fields(&fields, index, problems);
    stated.extend(dependencies::in_title(section.line, &description, index));
    stated.extend(dependencies::in_prose(&description, Some(index), problems));
    Draft {
        slice,
        is_done,
        is_parallel,
        dependencies: stated,
        description_lines: description.iter().map(|line| line.number).collect(),
        dependency_line: line,
        touchpoints_line: line_of(Key::Touchpoints, &fields).unwrap_or(line),
    }
}

/// Returns the title without a `[P]`, and whether it had one.
fn strip_parallel_mark(title: &str) -> (String, bool) {
    let is_mark = |word: &&str| word.trim_matches(inline::MARKS).eq_ignore_ascii_case("[P]");
    let (marks, words): (Vec<&str>, Vec<&str>) = title.split(' ').partition(is_mark);
    (words.join(" ").trim().to_owned(), !marks.is_empty())
}

/// Cuts a long title at a space, and moves its whole text to the description.
fn shorten_title(slice: &mut Slice) {
    let Some((limit, _)) = slice.title.char_indices().nth(LONGEST_ITEM_TITLE) else {
        return;
    };
    let end = slice.title[..limit].rfind(' ').unwrap_or(limit);
    let description = format!("{}\n\n{}", slice.title, slice.description);
    slice.description = description.trim_end().to_owned();
    slice.title = format!("{}…", &slice.title[..end]);
}

/// Reports a part, such as `1b`, that names another repo or agent than an earlier one. All parts
/// become one task.
fn check_parts_agree(fields: &[Field], problems: &mut Vec<Problem>) {
    for key in [Key::Repo, Key::Agent] {
        let mut given = fields.iter().filter(|field| field.key == key);
        let Some(first) = given.next() else {
            continue;
        };
        for field in given {
            if !single_value(field).eq_ignore_ascii_case(&single_value(first)) {
                let message = format!(
                    "this part has another `{key}` than line {}, but the parts of a slice become \
                     one task; make it a slice of its own",
                    first.line
                );
                problems.push(Problem::new(field.line, message));
            }
        }
    }
}

fn dependencies_in_fields(
    fields: &[Field],
    index: usize,
    problems: &mut Vec<Problem>,
) -> Vec<Dependency> {
    let mut stated = Vec::new();
    for field in fields.iter().filter(|field| field.key == Key::DependsOn) {
        for value in field.values() {
            if inline::begins_with_none(value) {
                continue;
            }
            match references::in_value(value) {
                Some(references) => stated.push(Dependency {
                    line: field.line,
                    dependent: Side::Own(index),
                    prerequisite: Side::Named(references),
                    is_about_steps: false,
                }),
                None => problems.push(dependencies::unclear(field.line, value)),
            }
        }
    }
    stated
}

/// Returns the line of the field `key`, if the slice gives it a value.
fn line_of(key: Key, fields: &[Field]) -> Option<usize> {
    let field = fields
        .iter()
        .find(|field| field.key == key && field.values().next().is_some())?;
    Some(field.line)
}

/// Returns a field's values without remarks or markup, with commas between them.
fn single_value(field: &Field) -> String {
    let values: Vec<&str> = field
        .values()
        .map(|value| inline::strip_markup(inline::strip_remark(value)))
        .collect();
    values.join(", ")
}

/// Stores the value of `field` in `slice`, or returns what is wrong with it.
fn apply_field(slice: &mut Slice, field: &Field, repos: &[RepoName]) -> Result<(), Problem> {
    let key = field.key;
    let invalid = |value: &str, expected: &str| {
        let message = format!("`{key}` cannot be `{value:.80}`; write {expected}");
        Problem::new(field.line, message)
    };
    let value = single_value(field);
    let flag = || match value.to_lowercase().as_str() {
        "true" | "yes" => Ok(true),
        "false" | "no" => Ok(false),
        _ => Err(invalid(&value, "`true` or `false`")),
    };
    match key {
        Key::Acceptance => slice.acceptance.extend(acceptance_criteria(field)),
        // Dependencies are resolved once all slices are known.
        Key::DependsOn => {}
        _ if value.is_empty() => {}
        Key::Touchpoints => {
            let named = field.values().flat_map(paths);
            slice.touchpoints.extend(named.map(String::from));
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
