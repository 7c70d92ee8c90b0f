//! Reads the order in which a plan's repos land.

use super::inline;
use super::lines::{Kind, Line};
use super::problem::{Problem, find_repo};
use crate::names::RepoName;

const ARROWS: [&str; 8] = ["-->", "->", "=>", "→", "⟶", "⇒", ">", " then "];

/// Returns the value, which may be empty, of a line that states the merge order.
pub(super) fn stated_in(line: &Line) -> Option<String> {
    let (key, value) = match line.kind {
        Kind::Heading(_) if inline::key_value(line.text).is_none() => {
            (inline::normalize_key(line.text), String::new())
        }
        Kind::Heading(_) | Kind::Text | Kind::Bullet => inline::key_value(line.text)?,
        _ => return None,
    };
    if key != "merge_order" {
        return None;
    }
    Some(inline::strip_comment(&value).to_owned())
}

/// Returns the plan's merge order. It may be stated more than once, but always alike.
pub(super) fn read(
    lines: &[Line],
    repos: &[RepoName],
    problems: &mut Vec<Problem>,
) -> Option<Vec<RepoName>> {
    let mut found: Option<(usize, Vec<RepoName>)> = None;
    for line in lines {
        let Some(value) = stated_in(line) else {
            continue;
        };
        let values = if value.is_empty() {
            values_below(line, &lines[line.number..])
        } else {
            vec![(line.number, value.as_str())]
        };
        let order = resolve_repos(&values, repos, problems);
        if order.is_empty() {
            continue;
        }
        match &found {
            Some((earlier_line, earlier)) if *earlier != order => {
                let message = format!("line {earlier_line} gives another merge order; keep one");
                problems.push(Problem::new(line.number, message));
            }
            _ => found = Some((line.number, order)),
        }
    }
    found.map(|(_, order)| order)
}

/// Returns the repos that `values` name. Each value comes with the number of its line.
fn resolve_repos(
    values: &[(usize, &str)],
    repos: &[RepoName],
    problems: &mut Vec<Problem>,
) -> Vec<RepoName> {
    let mut order = Vec::new();
    for &(line, value) in values {
        for name in repo_names(value) {
            match find_repo(line, &name, repos) {
                Ok(repo) if order.contains(&repo) => {
                    let message = format!("`{repo}` is in the merge order twice; name it once");
                    problems.push(Problem::new(line, message));
                }
                Ok(repo) => order.push(repo),
                Err(_) if name.contains(' ') => {
                    let message =
                        format!("`{name:.80}` is not a merge order; write `Merge order: a → b`");
                    problems.push(Problem::new(line, message));
                }
                Err(problem) => problems.push(problem),
            }
        }
    }
    order
}

/// Returns the list, or else the one line, under a `Merge order` that has no value of its own.
fn values_below<'a>(owner: &Line, below: &[Line<'a>]) -> Vec<(usize, &'a str)> {
    let mut lines = below
        .iter()
        .filter(|line| line.has_content() && !line.text.starts_with("```"))
        .take_while(|line| stated_in(line).is_none());
    let Some(first) = lines.next() else {
        return Vec::new();
    };
    let mut values = vec![(first.number, first.text)];
    if matches!(first.kind, Kind::Text | Kind::Verbatim) {
        return values;
    }
    let is_sibling = owner.kind == Kind::Bullet && first.indent <= owner.indent;
    if first.kind != Kind::Bullet || is_sibling {
        return Vec::new();
    }
    for line in lines {
        if line.indent > first.indent {
            continue;
        }
        if line.kind != Kind::Bullet || line.indent < first.indent {
            break;
        }
        values.push((line.number, line.text));
    }
    values
}

/// Splits a value such as `api → ui` into names.
fn repo_names(value: &str) -> Vec<String> {
    let value = inline::strip_markup(inline::strip_comment(value).trim_end_matches('.'));
    if inline::means_none(inline::strip_remark(value)) {
        return Vec::new();
    }
    let mut list = value.to_owned();
    for arrow in ARROWS {
        list = list.replace(arrow, ",");
    }
    let mut names = Vec::new();
    for item in inline::list_items(&list) {
        let name = inline::strip_remark(item);
        names.push(inline::strip_markup(name).to_owned());
        // A remark after a dash runs to the end of the line, including any commas.
        if name.len() < item.len() && !item.ends_with(')') {
            break;
        }
    }
    names
}
