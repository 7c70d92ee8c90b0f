//! Works out how an agent's run has ended, from its process and its output.

use orc_model::agent::{Failure, Usage};
use orc_model::marker::{Marker, NoMarker};
use orc_sys::process::End;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AgentEnd {
    /// It has given its result.
    Finished(Marker),
    /// It has exited without a result that counts.
    NoMarker {
        why: NoMarker,
        exit_code: i32,
    },
    /// Its model has refused it or could not be reached. That is no fault of the task.
    Provider(Failure),
    /// It has reported some other failure of its own.
    Failed(Failure),
    OutOfTime,
    /// It has printed nothing for too long.
    Silent,
    OverBudget,
    Cancelled,
}

/// What is known once the process has ended.
pub(super) struct Facts<'a> {
    pub process: End,
    pub marker: &'a Result<Marker, NoMarker>,
    pub failure: Option<&'a Failure>,
    pub usage: &'a Usage,
    pub is_over_budget: bool,
}

/// Returns how the run has ended. Where several things have happened, the first of these tests
/// decides.
pub(super) fn classify(facts: &Facts) -> AgentEnd {
    if facts.process == End::Cancelled {
        return AgentEnd::Cancelled;
    }
    let failure = failure_that_counts(facts);
    if let Some(failure) = failure
        && !matches!(failure, Failure::Other(_))
    {
        return AgentEnd::Provider(failure.clone());
    }
    match (facts.marker, failure) {
        (Ok(marker), None) => AgentEnd::Finished(marker.clone()),
        // A failure contradicts a claim of success, but not an agent that gives up or asks.
        (Ok(marker @ (Marker::Error { .. } | Marker::Question { .. })), Some(_)) => {
            AgentEnd::Finished(marker.clone())
        }
        (_, Some(failure)) => match facts.process {
            End::Exited(_) if facts.is_over_budget => AgentEnd::OverBudget,
            End::Exited(_) => AgentEnd::Failed(failure.clone()),
            stopped => why_orc_stopped_it(stopped),
        },
        (Err(why), None) => match facts.process {
            End::Exited(exit_code) => AgentEnd::NoMarker {
                why: why.clone(),
                exit_code,
            },
            stopped => why_orc_stopped_it(stopped),
        },
    }
}

/// Returns the end of an agent whose process did not exit by itself.
fn why_orc_stopped_it(process: End) -> AgentEnd {
    match process {
        End::Deadline => AgentEnd::OutOfTime,
        End::Silent => AgentEnd::Silent,
        End::Stopped => AgentEnd::OverBudget,
        End::Cancelled | End::Exited(_) => AgentEnd::Cancelled,
    }
}

/// Returns the failure that the agent has reported, unless it is not the reason why the run ended.
fn failure_that_counts<'a>(facts: &Facts<'a>) -> Option<&'a Failure> {
    // An agent that has given its result has finished, even if it then stops itself for having
    // spent the last cent.
    let has_finished = matches!(
        (facts.marker, facts.failure),
        (Ok(Marker::Ok { .. }), Some(Failure::Other(_)))
    );
    if has_finished && facts.is_over_budget {
        return None;
    }
    // Trouble on the way does not excuse an agent that got its answers and still ran out of time.
    let is_lasting = facts.failure.is_some_and(Failure::is_lasting);
    let is_out_of_time = matches!(facts.process, End::Deadline | End::Silent);
    if is_out_of_time && !is_lasting && !has_used_nothing(facts.usage) {
        return None;
    }
    facts.failure
}

/// Tells whether the agent never got an answer from its model.
pub fn has_used_nothing(usage: &Usage) -> bool {
    usage.input_tokens == 0 && usage.output_tokens == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    const NO_MARKER: Result<Marker, NoMarker> = Err(NoMarker::Missing);

    fn end(
        process: End,
        marker: Result<Marker, NoMarker>,
        failure: Option<Failure>,
        tokens: u64,
    ) -> AgentEnd {
        let usage = &Usage {
            input_tokens: tokens,
            ..Usage::default()
        };
        classify(&Facts {
            process,
            marker: &marker,
            failure: failure.as_ref(),
            usage,
            is_over_budget: tokens > 1000,
        })
    }

    fn ok() -> Marker {
        Marker::Ok {
            artifact: "done".into(),
            notes: String::new(),
            changed_tests: None,
        }
    }

    #[test]
    fn a_timeout_is_the_providers_fault_only_if_the_model_never_answered() {
        let limit = || Failure::RateLimit("slow down".into());
        assert_eq!(
            end(End::Deadline, NO_MARKER, Some(limit()), 0),
            AgentEnd::Provider(limit())
        );
        assert_eq!(
            end(End::Deadline, NO_MARKER, Some(limit()), 10),
            AgentEnd::OutOfTime
        );
    }

    #[test]
    fn a_result_survives_a_failure_only_if_the_budget_caused_that() {
        let failure = || Failure::Other("stopped".into());
        assert_eq!(
            end(End::Exited(1), Ok(ok()), Some(failure()), 2000),
            AgentEnd::Finished(ok())
        );
        assert_eq!(
            end(End::Exited(1), Ok(ok()), Some(failure()), 10),
            AgentEnd::Failed(failure())
        );
        assert_eq!(
            end(End::Exited(1), NO_MARKER, Some(failure()), 2000),
            AgentEnd::OverBudget
        );
    }

    #[test]
    fn a_cancelled_run_counts_for_nothing() {
        assert_eq!(end(End::Cancelled, Ok(ok()), None, 10), AgentEnd::Cancelled);
    }
}
