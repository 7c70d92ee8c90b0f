//! What the end of a worker means for its task.

use orc_model::config::Config;
use orc_model::marker::Marker;
use orc_model::task::{Change, Reason};
use orc_model::text::plain;

use crate::agent::Finished;
use crate::process::End;
use crate::records::Outcome;

pub(super) struct Ending {
    pub outcome: Outcome,
    /// The worker's own account.
    pub summary: String,
    /// `None` after `ok`, which is only a claim: what follows depends on the work.
    pub change: Option<Change>,
}

impl Ending {
    pub fn of(finished: Finished, config: &Config) -> Self {
        let Finished { end, report, last_output } = finished;
        let with_output = |why: String| match last_output.as_str() {
            "" => format!("{why}; it printed nothing"),
            output => format!("{why}\nIts last output:\n{output}"),
        };
        let hold =
            |outcome, reason, why| Self { outcome, summary: String::new(), change: Some(Change::Hold(reason, why)) };
        match (end, report.marker, report.failure) {
            // A worker that has given its result has finished, even if it was slow to leave.
            (End::Exited(_) | End::Deadline, Ok(Marker::Ok { artifact, notes }), None) => {
                let summary = plain([artifact.trim(), notes.trim()].join("\n\n").trim());
                Self { outcome: Outcome::Ok, summary: summary.chars().take(4000).collect(), change: None }
            }
            (End::Cancelled, ..) => {
                Self { outcome: Outcome::Interrupted, summary: String::new(), change: Some(Change::Release) }
            }
            (_, Ok(Marker::Error { notes }), _) => {
                let notes = if notes.trim().is_empty() { "no reason given".into() } else { plain(notes.trim()) };
                hold(Outcome::Error, Reason::Worker, format!("the worker gave up: {notes}"))
            }
            (End::Deadline | End::Stopped, ..) => hold(
                Outcome::Timeout,
                Reason::Timeout,
                with_output(format!("the worker ran out of time ({})", config.run.timeout)),
            ),
            (_, _, Some(failure)) => hold(Outcome::Error, Reason::Worker, plain(&failure.to_string())),
            (_, Ok(_), None) => {
                hold(Outcome::Malformed, Reason::Malformed, "the worker named children that it has not made".into())
            }
            (End::Exited(code), Err(fault), None) => {
                hold(Outcome::Malformed, Reason::Malformed, with_output(format!("{fault} (exit code {code})")))
            }
        }
    }
}
