//! Who decides on a patch set whose checks have passed.

use std::path::Path;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::config::{Approval, Autonomy, Gate, Patterns};
use crate::suggest;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display, EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Ship,
    Iterate,
    Reject,
}

/// Files that make code run on the user's machine or in their CI without a check asking for it.
pub static ALWAYS_PROTECTED: LazyLock<Patterns> = LazyLock::new(|| {
    Patterns::builtin(&[
        "orc.toml",
        "/.orc",
        ".worktreeinclude",
        ".envrc",
        ".mcp.json",
        ".gitmodules",
        ".lfsconfig",
        ".github/workflows",
        ".github/actions",
        ".gitea/workflows",
        ".forgejo/workflows",
        ".gitlab-ci.yml",
        ".circleci",
        ".buildkite",
        ".woodpecker*",
        "Jenkinsfile",
        "azure-pipelines.yml",
        "bitbucket-pipelines.yml",
        ".husky",
        ".pre-commit-config.yaml",
        "lefthook.yml",
        ".claude",
        ".codex",
        ".gemini",
        ".opencode",
        "opencode.json",
        "opencode.jsonc",
    ])
});

/// Whether a file is a test, by the names that the common test runners look for.
pub fn is_test(path: &str) -> bool {
    static TESTS: LazyLock<Patterns> = LazyLock::new(|| {
        Patterns::builtin(&[
            "test",
            "tests",
            "spec",
            "__tests__",
            "e2e",
            "test.*",
            "tests.*",
            "test_*",
            "test-*",
            "*_test.*",
            "*_tests.*",
            "*-test.*",
            "*.test.*",
            "*.spec.*",
            "*_spec.*",
            "*Test.*",
            "*Tests.*",
            "*.feature",
        ])
    });
    TESTS.matches(path)
}

pub struct Facts<'a> {
    pub autonomy: Autonomy,
    pub has_checks: bool,
    pub files: &'a [String],
    pub deleted: &'a [String],
    /// The repo's `core.hooksPath`, when it lies in the checkout.
    pub hooks_path: Option<&'a str>,
    /// The scripts that git's configuration names. Moving the user's checkout would run a changed one.
    pub scripts: &'a [String],
    /// Submodules that the patch set points at another commit.
    pub moved_submodules: &'a [String],
}

/// Why a person must decide, or `None` when passing checks are enough.
pub fn needs_person(gate: &Gate, facts: &Facts) -> Option<String> {
    let run_by_git = || {
        facts
            .scripts
            .iter()
            .map(String::as_str)
            .chain(facts.hooks_path)
            .map(Path::new)
    };
    // A file in the place of a folder above one may be a symlink.
    let is_hook = |file: &str| {
        run_by_git().any(|path| Path::new(file).starts_with(path) || path.starts_with(file))
    };
    // Where file names ignore case, `.ENVRC` is `.envrc`.
    let is_builtin = |file: &str| {
        ALWAYS_PROTECTED.matches(file) || ALWAYS_PROTECTED.matches(file.to_lowercase())
    };
    let mut protected = facts
        .files
        .iter()
        .filter(|file| is_builtin(file) || gate.protected.matches(file) || is_hook(file))
        .peekable();
    if protected.peek().is_some() {
        Some(format!(
            "it touches protected paths: {}",
            suggest::quoted(protected.take(5))
        ))
    } else if facts.deleted.iter().any(|file| is_test(file)) {
        Some(format!(
            "it deletes tests: {}",
            suggest::quoted(facts.deleted.iter().filter(|file| is_test(file)).take(5))
        ))
    } else if !facts.moved_submodules.is_empty() {
        let names = suggest::quoted(facts.moved_submodules);
        Some(format!(
            "it moves the submodule {names}, whose new commit may not be pushed anywhere"
        ))
    } else if facts.autonomy < Autonomy::L3 {
        Some(format!("its autonomy level is {}", facts.autonomy))
    } else if !facts.has_checks {
        Some("the repo has no checks".into())
    } else if gate.approval == Approval::Human {
        Some("`approval` is \"human\"".into())
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ask(file: &str, has_checks: bool) -> Option<String> {
        let facts = Facts {
            autonomy: Autonomy::L3,
            has_checks,
            files: &[file.into()],
            hooks_path: Some("tools/hooks"),
            scripts: &[],
            moved_submodules: &[],
            deleted: &[],
        };
        needs_person(&Gate::default(), &facts)
    }

    #[test]
    fn passing_checks_are_enough_only_when_there_are_some() {
        assert_eq!(ask("src/a.rs", true), None);
        assert_eq!(ask("tools/hooks2/a", true), None);
        assert_eq!(ask("src/a.rs", false).unwrap(), "the repo has no checks");
    }

    #[test]
    fn files_that_run_code_wait_for_a_person() {
        for file in [
            "orc.toml",
            "web/.envrc",
            ".ENVRC",
            ".github/workflows/ci.yml",
            "tools/hooks/pre-push",
        ] {
            assert!(ask(file, true).unwrap().contains(file), "{file}");
        }
    }
}
