//! Decides for each changed file which part of it belongs to the suite.

use orc_model::config::{CommandLine, Patterns};

use super::tree::{File, Tree};

/// A change from the target's commit to another.
pub struct Change<'a> {
    pub base: Tree<'a>,
    pub head: Tree<'a>,
    /// The paths that differ.
    pub paths: &'a [String],
    pub checks: &'a [CommandLine],
    pub test_paths: &'a Patterns,
}

/// What a mixed tree has at one path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    Remove,
    Use(File),
    Write { mode: u32, content: Vec<u8> },
}

/// How a change touches the suite.
#[derive(Debug, Default)]
pub struct Split {
    /// The paths whose part of the suite differs.
    pub files: Vec<String>,
    /// The edits that give the changed tree the target's suite.
    pub old_suite_on_new_code: Vec<(String, Edit)>,
    /// The edits that give the target's tree the changed suite.
    pub new_suite_on_old_code: Vec<(String, Edit)>,
    /// Whether some of the target's tests have no place in the new code.
    pub leaves_tests_out: bool,
    pub target_has_suite: bool,
}

/// Returns `None` if the change leaves the suite alone.
pub fn split(change: &Change) -> Option<Split> {
    let is_suite = |path: &str| crate::is_test(path) || change.test_paths.matches(path);
    let version = |tree: Tree, path: &str| {
        tree.files
            .get(path)
            .cloned()
            .map_or(Edit::Remove, Edit::Use)
    };
    let mut split = Split::default();
    for path in change.paths.iter().filter(|path| is_suite(path)) {
        split.files.push(path.clone());
        split
            .old_suite_on_new_code
            .push((path.clone(), version(change.base, path)));
        split
            .new_suite_on_old_code
            .push((path.clone(), version(change.head, path)));
    }
    if split.files.is_empty() {
        return None;
    }
    split.target_has_suite = change.base.files.keys().any(|path| is_suite(path));
    Some(split)
}

/// Tells whether the checks start a runner whose results orc can read.
pub fn names_known_runner(tree: Tree, checks: &[CommandLine]) -> bool {
    let mut text: String = checks.iter().map(|check| format!("{check}\n")).collect();
    for (program, file) in [("make", "Makefile"), ("npm", "package.json")] {
        if text.contains(program) {
            text += &String::from_utf8_lossy(tree.bytes(file).unwrap_or_default());
        }
    }
    let runners = [
        "pytest",
        "unittest",
        "cargo test",
        "nextest",
        "go test",
        "node --test",
        "jest",
        "vitest",
        "mocha",
        "mvn",
        "gradle",
    ];
    runners.iter().any(|runner| text.contains(runner))
}
