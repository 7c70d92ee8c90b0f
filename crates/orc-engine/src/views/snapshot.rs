//! Reads all that the views show of a flow.

use orc_model::error::Result;
use orc_model::names::FlowId;
use orc_model::records::{Event, Flow, Part, Scope, Task};
use orc_model::task::Status;
use orc_store::{Db, LinkedPull, Purpose};

/// A flow as it was at one moment.
pub(super) struct FlowSnapshot {
    pub flow: Flow,
    pub purpose: Purpose,
    pub plan: Option<String>,
    pub tasks: Vec<Task>,
    pub events: Vec<Event>,
    pub pulls: Vec<LinkedPull>,
}

impl FlowSnapshot {
    /// Reads all that the views show of a flow, in the caller's transaction, so that they agree
    /// with each other.
    pub fn read(db: &Db, id: &FlowId) -> Result<Self> {
        let scope = Scope {
            flow: Some(id.clone()),
            ..Scope::default()
        };
        let request = db.flow_request(id)?;
        Ok(Self {
            flow: db.flow(id)?,
            purpose: request.map_or(Purpose::Flow, |request| request.purpose),
            plan: db.plan_text(id)?,
            tasks: db.all_tasks(&scope)?,
            events: db.events_of_flow(id)?,
            pulls: db.pulls(id)?,
        })
    }

    /// Returns the tasks in the repo of `part`.
    pub fn tasks_of(&self, part: &Part) -> Vec<&Task> {
        let is_in_repo = |task: &&Task| task.repo.as_ref() == Some(&part.repo);
        self.tasks.iter().filter(is_in_repo).collect()
    }

    /// Returns the repo's first slice that is not closed, or its last once all are.
    pub fn current_slice(&self, part: &Part) -> Option<u32> {
        let tasks = self.tasks_of(part);
        let open = tasks.iter().filter(|it| it.state.status != Status::Closed);
        let first_open = open.filter_map(|task| task.slice).min();
        let last = tasks.iter().filter_map(|task| task.slice).max();
        first_open.or(last)
    }
}
