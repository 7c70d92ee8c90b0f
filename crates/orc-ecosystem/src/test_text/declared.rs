//! Tells whether a run lacks tests that the source declares.

use std::collections::HashSet;

use super::item::{Item, Role, SourceFile};
use super::outline;
use super::tokens::{Language, flatten, is_word_character};

/// Tells whether a file may declare tests that a runner reports under the names of their functions.
pub fn may_declare_tests(path: &str) -> bool {
    let is_data = path
        .split('/')
        .any(|part| matches!(part, "testdata" | "fixtures" | "vendor"));
    match Language::of(path) {
        _ if is_data => false,
        Some(Language::Rust) => true,
        Some(Language::JavaScript) | None => false,
        Some(_) => crate::is_test(path),
    }
}

/// Tells whether `reported`, the names in a run, has some of the tests in `files` and lacks others.
///
/// That is only a reason to look further, since a check may leave tests out on purpose.
pub fn lacks_declared_tests<'a>(
    files: &[SourceFile],
    reported: impl Iterator<Item = &'a str>,
) -> bool {
    let words: HashSet<&str> = reported
        .flat_map(|name| name.split(|character| !is_word_character(character)))
        .collect();
    let items = files.iter().filter_map(outline::read).flatten();
    let (run, not_run): (Vec<Item>, Vec<Item>) = items
        .filter(is_expected_to_run)
        .partition(|test| words.contains(test.name.as_str()));
    !run.is_empty() && !not_run.is_empty()
}

/// Leaves out pytest's fixtures, Rust's conditional tests, and Go's examples, which may only be compiled.
fn is_expected_to_run(item: &Item) -> bool {
    let mut attributes = item.attributes.iter().flat_map(|tokens| flatten(tokens));
    item.role == Role::Test
        && !item.name.starts_with("Example")
        && !attributes.any(|token| token.is_any(&["fixture", "cfg"]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lacks(path: &str, text: &str, reported: &[&str]) -> bool {
        let (path, text) = (path.to_owned(), text.to_owned());
        lacks_declared_tests(&[SourceFile { path, text }], reported.iter().copied())
    }

    #[test]
    fn a_test_that_a_run_does_not_name_is_missed() {
        let source = "#[test] fn adds() {} #[test] fn muls() {} #[cfg(windows)] #[test] fn w() {}";
        assert!(lacks("lib.rs", source, &["calc::adds"]));
        assert!(!lacks("lib.rs", source, &["calc::adds", "calc::muls"]));
        assert!(!lacks("lib.rs", source, &["a test of another runner"]));
    }

    #[test]
    fn parameters_and_fixtures_do_not_count() {
        let source = "@pytest.fixture\ndef test_db():\n    pass\ndef test_add(a):\n    pass\n";
        assert!(!lacks("test_a.py", source, &["test_a.py::test_add[1]"]));
    }
}
