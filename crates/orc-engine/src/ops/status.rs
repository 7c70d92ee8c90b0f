//! Reports what is going on in the workspace. It takes no lock in any repo.

use std::collections::BTreeMap;

use orc_exec::tree;
use orc_model::agent::Usage;
use orc_model::error::{Error, Result};
use orc_model::records;
use orc_model::records::{FlakyTest, Flow, Scope, Task};
use orc_model::sandbox::DenialRecord;
use orc_model::task::Status;
use orc_store::{Db, HistoryPoint, LinkedPull, Until};
use orc_sys::process::Cancel;
use schemars::JsonSchema;
use serde::Serialize;
use strum::IntoEnumIterator;

use super::missing::Missing;
use super::start::Worktree;
use super::unstarted_flows::{draft_as_flow, draft_named, is_driven};
use super::{missing, report};
use crate::denials::is_allowed;
use crate::pulls::Forges;
pub use crate::views::PluginSession;
use crate::views::read_plugin_sessions;
use crate::workspace::Workspace;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    /// What has happened since the user last ran `orc status` without `--json`. Null for one flow.
    pub since_last_look: Option<orc_model::report::Report>,
    pub flows: Vec<FlowReport>,
    /// The orc plugin's sessions, from the registries.
    pub plugin_sessions: Vec<PluginSession>,
    pub tasks: BTreeMap<Status, u32>,
    pub usage: Usage,
    /// The worktrees of MCP clients.
    pub worktrees: Vec<records::Worktree>,
    pub pool: tree::Usage,
    pub running: Vec<Task>,
    /// The tasks that wait for their turn on files that another task changes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waiting_for_turn: Vec<Task>,
    /// The tasks that wait for a person.
    pub attention: Vec<Task>,
    /// The tests that have failed and then passed in the last 30 days, the most frequent first.
    pub flaky_tests: Vec<FlakyTest>,
    /// What the sandbox has refused in the last 7 days and still would, the latest first.
    pub denials: Vec<DenialRecord>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct FlowReport {
    #[serde(flatten)]
    pub flow: Flow,
    pub tasks: BTreeMap<Status, u32>,
    pub usage: Usage,
    pub worktrees: Vec<Worktree>,
    /// The work that was meant to be part of the flow, and will not be on its branches.
    pub missing: Vec<Missing>,
    /// Whether `orc resume` has been told to ship or land the flow.
    #[serde(skip)]
    pub resumes: bool,
    /// Whether some orc is taking the flow through its phases at this moment.
    #[serde(skip)]
    pub is_driven: bool,
    /// The flow's pull requests, as they were last seen.
    pub pulls: Vec<LinkedPull>,
}

/// Refreshes the pull requests of the flows in progress from their forges. Returns the errors of
/// those it could not.
pub fn ask_forges(ws: &Workspace, cancel: &Cancel) -> Result<Vec<Error>> {
    let flows = ws.store.read(|db| db.flows())?;
    Forges::new(ws, cancel).refresh_if_possible(&flows)
}

/// Works like [`status`], and for the whole workspace adds what has happened since the user last
/// looked. It then also returns the point up to which that goes, and records no look itself.
pub fn status_with_news(
    ws: &Workspace,
    flow: Option<&str>,
) -> Result<(Report, Option<HistoryPoint>)> {
    let mut status = status(ws, flow)?;
    if flow.is_some() {
        return Ok((status, None));
    }
    let (news, end) = report::since_last_look(ws)?;
    status.since_last_look = Some(news);
    Ok((status, Some(end)))
}

/// Reports on the named flow, or else on the whole workspace.
pub fn status(ws: &Workspace, flow: Option<&str>) -> Result<Report> {
    let mut named_flow = None;
    let mut plugin_sessions = Vec::new();
    match flow {
        Some(name) => named_flow = Some(flow_or_draft(ws, name)?),
        None => plugin_sessions = read_plugin_sessions(ws)?,
    }
    let scope = Scope {
        flow: named_flow.as_ref().map(|flow| flow.id.clone()),
        ..Scope::default()
    };
    let pool = pool_usage(ws)?;
    ws.store.read(|db| {
        let (flows, worktrees) = match named_flow {
            Some(flow) => (vec![flow], Vec::new()),
            None => (all_flows_and_drafts(db)?, db.worktrees()?),
        };
        let mut denials = db.recent_denials(&scope)?;
        denials.retain(|record| !is_allowed(ws, &record.denial));
        let attention = db.held_tasks(&scope)?;
        for record in &mut denials {
            let mut awaited = attention.iter().flat_map(|task| &task.denials);
            record.blocks = awaited.any(|it| it.blocks && it.denial.is_same_as(&record.denial));
        }
        Ok(Report {
            since_last_look: None,
            denials,
            flows: flows
                .into_iter()
                .map(|flow| flow_report(ws, db, flow))
                .collect::<Result<_>>()?,
            plugin_sessions,
            pool,
            tasks: count_by_status(db, &scope)?,
            usage: db.usage(scope.flow.as_ref())?,
            worktrees,
            running: db.tasks_in(Status::InProgress, &scope)?,
            waiting_for_turn: waiting_for_turn(db, &scope)?,
            attention,
            flaky_tests: db.flaky_tests()?,
        })
    })
}

fn flow_or_draft(ws: &Workspace, name: &str) -> Result<Flow> {
    match draft_named(&ws.store, name)? {
        Some(draft) => Ok(draft_as_flow(draft)),
        None => ws.flow(Some(name)),
    }
}

fn all_flows_and_drafts(db: &Db) -> Result<Vec<Flow>> {
    let mut flows = db.flows()?;
    flows.extend(db.drafts()?.into_iter().map(draft_as_flow));
    Ok(flows)
}

/// Gathers what `orc status` shows of one flow, from the store alone and without asking a forge.
fn flow_report(ws: &Workspace, db: &Db, flow: Flow) -> Result<FlowReport> {
    let scope = Scope {
        flow: Some(flow.id.clone()),
        ..Scope::default()
    };
    let request = db.flow_request(&flow.id)?;
    Ok(FlowReport {
        tasks: count_by_status(db, &scope)?,
        pulls: db.pulls(&flow.id)?,
        missing: missing::find(db, &flow)?,
        usage: db.usage(Some(&flow.id))?,
        worktrees: Worktree::all(ws, &flow),
        is_driven: flow.is_live() && is_driven(ws, &flow.id),
        resumes: request.is_some_and(|request| request.until != Until::Verified),
        flow,
    })
}

/// Returns the tasks that wait for their turn, and for no person.
fn waiting_for_turn(db: &Db, scope: &Scope) -> Result<Vec<Task>> {
    let mut tasks = Vec::new();
    for id in db.waiting_for_turn(scope)? {
        tasks.push(db.task(&id)?);
    }
    tasks.retain(|task| task.state.attention.is_none());
    Ok(tasks)
}

/// Counts the tasks in each status, including the statuses that have none.
fn count_by_status(db: &Db, scope: &Scope) -> Result<BTreeMap<Status, u32>> {
    let mut counts: BTreeMap<Status, u32> = Status::iter().map(|status| (status, 0)).collect();
    counts.extend(db.count_tasks(scope)?);
    Ok(counts)
}

/// Returns the size of the pool of trees, with its limit.
fn pool_usage(ws: &Workspace) -> Result<tree::Usage> {
    let limit = ws.config.pool.max_size.0;
    // A workspace with no store has no pool, and looking must not create either.
    if !ws.store.exists() {
        return Ok(tree::Usage {
            limit,
            ..Default::default()
        });
    }
    Ok(tree::usage(&ws.pool()?, limit))
}
