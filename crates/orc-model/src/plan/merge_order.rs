//! The order in which a plan's repos land.

use super::lines::{Kind, Line};
use super::{Problem, find_repo, inline};
use crate::names::RepoName;

const ARROWS: [&str; 8] = ["-->", "->", "=>", "→", "⟶", "⇒", ">", " then "];

/// The value, perhaps empty, of a line that states the merge order.
pub(super) fn stated(line: &Line) -> Option<String> {
    let (key, value) = match line.kind {
        Kind::Heading(_) if !line.text.contains(':') => (inline::key(line.text), String::new()),
        Kind::Heading(_) | Kind::Text | Kind::Bullet => inline::key_value(line.text)?,
        _ => return None,
    };
    (key == "merge_order").then(|| inline::uncomment(&value).to_owned())
}

pub(super) fn read(
    lines: &[Line],
    repos: &[RepoName],
    problems: &mut Vec<Problem>,
) -> Option<Vec<RepoName>> {
    let mut found: Option<(usize, Vec<RepoName>)> = None;
    for line in lines {
        let Some(value) = stated(line) else { continue };
        let values = if value.is_empty() {
            below(line, &lines[line.number..])
        } else {
            vec![(line.number, &*value)]
        };
        let mut order = Vec::new();
        for (number, name) in values
            .into_iter()
            .flat_map(|(number, value)| names(value).into_iter().map(move |name| (number, name)))
        {
            let message = match find_repo(&name, repos) {
                Ok(repo) if order.contains(&repo) => {
                    format!("`{repo}` is in the merge order twice; name it once")
                }
                Ok(repo) => {
                    order.push(repo);
                    continue;
                }
                Err(_) if name.contains(' ') => {
                    format!("`{name:.80}` is no merge order; write `Merge order: a → b`")
                }
                Err(message) => message,
            };
            problems.push(Problem::new(number, message));
        }
        match &found {
            _ if order.is_empty() => {}
            Some((first, earlier)) if *earlier != order => {
                problems.push(Problem::new(
                    line.number,
                    format!("line {first} gives another merge order; keep one"),
                ));
            }
            _ => found = Some((line.number, order)),
        }
    }
    found.map(|(_, order)| order)
}

/// The list, or else the one line, under a `Merge order` that has no value of its own.
fn below<'a>(owner: &Line, lines: &[Line<'a>]) -> Vec<(usize, &'a str)> {
    let is_filler = |line: &&Line| {
        matches!(line.kind, Kind::Blank | Kind::Rule) || line.text.starts_with("```")
    };
    let mut lines = lines
        .iter()
        .filter(|line| !is_filler(line))
        .take_while(|line| stated(line).is_none())
        .peekable();
    match lines.peek().copied() {
        Some(first)
            if first.kind == Kind::Bullet
                && (owner.kind != Kind::Bullet || first.indent > owner.indent) =>
        {
            lines
                .take_while(|line| {
                    line.indent > first.indent
                        || line.kind == Kind::Bullet && line.indent == first.indent
                })
                .filter(|line| line.indent == first.indent)
                .map(|line| (line.number, line.text))
                .collect()
        }
        Some(first) if matches!(first.kind, Kind::Text | Kind::Verbatim) => {
            vec![(first.number, first.text)]
        }
        _ => Vec::new(),
    }
}

fn names(value: &str) -> Vec<String> {
    let value = inline::plain(inline::uncomment(value).trim_end_matches('.'));
    if inline::is_none(inline::unremark(value)) {
        return Vec::new();
    }
    let value = ARROWS
        .iter()
        .fold(value.to_owned(), |value, arrow| value.replace(arrow, ","));
    let mut names = Vec::new();
    for item in inline::items(&value) {
        let name = inline::unremark(item);
        names.push(inline::plain(name).to_owned());
        // A remark after a dash runs to the end of the line, commas and all.
        if name.len() < item.len() && !item.ends_with(')') {
            break;
        }
    }
    names
}
