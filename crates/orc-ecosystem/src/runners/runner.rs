//! Defines what orc has to know about one test runner.

use orc_model::config::Patterns;
use orc_model::test_results::{TestCase, TestId, TestResults, TestStatus};

use super::injection::Injection;

pub struct Runner {
    /// Adds the runner's variables and files. It is called for every check, so it has to be quick and harmless.
    pub prepare: fn(&mut Injection),
    /// Makes a reader for one check. A runner whose hook writes events needs none.
    pub reader: Option<fn() -> Box<dyn Reader>>,
}

/// The results of each run of a runner, or the reason why they cannot be read.
///
/// Tests with one name are different tests within a run, and the same test in different runs.
pub type Runs = Result<Vec<TestResults>, String>;

/// Reads one runner's results from a check's output, or from the files that the check has written.
pub trait Reader {
    /// Takes the next line of the check's stdout and stderr, without its colours and its line break.
    fn read_line(&mut self, line: &str);

    /// Returns no runs if the check did not start this runner.
    fn finish(self: Box<Self>, files: &dyn WrittenFiles) -> Runs;
}

/// The files that a check has written. An error says why one cannot be read.
pub trait WrittenFiles {
    /// Reads the matching files in the tree, except those that are older than the check.
    ///
    /// This may walk the whole tree, so call it only once the output has shown that the runner ran.
    fn in_tree(&self, patterns: &Patterns) -> Result<Vec<ReportFile>, String>;

    /// Reads the files in the results folder whose names end in `suffix`.
    fn in_results(&self, suffix: &str) -> Result<Vec<ReportFile>, String>;

    /// Tells whether the name of a file in the results folder starts with `prefix`.
    fn has_results(&self, prefix: &str) -> bool;

    /// Tells whether the tree has a file at `path`, however old it is.
    fn is_in_tree(&self, path: &str) -> bool;
}

pub struct ReportFile {
    /// The path from the top of the tree, or from the results folder.
    pub path: String,
    pub text: String,
}

/// Returns a test whose runner does not name its file.
pub fn case(name: impl Into<String>, status: TestStatus, output: impl Into<String>) -> TestCase {
    TestCase {
        id: TestId {
            name: name.into(),
            file: None,
        },
        status,
        output: output.into(),
    }
}
