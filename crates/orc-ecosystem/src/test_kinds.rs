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

/// What the coverage tools print when the coverage is too low, in lower case.
const COVERAGE_FAILURES: &[&str] = &[
    "coverage checks have not been met",
    "coverage failure",
    "coverage threshold",
    "does not meet",
    "fail required test coverage",
];

/// The calls that end a process with success, past any runner that is about to start.
const SUDDEN_EXITS: &[&str] = &[
    "os._exit(",
    "sys.exit(0)",
    "sys.exit()",
    "process.exit(0)",
    "process.exit()",
];

/// Returns whether the output of a failed check says that the coverage is too low.
pub fn is_below_coverage_floor(output: &str) -> bool {
    output.to_lowercase().lines().any(|line| {
        line.contains("coverage") && COVERAGE_FAILURES.iter().any(|text| line.contains(text))
    })
}

/// Returns whether a unified diff adds a call that could end a test script before its first test.
pub fn adds_sudden_exit(diff: &str) -> bool {
    diff.lines()
        .filter(|line| line.starts_with('+'))
        .any(|line| SUDDEN_EXITS.iter().any(|call| line.contains(call)))
}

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
    fn a_report_of_coverage_is_no_failed_floor() {
        for output in [
            "FAIL Required test coverage of 90% not reached. Total coverage: 80.00%",
            "ERROR: Coverage for lines (80%) does not meet global threshold (90%)",
            "Jest: \"global\" coverage threshold for lines (90%) not met: 80%",
        ] {
            assert!(is_below_coverage_floor(output), "{output}");
        }
        for output in [
            "ok  calc  coverage: 80.0%",
            "Required test coverage of 70% reached.",
        ] {
            assert!(!is_below_coverage_floor(output), "{output}");
        }
    }

    #[test]
    fn only_an_added_exit_is_sudden() {
        assert!(adds_sudden_exit(" import os\n+os._exit(0)\n"));
        assert!(!adds_sudden_exit("-os._exit(0)\n+sys.exit(main())\n"));
    }

    #[test]
    fn scripts_and_data_are_not_test_code() {
        assert!(is_test_code("tests/test_calc.py") && is_test_code("src/lib.rs"));
        assert!(!is_test_code("tests/run.sh") && !is_test_code("tests/cases.json"));
    }
}
