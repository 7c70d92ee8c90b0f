//! Giving one slice's fields their meaning.

use super::fields::{Field, Key};
use super::outline::Section;
use super::{Problem, Slice, fields, find_repo, inline, lines};
use crate::names::RepoName;
use crate::suggest;

/// The lines of the fields that are checked against other slices.
pub(super) struct Places {
    pub depends_on: usize,
    pub touchpoints: usize,
}

/// Reads as much as it can, so that a bad field does not hide the problems between slices.
pub(super) fn read(
    section: &Section,
    repos: &[RepoName],
    problems: &mut Vec<Problem>,
) -> (Slice, Places) {
    let (fields, description) = fields::split(&section.body, problems);
    let mut slice = Slice {
        number: section.number,
        line: section.line,
        title: section.title.to_owned(),
        repo: if let [only] = repos {
            only.clone()
        } else {
            RepoName::new("")
        },
        description: lines::join(&description),
        acceptance: Vec::new(),
        touchpoints: Vec::new(),
        depends_on: Vec::new(),
        est_loc: None,
        parallel_group: None,
        ships_as_stack: false,
        agent: None,
    };
    for field in &fields {
        problems.extend(
            set(&mut slice, field, repos)
                .err()
                .map(|message| Problem::new(field.line, message)),
        );
    }
    let given = |key| {
        fields
            .iter()
            .find(|field| field.key == key && field.values().next().is_some())
    };
    if repos.len() != 1 && given(Key::Repo).is_none() {
        let message = format!(
            "slice {} names no repo; add `- repo:` with one of {}",
            slice.number,
            suggest::quoted(repos)
        );
        problems.push(Problem::new(slice.line, message));
    }
    let line = |key| given(key).map_or(section.line, |field| field.line);
    (
        slice,
        Places {
            depends_on: line(Key::DependsOn),
            touchpoints: line(Key::Touchpoints),
        },
    )
}

fn set(slice: &mut Slice, field: &Field, repos: &[RepoName]) -> Result<(), String> {
    let key = field.key;
    let bad =
        |value: &str, expected: &str| format!("`{key}` cannot be `{value:.80}`; write {expected}");
    let joined = field
        .values()
        .map(|value| inline::plain(inline::unremark(value)))
        .collect::<Vec<_>>()
        .join(", ");
    let value = joined.as_str();
    match key {
        Key::Acceptance => slice.acceptance = acceptance(field),
        _ if value.is_empty() => {}
        Key::Touchpoints => {
            slice.touchpoints = field.values().flat_map(paths).map(String::from).collect()
        }
        Key::DependsOn => {
            for value in field.values() {
                slice.depends_on.extend(
                    numbers(value).map_err(|item| bad(item, "slice numbers, such as `[1, 2]`"))?,
                );
            }
            slice.depends_on.sort_unstable();
            slice.depends_on.dedup();
        }
        Key::Repo if value.contains(',') => {
            return Err(bad(value, "one repo, and a slice for each of the others"));
        }
        Key::Repo => slice.repo = find_repo(value, repos)?,
        Key::EstLoc => {
            slice.est_loc = Some(estimate(value).ok_or_else(|| bad(value, "a number of lines"))?)
        }
        Key::ParallelGroup => slice.parallel_group = Some(joined),
        Key::ShipsAsStack => {
            slice.ships_as_stack = match value.to_lowercase().as_str() {
                "true" | "yes" => true,
                "false" | "no" => false,
                _ => return Err(bad(value, "`true` or `false`")),
            }
        }
        Key::Agent if value.contains(char::is_whitespace) => {
            return Err(bad(value, "the name of one agent"));
        }
        Key::Agent => slice.agent = Some(joined),
    }
    Ok(())
}

/// Criteria are prose, so commas divide them only inside brackets and `#` is text.
fn acceptance(field: &Field) -> Vec<String> {
    let value = field.value.trim();
    let list = inline::uncomment(value);
    let inline = if inline::bracketed(list).is_some() {
        inline::items(list)
    } else {
        vec![value]
    };
    let all = inline
        .into_iter()
        .map(inline::unquote)
        .chain(field.items.iter().map(|item| item.trim()));
    all.filter(|item| !item.is_empty() && !inline::is_none(item))
        .map(String::from)
        .collect()
}

fn paths(value: &str) -> Vec<&str> {
    let mut paths = Vec::new();
    for item in inline::items(inline::plain(value)) {
        // Back quotes single out the paths from the words around them: Create `a.rs` and `b.rs`.
        match inline::unremark(item) {
            path if path.contains('`') => paths.extend(path.split('`').skip(1).step_by(2)),
            _ if item.contains(": `") => paths.extend(item.split('`').skip(1).step_by(2)),
            path => match item.split_once(": ") {
                Some((verb, path))
                    if verb.chars().all(char::is_alphabetic) && path.contains(['/', '.']) =>
                {
                    paths.push(inline::plain(inline::unremark(path)));
                }
                _ => paths.push(inline::plain(path)),
            },
        }
    }
    paths.retain(|path| !path.is_empty());
    paths
}

/// The slice numbers in `1, #2 and Slice 3`, or else the item that is none.
pub(super) fn numbers(value: &str) -> Result<Vec<u32>, &str> {
    let mut numbers = Vec::new();
    for item in inline::items(inline::plain(value)) {
        // What follows a closed remark may be another number: `1 (token) and 2`.
        let parts = item
            .split_inclusive(')')
            .map(|part| inline::unremark(part.trim()));
        for word in parts.flat_map(str::split_whitespace) {
            let word = word
                .trim_matches(['*', '`', '"', '\'', '#', '.'])
                .to_lowercase();
            let word = ["slices", "slice", "tasks", "task"]
                .iter()
                .find_map(|noun| word.strip_prefix(noun))
                .unwrap_or(&word);
            if !matches!(word, "" | "and" | "&" | "+") {
                numbers.push(word.parse().map_err(|_| item)?);
            }
        }
    }
    Ok(numbers)
}

/// `120`, `~1,200 lines`, or the upper end of `80-120`.
fn estimate(value: &str) -> Option<u32> {
    let value = value.to_lowercase().replace([',', '_', '~', '≈'], "");
    let value = value.trim_end_matches("lines").trim_end_matches("loc");
    value
        .split(['-', '–'])
        .try_fold(0, |_, bound| bound.trim().parse().ok())
}
