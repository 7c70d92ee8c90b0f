//! Reads the results of `cargo nextest run` by wrapping it, or from the check's output if the call gets past the shim.

use std::collections::BTreeMap;

use orc_model::limits;
use orc_model::test_results::{TestCase, TestResults, TestStatus};

use super::cargo_arguments::CargoArguments;
use super::injection::Injection;
use super::lines::{LineSplitter, append_line, print_line};
use super::runner::{Reader, Runner, Runs, WrittenFiles, case};
use super::wrapper::{Call, Ended, Source, Wrapped, WrappedOutput, remove_option};

pub const RUNNER: Runner = Runner {
    prepare,
    reader: Some(|| Box::new(Parser::default())),
};

/// Has nextest print a line for every test, even a skipped one.
const STATUS_LEVEL: (&str, &str) = ("NEXTEST_STATUS_LEVEL", "skip");

/// nextest aligns each status to the right of this many columns. It indents the output of tests further.
const STATUS_WIDTH: usize = 12;

/// A line with one of these words in its status says nothing of how a test ended.
const PROGRESS_WORDS: &[&str] = &[
    "START",
    "SLOW",
    "RETRY",
    "DELAY",
    "TERMINATING",
    "TRMNTG",
    "SETUP",
];

/// The shim is that of `cargo test`.
fn prepare(injection: &mut Injection) {
    let (name, value) = STATUS_LEVEL;
    if injection.variable(name).is_none() {
        injection.set(name, value);
    }
}

pub fn wrap(call: &Call) -> Option<Wrapped> {
    let mut arguments = CargoArguments::parse(&call.arguments)?;
    let action = arguments.options.first()?;
    if arguments.subcommand != "nextest"
        || !matches!(action.as_str(), "run" | "r")
        || arguments.has_any(&["--no-run", "--help", "-h"])
    {
        return None;
    }
    remove_option(&mut arguments.options, "--status-level");
    let mut variables = vec![STATUS_LEVEL];
    // Only its output shows that a test has passed by exiting its process.
    let hides_passing_output = !arguments.has_any(&["--no-capture", "--nocapture"])
        && !arguments
            .options
            .iter()
            .any(|a| a.starts_with("--success-output"));
    if hides_passing_output {
        variables.push(("NEXTEST_SUCCESS_OUTPUT", "immediate"));
    }
    if call.keeps_going {
        arguments.remove(&["--fail-fast", "--ff", "--no-fail-fast", "--nff"]);
        remove_option(&mut arguments.options, "--max-fail");
        arguments.options.insert(1, "--no-fail-fast".into());
    }
    let filters = call.filters(|name| Some(name.split_once(' ')?.1));
    if !filters.is_empty() {
        variables.push(("NEXTEST_NO_TESTS", "pass"));
        arguments.for_tests.extend(filters);
    }
    Some(Wrapped {
        name: "nextest",
        arguments: arguments.join(),
        variables,
        output: Box::new(Output {
            hides_passing_output,
            ..Output::default()
        }),
    })
}

#[derive(Default)]
struct Parser {
    runs: Vec<Run>,
    has_compile_error: bool,
}

#[derive(Default)]
struct Run {
    tests: BTreeMap<String, TestCase>,
    /// The test whose result came last, and whose output follows.
    current: Option<(String, TestStatus)>,
    /// Whether that output has begun a test and not finished it.
    is_inside_test: bool,
    has_early_exit: bool,
    /// How many tests have run, by the summary.
    summary: Option<usize>,
}

impl Parser {
    fn running(&mut self) -> Option<&mut Run> {
        self.runs.last_mut().filter(|run| run.summary.is_none())
    }

    /// Tells whether the last line was part of the output of a test that passed.
    fn parse_line(&mut self, line: &str) -> bool {
        if line.starts_with("    Starting ") && line.contains(" across ") && line.contains(" binar")
        {
            if self.runs.len() < limits::TESTS.max {
                self.runs.push(Run::default());
            }
        } else if let Some(run) = self.running() {
            return run.read_line(line);
        } else if line.starts_with("error: could not compile ") {
            self.has_compile_error = true;
        }
        false
    }

    fn into_runs(self) -> Runs {
        self.runs.into_iter().map(Run::finish).collect()
    }
}

impl Run {
    fn read_line(&mut self, line: &str) -> bool {
        let Some((status, rest)) = split_status_line(line) else {
            return self.read_output(line);
        };
        self.end_output();
        if status == "Summary" {
            let count = rest.split([' ', '/']).next();
            self.summary = count.and_then(|count| count.parse().ok());
        } else if let Some(status) = parse_status(status)
            && self.tests.len() <= limits::TESTS.max
        {
            // A later attempt replaces an earlier one.
            self.tests.insert(rest.to_owned(), case(rest, status, ""));
            self.current = Some((rest.to_owned(), status));
        }
        false
    }

