//! Finds the tests and set-up files that a runner's configuration names.

use std::collections::BTreeSet;

use orc_model::config::Patterns;
use serde_json::Value;

use super::commands::Reached;
use super::tree::Sides;
use super::{names, paths};

const PYTHON_FILES: &[&str] = &[
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "pyproject.toml",
    "setup.cfg",
    "tox.ini",
    "conftest.py",
];

const JAVASCRIPT_STEMS: &[&str] = &[
    "jest.config",
    "vitest.config",
    "vitest.workspace",
    "vite.config",
    ".mocharc",
    "ava.config",
    "playwright.config",
    "package",
];
const JAVASCRIPT_EXTENSIONS: &[&str] = &[
    "js", "cjs", "mjs", "ts", "mts", "cts", "json", "jsonc", "yml", "yaml",
];

/// The keys whose values are modules that run before or around the tests.
const SETUP_KEYS: &[&str] = &[
    "setupFiles",
    "setupFilesAfterEnv",
    "globalSetup",
    "globalTeardown",
    "require",
    "import",
    "file",
    "reporter",
    "reporters",
    "testEnvironment",
    "environment",
    "runner",
    "testRunner",
    "preset",
    "testResultsProcessor",
    "testSequencer",
    "filter",
    "snapshotSerializers",
    "snapshotResolver",
    "resolver",
    "extends",
    "pytest_plugins",
    "addopts",
];

/// The keys whose values are patterns or folders of tests.
const TEST_KEYS: &[&str] = &[
    "testMatch",
    "spec",
    "include",
    "files",
    "testDir",
    "roots",
    "python_files",
    "testpaths",
];

/// What the configurations around the changed files say.
#[derive(Default)]
pub struct Configured {
    files: BTreeSet<String>,
    patterns: Vec<Patterns>,
    pub mentions_doctests: bool,
}

impl Configured {
    pub fn read(sides: Sides, reached: &Reached) -> Self {
        let mut files = reached.configurations.clone();
        let folders: BTreeSet<&str> = sides
            .changed
            .iter()
            .flat_map(|path| paths::ancestors(path))
            .collect();
        for folder in folders {
            files.extend(PYTHON_FILES.iter().map(|name| paths::child(folder, name)));
            for stem in JAVASCRIPT_STEMS {
                files.extend(
                    JAVASCRIPT_EXTENSIONS
                        .iter()
                        .map(|extension| paths::child(folder, &format!("{stem}.{extension}"))),
                );
            }
        }
        files.extend(["tests/conftest.py", "test/conftest.py"].map(str::to_owned));

        let mut configured = Self::default();
        for pattern in &reached.file_patterns {
            configured.add_pattern("", pattern);
        }
        for path in files {
            if let Some(text) = sides.suite.text(&path) {
                configured.mentions_doctests |= text.contains("doctest");
                configured.read_file(sides, &path, &text);
            }
        }
        configured
    }

    pub fn names(&self, path: &str) -> bool {
        self.files.contains(path) || self.patterns.iter().any(|patterns| patterns.matches(path))
    }

    fn read_file(&mut self, sides: Sides, path: &str, text: &str) {
        let folder = paths::folder(path);
        let name = paths::file_name(path);
        let mut text = text.replace("<rootDir>", ".");
        if name == "package.json" {
            let package: Value = serde_json::from_str(&text).unwrap_or_default();
            text = ["jest", "mocha", "ava"]
                .map(|runner| package[runner].to_string())
                .join("\n");
        }
        let is_python = PYTHON_FILES.contains(&name);
        let mut previous = "";
        for (key, word) in values_with_keys(&text) {
            if TEST_KEYS.contains(&key) && is_python == matches!(key, "python_files" | "testpaths")
            {
                self.add_pattern(folder, word);
            }
            let is_setup = match key {
                "addopts" => previous == "-p",
                _ => SETUP_KEYS.contains(&key) && is_python == (key == "pytest_plugins"),
            };
            // A configuration in JavaScript may take its settings from a file that it imports.
            let is_imported = key == "from"
                && !is_python
                && !name.starts_with("vite.")
                && paths::has_word(word, &["config", "preset", "base", "shared"])
                && !word.contains("vite.");
            if is_setup || is_imported {
                self.add_module(sides, folder, word);
            }
            previous = word;
        }
    }

    fn add_module(&mut self, sides: Sides, folder: &str, word: &str) {
        let dotted = word.replace('.', "/");
        let mut spellings = vec![
            word.to_owned(),
            format!("{dotted}.py"),
            format!("src/{dotted}.py"),
        ];
        for extension in JAVASCRIPT_EXTENSIONS {
            spellings.extend([
                format!("{word}.{extension}"),
                format!("{word}/index.{extension}"),
            ]);
        }
        for spelling in spellings {
            let candidates = [folder, ""].map(|folder| paths::join(folder, &spelling));
            self.files.extend(
                candidates
                    .into_iter()
                    .flatten()
                    .filter(|path| sides.suite.has(path) || sides.code.has(path)),
            );
        }
    }

    /// Adds a pattern or a folder, unless it is so wide that it would match the code too.
    fn add_pattern(&mut self, folder: &str, pattern: &str) {
        let pattern = pattern.trim_start_matches("./");
        let has_own_name = paths::is_glob(paths::stem(pattern))
            && paths::stem(pattern).contains(char::is_alphabetic);
        if !names::is_for_checking(pattern) && !has_own_name {
            return;
        }
        // The pattern may have been cut off at a brace, as in `*.check.{js,ts}`.
        let ending = if pattern.ends_with('.') { "*" } else { "" };
        let depth = if pattern.contains('/') || !paths::is_glob(pattern) {
            ""
        } else {
            "**/"
        };
        let anchored = format!(
            "/{}",
            paths::child(folder, &format!("{depth}{pattern}{ending}"))
        );
        self.patterns.extend(Patterns::try_from(vec![anchored]));
    }
}

/// Returns the words of a file in JSON, YAML, TOML, INI or JavaScript, each with the last key before it.
fn values_with_keys(text: &str) -> Vec<(&str, &str)> {
    let mut found = Vec::new();
    let mut key = "";
    for word in paths::path_like_words(text) {
        let end = word.as_ptr() as usize - text.as_ptr() as usize + word.len();
        let rest = text[end..].trim_start_matches(['"', '\'', ' ']);
        if word == "from"
            || (word == "require" && rest.starts_with('(') && !SETUP_KEYS.contains(&key))
        {
            key = "from";
        } else if rest.starts_with([':', '=']) && !word.starts_with('-') && word != "no" {
            // In `-p no:plugin` the colon does not end a key.
            key = word;
        } else {
            found.push((key, word));
        }
    }
    found
}
