//! Reads the output of `go test -v`, for a call that gets past the shim.

use orc_model::limits;

use super::go_events::{GoEvent, GoEvents};
use super::runner::{Reader, Runs, WrittenFiles};

/// Translates lines into the events of `go test -json`.
#[derive(Default)]
pub struct VerboseOutput {
    /// The events of a package whose name is not known yet, because it stands in the last line.
    pending: Vec<GoEvent>,
    /// The test that the next lines belong to.
    current: Option<String>,
    events: GoEvents,
    has_tests: bool,
}

impl VerboseOutput {
    fn add(&mut self, action: &str, output: &str) {
        // Once there is this much, only the results are kept.
        let room = if output.is_empty() { 8 } else { 4 } * limits::TESTS.max;
        if self.pending.len() < room {
            self.pending.push(GoEvent {
                action: action.to_owned(),
                test: self.current.clone(),
                output: output[..output.floor_char_boundary(500)].to_owned(),
                ..GoEvent::default()
            });
        }
    }

    fn end_package(&mut self, package: &str, action: &str, line: &str) {
        self.current = None;
        self.add("output", line);
        self.add(action, "");
        for mut event in std::mem::take(&mut self.pending) {
            package.clone_into(&mut event.package);
            self.events.read(event);
        }
    }
}

impl Reader for VerboseOutput {
    fn read_line(&mut self, line: &str) {
        if let Some((action, name)) = parse_test_line(line) {
            self.has_tests |= action == "run";
            self.current = Some(name.to_owned());
            if self.has_tests {
                self.add(action, "");
            }
        } else if let Some((action, package)) = parse_package_line(line) {
            self.end_package(package, action, line);
        } else if !self.pending.is_empty() {
            if matches!(line, "PASS" | "FAIL") {
                self.current = None;
            }
            self.add("output", &format!("{line}\n"));
        }
    }

    fn finish(self: Box<Self>, files: &dyn WrittenFiles) -> Runs {
        if !self.has_tests || files.has_results("go-test") {
            return Ok(Vec::new());
        }
        Ok(vec![self.events.results])
    }
}

fn parse_test_line(line: &str) -> Option<(&'static str, &str)> {
    const MARKS: &[(&str, &str)] = &[
        ("=== RUN ", "run"),
        ("=== PAUSE ", "pause"),
        ("=== CONT ", "cont"),
        ("=== NAME ", "name"),
        ("--- PASS: ", "pass"),
        ("--- FAIL: ", "fail"),
        ("--- SKIP: ", "skip"),
    ];
    if !line.contains("=== ") && !line.contains("--- ") {
        return None;
    }
    MARKS.iter().find_map(|(mark, action)| {
        let (_, rest) = line.split_once(mark)?;
        Some((*action, rest.split_whitespace().next()?))
    })
}

fn parse_package_line(line: &str) -> Option<(&'static str, &str)> {
    let (action, rest) = match line.strip_prefix("ok  \t") {
        Some(rest) => ("pass", rest),
        None => ("fail", line.strip_prefix("FAIL\t")?),
    };
    Some((action, rest.split_whitespace().next()?))
}
