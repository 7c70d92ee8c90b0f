//! What following the checks has found.

use std::collections::{BTreeMap, BTreeSet};

/// A run of `make` or `just`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MakeRun {
    pub file: String,
    pub folder: String,
}

/// What the checks lead to.
#[derive(Debug, Default)]
pub struct Reached {
    /// The scripts, tests and other files of the suite that commands name.
    pub files: BTreeSet<String>,
    /// The files that commands start, but that are code.
    pub programs: BTreeSet<String>,
    /// The configuration files that a runner is given.
    pub configurations: BTreeSet<String>,
    /// The patterns for the names of test files that a runner is given.
    pub file_patterns: BTreeSet<String>,
    /// The scripts of each `package.json`.
    pub package_scripts: BTreeMap<String, BTreeSet<String>>,
    pub make_goals: BTreeMap<MakeRun, BTreeSet<String>>,
    /// The folders in which Python looks for modules first.
    pub python_folders: BTreeSet<String>,
    /// Whether a Makefile or a `package.json` has a command for tests.
    pub has_test_commands: bool,
    pub has_readable_runner: bool,
    /// Whether any test runner is started, readable or not.
    pub has_runner: bool,
    /// Whether another program is started after the first runner.
    pub runs_more_after_tests: bool,
    pub mentions_doctests: bool,
}
