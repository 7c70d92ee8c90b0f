//! Decides whether a patch set whose checks have passed still needs a person's approval.

use std::path::PathBuf;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::config::{Approval, Autonomy, Gate, Patterns};
use crate::file_names::fold;
use crate::suggest;

/// The most paths that one reason names.
const MAX_NAMED_PATHS: usize = 5;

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

/// What the rule needs to know about a patch set and its repo.
pub struct Facts<'a> {
    pub autonomy: Autonomy,
    pub has_checks: bool,
    /// Every path that the patch set changes.
    pub files: &'a [String],
    pub deleted_tests: &'a [String],
    /// The repo's `core.hooksPath`, when it lies in the checkout.
    pub hooks_path: Option<&'a str>,
    /// The scripts that git's configuration names. Moving the user's checkout would run a changed
    /// one.
    pub scripts: &'a [String],
    /// Submodules that the patch set points at another commit.
    pub moved_submodules: &'a [String],
}

/// Returns why a person must decide, or `None` when passing checks are enough.
pub fn needs_person(gate: &Gate, facts: &Facts) -> Option<String> {
    if let Some(why) = sensitive_change(gate, facts) {
        return Some(why);
    }
    if facts.autonomy < Autonomy::L3 {
        return Some(format!("its autonomy level is {}", facts.autonomy));
    }
    if !facts.has_checks {
        return Some("the repo has no checks".into());
    }
    if gate.approval == Approval::Human {
        return Some("`approval` is \"human\"".into());
    }
    None
}

/// Returns what in the change itself needs a decision, whoever has written it.
pub fn sensitive_change(gate: &Gate, facts: &Facts) -> Option<String> {
    let protected: Vec<&String> = facts
        .files
        .iter()
        .filter(|file| {
            is_always_protected(file) || gate.protected.matches(file) || is_run_by_git(file, facts)
        })
        .take(MAX_NAMED_PATHS)
        .collect();
    if !protected.is_empty() {
        let paths = suggest::quoted(protected);
        return Some(format!("it touches protected paths: {paths}"));
    }
    if !facts.deleted_tests.is_empty() {
        let paths = suggest::quoted(facts.deleted_tests.iter().take(MAX_NAMED_PATHS));
        return Some(format!("it deletes tests: {paths}"));
    }
    if !facts.moved_submodules.is_empty() {
        let names = suggest::quoted(facts.moved_submodules);
        return Some(format!(
            "it moves the submodule {names}, whose new commit may not be pushed anywhere"
        ));
    }
    None
}

fn is_always_protected(file: &str) -> bool {
    // Where file names ignore case, `.ENVRC` is `.envrc`.
    static FOLDED: LazyLock<Patterns> = LazyLock::new(|| {
        let folded: Vec<String> = ALWAYS_PROTECTED
            .written()
            .iter()
            .map(|it| fold(it))
            .collect();
        Patterns::try_from(folded).expect("valid built-in patterns")
    });
    FOLDED.matches(fold(file))
}

/// Returns whether a change to `file` could change a hook or a script that git runs.
fn is_run_by_git(file: &str, facts: &Facts) -> bool {
    let file = PathBuf::from(fold(file));
    // A file in the place of one of a script's parent folders may be a symlink.
    let affects = |script: &str| {
        let script = PathBuf::from(fold(script));
        file.starts_with(&script) || script.starts_with(&file)
    };
    facts.scripts.iter().any(|script| affects(script)) || facts.hooks_path.is_some_and(affects)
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
            deleted_tests: &[],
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
            ".Envrc",
            ".env\u{200c}rc",
            ".hu\u{17f}ky/pre-commit",
            "JENKINSFILE",
            "Tools/Hooks/pre-push",
            ".github/workflows/ci.yml",
            "tools/hooks/pre-push",
        ] {
            assert!(ask(file, true).unwrap().contains(file), "{file}");
        }
    }
}
