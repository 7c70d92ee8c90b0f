//! Finds a tree's sources and tests, and the checks that claim to run them.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;

use orc_model::config::{CommandLine, RepoSettings};
use orc_model::records::CheckResult;

use super::spoil::Language;
use crate::suite::commands::{self, Reached};
use crate::suite::{Tree, names, paths, shell};
use crate::{is_dependency_file, is_dependency_folder, is_lint, is_test_code};

/// What these folders hold was made or fetched from elsewhere. Tests that pass on it alone do not
/// test the sources.
const COPY_FOLDERS: &[&str] = &["dist", "third_party", "vendor"];

/// The sources in these folders need no tests.
const INCIDENTAL_FOLDERS: &[&str] = &[
    "bench",
    "benches",
    "benchmarks",
    "doc",
    "docs",
    "example",
    "examples",
    "scripts",
    "tools",
];

/// These say how a project is built, and are read before any test starts.
const BUILD_FILES: &[&str] = &[
    "build.rs",
    "build.zig",
    "configure",
    "gulpfile.js",
    "hatch_build.py",
    "manage.py",
    "setup.py",
    "versioneer.py",
];

/// The programs that run tests when one of their arguments is `test`.
const TOOLS_WITH_TEST_COMMAND: &[&str] = &[
    "bazel", "bun", "cabal", "cargo", "composer", "dart", "deno", "dotnet", "flutter", "go",
    "hatch", "just", "make", "meson", "mix", "npm", "pnpm", "rake", "sbt", "stack", "swift",
    "yarn", "zig",
];

/// The options whose value is the folder of the project under test.
const FOLDER_OPTIONS: &[&str] = &[
    "--cwd=",
    "--dir=",
    "--manifest-path=",
    "--prefix=",
    "--workspace=",
];

pub struct Source {
    pub path: String,
    /// The folder of its package in a monorepo, or else the folder at the top that holds it.
    pub part: String,
    pub(super) language: Language,
    /// Whether it is an example, a helper script or the like, which need not have tests.
    pub(super) is_incidental: bool,
}

/// What a check says about itself, before it has run.
pub(super) struct Claim {
    pub is_test_command: bool,
    /// The folder of the project that it is for.
    pub folder: String,
    pub language: Option<Language>,
}

pub struct Survey {
    pub sources: Vec<Source>,
    /// The files of the suite that are source code.
    pub(super) tests: Vec<String>,
    /// An entry for each check.
    pub(super) claims: Vec<Claim>,
}

impl Survey {
    pub fn of(tree: Tree, settings: &RepoSettings) -> Self {
        let by_checks = commands::follow_in(tree, &settings.checks);
        let by_setup = commands::follow_in(tree, settings.setup.as_slice());
        let package_folders: BTreeSet<&str> = tree
            .below("")
            .filter(|path| is_dependency_file(paths::file_name(path)))
            .map(paths::folder)
            .collect();

        let mut sources = Vec::new();
        let mut tests = Vec::new();
        for (path, file) in tree.files {
            if !file.is_regular() || path.split('/').any(is_hidden_or_copied) {
                continue;
            }
            let is_program = file.mode == 0o100_755 && paths::extension(path).is_empty();
            let language = match Language::of_path(path) {
                None if is_program => tree.text(path).and_then(|text| Language::of_script(&text)),
                language => language,
            };
            let Some(language) = language else { continue };
            if names::is_test_file(path) {
                if !matches!(paths::file_name(path), "__init__.py" | "conftest.py") {
                    tests.push(path.clone());
                }
            } else if !settings.test_paths.matches(path)
                && !prepares_tests(tree, path, &by_checks, &by_setup)
            {
                let mut folders = paths::folder(path).split('/');
                sources.push(Source {
                    path: path.clone(),
                    part: part_of(path, &package_folders).into(),
                    language,
                    is_incidental: folders.any(|folder| INCIDENTAL_FOLDERS.contains(&folder)),
                });
            }
        }
        // Most repos have a shell script or two that nobody means to test.
        let is_shell = |path: &String| Language::of_path(path) == Some(Language::Shell);
        if !tests.iter().any(is_shell) {
            for source in &mut sources {
                source.is_incidental |= source.language == Language::Shell;
            }
        }
        let claims = settings.checks.iter().map(|check| claim_of(tree, check));
        Self {
            sources,
            tests,
            claims: claims.collect(),
        }
    }

    /// Tells whether some check is a known test command.
    pub fn has_test_command(&self) -> bool {
        self.claims.iter().any(|claim| claim.is_test_command)
    }

    pub fn has_tests(&self) -> bool {
        !self.tests.is_empty()
    }

    /// Returns the files of tests from which `results` have no test.
    pub fn files_not_run(&self, tree: Tree, results: &[CheckResult]) -> Vec<String> {
        let cases = || results.iter().flat_map(|result| result.report.cases());
        let files_run: HashSet<&str> = cases().filter_map(|it| it.id.file.as_deref()).collect();
        let without_file = cases().filter(|case| case.id.file.is_none());
        let names_run: HashSet<&str> = without_file
            .flat_map(|case| identifiers(case.id.short_name()))
            .collect();
        let is_run = |path: &str| {
            let has_name_run = || {
                let text = tree.text(path).unwrap_or_default();
                identifiers(&text).any(|word| names_run.contains(word))
            };
            files_run.contains(path) || (!names_run.is_empty() && has_name_run())
        };
        let not_run = self
            .tests
            .iter()
            .filter(|path| is_named_like_tests(path) && !is_run(path))
            .filter(|path| may_hold_tests(path, &tree.text(path).unwrap_or_default()));
        not_run.cloned().collect()
    }
}

