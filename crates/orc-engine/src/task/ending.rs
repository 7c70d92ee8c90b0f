//! Decides what the end of a worker means for its attempt and for its task. It does no I/O.

use orc_model::config::Run;
use orc_model::error::Error;
use orc_model::marker::Marker;
use orc_model::names::TaskId;
use orc_model::outcome::TaskOutcome;
use orc_model::records::Outcome;
use orc_model::task::Reason;
use orc_model::text::{headline, plain};

use crate::agents::AgentEnd;

/// The most characters of a worker's own account that are kept.
const MAX_SUMMARY: usize = 4000;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Ending {
    /// How the attempt is recorded.
    pub attempt: Outcome,
    /// The worker's own account, or the cause of an interruption.
    pub summary: String,
    /// `None` after `ok`, which is only a claim: what follows depends on the work.
    pub task: Option<TaskOutcome>,
    /// Whether the agent was asked to resume a conversation, and could not.
    pub lost_conversation: bool,
}

/// What orc knows of an attempt besides how its agent ended.
#[derive(Default)]
pub(super) struct Circumstances {
    /// Whether the worker gave no result marker that counts.
    pub has_no_marker: bool,
    /// Whether it has set its task to blocked through `bd`.
    pub says_blocked: bool,
    /// Whether it was asked to resume a conversation, and never got an answer from its model.
    pub resumed_in_vain: bool,
    pub children: Vec<TaskId>,
    /// Whether the task waits for any of its children.
    pub has_open_children: bool,
    pub last_output: String,
}

impl Ending {
    /// Returns an ending with a shortened `summary`. `task` is `None` if the worker has succeeded,
    /// and its work decides what becomes of the task.
    fn new(attempt: Outcome, summary: &str, task: Option<TaskOutcome>) -> Self {
        Self {
            attempt,
            summary: shorten(summary),
            task,
            lost_conversation: false,
        }
    }

    fn held(attempt: Outcome, reason: Reason, why: String) -> Self {
        Self::new(attempt, "", Some(TaskOutcome::Held(reason, why)))
    }

    fn released(attempt: Outcome, why: &str) -> Self {
        Self::new(attempt, why, Some(TaskOutcome::Released(shorten(why))))
    }

    pub fn interrupted(why: &str) -> Self {
        Self::released(Outcome::Interrupted, why)
    }

    /// Returns the ending of a worker that the sandbox has made fail, which costs no attempt.
    pub fn denied(error: &Error) -> Self {
        let outcome = TaskOutcome::of_error(error, Reason::Denied);
        Self::new(
            Outcome::Interrupted,
            headline(&error.message),
            Some(outcome),
        )
    }

    pub fn malformed(why: String) -> Self {
        Self::held(Outcome::Malformed, Reason::Malformed, why)
    }

    fn failed(why: String) -> Self {
        Self::held(Outcome::Error, Reason::Worker, why)
    }

    fn asked(question: &str) -> Self {
        Self::held(Outcome::Question, Reason::Question, question.into())
    }

    /// Returns the question that the worker has asked, if it has.
    pub fn question(&self) -> Option<&str> {
        match &self.task {
            Some(TaskOutcome::Held(Reason::Question, question)) => Some(question),
            _ => None,
        }
    }

    fn split() -> Self {
        Self::released(Outcome::Decomposed, "it waits for its children")
    }

    /// Returns the ending of a shell command, whose exit code is its result.
    pub fn of_command(exit_code: i32, last_output: &str) -> Self {
        if exit_code == 0 {
            return Self::new(Outcome::Ok, "", None);
        }
        Self::failed(format!(
            "the command failed (exit code {exit_code})\n{last_output}"
        ))
    }

