//! Describes how far a flow has got.

use orc_model::names::RepoName;
use orc_model::records::Flow;
use orc_store::{FlowRequest, LinkedPull, Purpose};
use serde::Serialize;

use crate::ops::{qa, resume, run};

#[derive(Debug, Serialize)]
pub struct Report {
    pub command: Purpose,
    #[serde(flatten)]
    pub resumed: resume::Report,
    pub diagnosis: Option<String>,
    /// The repos in which a fan-out found nothing to change.
    pub unchanged: Vec<RepoName>,
    /// The repos that a fan-out continues without.
    pub left_out: Vec<RepoName>,
    pub qa: Option<qa::Report>,
    pub pulls: Vec<LinkedPull>,
    /// The feedback on the pull requests that no worker will address.
    pub left_to_you: Vec<String>,
    /// Whether the pull requests cannot merge until a person has dealt with that feedback.
    #[serde(skip)]
    pub is_stuck: bool,
    pub cleaned_up: bool,
}

impl Report {
    /// Returns the report of a flow on which nothing has been done yet.
    pub(super) fn new(request: &FlowRequest, flow: Flow) -> Self {
        Self {
            command: request.purpose,
            resumed: resume::Report {
                flow,
                plan: None,
                run: run::Report::default(),
                landed: Vec::new(),
            },
            diagnosis: request.diagnosis.clone(),
            unchanged: Vec::new(),
            left_out: Vec::new(),
            qa: None,
            pulls: Vec::new(),
            left_to_you: Vec::new(),
            is_stuck: false,
            cleaned_up: false,
        }
    }

    /// Adds the result of one more run of the flow's tasks.
    pub(super) fn add_run(&mut self, resumed: resume::Report) {
        if self.resumed.plan.is_none() {
            self.resumed.plan = resumed.plan;
        }
        self.resumed.landed.extend(resumed.landed);
        self.resumed.run.absorb(resumed.run);
    }
}

/// Whether a phase has let the flow go on to the next one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PhaseEnd {
    Passed,
    /// The flow waits for a person, or the command was interrupted. The report says which.
    Stopped,
}
