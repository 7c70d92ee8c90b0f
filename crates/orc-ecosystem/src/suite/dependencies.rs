//! Brings back the dependencies that only a suite needs, where the other side has dropped them.
//!
//! A lock file cannot be merged. Where it has changed, the suite's is taken if nothing but the
//! tests' dependencies differ, and otherwise the manifest stays as the code has it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::mixed::document::{self, Format};
use super::tree::Sides;
use super::{names, paths};

pub enum Restored {
    /// The suite's version of the whole file.
    File,
    Text(String),
}

struct Manifest {
    name: &'static str,
    format: Format,
    locks: &'static [&'static str],
    /// The keys of the dependencies for development, where `*` stands for any key.
    for_tests: &'static [&'static [&'static str]],
    /// The other keys that a lock file depends on.
    locked: &'static [&'static [&'static str]],
}

const MANIFESTS: &[Manifest] = &[
    Manifest {
        name: "Cargo.toml",
        format: Format::Toml,
        locks: &["Cargo.lock"],
        for_tests: &[
            &["dev-dependencies"],
            &["target", "*", "dev-dependencies"],
            &["workspace", "dependencies"],
        ],
        locked: &[
            &["dependencies"],
            &["build-dependencies"],
            &["target", "*", "dependencies"],
            &["package", "name"],
            &["package", "version"],
            &["workspace", "package", "version"],
            &["patch"],
        ],
    },
    Manifest {
        name: "package.json",
        format: Format::Json,
        locks: &[
            "package-lock.json",
            "npm-shrinkwrap.json",
            "yarn.lock",
            "pnpm-lock.yaml",
            "bun.lock",
            "bun.lockb",
        ],
        for_tests: &[&["devDependencies"]],
        locked: &[
            &["dependencies"],
            &["optionalDependencies"],
            &["peerDependencies"],
            &["overrides"],
            &["resolutions"],
        ],
    },
    Manifest {
        name: "pyproject.toml",
        format: Format::Toml,
        locks: &["uv.lock", "poetry.lock", "pdm.lock"],
        for_tests: &[
            &["dependency-groups"],
            &["project", "optional-dependencies"],
            &["tool", "uv", "dev-dependencies"],
            &["tool", "poetry", "group"],
            &["tool", "poetry", "dev-dependencies"],
        ],
        locked: &[
            &["project", "dependencies"],
            &["project", "version"],
            &["tool", "poetry", "dependencies"],
        ],
    },
];

/// Returns the files to replace. `text_of` gives a file of the mixed tree, unless it is the suite's already.
pub fn restore(sides: Sides, text_of: impl Fn(&str) -> Option<String>) -> Vec<(String, Restored)> {
    let mut restored = Vec::new();
    for manifest in MANIFESTS {
        restored.extend(restore_manifests(manifest, sides, &text_of));
    }
    for path in sides.changed.iter().filter(|path| sides.suite.has(path)) {
        let is_for_tests = names::is_for_checking(path) || paths::has_word(path, &["dev"]);
        if names::is_requirements_file(path) && is_for_tests {
            let (suite, code) = sides.texts(path);
            restored.extend(
                with_dropped_requirements(&suite, &code)
                    .map(|text| (path.clone(), Restored::Text(text))),
            );
        } else if paths::file_name(path) == "go.mod"
            && let Some(code) = text_of(path)
        {
            let suite = sides.suite.text(path).unwrap_or_default();
            if only_drops_modules(&suite, &code) {
                restored.push((path.clone(), Restored::File));
                restored.push((paths::child(paths::folder(path), "go.sum"), Restored::File));
            }
        }
    }
    restored
}

fn restore_manifests(
    manifest: &Manifest,
    sides: Sides,
    text_of: impl Fn(&str) -> Option<String>,
) -> Vec<(String, Restored)> {
    let changed_files = |names: &[&str]| -> Vec<&String> {
        sides
            .changed
            .iter()
            .filter(|path| names.contains(&paths::file_name(path)))
            .collect()
    };
    let locks = changed_files(manifest.locks);
    let mut pairs = Vec::new();
    let mut can_take_locks = true;
    for path in changed_files(&[manifest.name]) {
        let suite = sides
            .suite
            .text(path)
            .and_then(|text| manifest.format.parse(&text));
        match (
            suite,
            text_of(path).and_then(|text| manifest.format.parse(&text)),
        ) {
            (Some(suite), Some(code)) => {
                can_take_locks &= !document::copy_all(&suite, &mut code.clone(), manifest.locked);
                pairs.push((path, suite, code));
            }
            _ => can_take_locks &= names::is_test_file(path),
        }
    }

    let lacks_any = pairs
        .iter()
        .any(|(_, suite, code)| with_dropped(manifest, suite, code) != *code);
    if !lacks_any || (!locks.is_empty() && !can_take_locks) {
        return Vec::new();
    }
    let mut restored: Vec<_> = locks
        .iter()
        .map(|path| (path.to_string(), Restored::File))
        .collect();
    for (path, suite, mut code) in pairs {
        if locks.is_empty() {
            code = with_dropped(manifest, &suite, &code);
        } else {
            document::copy_all(&suite, &mut code, manifest.for_tests);
        }
        restored.extend(
            manifest
                .format
                .write(&code)
                .map(|text| (path.clone(), Restored::Text(text))),
        );
    }
    restored
}

fn with_dropped(manifest: &Manifest, suite: &Value, code: &Value) -> Value {
    let mut merged = code.clone();
    for keys in manifest
        .for_tests
        .iter()
        .flat_map(|pattern| document::matching(suite, pattern))
    {
        let mut list = document::get(code, &keys).cloned().unwrap_or_default();
        add_dropped(
            document::get(suite, &keys).unwrap_or(&Value::Null),
            &mut list,
        );
        document::set(&mut merged, &keys, Some(list));
    }
    merged
}

/// Adds the packages that `code` lacks. Those that it has keep its versions.
fn add_dropped(suite: &Value, code: &mut Value) {
    match (suite, code) {
        (_, code @ Value::Null) => *code = suite.clone(),
        (Value::Array(suite), Value::Array(code)) => {
            let name_of = |value: &Value| value.as_str().map(package_name);
            let dropped: Vec<Value> = suite
                .iter()
                .filter(|old| !code.iter().any(|new| name_of(new) == name_of(old)))
                .cloned()
                .collect();
            code.extend(dropped);
        }
        (Value::Object(suite), Value::Object(code)) => {
            let is_one_package = ["version", "path", "git", "workspace"]
                .iter()
                .any(|key| code.contains_key(*key));
            if is_one_package {
                return;
            }
            for (name, value) in suite {
                add_dropped(value, code.entry(name).or_insert(Value::Null));
            }
        }
        _ => {}
    }
}

fn package_name(requirement: &str) -> String {
    let name = requirement
        .trim()
        .split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c))
        .next();
    name.unwrap_or_default().to_lowercase().replace('_', "-")
}

fn with_dropped_requirements(suite: &str, code: &str) -> Option<String> {
    let kept: BTreeSet<String> = code.lines().map(package_name).collect();
    let is_dropped = |line: &&str| {
        line.starts_with(char::is_alphanumeric)
            && !line.ends_with('\\')
            && !kept.contains(&package_name(line))
    };
    let dropped: Vec<&str> = suite.lines().filter(is_dropped).collect();
    (!dropped.is_empty()).then(|| format!("{code}\n{}\n", dropped.join("\n")))
}

/// Tells whether `code` is a `go.mod` from which `go mod tidy` has only removed modules.
fn only_drops_modules(suite: &str, code: &str) -> bool {
    let lines = |text: &str| -> BTreeSet<String> {
        let contents = text.lines().map(|line| {
            line.split("//")
                .next()
                .unwrap_or_default()
                .trim_start_matches("require")
                .trim_matches([' ', '\t', '(', ')'])
        });
        contents
            .filter(|line| !line.is_empty())
            .map(str::to_owned)
            .collect()
    };
    lines(code).is_subset(&lines(suite))
}