    fn read_output(&mut self, line: &str) -> bool {
        if line.starts_with("────") || line.starts_with("-----") || line.starts_with("  Cancel")
        {
            return false;
        }
        match &self.current {
            Some((name, TestStatus::Failed)) => {
                if let Some(case) = self.tests.get_mut(name) {
                    append_line(&mut case.output, line.strip_prefix("    ").unwrap_or(line));
                }
                false
            }
            Some((_, TestStatus::Passed)) => {
                if line.trim() == "running 1 test" {
                    self.is_inside_test = true;
                } else if line.contains("test result: ") {
                    self.is_inside_test = false;
                }
                true
            }
            _ => false,
        }
    }

    fn end_output(&mut self) {
        self.has_early_exit |= std::mem::take(&mut self.is_inside_test);
        self.current = None;
    }

    fn finish(self) -> Result<TestResults, String> {
        let cases: Vec<TestCase> = self.tests.into_values().collect();
        let ran = cases
            .iter()
            .filter(|case| case.status != TestStatus::Skipped);
        if self.summary.is_some_and(|summary| ran.count() < summary) {
            return Err("nextest did not print the result of each test".into());
        }
        Ok(TestResults {
            cases,
            is_cut_short: self.summary.is_none() || self.has_early_exit,
            build_failed: false,
        })
    }
}

/// Splits `PASS [ 0.013s] (1/5) calc tests::adds` into `PASS` and `calc tests::adds`.
fn split_status_line(line: &str) -> Option<(&str, &str)> {
    let (status, rest) = line.split_at_checked(STATUS_WIDTH)?;
    let (time, mut rest) = rest.strip_prefix(" [")?.split_once("] ")?;
    if !time.ends_with(['s', ' ']) {
        return None;
    }
    // The counters of the tests, and of the rounds of a stress test, come before the name.
    while rest.starts_with(['(', '[']) {
        rest = rest.split_once([')', ']'])?.1.trim_start();
    }
    Some((status.trim_start(), rest.trim()))
}

/// Failures have many names, such as `TIMEOUT` and `SIGSEGV`, so an unknown status is one too.
fn parse_status(status: &str) -> Option<TestStatus> {
    if status.split(' ').any(|word| PROGRESS_WORDS.contains(&word)) {
        None
    } else if status.ends_with("PASS")
        || status.ends_with(" LEAK") && status.starts_with("TRY")
        || status == "LEAK"
    {
        Some(TestStatus::Passed)
    } else if status == "SKIP" {
        Some(TestStatus::Skipped)
    } else {
        Some(TestStatus::Failed)
    }
}

impl Reader for Parser {
    fn read_line(&mut self, line: &str) {
        self.parse_line(line);
    }

    fn finish(self: Box<Self>, files: &dyn WrittenFiles) -> Runs {
        if self.runs.is_empty() || files.has_results("nextest") {
            return Ok(Vec::new());
        }
        self.into_runs()
    }
}

#[derive(Default)]
struct Output {
    hides_passing_output: bool,
    lines: LineSplitter,
    parser: Parser,
}

impl WrappedOutput for Output {
    fn read(&mut self, source: Source, bytes: &[u8]) -> Vec<u8> {
        if source == Source::Stdout {
            return bytes.to_vec();
        }
        let mut printed = Vec::new();
        self.lines.push(bytes, &mut |line| {
            let is_passing_output = self.parser.parse_line(line);
            if !(is_passing_output && self.hides_passing_output) {
                print_line(&mut printed, line);
            }
        });
        printed
    }

    fn finish(self: Box<Self>, _ended: &dyn Ended) -> (Vec<u8>, Runs) {
        let mut rest = Vec::new();
        self.lines.finish(&mut |line| print_line(&mut rest, line));
        if self.parser.has_compile_error && self.parser.runs.is_empty() {
            let results = TestResults {
                build_failed: true,
                ..TestResults::default()
            };
            return (rest, Ok(vec![results]));
        }
        (rest, self.parser.into_runs())
    }
}

#[cfg(test)]
mod tests {
    use TestStatus::{Failed, Passed, Skipped};

    use super::*;

    #[test]
    fn the_last_attempt_counts() {
        let text = "    Starting 3 tests across 2 binaries (1 test skipped)
        SKIP [         ] (───) calc tests::later
  TRY 1 FAIL [   0.019s] (───) calc tests::flaky
        SLOW [> 60.000s] (───) calc::it crashes
  TRY 2 PASS [   0.019s] (1/3) calc tests::flaky
     SIGSEGV [   0.021s] (2/3) calc::it crashes
  stderr ───
            PASS [   0.013s] (1/1) nested test
        LEAK [   0.013s] calc::it leaks
     Summary [   0.066s] 3 tests run: 2 passed, 1 failed, 1 skipped
  TRY 1 FAIL [   0.019s] (───) calc tests::flaky";
        let mut parser = Parser::default();
        for line in text.lines() {
            parser.parse_line(line);
        }
        let runs = parser.into_runs().unwrap();
        let found: Vec<_> = runs[0]
            .cases
            .iter()
            .map(|c| (&*c.id.name, c.status))
            .collect();
        let expected = [
            ("calc tests::flaky", Passed),
            ("calc tests::later", Skipped),
            ("calc::it crashes", Failed),
            ("calc::it leaks", Passed),
        ];
        assert_eq!(found, expected);
        assert!(!runs[0].is_cut_short);
    }
}
