//! Follows the events of `go test -json`, and words them as `go test` would have without that flag.

use std::collections::BTreeMap;

use orc_model::limits;
use orc_model::test_results::{TestResults, TestStatus};
use serde::Deserialize;

use super::lines::append;
use super::runner::case;

/// The log keeps this much of what a test or a package printed before it failed.
const MAX_HELD_BYTES: usize = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct GoEvent {
    pub action: String,
    #[serde(default)]
    pub package: String,
    pub test: Option<String>,
    #[serde(default)]
    pub output: String,
}

#[derive(Default)]
pub struct GoEvents {
    /// Whether the command names no package. `go test` then also shows what passing tests print.
    pub is_local: bool,
    packages: BTreeMap<String, Package>,
    pub results: TestResults,
    /// The packages that passed without a word from the `testing` package.
    pub silent_packages: Vec<String>,
}

#[derive(Default)]
struct Package {
    tests: BTreeMap<String, Test>,
    /// What is printed if the package fails.
    held: String,
    last_line: String,
    /// Whether the latest event was the line in which Go sums the package up.
    is_at_last_line: bool,
    /// Whether the test binary has printed its closing `PASS` or `FAIL`.
    has_verdict: bool,
    build_failed: bool,
}

#[derive(Default)]
struct Test {
    /// The result so far, since `-count` runs a test several times.
    status: Option<TestStatus>,
    is_running: bool,
    /// What it has printed in the current run.
    held: String,
    output: String,
}

impl GoEvents {
    /// Returns what plain `go test` prints at this point.
    pub fn read(&mut self, event: GoEvent) -> String {
        if event.package.is_empty() {
            return event.output;
        }
        let package = self.packages.entry(event.package.clone()).or_default();
        // If a test exits the process, Go may attribute the package's last line and its result to that test.
        let is_last_line = ["ok  \t", "FAIL\t"].iter().any(|start| {
            let rest = event.output.strip_prefix(start);
            rest.is_some_and(|rest| rest.starts_with(&event.package))
        });
        let follows_last_line = std::mem::replace(&mut package.is_at_last_line, is_last_line);
        let is_of_package = is_last_line || (follows_last_line && event.action != "output");
        let test = if is_of_package {
            None
        } else {
            event.test.as_ref()
        };
        match (event.action.as_str(), test) {
            ("output", _) if is_framing(&event.output) => {}
            ("output", None) => package.add_output(event.output),
            (_, Some(name)) if package.tests.len() <= limits::TESTS.max => {
                package.read_test_event(name, &event, self.is_local);
            }
            ("pass" | "fail" | "skip", None) => {
                return self.end_package(&event.package, &event.action);
            }
            _ => {}
        }
        String::new()
    }

    /// Ends the packages that are still running, and returns what they have printed.
    pub fn end_all(&mut self) -> String {
        let names: Vec<String> = self.packages.keys().cloned().collect();
        let mut printed = String::new();
        for name in names {
            printed += &self.end_package(&name, "fail");
        }
        printed
    }

    fn end_package(&mut self, name: &str, action: &str) -> String {
        let mut package = self.packages.remove(name).unwrap_or_default();
        let has_failed = action == "fail";
        let mut unfinished_output = String::new();
        let mut has_failed_test = false;
        let has_tests = !package.tests.is_empty();
        // A panic ends the test binary, but Go has then named the test as failed, like any other.
        let is_failed = |test: &Test| test.status == Some(TestStatus::Failed);
        let has_panicked = has_failed && package.tests.values().any(is_failed);
        for (test_name, mut test) in std::mem::take(&mut package.tests) {
            if test.is_running {
                unfinished_output += &test.held;
                append(&mut test.output, &test.held);
                append(
                    &mut test.output,
                    "The test binary exited while this test was running.\n",
                );
                test.status = Some(TestStatus::Failed);
            }
            if let Some(status) = test.status {
                has_failed_test |= status == TestStatus::Failed;
                let full_name = format!("{name}.{test_name}");
                self.results
                    .cases
                    .push(case(full_name, status, without_indent(&test.output)));
            }
        }
        if package.build_failed {
            self.results.build_failed = true;
        } else if has_failed && !has_failed_test {
            self.results
                .cases
                .push(case(name, TestStatus::Failed, package.held.clone()));
        }
        if !package.has_verdict && has_tests && !has_panicked {
            self.results.is_cut_short = true;
        } else if !package.has_verdict && package.last_line.starts_with("ok ") {
            self.silent_packages.push(name.to_owned());
        }
        let held = if has_failed || self.is_local {
            package.held
        } else {
            String::new()
        };
        [held, unfinished_output, package.last_line].concat()
    }
}

