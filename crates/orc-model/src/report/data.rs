//! The fields of a report. Their doc comments appear in the schemas of the MCP tools.

use schemars::JsonSchema;
use serde::Serialize;

use crate::agent::Usage;
use crate::names::{Branch, FlowId, Oid, RepoName, TaskId};
use crate::records::Run;
use crate::task::{Reason, Resolution};

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Report {
    /// When the period begins. Null if it is the workspace's whole history.
    pub since: Option<String>,
    /// The runs that are going on, those that ended early in the period, and the last one to end,
    /// oldest first.
    pub runs: Vec<Run>,
    /// The tasks that have landed in the period, in that order.
    pub landed: Vec<ClosedTask>,
    /// The flows that have landed in the period, or were reverted.
    pub landed_flows: Vec<LandedFlow>,
    /// The tasks that were closed in the period without landing, or were reverted.
    pub closed: Vec<ClosedTask>,
    /// The tasks that wait for a person now, since whenever.
    pub waiting: Vec<WaitingTask>,
    /// The flows that have no task left, and wait for a person to land them.
    pub waiting_flows: Vec<WaitingFlow>,
    /// The tasks that are being worked on, or are queued to land.
    pub running: Vec<RunningTask>,
    /// How many tasks could start now.
    pub ready: usize,
    /// How many tasks cannot start before other tasks have landed.
    pub after_other_tasks: usize,
    /// The usage of the attempts that have ended in the period.
    pub usage: Usage,
    /// Null if no budget is set.
    pub budget: Option<BudgetUse>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ClosedTask {
    pub id: TaskId,
    pub title: String,
    pub repo: Option<RepoName>,
    /// If it has a flow, it has landed on that flow's branch.
    pub flow: Option<FlowId>,
    pub resolution: Resolution,
    pub given_up: bool,
    pub closed_at: String,
    /// What its history says of the closing, in one line.
    pub detail: String,
    /// Null unless it has landed.
    pub landing: Option<Landing>,
    pub attempts: u32,
    /// Of all its attempts.
    pub usage: Usage,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Landing {
    pub branch: Branch,
    pub commit: Oid,
    /// What is known about its tests, in one line.
    pub evidence: Option<String>,
    /// The number of ways in which it passed only because tests had changed, or did not run.
    pub findings: usize,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct LandedFlow {
    pub id: FlowId,
    pub branch: Branch,
    pub title: Option<String>,
    /// Its latest landing or revert in each repo.
    pub repos: Vec<FlowLanding>,
    /// Of all its tasks.
    pub usage: Usage,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FlowLanding {
    pub repo: RepoName,
    pub reverted: bool,
    #[serde(flatten)]
    pub landing: Landing,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct WaitingTask {
    pub id: TaskId,
    pub title: String,
    pub repo: Option<RepoName>,
    /// Its attention code.
    pub code: Reason,
    /// Why it waits, in one line.
    pub reason: String,
    /// What the user can do, with the commands.
    pub next_step: String,
    /// Of all its attempts.
    pub usage: Usage,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct WaitingFlow {
    pub id: FlowId,
    pub branch: Branch,
    /// The command that takes it further.
    pub next_step: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RunningTask {
    pub id: TaskId,
    pub title: String,
    pub repo: Option<RepoName>,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct BudgetUse {
    /// The usage since the budget was last reset.
    pub spent: Usage,
    pub max_usd: Option<f64>,
    pub max_tokens: Option<u64>,
}
