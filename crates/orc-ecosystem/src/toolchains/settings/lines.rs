//! Reads and filters the formats that have one setting in each line.

use super::filter::{Entry, Filter};
use crate::toolchains::credentials::without_url_credentials;
use crate::toolchains::toolchain::Format;

struct Line<'a> {
    text: &'a str,
    indent: usize,
    key: &'a str,
    value: &'a str,
}

/// Joins each line that ends with a backslash to the next.
fn join_continued(text: &str) -> String {
    text.trim_start_matches('\u{feff}')
        .replace("\\\r\n", "")
        .replace("\\\n", "")
}

/// Returns the lines that are neither empty nor comments.
fn parse(format: Format, text: &str) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    for text in text.lines() {
        let text = text.split(" #").next().unwrap_or(text);
        let content = text.trim();
        if content.is_empty() || content.starts_with(['#', ';', '!']) {
            continue;
        }
        let (key, value) = split(format, content);
        lines.push(Line {
            text,
            indent: text.len() - text.trim_start().len(),
            key: key.trim().trim_matches(['"', '\'']),
            value: value.trim(),
        });
    }
    lines
}

/// Splits a line into its key and its value. A line that only continues a list has no key.
fn split(format: Format, line: &str) -> (&str, &str) {
    if format == Format::Requirements {
        return ("requirement", line);
    }
    if format == Format::Yaml {
        let (key, value) = line.split_once([' ', '\t']).unwrap_or((line, ""));
        return (key.trim_end_matches(':'), value);
    }
    let is_url = line
        .split_once("://")
        .is_some_and(|(scheme, _)| !scheme.contains(['=', ' ', ':']));
    if is_url {
        return ("", line);
    }
    let separator = [line.find('='), line.find(": ")]
        .into_iter()
        .flatten()
        .min();
    match separator.or_else(|| line.find([':', ' '])) {
        Some(at) => (&line[..at], &line[at + 1..]),
        None => ("", line),
    }
}

pub(super) fn entries(format: Format, text: &str) -> Vec<Entry> {
    let text = join_continued(text);
    let mut entries = Vec::new();
    let mut last_key = "";
    for line in parse(format, &text) {
        if !line.key.is_empty() && line.key != "-" {
            last_key = line.key;
        }
        entries.push(Entry {
            key: last_key.into(),
            value: line.value.into(),
        });
    }
    entries
}

pub(super) fn copy(format: Format, text: &str, filter: &Filter) -> String {
    let text = join_continued(text);
    let lines = parse(format, &text);
    let mut copy = String::new();
    copy_block(format, &lines, filter, &mut copy);
    copy
}

/// Appends what `filter` keeps of `lines`, each of which owns the more indented ones after it.
fn copy_block(format: Format, mut lines: &[Line], filter: &Filter, copy: &mut String) {
    while let Some((line, rest)) = lines.split_first() {
        let can_own = format != Format::Properties && !line.text.trim_start().starts_with('[');
        let owned = rest
            .iter()
            .take_while(|next| can_own && next.indent > line.indent)
            .count();
        let (children, rest) = rest.split_at(owned);
        lines = rest;
        // What is neither a setting nor a section may be anything, such as a pasted token.
        let is_stray = line.key.is_empty() && line.indent == 0 && !line.text.starts_with('[');
        if is_stray {
            continue;
        }
        if format == Format::Properties && filter.hides(line.key) {
            copy.push_str(&format!("{}=\n", line.key));
            continue;
        }
        let mut kept_children = String::new();
        copy_block(format, children, filter, &mut kept_children);
        let became_empty = line.value.is_empty() && owned > 0 && kept_children.is_empty();
        if filter.drops(line.key)
            || became_empty
            || hides_inline_key(line, filter)
            || filter.value(line.value).is_none()
        {
            continue;
        }
        if filter.audience.gets_credentials {
            copy.push_str(line.text);
        } else {
            copy.push_str(&without_url_credentials(line.text));
        }
        copy.push('\n');
        copy.push_str(&kept_children);
    }
}

/// Tells whether the line has a credential in a table or a list item, as in `a: {token: x}`.
fn hides_inline_key(line: &Line, filter: &Filter) -> bool {
    let mut keys = line
        .value
        .split([' ', '{', ','])
        .filter_map(|word| word.strip_suffix(':'));
    keys.any(|key| filter.hides(key))
}
