//! Reads the JUnit XML and TAP files that `test_report` names.

use std::collections::HashSet;

use orc_model::config::Patterns;
use orc_model::test_results::{TestCase, TestResults};

use super::runner::{ReportFile, Runs, WrittenFiles};
use super::{junit, tap};

/// Returns a run for each report that the check has written.
pub fn read(files: &dyn WrittenFiles, test_report: &Patterns) -> Runs {
    let mut runs = Vec::new();
    if test_report.written().is_empty() {
        return Ok(runs);
    }
    for file in files.in_tree(test_report)? {
        let path = &file.path;
        let run = parse(&file).map_err(|why| format!("the report `{path}` is malformed: {why}"))?;
        runs.extend(run);
    }
    Ok(runs)
}

/// Returns `None` for a file of another kind, since a pattern may name a folder that also holds logs or coverage.
fn parse(file: &ReportFile) -> Result<Option<TestResults>, String> {
    let text = file.text.trim_start_matches('\u{feff}');
    let is_markup = text.trim_start().starts_with('<');
    if is_markup && text.contains("<testsuite") {
        junit::parse(text)
    } else if !is_markup && tap::is_tap(text) {
        tap::parse(text).map(Some)
    } else if file.path.ends_with(".xml") {
        junit::parse(text)
    } else if file.path.ends_with(".tap") {
        Err("it has no plan and no test".into())
    } else {
        Ok(None)
    }
}

/// Drops the reports that only repeat what orc has read from the runner itself, under other names.
pub fn without_known_tests(
    mut reports: Vec<TestResults>,
    known: &[TestResults],
) -> Vec<TestResults> {
    let known_cases = known.iter().flat_map(|run| &run.cases);
    let known_words: HashSet<&str> = known_cases.map(last_word).collect();
    if !known_words.is_empty() {
        reports.retain(|report| {
            let is_known = |case| known_words.contains(last_word(case));
            report.is_cut_short || !report.cases.iter().all(is_known)
        });
    }
    reports
}

/// Two names of one test differ in how they qualify it, but they end alike.
fn last_word(case: &TestCase) -> &str {
    let mut words = case
        .id
        .name
        .rsplit(|c: char| !c.is_alphanumeric() && c != '_');
    words.find(|word| !word.is_empty()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use orc_model::test_results::TestStatus;

    use super::super::runner::case;
    use super::*;

    fn parse_file(path: &str, text: &str) -> Result<Option<TestResults>, String> {
        let (path, text) = (path.to_owned(), text.to_owned());
        parse(&ReportFile { path, text })
    }

    #[test]
    fn other_files_are_passed_over_but_broken_reports_are_not() {
        assert_eq!(parse_file("coverage.xml", "<coverage/>"), Ok(None));
        assert_eq!(parse_file("index.html", "<p>ok"), Ok(None));
        assert!(parse_file("junit.xml", "").is_err());
        assert!(parse_file("junit.xml", "all passed").is_err());
        assert!(parse_file("out.tap", "").is_err());
        assert!(parse_file("out.txt", "1..1\nok 1 a\n").unwrap().is_some());
    }

    #[test]
    fn a_report_of_a_known_runner_is_not_counted_twice() {
        let run = |name: &str| TestResults {
            cases: vec![case(name, TestStatus::Passed, "")],
            ..TestResults::default()
        };
        let reports = vec![run("tests.test_a::test_add"), run("cli::prints help")];
        let kept = without_known_tests(reports, &[run("tests/test_a.py::test_add")]);
        assert_eq!(kept, [run("cli::prints help")]);
    }
}
