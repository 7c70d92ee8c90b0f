//! The test settings in `package.json`.

use std::collections::BTreeSet;

use serde_json::Value;

use super::document::{self, Format, set_strings, strings};
use super::members;
use super::mix::Mix;
use crate::suite::commands::Reached;
use crate::suite::tree::Sides;
use crate::suite::{names, paths};

const RUNNER_KEYS: &[&str] = &[
    "jest", "mocha", "ava", "tap", "vitest", "jasmine", "c8", "nyc", "config",
];

const DEPENDENCY_KEYS: &[&str] = &[
    "dependencies",
    "devDependencies",
    "optionalDependencies",
    "overrides",
    "resolutions",
];

/// The scripts that run when dependencies are installed.
const INSTALL_HOOKS: &[&str] = &["preinstall", "install", "postinstall", "prepare"];

pub fn mix(sides: Sides, path: &str, reached: &Reached) -> Mix {
    let folder = paths::folder(path);

    if path.contains("node_modules/") || (!sides.code.has(path) && !sides.code.has_folder(folder)) {
        return Mix::Code;
    }
    if !sides.suite.has(path)
        && !folder.is_empty()
        && !sides.suite.below(folder).any(names::is_test_file)
    {
        return without_tests(sides, path);
    }
    document::mix(sides, path, Format::Json, |suite, code| {
        for key in RUNNER_KEYS {
            document::copy(suite, code, &[key]);
        }
        restore_scripts(reached.package_scripts.get(path), suite, code);
        restore_runners(suite, code);
        restore_workspaces(sides, path, suite, code);
    })
}

/// Lets the `test` script of a new package pass, because the mixed tree lacks its tests.
fn without_tests(sides: Sides, path: &str) -> Mix {
    let mix = document::mix(sides, path, Format::Json, |_, code| {
        if code["scripts"]["test"].is_string() {
            code["scripts"]["test"] = "exit 0".into();
        }
    });
    match mix {
        Mix::Both(text) => Mix::Support(text),
        _ => Mix::Code,
    }
}

fn restore_scripts(reached: Option<&BTreeSet<String>>, suite: &Value, code: &mut Value) {
    // A tool that orc cannot follow most likely runs `test`.
    let always = ["pretest", "test", "posttest"]
        .iter()
        .chain(INSTALL_HOOKS)
        .copied();
    for name in always.chain(reached.into_iter().flatten().map(String::as_str)) {
        let commands =
            [suite, &*code].map(|package| package["scripts"][name].as_str().unwrap_or_default());
        let touches_tests = commands
            .iter()
            .any(|command| names::mentions_tests(command));
        let is_dropped =
            commands[1].is_empty() && reached.is_some_and(|reached| reached.contains(name));
        let only_builds = INSTALL_HOOKS.contains(&name) || names::is_for_building(name);
        if touches_tests || is_dropped || !only_builds {
            document::copy(suite, code, &["scripts", name]);
        }
    }
}

/// Undoes the replacement of a runner by a folder, a fork or another package. A new version is none.
fn restore_runners(suite: &Value, code: &mut Value) {
    for list in DEPENDENCY_KEYS {
        for keys in document::matching(code, &[list, "*"]) {
            let source = code[list][&keys[1]].as_str().unwrap_or_default();
            let is_replaced = source.contains([':', '/']) && !source.starts_with("catalog:");
            if is_replaced && names::is_runner_file(&format!("node_modules/{}", keys[1])) {
                document::copy(suite, code, &keys);
            }
        }
    }
    for keys in document::matching(code, &["bin", "*"]) {
        if names::is_runner(&keys[1]) || keys[1] == "node" {
            document::copy(suite, code, &keys);
        }
    }
}

fn restore_workspaces(sides: Sides, path: &str, suite: &Value, code: &mut Value) {
    let keys_in = |package: &Value| {
        if package["workspaces"].is_object() {
            &["workspaces", "packages"][..]
        } else {
            &["workspaces"]
        }
    };
    let old = strings(suite, keys_in(suite));
    let keys = keys_in(code);
    let mut list = members::with_dropped(sides, path, &old, &strings(code, keys));
    list.retain(|member| !member.starts_with('!') || old.contains(member));
    set_strings(code, keys, list);
}

/// The file belongs to the suite if it no longer lists a package that still exists.
pub fn mix_pnpm_workspace(sides: Sides, path: &str) -> Mix {
    let listed = |text: &str| -> BTreeSet<String> {
        let items = text
            .lines()
            .filter_map(|line| line.trim().strip_prefix("- "));
        let patterns = items.map(|item| item.trim_matches([' ', '"', '\'']).to_owned());
        let (excluded, included): (Vec<_>, Vec<_>) =
            patterns.partition(|pattern| pattern.starts_with('!'));
        let excluded: Vec<String> = excluded
            .iter()
            .map(|pattern| pattern[1..].to_owned())
            .collect();
        let manifest = paths::child(paths::folder(path), "package.json");
        &members::existing(sides, &manifest, &included)
            - &members::existing(sides, &manifest, &excluded)
    };
    let (suite, code) = sides.texts(path);
    if listed(&suite).is_subset(&listed(&code)) {
        Mix::Code
    } else {
        Mix::Suite
    }
}
