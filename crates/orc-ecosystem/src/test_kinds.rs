//! Tells tests from the other things that a suite holds and a check runs.

use crate::paths::is_test;

/// The extensions of the languages whose runners orc can read. Rust is apart, since any file may hold tests.
const EXTENSIONS: &[&str] = &[
    "py", "js", "jsx", "cjs", "mjs", "ts", "tsx", "cts", "mts", "go", "java", "kt",
];

/// Tools and usual target names that judge the form of code, and do not run it.
const LINT_WORDS: &[&str] = &[
    "biome",
    "black",
    "checkstyle",
    "clippy",
    "flake8",
    "fmt",
    "format",
    "gofmt",
    "isort",
    "mypy",
    "prettier",
    "pyright",
    "ruff",
    "rustfmt",
    "shellcheck",
    "spotless",
    "staticcheck",
    "style",
    "tsc",
    "typecheck",
    "vet",
];

/// Returns whether a file of the suite is source code for a runner that orc can read.
pub fn is_test_code(path: &str) -> bool {
    let extension = path.rsplit('.').next().unwrap_or_default();
    extension == "rs" || (EXTENSIONS.contains(&extension) && is_test(path))
}

/// Returns whether source code seems to assert something.
pub fn has_assertions(text: &str) -> bool {
    text.contains("assert") || text.contains("expect(")
}

/// Returns whether each command in a check is a lint, a formatter or a type checker, going by its words.
pub fn is_lint(check: &str) -> bool {
    let is_lint_command = |command: &str| {
        command
            .split(|character: char| !character.is_alphanumeric())
            .any(|word| word.ends_with("lint") || LINT_WORDS.contains(&word))
    };
    let mut commands = check
        .split(['&', ';', '\n'])
        .map(str::trim)
        .filter(|command| !command.is_empty() && !command.starts_with("cd "));
    // `make lint test` runs the tests too, while `ruff check tests` does not.
    let runs_tests = check.split_whitespace().any(|word| word == "test");
    !runs_tests && commands.all(is_lint_command)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_is_a_lint_only_if_all_of_it_is() {
        for check in ["npm run lint", "cd web && eslint .", "ruff check && mypy ."] {
            assert!(is_lint(check), "{check}");
        }
        for check in ["make", "ruff check && sh e2e.sh", "make lint test"] {
            assert!(!is_lint(check), "{check}");
        }
    }

    #[test]
    fn scripts_and_data_are_not_test_code() {
        assert!(is_test_code("tests/test_calc.py") && is_test_code("src/lib.rs"));
        assert!(!is_test_code("tests/run.sh") && !is_test_code("tests/cases.json"));
    }
}
