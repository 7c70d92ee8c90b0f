//! Records what the sandbox has refused an agent, and decides whether that is why it failed.

use orc_exec::agent::{Agent, is_background_traffic};
use orc_model::agent::Dialect;
use orc_model::error::Result;
use orc_model::marker::Marker;
use orc_model::sandbox::{Denial, JobDenials};
use orc_store::Store;

use super::end::AgentEnd;
use crate::denials;

/// Describes the `denials` of a run of `agent`.
pub(super) fn of_run(agent: &Agent, passed: bool, denials: Vec<Denial>) -> JobDenials {
    JobDenials {
        job: format!("agent `{}`", agent.name),
        is_agent: true,
        passed,
        denials,
    }
}

/// What is known of a run that has not done its job.
pub(super) struct FailedRun<'a> {
    pub dialect: Dialect,
    pub end: &'a AgentEnd,
    /// Whether its model has ever answered, as far as the agent reports that.
    pub has_had_answers: bool,
    pub last_output: &'a str,
    /// What is wrong with its answer, if it has given one.
    pub objection: &'a str,
}

impl FailedRun<'_> {
    /// Returns those of the run's denials that explain its failure, if any do.
    pub fn explained_by(&self, store: &Store, all: &JobDenials) -> Result<Option<JobDenials>> {
        let with = |denials| JobDenials {
            passed: false,
            denials,
            ..all.clone()
        };
        // What another task could do without, this one may need, and then the agent says so.
        let account = self.account();
        let mut named = all.denials.clone();
        named.retain(|denial| denial.is_named_in(&account));
        if !named.is_empty() {
            return Ok(Some(with(named)));
        }
        let mut suspects = all.denials.clone();
        suspects.retain(|denial| !self.is_background_traffic(denial) && self.may_follow(denial));
        denials::confirm(store, with(suspects))
    }

    /// Returns the agent's own words on why it has failed.
    fn account(&self) -> String {
        match self.end {
            AgentEnd::Finished(Marker::Error { notes }) => notes.clone(),
            AgentEnd::Finished(_) => self.objection.into(),
            AgentEnd::Provider(failure) if failure.is_limit_of_provider() => String::new(),
            AgentEnd::Provider(failure) | AgentEnd::Failed(failure) => failure.to_string(),
            _ => String::new(),
        }
    }

    fn is_background_traffic(&self, denial: &Denial) -> bool {
        denial
            .endpoint()
            .is_some_and(|endpoint| is_background_traffic(self.dialect, &endpoint))
    }

    /// Tells whether the way in which the run ended may follow from `denial`.
    fn may_follow(&self, denial: &Denial) -> bool {
        match self.end {
            AgentEnd::Cancelled | AgentEnd::OverBudget => false,
            AgentEnd::Provider(failure) if failure.is_limit_of_provider() => false,
            // A built-in agent's host is marked as its own only if it has reached no other.
            AgentEnd::Provider(_) => denial.agent.is_some(),
            AgentEnd::Finished(Marker::Ok { .. } | Marker::Decomposed { .. }) => {
                denial.shows_in(self.objection)
            }
            // A model tries many things on its way, and tells which of them has stopped it.
            _ if self.has_had_answers => {
                denial.shows_in(&self.account()) || denial.is_named_in(self.last_output)
            }
            _ => denial.may_explain(self.last_output),
        }
    }
}