    /// Decides what the way in which a worker ended means for its attempt and its task. What is not
    /// the worker's fault, such as a rate limit or the budget, only interrupts the attempt, and so
    /// does not count against the task.
    pub fn of_worker(end: &AgentEnd, known: &Circumstances, limits: &Run) -> Self {
        let with_output = |why: String| match known.last_output.as_str() {
            "" => format!("{why}; it printed nothing"),
            output => format!("{why}\nIts last output:\n{output}"),
        };
        let timed_out = |why| Self::held(Outcome::Timeout, Reason::Timeout, with_output(why));
        match end {
            AgentEnd::Cancelled => Self::interrupted("stopped from outside"),
            AgentEnd::Provider(failure) => Self::new(
                Outcome::Interrupted,
                &failure.to_string(),
                Some(TaskOutcome::ProviderFailed(failure.clone())),
            ),
            AgentEnd::Finished(marker) => Self::of_marker(marker, known),
            AgentEnd::OutOfTime => {
                timed_out(format!("the worker ran out of time ({})", limits.timeout))
            }
            AgentEnd::Silent => timed_out(format!("the worker was silent for {}", limits.silence)),
            AgentEnd::OverBudget => Self::interrupted("the budget is used up"),
            _ if known.has_no_marker && known.says_blocked => {
                Self::failed(with_output("the worker set its task to blocked".into()))
            }
            _ if known.has_no_marker && known.resumed_in_vain => Self {
                lost_conversation: true,
                ..Self::interrupted("the agent could not continue its conversation")
            },
            AgentEnd::Failed(failure) => Self::failed(plain(&failure.to_string())),
            AgentEnd::NoMarker { why, exit_code } => {
                Self::malformed(with_output(format!("{why} (exit code {exit_code})")))
            }
        }
    }

    /// Decides what a worker's result marker means. Open children make `ok` a split too, and a
    /// claim to have split the task is malformed without them.
    fn of_marker(marker: &Marker, known: &Circumstances) -> Self {
        match marker {
            Marker::Ok { .. } if known.has_open_children => Self::split(),
            Marker::Ok {
                artifact, notes, ..
            } => Self::new(
                Outcome::Ok,
                &[artifact.trim(), notes.trim()].join("\n\n"),
                None,
            ),
            Marker::Question { notes } => Self::asked(notes),
            Marker::Decomposed { children } => {
                let is_child =
                    |id: &String| known.children.iter().any(|child| child.as_str() == id);
                match children.iter().find(|id| !is_child(id)) {
                    Some(id) => Self::malformed(format!(
                        "the worker names `{}` as a child, which it is not",
                        plain(id)
                    )),
                    None if known.has_open_children => Self::split(),
                    None => Self::malformed(
                        "the worker says that it has split the task, but no child is open".into(),
                    ),
                }
            }
            Marker::Error { notes } if notes.trim().is_empty() => {
                Self::failed("the worker gave up: no reason given".into())
            }
            Marker::Error { notes } => {
                Self::failed(format!("the worker gave up: {}", plain(notes.trim())))
            }
        }
    }
}

fn shorten(text: &str) -> String {
    plain(text.trim()).chars().take(MAX_SUMMARY).collect()
}

#[cfg(test)]
mod tests {
    use orc_model::marker::NoMarker;

    use super::*;

    fn ending(end: AgentEnd, known: Circumstances) -> Ending {
        Ending::of_worker(&end, &known, &Run::default())
    }

    fn ok() -> AgentEnd {
        AgentEnd::Finished(Marker::Ok {
            artifact: "Added it".into(),
            notes: String::new(),
            changed_tests: None,
        })
    }

    #[test]
    fn ok_is_only_a_claim_and_a_task_with_open_children_waits_for_them() {
        assert_eq!(
            ending(ok(), Circumstances::default()),
            Ending::new(Outcome::Ok, "Added it", None)
        );
        assert_eq!(
            ending(
                ok(),
                Circumstances {
                    has_open_children: true,
                    ..Default::default()
                }
            ),
            Ending::split()
        );
    }

    #[test]
    fn a_split_has_to_name_real_children() {
        let split = || {
            AgentEnd::Finished(Marker::Decomposed {
                children: vec!["t-1.1".into()],
            })
        };
        let known = |child| Circumstances {
            children: vec![TaskId::new(child)],
            has_open_children: true,
            ..Default::default()
        };
        assert_eq!(ending(split(), known("t-1.1")).attempt, Outcome::Decomposed);
        assert_eq!(ending(split(), known("t-1.2")).attempt, Outcome::Malformed);
    }

    #[test]
    fn a_conversation_that_cannot_be_resumed_costs_no_attempt() {
        let end = || AgentEnd::NoMarker {
            why: NoMarker::Missing,
            exit_code: 1,
        };
        let known = |resumed_in_vain| Circumstances {
            has_no_marker: true,
            resumed_in_vain,
            ..Default::default()
        };
        let lost = ending(end(), known(true));
        assert!(lost.lost_conversation && lost.attempt == Outcome::Interrupted);
        assert_eq!(ending(end(), known(false)).attempt, Outcome::Malformed);
    }
}
