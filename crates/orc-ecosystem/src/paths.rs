//! Answers questions about a path from the tables of all ecosystems together.

use std::ffi::OsStr;
use std::sync::LazyLock;

use orc_model::config::{Patterns, RepoSettings};
use orc_model::patch_lint::LeftoverRules;

use crate::ecosystem::Ecosystem;
use crate::languages;

/// Returns whether a file is a test, by the names that the common test runners look for.
pub fn is_test(path: &str) -> bool {
    static TESTS: LazyLock<Patterns> =
        LazyLock::new(|| Patterns::builtin(&gather(|ecosystem| ecosystem.tests)));
    TESTS.matches(path)
}

/// Returns whether a file of this name says which dependencies a repo's `setup` installs.
pub fn is_dependency_file(file_name: &str) -> bool {
    static NAMES: LazyLock<Vec<&str>> =
        LazyLock::new(|| gather(|ecosystem| ecosystem.dependency_files));
    NAMES.iter().any(|pattern| name_matches(pattern, file_name))
}

/// Returns whether a tool may look for a file of this name beside a manifest without being told to.
pub fn is_config_file(file_name: &str) -> bool {
    static NAMES: LazyLock<Vec<&str>> =
        LazyLock::new(|| gather(|ecosystem| ecosystem.config_files));
    NAMES.iter().any(|pattern| name_matches(pattern, file_name))
}

/// Returns whether a file of this name holds commands, even if it is not executable.
pub fn is_script_file(file_name: &str) -> bool {
    static NAMES: LazyLock<Vec<&str>> =
        LazyLock::new(|| gather(|ecosystem| ecosystem.script_files));
    NAMES.iter().any(|pattern| name_matches(pattern, file_name))
}

/// Returns the paths that a repo's trees keep between jobs: its `cache` setting, or the default.
pub fn cache_patterns(settings: &RepoSettings) -> &Patterns {
    static DEFAULT: LazyLock<Patterns> =
        LazyLock::new(|| Patterns::builtin(&gather(|ecosystem| ecosystem.default_cache)));
    match &settings.configured_cache {
        Some(patterns) => patterns,
        None => &DEFAULT,
    }
}

/// Returns whether dependencies are installed into folders of this name.
pub fn is_dependency_folder(folder_name: &OsStr) -> bool {
    languages::ALL
        .iter()
        .flat_map(|ecosystem| ecosystem.dependency_folders)
        .any(|name| folder_name == *name)
}

/// Returns how many of the changed lines a reviewer has to read.
///
/// `line_counts` holds each changed path with its number of changed lines. Lock files, generated
/// files and whatever matches `not_counted` are left out.
pub fn reviewable_lines(line_counts: &[(String, u32)], not_counted: &Patterns) -> u32 {
    static GENERATED: LazyLock<Patterns> =
        LazyLock::new(|| Patterns::builtin(&gather(|ecosystem| ecosystem.generated)));
    line_counts
        .iter()
        .filter(|(path, _)| !GENERATED.matches(path) && !not_counted.matches(path))
        .map(|(_, lines)| lines)
        .sum()
}

/// Returns the rules by which `patch_lint` recognises what editors and tools leave behind.
pub fn leftover_rules() -> &'static LeftoverRules {
    static RULES: LazyLock<LeftoverRules> =
        LazyLock::new(|| LeftoverRules::new(&gather(|ecosystem| ecosystem.leftovers)));
    &RULES
}

/// Concatenates one list of every ecosystem.
fn gather<T: Copy>(list_of: fn(&Ecosystem) -> &'static [T]) -> Vec<T> {
    languages::ALL.iter().flat_map(list_of).copied().collect()
}

fn name_matches(pattern: &str, name: &str) -> bool {
    if let Some(suffix) = pattern.strip_prefix('*') {
        name.ends_with(suffix)
    } else if let Some(prefix) = pattern.strip_suffix('*') {
        name.starts_with(prefix)
    } else {
        name == pattern
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_people_wrote_counts() {
        let paths = [
            "src/a.rs",
            "web/package-lock.json",
            "Cargo.lock",
            "t/a.snap",
            "dist/a.js",
            "db/migrations/1.sql",
            "q.sql",
        ];
        let line_counts = paths.map(|path| (path.to_owned(), 10));
        assert_eq!(reviewable_lines(&line_counts, &Patterns::default()), 20);
    }

    #[test]
    fn manifests_and_lock_files_name_dependencies() {
        for name in [
            "Cargo.lock",
            "package.json",
            "pnpm-lock.yaml",
            "requirements-dev.txt",
            "go.sum",
        ] {
            assert!(is_dependency_file(name), "{name}");
        }
        assert!(!is_dependency_file("lock.rs"));
    }

    /// The manual lists these, and their order is part of the key of every stored check result.
    #[test]
    fn the_default_cache_is_as_documented() {
        assert_eq!(
            gather(|ecosystem| ecosystem.default_cache),
            ["target", "node_modules", ".venv"]
        );
    }

    #[test]
    fn tests_are_known_by_each_languages_convention() {
        for path in [
            "tests/a.rs",
            "a_test.go",
            "test_a.py",
            "src/a.spec.ts",
            "src/ATest.java",
        ] {
            assert!(is_test(path), "{path}");
        }
        assert!(!is_test("src/latest.rs"));
    }
}
