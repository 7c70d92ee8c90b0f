//! Notices changes to code that can make tests vanish without any edit to the suite.

/// Added text that leaves code out of a build, reaches into a runner, or ends the process at once.
const SUSPECT_ADDITIONS: &[&str] = &[
    "#[cfg(",
    "#![cfg(",
    "#[path",
    "__test__",
    "import pytest",
    "import unittest",
    "load_tests",
    "node:test",
    "os._exit(",
    "process.exit(0",
    "process.exit()",
    "reallyExit(",
    "sys.modules",
];

/// Returns whether a unified diff has a line that could hide tests. That proves nothing, and only
/// means that the tests are worth comparing with the target's.
pub fn may_hide_tests(diff: &str) -> bool {
    let mut is_in_test_file = false;
    for line in diff.lines() {
        if let Some(path) = line.strip_prefix("+++ b/") {
            is_in_test_file = crate::paths::is_test(path);
        }
        let is_suspect = match line.split_at_checked(1) {
            Some(("+", "#[cfg(test)]")) => false,
            Some(("+", added)) => SUSPECT_ADDITIONS.iter().any(|text| added.contains(text)),
            // A Rust file that is no longer a module takes its inline tests with it.
            Some(("-", removed)) => removed.contains("mod ") && removed.trim_end().ends_with(';'),
            _ => false,
        };
        if is_suspect && !is_in_test_file {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_that_drops_a_module_or_reaches_into_the_runner_is_suspect() {
        assert!(may_hide_tests("+++ b/src/lib.rs\n-pub mod ops;\n"));
        assert!(may_hide_tests(
            "+++ b/src/lib.rs\n+#[cfg(any())]\n mod ops;\n"
        ));
        assert!(may_hide_tests(
            "+++ b/calc.py\n+del sys.modules['test_calc'].test_mul\n"
        ));
    }

    #[test]
    fn ordinary_code_and_tests_are_not() {
        assert!(!may_hide_tests(
            "+++ b/src/lib.rs\n+pub mod ops;\n+#[cfg(test)]\n"
        ));
        assert!(!may_hide_tests(
            "+++ b/tests/test_calc.py\n+import pytest\n"
        ));
    }
}
