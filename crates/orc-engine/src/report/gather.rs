//! Builds a report from one snapshot of the store.

use jiff::tz::TimeZone;
use orc_model::error::Result;
use orc_model::next_step;
use orc_model::records::{Flow, FlowStatus, Phase, Scope, Task};
use orc_model::report::{
    BudgetUse, ClosedTask, LandedFlow, Report, RunningTask, WaitingFlow, WaitingTask,
};
use orc_model::task::{Reason, Resolution, Status};
use orc_model::text::{gist, one_line};
use orc_store::{Db, HistoryPoint};

use super::runs;
use crate::workspace::Workspace;

/// A worker's notes can be one very long line.
const MAX_REASON_CHARS: usize = 1000;

/// Returns the report of what has happened after `start`, and the point at which that report ends.
pub fn gather(ws: &Workspace, start: &HistoryPoint) -> Result<(Report, HistoryPoint)> {
    runs::end_dead_runs(ws)?;
    let since = start.time.as_deref().unwrap_or_default();
    let everything = Scope::default();
    ws.store.read(|db| {
        let end = db.present_point()?;
        let (landed, closed) = closed_tasks(db, start)?
            .into_iter()
            .partition(|task| task.resolution == Resolution::Landed && !task.given_up);
        let held = db.held_tasks(&everything)?;
        let (ready, after_other_tasks) = db.count_open_tasks()?;
        let report = Report {
            since: start.time.clone(),
            runs: db.runs_to_report(since)?,
            landed,
            landed_flows: landed_flows(db, start)?,
            closed,
            waiting: held.iter().filter_map(waiting_task).collect(),
            waiting_flows: waiting_flows(ws, db)?,
            running: running_tasks(db)?,
            ready,
            after_other_tasks,
            usage: db.usage_of_attempts_ended_since(since)?,
            budget: budget(ws, db)?,
        };
        Ok((report, end))
    })
}

/// Returns the report as Markdown, under the workspace's name and in the machine's time zone.
pub fn to_markdown(ws: &Workspace, report: &Report) -> String {
    let name = ws.root().file_name().unwrap_or_default().to_string_lossy();
    report.to_markdown(&name, &TimeZone::system())
}

/// Returns the tasks that have closed after `start`. One that has only reached the branch of a flow
/// that was given up is given up with it.
fn closed_tasks(db: &Db, start: &HistoryPoint) -> Result<Vec<ClosedTask>> {
    let mut tasks = db.tasks_closed_after(start)?;
    for task in &mut tasks {
        let (Some(flow), Some(repo), Some(_)) = (&task.flow, &task.repo, &task.landing) else {
            continue;
        };
        let flow = db.flow(flow)?;
        let has_reached_base = flow.part(repo).is_some_and(|part| part.landed.is_some());
        if flow.status == FlowStatus::Abandoned && !has_reached_base {
            task.given_up = true;
            task.landing = None;
            task.detail = format!("given up with its flow `{}`", flow.branch);
        }
    }
    Ok(tasks)
}

fn landed_flows(db: &Db, start: &HistoryPoint) -> Result<Vec<LandedFlow>> {
    let mut flows = Vec::new();
    for id in db.flows_landed_after(start)? {
        let flow = db.flow(&id)?;
        let mut repos = Vec::new();
        for part in &flow.parts {
            repos.extend(db.latest_flow_landing(&id, &part.repo)?);
        }
        flows.push(LandedFlow {
            usage: db.usage(Some(&id))?,
            id,
            branch: flow.branch,
            title: flow.title,
            repos,
        });
    }
    Ok(flows)
}

fn waiting_task(task: &Task) -> Option<WaitingTask> {
    let attention = task.state.attention.as_ref()?;
    let reason = match attention.code {
        // A question cannot be answered from its first line.
        Reason::Question => one_line(&attention.message, usize::MAX),
        _ => one_line(&gist(&attention.message), MAX_REASON_CHARS),
    };
    Some(WaitingTask {
        id: task.id.clone(),
        title: task.title.clone(),
        repo: task.repo.clone(),
        code: attention.code,
        reason,
        next_step: next_step::of_task(task)?,
        usage: task.usage,
    })
}

/// Returns the flows whose tasks are all closed, and that are yet to be shipped or landed.
fn waiting_flows(ws: &Workspace, db: &Db) -> Result<Vec<WaitingFlow>> {
    let is_waiting = |flow: &Flow| flow.is_live() && matches!(flow.phase, Phase::Qa | Phase::Ship);
    let flows = db.flows()?.into_iter().filter(is_waiting);
    let flows = flows.map(|flow| WaitingFlow {
        next_step: next_step::orc_command(ws.next_landing_command(&flow), &flow.branch),
        id: flow.id,
        branch: flow.branch,
    });
    Ok(flows.collect())
}

fn running_tasks(db: &Db) -> Result<Vec<RunningTask>> {
    let mut tasks = db.tasks_in(Status::InProgress, &Scope::default())?;
    tasks.extend(db.tasks_in(Status::Queued, &Scope::default())?);
    tasks.retain(|task| task.state.attention.is_none());
    let tasks = tasks.into_iter().map(|task| RunningTask {
        id: task.id,
        title: task.title,
        repo: task.repo,
    });
    Ok(tasks.collect())
}

fn budget(ws: &Workspace, db: &Db) -> Result<Option<BudgetUse>> {
    let max_usd = ws.config.run.budget_usd.map(|usd| usd.0);
    let max_tokens = ws.config.run.budget_tokens.map(u64::from);
    if max_usd.is_none() && max_tokens.is_none() {
        return Ok(None);
    }
    Ok(Some(BudgetUse {
        spent: db.usage_since_budget_reset()?,
        max_usd,
        max_tokens,
    }))
}
