//! Reads the lists of requirements in `pyproject.toml` and the files of setuptools, pip and nox.

use serde_json::Value;

use super::ini::ini_section;
use super::requirements::{DEVELOPMENT_WORDS, Kind, Requirements, TEST_WORDS};
use crate::propose::commands::is_one_of;
use crate::propose::{ProjectFolder, keys, strings};

pub(super) fn lists_in_pyproject(pyproject: &Value) -> Vec<Requirements> {
    let tool = &pyproject["tool"];
    let mut lists = Vec::new();
    for (kind, table) in [
        (Kind::Extra, &pyproject["project"]["optional-dependencies"]),
        (Kind::Extra, &tool["poetry"]["extras"]),
        (Kind::Extra, &tool["flit"]["metadata"]["requires-extra"]),
        (Kind::Inline, &tool["pdm"]["dev-dependencies"]),
    ] {
        for name in keys(table) {
            lists.push(Requirements::new(kind, &name, strings(&table[&name])));
        }
    }
    let groups = &pyproject["dependency-groups"];
    for name in keys(groups) {
        let mut lines = strings(&groups[&name]);
        for entry in groups[&name].as_array().into_iter().flatten() {
            lines.extend(strings(
                &groups[entry["include-group"].as_str().unwrap_or_default()],
            ));
        }
        lists.push(Requirements::new(Kind::Group, &name, lines));
    }
    for name in keys(&tool["poetry"]["group"]) {
        let lines = poetry_requirements(&tool["poetry"]["group"][&name]["dependencies"]);
        lists.push(Requirements::new(Kind::Inline, &name, lines));
    }
    for lines in [
        poetry_requirements(&tool["poetry"]["dev-dependencies"]),
        strings(&tool["uv"]["dev-dependencies"]),
    ] {
        lists.push(Requirements::new(Kind::Inline, "dev", lines));
    }
    for name in keys(&tool["hatch"]["envs"]) {
        let environment = &tool["hatch"]["envs"][&name];
        let lines = [
            strings(&environment["dependencies"]),
            strings(&environment["extra-dependencies"]),
        ]
        .concat();
        lists.push(Requirements::new(
            Kind::Inline,
            if name == "default" { "dev" } else { &name },
            lines,
        ));
    }
    lists
}

/// Returns a table of Poetry's dependencies as requirements that pip reads.
pub(super) fn poetry_requirements(table: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, entry) in table.as_object().into_iter().flatten() {
        if let Some(path) = entry["path"].as_str() {
            lines.push(format!("-e {path}"));
        } else if name != "python" && entry["optional"] != true && entry["python"].is_null() {
            let version = entry
                .as_str()
                .or(entry["version"].as_str())
                .unwrap_or_default();
            let extras = strings(&entry["extras"]).join(",");
            let extras = if extras.is_empty() {
                extras
            } else {
                format!("[{extras}]")
            };
            lines.push(format!("{name}{extras}{}", pip_version(version)));
        }
    }
    lines
}

/// Translates one of Poetry's version constraints. It drops one that pip has no form for.
fn pip_version(constraint: &str) -> String {
    if constraint.contains('|') || constraint == "*" {
        return String::new();
    }
    if let Some(version) = constraint.strip_prefix('^') {
        return match version
            .split('.')
            .next()
            .and_then(|major| major.parse::<u32>().ok())
        {
            Some(major) => format!(">={version},<{}", major.saturating_add(1)),
            None => String::new(),
        };
    }
    match constraint.chars().next() {
        Some('0'..='9') => format!("=={constraint}"),
        Some('~') if !constraint.starts_with("~=") => format!(">={}", &constraint[1..]),
        _ => constraint.to_owned(),
    }
}

/// Returns the extras and the test requirements in `setup.cfg` and `setup.py`.
pub(super) fn lists_of_setuptools(folder: &ProjectFolder) -> Vec<Requirements> {
    let mut lists = Vec::new();
    for (name, lines) in ini_section(&folder.text("setup.cfg"), "options.extras_require") {
        lists.push(Requirements::new(Kind::Extra, &name, lines));
    }
    let script = folder.text("setup.py");
    if let Some((_, extras)) = script.split_once("extras_require") {
        let extras = extras.split('}').next().unwrap_or_default();
        for name in TEST_WORDS.split(' ').chain(DEVELOPMENT_WORDS.split(' ')) {
            let keys = [
                format!("\"{name}\":"),
                format!("'{name}':"),
                format!(" {name}="),
            ];
            if let Some((_, rest)) = keys.iter().find_map(|key| extras.split_once(key.as_str())) {
                lists.push(Requirements::new(Kind::Extra, name, leading_list(rest)));
            }
        }
    }
    let declared = script.split("tests_require").skip(1).flat_map(leading_list);
    lists.push(Requirements::new(Kind::Inline, "test", declared.collect()));
    lists
}

/// Returns the strings in the list with which some Python `code` starts, after any `=`.
fn leading_list(code: &str) -> Vec<String> {
    let list = code.trim_start_matches([' ', '=']).strip_prefix('[');
    string_literals(list.unwrap_or_default(), ']')
}

/// Returns the string literals in Python `code`, up to the bracket `end`.
fn string_literals(code: &str, end: char) -> Vec<String> {
    let mut literals = Vec::new();
    let mut letters = code.chars();
    while let Some(letter) = letters.next() {
        if letter == end {
            break;
        } else if letter == '#' {
            letters.find(|next| *next == '\n');
        } else if letter == '"' || letter == '\'' {
            literals.push(
                letters
                    .by_ref()
                    .take_while(|next| *next != letter)
                    .collect(),
            );
        }
    }
    literals
}

pub(super) fn requirements_files(folder: &ProjectFolder) -> Vec<Requirements> {
    let mut lists = Vec::new();
    for path in folder.files() {
        let (parent, _) = path.rsplit_once('/').unwrap_or_default();
        let is_in_usual_place = parent.is_empty() || is_one_of(parent, "requirements tests test");
        if is_in_usual_place && path.contains("requirements") && path.ends_with(".txt") {
            let text = folder.text(path);
            let lines = text
                .lines()
                .map(str::trim)
                .filter(|line| !line.starts_with('#'));
            lists.push(Requirements::new(
                Kind::File,
                path,
                lines.map(String::from).collect(),
            ));
        }
    }
    lists
}

/// Returns what the test session of `noxfile.py` installs, as far as it is written out.
pub(super) fn nox_requirements(folder: &ProjectFolder) -> Vec<String> {
    let script = folder.text("noxfile.py");
    let mut functions = script.split("\ndef ");
    let session = functions.find(|code| code.starts_with("test") || code.starts_with("unit"));
    let mut lines = Vec::new();
    for call in session.unwrap_or_default().split(".install(").skip(1) {
        if !call.trim_start().starts_with(['"', '\'']) {
            continue;
        }
        let mut arguments = string_literals(call, ')').into_iter();
        while let Some(argument) = arguments.next() {
            if argument == "-r" || argument == "-c" {
                lines.extend(arguments.next().map(|path| format!("{argument} {path}")));
            } else if !argument.starts_with(['-', '.']) && !argument.contains('{') {
                lines.push(argument);
            }
        }
    }
    lines
}
