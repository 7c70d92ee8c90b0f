//! Defines the events that hooks write, one JSON object on a line, in a `*.jsonl` file for each run.

use orc_model::test_results::{TestCase, TestId, TestResults, TestStatus};
use serde::{Deserialize, Serialize};

use super::runner::Runs;

pub const SUFFIX: &str = ".jsonl";

#[derive(Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Event {
    Begin,
    Test {
        name: String,
        file: Option<String>,
        status: TestStatus,
        output: Option<String>,
    },
    /// Some tests did not compile.
    BuildFailed,
    /// The hook could not make sense of its runner.
    Unreadable {
        reason: String,
    },
    /// The runner has finished. A run that lacks this was cut short.
    End,
}

/// Returns the content of the file of a run that is still going on.
pub fn encode_beginning() -> String {
    encode_event(&Event::Begin)
}

/// Returns the content of the file for one call of a runner, or `None` if it has not run.
pub fn encode(runs: Runs) -> Option<String> {
    let runs = match runs {
        Ok(runs) if runs.is_empty() => return None,
        Ok(runs) => runs,
        Err(reason) => return Some(encode_event(&Event::Unreadable { reason })),
    };
    let mut events = Vec::new();
    for run in runs {
        events.push(Event::Begin);
        events.extend(run.cases.into_iter().map(|case| Event::Test {
            name: case.id.name,
            file: case.id.file,
            status: case.status,
            output: (case.status == TestStatus::Failed).then_some(case.output),
        }));
        if run.build_failed {
            events.push(Event::BuildFailed);
        }
        if !run.is_cut_short {
            events.push(Event::End);
        }
    }
    Some(events.iter().map(encode_event).collect())
}

fn encode_event(event: &Event) -> String {
    serde_json::to_string(event).expect("an event holds only strings") + "\n"
}

/// Reads one file of events. Returns `None` if no run began in it.
pub(super) fn parse(text: &str) -> Result<Option<TestResults>, String> {
    let mut results = TestResults::default();
    let mut begun = 0;
    let mut ended = 0;
    for line in text.split_inclusive('\n') {
        let event = match serde_json::from_str(line) {
            Ok(event) => event,
            // The runner was killed in the middle of its last line.
            Err(_) if !line.ends_with('\n') && begun > ended => break,
            Err(error) => return Err(format!("a test runner's results are malformed: {error}")),
        };
        match event {
            Event::Begin => begun += 1,
            Event::End => ended += 1,
            Event::BuildFailed => results.build_failed = true,
            Event::Unreadable { reason } => return Err(reason),
            Event::Test {
                name,
                file,
                status,
                output,
            } => results.cases.push(TestCase {
                id: TestId { name, file },
                status,
                output: output.unwrap_or_default(),
            }),
        }
    }
    if begun == 0 && results.cases.is_empty() {
        return Ok(None);
    }
    results.is_cut_short = begun > ended;
    Ok(Some(results))
}

#[cfg(test)]
mod tests {
    use super::*;

    const BEGIN: &str = "{\"event\":\"begin\"}\n";
    const TEST: &str = "{\"event\":\"test\",\"name\":\"a\",\"status\":\"passed\"}\n";
    const END: &str = "{\"event\":\"end\"}\n";

    #[test]
    fn a_run_without_an_end_was_cut_short() {
        let whole = parse(&[BEGIN, TEST, END].concat()).unwrap().unwrap();
        assert_eq!((whole.cases.len(), whole.is_cut_short), (1, false));
        let cut = parse(&[BEGIN, TEST, "{\"ev"].concat()).unwrap().unwrap();
        assert_eq!((cut.cases.len(), cut.is_cut_short), (1, true));
    }

    #[test]
    fn a_malformed_line_is_an_error_and_an_empty_file_is_no_run() {
        assert!(parse(&[BEGIN, "passed\n", END].concat()).is_err());
        assert_eq!(parse(""), Ok(None));
    }
}
