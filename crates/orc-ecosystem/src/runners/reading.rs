//! Turns one check's output and files into its report.

use orc_model::config::Patterns;
use orc_model::test_results::{TestReport, TestResults};

use super::combine::combine;
use super::lines::LineSplitter;
use super::runner::{Reader, Runner, Runs, WrittenFiles};
use super::{events, report_files};

/// Follows one check while it runs.
pub struct Reading {
    lines: LineSplitter,
    readers: Vec<Box<dyn Reader>>,
}

impl Reading {
    pub(super) fn new(runners: &[Runner]) -> Self {
        let constructors = runners.iter().filter_map(|runner| runner.reader);
        Self {
            lines: LineSplitter::default(),
            readers: constructors.map(|new| new()).collect(),
        }
    }

    /// Takes the next piece of the check's output.
    pub fn push(&mut self, bytes: &[u8]) {
        let readers = &mut self.readers;
        self.lines.push(bytes, &mut |line| pass_on(readers, line));
    }

    /// Returns the report, and whether the check has written a file that `test_report` names.
    ///
    /// `tops` are the spellings of the folder in which the check ran.
    pub fn finish(
        self,
        files: &dyn WrittenFiles,
        test_report: &Patterns,
        tops: &[String],
    ) -> (TestReport, bool) {
        let configured = report_files::read(files, test_report);
        let has_report_file = !configured.as_ref().is_ok_and(Vec::is_empty);
        let report = match self.all_runs(files, configured) {
            Ok(runs) if runs.is_empty() => TestReport::NoRunner,
            Ok(runs) => {
                combine(runs, tops).map_or_else(TestReport::Unreadable, TestReport::Counted)
            }
            Err(reason) => TestReport::Unreadable(reason),
        };
        (report, has_report_file)
    }

    fn all_runs(self, files: &dyn WrittenFiles, configured: Runs) -> Runs {
        let Self { lines, mut readers } = self;
        lines.finish(&mut |line| pass_on(&mut readers, line));
        let mut runs: Vec<TestResults> = Vec::new();
        for file in files.in_results(events::SUFFIX)? {
            runs.extend(events::parse(&file.text)?);
        }
        for reader in readers {
            runs.extend(reader.finish(files)?);
        }
        let unknown = report_files::without_known_tests(configured?, &runs);
        runs.extend(unknown);
        Ok(runs)
    }
}

fn pass_on(readers: &mut [Box<dyn Reader>], line: &str) {
    for reader in readers {
        reader.read_line(line);
    }
}
