//! What the end of a worker means for its task.

use orc_model::agent::{Failure, Usage};
use orc_model::config::Run;
use orc_model::marker::Marker;
use orc_model::names::TaskId;
use orc_model::records::Outcome;
use orc_model::task::{Change, Reason};
use orc_model::text::plain;
use orc_sys::process::End;

use crate::agents::Finished;

pub(super) struct Ending {
    pub outcome: Outcome,
    /// The worker's own account; or for an interruption, its cause.
    pub summary: String,
    /// `None` after `ok`, which is only a claim: what follows depends on the work.
    pub change: Option<Change>,
    /// A fault of the agent, not of the task, which the whole run has to heed.
    pub setback: Option<Failure>,
    /// Whether the agent was asked to continue a conversation, and could not.
    pub lost_session: bool,
}

/// What orc knows of an attempt besides its output.
pub(super) struct Circumstances {
    pub says_blocked: bool,
    pub resumed: bool,
    pub over_budget: bool,
    pub children: Vec<TaskId>,
    pub has_open_children: bool,
}

impl Ending {
    fn new(outcome: Outcome, summary: &str, change: Option<Change>) -> Self {
        Self {
            outcome,
            summary: plain(summary.trim()).chars().take(4000).collect(),
            change,
            setback: None,
            lost_session: false,
        }
    }

    pub fn hold(outcome: Outcome, reason: Reason, why: String) -> Self {
        Self::new(outcome, "", Some(Change::Hold(reason, why)))
    }

    pub fn interrupted(why: &str) -> Self {
        Self::new(Outcome::Interrupted, why, Some(Change::Release))
    }

    /// For a shell command, which has no marker.
    pub fn of_command(code: i32, last_output: &str) -> Self {
        let why = format!("the command failed (exit code {code})\n{last_output}");
        if code == 0 {
            Self::new(Outcome::Ok, "", None)
        } else {
            Self::hold(Outcome::Error, Reason::Worker, why)
        }
    }

    pub fn of(finished: &Finished, known: &Circumstances, limits: &Run) -> Self {
        let Finished {
            end,
            report,
            last_output,
            ..
        } = finished;
        let with_output = |why: String| match last_output.as_str() {
            "" => format!("{why}; it printed nothing"),
            output => format!("{why}\nIts last output:\n{output}"),
        };
        let decomposed = || {
            Self::new(
                Outcome::Decomposed,
                "it waits for its children",
                Some(Change::Release),
            )
        };
        let malformed = |why| Self::hold(Outcome::Malformed, Reason::Malformed, why);
        let timed_out = |why| Self::hold(Outcome::Timeout, Reason::Timeout, with_output(why));
        let used_nothing = Usage {
            cost_usd: None,
            ..report.usage
        } == Usage::default();
        let failure = match (end, &report.marker, &report.failure) {
            (_, Ok(Marker::Ok { .. }), Some(Failure::Other(_))) if known.over_budget => None,
            // Trouble on the way does not excuse a worker that got its answers and still ran out of time.
            (End::Deadline | End::Silent, ..) if !used_nothing => None,
            (.., failure) => failure.as_ref(),
        };
        match (*end, &report.marker, failure) {
            (End::Cancelled, ..) => Self::interrupted("stopped from outside"),
            (
                _,
                _,
                Some(
                    failure @ (Failure::Auth(_) | Failure::RateLimit(_) | Failure::Unreachable(_)),
                ),
            ) => Self {
                setback: Some(failure.clone()),
                ..Self::interrupted(&failure.to_string())
            },
            // A worker that has given its result has finished, even if it spent the last cent.
            (_, Ok(Marker::Ok { artifact, notes }), None) => {
                let summary = [artifact.trim(), notes.trim()].join("\n\n");
                if known.has_open_children {
                    decomposed()
                } else {
                    Self::new(Outcome::Ok, &summary, None)
                }
            }
            (_, Ok(Marker::Decomposed { children }), None) => {
                match children
                    .iter()
                    .find(|id| known.children.iter().all(|child| child.as_str() != *id))
                {
                    Some(id) => malformed(format!(
                        "the worker names `{}` as a child, which it is not",
                        plain(id)
                    )),
                    None if known.has_open_children => decomposed(),
                    None => malformed(
                        "the worker says that it has split the task, but no child is open".into(),
                    ),
                }
            }
            (_, Ok(Marker::Error { notes }), _) => {
                let notes = if notes.trim().is_empty() {
                    "no reason given".into()
                } else {
                    plain(notes.trim())
                };
                Self::hold(
                    Outcome::Error,
                    Reason::Worker,
                    format!("the worker gave up: {notes}"),
                )
            }
            (End::Deadline, ..) => {
                timed_out(format!("the worker ran out of time ({})", limits.timeout))
            }
            (End::Silent, ..) => timed_out(format!("the worker was silent for {}", limits.silence)),
            (End::Stopped, ..) => Self::interrupted("the budget is used up"),
            (.., Some(_)) if known.over_budget => Self::interrupted("the budget is used up"),
            (_, Err(_), _) if known.says_blocked => Self::hold(
                Outcome::Error,
                Reason::Worker,
                with_output("the worker set its task to blocked".into()),
            ),
            (_, Err(_), _) if known.resumed && used_nothing => Self {
                lost_session: true,
                ..Self::interrupted("the agent could not continue its conversation")
            },
            (_, _, Some(failure)) => {
                Self::hold(Outcome::Error, Reason::Worker, plain(&failure.to_string()))
            }
            (End::Exited(code), Err(fault), None) => {
                malformed(with_output(format!("{fault} (exit code {code})")))
            }
        }
    }
}
