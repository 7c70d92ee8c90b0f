//! What is going on. It takes no lock in any repo.

use std::collections::BTreeMap;

use orc_model::agent::Usage;
use orc_model::error::{Error, Result};
use orc_model::records;
use orc_model::records::{Flow, Scope, Task};
use orc_model::task::Status;
use orc_store::{Db, LinkedPull};
use orc_sys::process::Cancel;
use schemars::JsonSchema;
use serde::Serialize;
use strum::IntoEnumIterator;

use super::flow::{draft_as_flow, draft_named};
use super::missing;
use super::missing::Missing;
use super::start::Worktree;
use crate::pulls::Forges;
pub use crate::views::Foreign;
use crate::views::foreign_sessions;
use crate::workspace::Workspace;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    pub flows: Vec<FlowReport>,
    /// The orc plugin's sessions, from the registries.
    pub plugin_sessions: Vec<Foreign>,
    pub tasks: BTreeMap<Status, u32>,
    pub usage: Usage,
    /// Those of MCP clients.
    pub worktrees: Vec<records::Worktree>,
    pub pool: orc_exec::tree::Usage,
    pub running: Vec<Task>,
    /// The tasks that wait for a person.
    pub attention: Vec<Task>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct FlowReport {
    #[serde(flatten)]
    pub flow: Flow,
    pub tasks: BTreeMap<Status, u32>,
    pub usage: Usage,
    pub worktrees: Vec<Worktree>,
    /// What was meant to be part of it, and will not be on its branches.
    pub missing: Vec<Missing>,
    /// Whether `orc resume` has been told how far to take it.
    #[serde(skip)]
    pub resumes: bool,
    /// Whether some orc is taking it through its phases at this moment.
    #[serde(skip)]
    pub is_driven: bool,
    /// As last seen.
    pub pulls: Vec<LinkedPull>,
}

fn counts(db: &Db, scope: &Scope) -> Result<BTreeMap<Status, u32>> {
    Ok(Status::iter()
        .map(|status| (status, 0))
        .chain(db.count_tasks(scope)?)
        .collect())
}

/// Asks the forges after the pull requests of the flows in progress. Gives what kept it from doing so.
pub fn ask_forges(ws: &Workspace, cancel: &Cancel) -> Result<Vec<Error>> {
    Forges::new(ws, cancel).refresh_if_possible(&ws.store.read(|db| db.flows())?)
}

pub fn status(ws: &Workspace, flow: Option<&str>) -> Result<Report> {
    let named = |name| {
        draft_named(ws, name)?.map_or_else(|| ws.flow(Some(name)), |draft| Ok(draft_as_flow(draft)))
    };
    let only = flow.map(named).transpose()?;
    let scope = Scope {
        flow: only.as_ref().map(|flow| flow.id.clone()),
        ..Scope::default()
    };
    let plugin_sessions = if only.is_none() {
        foreign_sessions(ws)?
    } else {
        Vec::new()
    };
    let pool = pool_usage(ws)?;
    ws.store.read(|db| {
        let report = |flow: Flow| {
            let tasks = counts(
                db,
                &Scope {
                    flow: Some(flow.id.clone()),
                    ..Scope::default()
                },
            )?;
            Ok(FlowReport {
                pulls: db.pulls(&flow.id)?,
                missing: missing::of_flow(db, &flow)?,
                usage: db.usage(Some(&flow.id))?,
                worktrees: Worktree::all(ws, &flow),
                is_driven: flow.is_live() && super::flow::is_driven(ws, &flow.id),
                resumes: db
                    .flow_request(&flow.id)?
                    .is_some_and(|course| course.until != orc_store::Until::Verified),
                flow,
                tasks,
            })
        };
        let all = || {
            Ok::<_, Error>(
                [
                    db.flows()?,
                    db.drafts()?.into_iter().map(draft_as_flow).collect(),
                ]
                .concat(),
            )
        };
        Ok(Report {
            flows: only
                .map_or_else(all, |flow| Ok(vec![flow]))?
                .into_iter()
                .map(report)
                .collect::<Result<_>>()?,
            plugin_sessions,
            pool,
            tasks: counts(db, &scope)?,
            usage: db.usage(scope.flow.as_ref())?,
            worktrees: if scope.flow.is_none() {
                db.worktrees()?
            } else {
                Vec::new()
            },
            running: db.tasks_in(Status::InProgress, &scope)?,
            attention: db.held_tasks(&scope)?,
        })
    })
}

/// A workspace with no store has no pool, and looking must not make either.
fn pool_usage(ws: &Workspace) -> Result<orc_exec::tree::Usage> {
    let limit = ws.config.pool.max_size.0;
    if !ws.store.exists() {
        return Ok(orc_exec::tree::Usage {
            limit,
            ..Default::default()
        });
    }
    Ok(orc_exec::tree::usage(&ws.pool()?, limit))
}