impl Package {
    fn add_output(&mut self, output: String) {
        self.has_verdict |= output.ends_with("PASS\n") || output.ends_with("FAIL\n");
        self.build_failed |= is_build_failure(&output);
        hold(
            &mut self.held,
            &std::mem::replace(&mut self.last_line, output),
        );
    }

    fn read_test_event(&mut self, name: &str, event: &GoEvent, is_local: bool) {
        let test = self.tests.entry(name.to_owned()).or_default();
        match event.action.as_str() {
            "run" | "cont" => test.is_running = true,
            "pause" => test.is_running = false,
            "output" => hold(&mut test.held, &event.output),
            "fail" => {
                let held = std::mem::take(&mut test.held);
                append(&mut test.output, &held);
                (test.status, test.is_running) = (Some(TestStatus::Failed), false);
                self.hold_in_order(&held);
            }
            "pass" | "skip" => {
                let held = std::mem::take(&mut test.held);
                test.is_running = false;
                if test
                    .status
                    .is_none_or(|status| status == TestStatus::Skipped)
                {
                    let has_passed = event.action == "pass";
                    test.status = Some(if has_passed {
                        TestStatus::Passed
                    } else {
                        TestStatus::Skipped
                    });
                }
                // What a test logs is indented, and what it prints is not.
                for line in held.split_inclusive('\n') {
                    if is_local && !line.starts_with("    ") && !line.starts_with("--- ") {
                        self.hold_in_order(line);
                    }
                }
            }
            _ => {}
        }
    }

    fn hold_in_order(&mut self, text: &str) {
        hold(&mut self.held, &std::mem::take(&mut self.last_line));
        hold(&mut self.held, text);
    }
}

/// Keeps the end of a long text, where the failure is.
fn hold(held: &mut String, text: &str) {
    held.push_str(text);
    if held.len() > 2 * MAX_HELD_BYTES {
        held.drain(..held.ceil_char_boundary(held.len() - MAX_HELD_BYTES));
    }
}

/// Removes the indent that Go gives each line of a test's log.
fn without_indent(output: &str) -> String {
    let lines = output.split_inclusive('\n');
    lines
        .map(|line| line.strip_prefix("    ").unwrap_or(line))
        .collect()
}

fn is_framing(output: &str) -> bool {
    let words = ["=== RUN ", "=== PAUSE ", "=== CONT ", "=== NAME "];
    words.iter().any(|word| output.starts_with(word))
}

pub fn is_build_failure(line: &str) -> bool {
    let line = line.trim_end();
    line.starts_with("FAIL\t")
        && (line.ends_with("[build failed]") || line.ends_with("[setup failed]"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_messages_of_a_failed_test_line_up() {
        let lines = [
            r#"{"Action":"output","Package":"m","Test":"TestA","Output":"    a_test.go:4: one\n"}"#,
            r#"{"Action":"output","Package":"m","Test":"TestA","Output":"    a_test.go:5: two\n"}"#,
            r#"{"Action":"fail","Package":"m","Test":"TestA"}"#,
            r#"{"Action":"fail","Package":"m"}"#,
        ];
        let mut events = GoEvents::default();
        for line in lines {
            events.read(serde_json::from_str(line).unwrap());
        }
        let output = &events.results.cases[0].output;
        assert_eq!(output, "a_test.go:4: one\na_test.go:5: two\n");
    }

    #[test]
    fn a_test_that_exits_does_not_get_the_result_of_its_package() {
        let lines = [
            r#"{"Action":"run","Package":"m/b","Test":"TestExit"}"#,
            r#"{"Action":"output","Package":"m/b","Test":"TestExit","Output":"ok  \tm/b\t0.009s\n"}"#,
            r#"{"Action":"pass","Package":"m/b","Test":"TestExit"}"#,
        ];
        let mut events = GoEvents::default();
        let mut printed = String::new();
        for line in lines {
            printed += &events.read(serde_json::from_str(line).unwrap());
        }
        assert_eq!(printed, "ok  \tm/b\t0.009s\n");
        assert!(events.results.is_cut_short);
        assert_eq!(events.results.cases.len(), 1);
        assert_eq!(events.results.cases[0].status, TestStatus::Failed);
    }
}
