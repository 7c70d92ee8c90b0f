//! Parses what one Rust test binary prints, from `running 3 tests` to `test result:`.

use std::collections::BTreeMap;

use orc_model::limits;
use orc_model::test_results::{TestResults, TestStatus};

use super::lines::append_line;
use super::runner::case;

const EXITED_IN_TEST: &str = "The test binary exited while this test was running.";

/// The run of one test binary.
pub struct BinaryRun {
    announced: usize,
    tests: BTreeMap<String, Test>,
    section: Section,
    /// The test that the next lines belong to.
    current: Option<String>,
    summary: Option<Summary>,
}

#[derive(Default)]
struct Test {
    /// With `--nocapture`, a test's own output can hide this.
    status: Option<TestStatus>,
    /// Whether the binary has printed its name, and not just a thread of that name.
    is_listed: bool,
    /// Whether it is a doctest with `no_run`.
    is_only_compiled: bool,
    output: String,
}

#[derive(PartialEq, Eq)]
enum Section {
    Progress,
    /// The output of the tests that passed, which `--show-output` asks for.
    Successes,
    Failures,
}

struct Summary {
    failed: usize,
    total: usize,
}

impl BinaryRun {
    /// Begins a run if `line` announces one.
    pub fn begin(line: &str) -> Option<Self> {
        let (count, noun) = line.strip_prefix("running ")?.split_once(' ')?;
        matches!(noun, "test" | "tests").then_some(Self {
            announced: count.parse().ok()?,
            tests: BTreeMap::new(),
            section: Section::Progress,
            current: None,
            summary: None,
        })
    }

    pub fn has_ended(&self) -> bool {
        self.summary.is_some()
    }

    pub fn read_line(&mut self, line: &str) {
        if let Some(summary) = parse_summary(line) {
            self.summary = Some(summary);
        } else if matches!(line, "failures:" | "successes:") && self.listed() >= self.announced {
            self.section = match line {
                "failures:" => Section::Failures,
                _ => Section::Successes,
            };
            self.current = None;
        } else if self.section == Section::Progress {
            self.read_progress(line);
        } else {
            self.read_details(line);
        }
    }

    fn listed(&self) -> usize {
        self.tests.values().filter(|test| test.is_listed).count()
    }

    fn read_progress(&mut self, line: &str) {
        let mut rest = line;
        if self.tests.len() <= limits::TESTS.max {
            if let Some((name, after)) = split_test_line(line) {
                let test = self.select(name);
                test.is_listed = true;
                test.is_only_compiled = line.contains(") - compile ... ");
                rest = after;
            } else if let Some(name) = panicking_thread(line) {
                self.select(name);
            }
        }
        let Some(test) = self
            .current
            .as_ref()
            .and_then(|name| self.tests.get_mut(name))
        else {
            return;
        };
        let status = parse_status(rest).filter(|_| test.is_listed);
        match status {
            None => append_line(&mut test.output, rest),
            Some(TestStatus::Failed) => {}
            Some(_) => test.output = String::new(),
        }
        if status.is_some() {
            test.status = status;
            self.current = None;
        }
    }

    fn select(&mut self, name: &str) -> &mut Test {
        self.current = Some(name.to_owned());
        self.tests.entry(name.to_owned()).or_default()
    }

    /// Reads the output of each test under its heading, and then the list of their names.
    fn read_details(&mut self, line: &str) {
        let heading = line.strip_prefix("---- ");
        let heading = heading.and_then(|rest| rest.strip_suffix(" stdout ----"));
        if let Some(name) = heading.filter(|name| self.tests.contains_key(*name)) {
            self.current = Some(name.to_owned());
        } else if let Some(test) = self
            .current
            .as_ref()
            .and_then(|name| self.tests.get_mut(name))
        {
            append_line(&mut test.output, line);
        } else if self.section == Section::Failures
            && let Some(test) = self.tests.get_mut(line.trim_start())
        {
            test.status = Some(TestStatus::Failed);
        }
    }

    /// Takes back the lines that this binary printed while a test of it ran `nested` with the same stdout.
    pub fn reclaim_from(&mut self, nested: Self) {
        if self.section == Section::Progress && nested.listed() > nested.announced {
            for (name, test) in nested.tests {
                self.tests.entry(name).or_insert(test);
            }
        }
    }

    /// Returns the tests under the names that the binary has printed.
    pub fn finish(mut self) -> Result<TestResults, String> {
        self.tests.retain(|_, test| test.is_listed);
        if self.tests.len() > self.announced {
            // Libraries such as trybuild print lines of the same form, with the names of files.
            self.tests
                .retain(|name, _| !name.ends_with(".rs") && !name.contains(".rs ["));
        }
        let summary = self
            .summary
            .filter(|summary| summary.total >= self.announced);
        let mut results = TestResults {
            is_cut_short: summary.is_none(),
            ..TestResults::default()
        };
        for (name, mut test) in self.tests {
            let status = match test.status {
                Some(TestStatus::Passed) if test.is_only_compiled => TestStatus::Skipped,
                Some(status) => status,
                None if summary.is_some() => TestStatus::Passed,
                None => {
                    append_line(&mut test.output, EXITED_IN_TEST);
                    TestStatus::Failed
                }
            };
            results.cases.push(case(name, status, test.output));
        }
        let failures = results
            .cases
            .iter()
            .filter(|case| case.status == TestStatus::Failed);
        if let Some(summary) = summary
            && (results.cases.len() < self.announced || failures.count() < summary.failed)
        {
            return Err("a Rust test binary did not print the result of each test".into());
        }
        Ok(results)
    }
}

/// Returns the name in `test NAME ... ok`, and what follows the dots. Another test's output may come first.
pub fn split_test_line(line: &str) -> Option<(&str, &str)> {
    let (start, rest) = line.split_once(" ... ")?;
    let name = match start.strip_prefix("test ") {
        Some(name) => name,
        None => start.rsplit_once("test ")?.1,
    };
    // The later sections name a test without its mode. Some harnesses pad their names.
    let name = name.trim_end();
    let modes = [" - should panic", " - compile fail", " - compile"];
    let bare = modes.iter().find_map(|mode| name.strip_suffix(mode));
    Some((bare.unwrap_or(name), rest))
}

fn panicking_thread(line: &str) -> Option<&str> {
    let (name, rest) = line.strip_prefix("thread '")?.split_once('\'')?;
    (rest.contains("panicked") && name != "main" && name != "<unnamed>").then_some(name)
}

fn parse_status(text: &str) -> Option<TestStatus> {
    match text.split([' ', ',']).next()? {
        "ok" | "bench:" => Some(TestStatus::Passed),
        "FAILED" => Some(TestStatus::Failed),
        "ignored" if text == "ignored" || text.starts_with("ignored,") => Some(TestStatus::Skipped),
        _ => None,
    }
}

fn parse_summary(line: &str) -> Option<Summary> {
    let (_, counts) = line.strip_prefix("test result: ")?.split_once(". ")?;
    let count = |kind: &str| {
        let mut items = counts.split("; ");
        items.find_map(|item| item.strip_suffix(kind)?.parse::<u32>().ok())
    };
    let kinds = [" passed", " failed", " ignored", " measured"];
    Some(Summary {
        failed: count(" failed")? as usize,
        total: kinds
            .into_iter()
            .filter_map(count)
            .map(|n| n as usize)
            .sum(),
    })
}