/// Tells whether the name of a file of the suite says that it holds tests, and not helpers or data.
fn is_named_like_tests(path: &str) -> bool {
    let is_data = path
        .split('/')
        .any(|part| matches!(part, "testdata" | "fixtures" | "__fixtures__"));
    !is_data && is_test_code(path) && names::is_test_file(paths::file_name(path))
}

/// Tells whether a runner could report a test of this file. Helpers, benchmarks and tests of types
/// often have the name of a file of tests.
fn may_hold_tests(path: &str, text: &str) -> bool {
    let has_word = |wanted: &[&str]| identifiers(text).any(|word| wanted.contains(&word));
    match Language::of_path(path) {
        Some(Language::Go) => text.lines().any(|line| {
            let is_test = line.starts_with("func Test") && !line.starts_with("func TestMain(");
            // An example runs only if it says what it prints.
            let is_output = line.to_lowercase().contains("output:") && line.contains("//");
            is_test || is_output || line.starts_with("func Fuzz")
        }),
        Some(Language::Python) => ["def test", "class Test", "TestCase", "assert", ">>>"]
            .iter()
            .any(|sign| text.contains(sign)),
        Some(Language::JavaScript) => {
            !path.contains(".test-d.")
                && (path.contains(".test.")
                    || path.contains(".spec.")
                    || has_word(&["assert", "describe", "expect", "it", "suite", "test"]))
        }
        _ => true,
    }
}

fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty())
}

fn is_hidden_or_copied(name: &str) -> bool {
    name.starts_with('.') || COPY_FOLDERS.contains(&name) || is_dependency_folder(OsStr::new(name))
}

/// Tells whether a file installs, builds or starts the tests. Spoiling it would stop the checks
/// without showing where the tests get the code from.
fn prepares_tests(tree: Tree, path: &str, by_checks: &Reached, by_setup: &Reached) -> bool {
    let name = paths::file_name(path);
    let is_setting = [".config.", ".conf.", ".d."]
        .iter()
        .any(|infix| name.contains(infix));
    let starts_tests = || {
        Language::of_path(path).is_none_or(|language| language == Language::Shell)
            && names::mentions_tests(&tree.text(path).unwrap_or_default())
    };
    let is_step =
        by_checks.programs.contains(path) && (names::is_for_building(name) || starts_tests());
    is_setting
        || is_step
        || BUILD_FILES.contains(&name)
        || names::is_runner_file(path)
        || by_checks.files.contains(path)
        || by_checks.configurations.contains(path)
        || by_setup.files.contains(path)
        || by_setup.programs.contains(path)
}

fn part_of<'a>(path: &'a str, package_folders: &BTreeSet<&str>) -> &'a str {
    let mut folders = paths::ancestors(path).filter(|folder| !folder.is_empty());
    let top_folder = path.split_once('/').map_or("", |(folder, _)| folder);
    folders
        .find(|folder| package_folders.contains(folder))
        .unwrap_or(top_folder)
}

fn claim_of(tree: Tree, check: &CommandLine) -> Claim {
    let text = check.to_string();
    let commands = shell::parse(&text);
    let reached = commands::follow_in(tree, std::slice::from_ref(check));
    let names_test_command = commands.iter().any(|command| {
        let mut words = command.words.iter().map(|word| paths::file_name(word));
        words.any(|word| TOOLS_WITH_TEST_COMMAND.contains(&word))
            && words.any(|word| word == "test")
    });
    let starts_test_file = reached
        .files
        .iter()
        .any(|path| names::is_test_file(path) && names::is_source(path) && !is_lint(path));
    let words: Vec<&str> = commands
        .iter()
        .flat_map(|command| &command.words)
        .map(String::as_str)
        .collect();
    Claim {
        is_test_command: reached.has_readable_runner
            || reached.has_runner
            || names_test_command
            || starts_test_file,
        folder: words
            .iter()
            .find_map(|word| project_folder(tree, word))
            .unwrap_or_default(),
        language: words.iter().find_map(|word| language_of_tool(word)),
    }
}

/// Returns the folder that a word of a command names, without any folder of tests at its end.
fn project_folder(tree: Tree, word: &str) -> Option<String> {
    let mut options = FOLDER_OPTIONS.iter();
    let value = options.find_map(|option| word.strip_prefix(option));
    let path = paths::join("", value.unwrap_or(word))?;
    let folder = if is_dependency_file(paths::file_name(&path)) || names::is_test_file(&path) {
        paths::folder(&path)
    } else {
        &path
    };
    let folder = std::iter::once(folder)
        .chain(paths::ancestors(folder))
        .find(|folder| !names::is_test_folder(folder))?;
    (!folder.is_empty() && tree.has_folder(folder)).then(|| folder.to_owned())
}

fn language_of_tool(word: &str) -> Option<Language> {
    Some(match paths::file_name(word) {
        "pytest" | "unittest" | "tox" | "nox" | "uv" | "poetry" => Language::Python,
        name if name.starts_with("python") => Language::Python,
        "node" | "npm" | "npx" | "pnpm" | "yarn" | "bun" | "jest" | "vitest" | "mocha" => {
            Language::JavaScript
        }
        "cargo" => Language::Rust,
        "go" => Language::Go,
        "mvn" | "mvnw" | "gradle" | "gradlew" => Language::Jvm,
        _ => return None,
    })
}
