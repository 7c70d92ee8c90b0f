//! Performs `orc run --ship`, which runs tasks and then ships the flows that they finish.

use orc_model::config::Landing;
use orc_model::error::{Code, Error, Result};
use orc_model::names::Branch;
use orc_model::records::{Flow, Part, Phase, Scope};
use orc_model::task::Resolution;
use orc_store::Store;
use orc_sys::progress::Watch;
use serde::Serialize;

use super::prepare::{Request, prepare};
use super::shipment::Report;
use crate::ops::run;
use crate::workspace::Workspace;

#[derive(Debug, Serialize)]
pub struct ShippedRun {
    #[serde(flatten)]
    pub report: run::Report,
    /// This is `None` if the run was interrupted, since nothing is shipped then.
    #[serde(flatten)]
    pub batch: Option<Batch>,
}

#[derive(Debug, Default, Serialize)]
pub struct Batch {
    pub shipped: Vec<Report>,
    pub not_shipped: Vec<NotShipped>,
}

#[derive(Debug, Serialize)]
pub struct NotShipped {
    pub flow: Branch,
    pub error: Error,
}

/// Runs the tasks in `scope`, then ships the flows that are finished.
pub fn run_and_ship(
    ws: &Workspace,
    scope: &Scope,
    options: &run::Options,
    watch: Watch,
) -> Result<ShippedRun> {
    refuse_local_landings(ws, scope)?;
    let mut report = run::run(ws, scope, options, watch)?;
    if report.interrupted {
        return Ok(ShippedRun {
            report,
            batch: None,
        });
    }
    let batch = ship_finished(ws, scope, watch)?;
    // The batch reports on these flows now.
    report.ready_to_land.clear();
    Ok(ShippedRun {
        report,
        batch: Some(batch),
    })
}

/// Fails if a task in `scope` would land on a local base, which `orc run --ship` must not do.
fn refuse_local_landings(ws: &Workspace, scope: &Scope) -> Result<()> {
    for task in ws.store.read(|db| db.unfinished_tasks(scope))? {
        if task.flow.is_none()
            && let Some(name) = &task.repo
            && ws
                .repo(name)
                .is_ok_and(|repo| repo.settings.landing != Landing::Pr)
        {
            let message = format!("task {} would land on the local base of `{name}`", task.id);
            return Err(Error::usage(Code::Config, message).hint(format!(
                "for a pull request per task, set `landing = \"pr\"` under [repos.{name}] in orc.toml"
            )));
        }
    }
    Ok(())
}

/// Ships every flow in `scope` whose tasks are done and that has no pull request yet. A flow that
/// fails does not stop the others.
fn ship_finished(ws: &Workspace, scope: &Scope, watch: Watch) -> Result<Batch> {
    let mut batch = Batch::default();
    for flow in ws.store.read(|db| db.flows())? {
        let is_finished = flow.is_live() && flow.phase == Phase::Ship;
        if !is_finished
            || !is_selected(ws, &flow, scope)
            || !has_landed_task(&ws.store, &flow, scope)?
        {
            continue;
        }
        match ship_flow(ws, &flow, watch) {
            Ok(report) => batch.shipped.push(report),
            Err(error) if error.stops_everything() => return Err(error),
            Err(error) => batch.not_shipped.push(NotShipped {
                flow: flow.branch,
                error,
            }),
        }
    }
    Ok(batch)
}

/// Returns whether `scope` covers all repos of `flow`, and either names the flow or names none
/// while one of those repos takes only pull requests.
fn is_selected(ws: &Workspace, flow: &Flow, scope: &Scope) -> bool {
    if let Some(repos) = &scope.repos
        && flow.parts.iter().any(|part| !repos.contains(&part.repo))
    {
        return false;
    }
    let takes_only_pulls = |part: &Part| {
        ws.repo(&part.repo)
            .is_ok_and(|repo| repo.settings.landing == Landing::Pr)
    };
    match &scope.flow {
        Some(id) => *id == flow.id,
        None => flow.parts.iter().any(takes_only_pulls),
    }
}

/// Returns whether some task of `flow` within `scope` has landed on its branch, so that there is
/// something to ship.
fn has_landed_task(store: &Store, flow: &Flow, scope: &Scope) -> Result<bool> {
    let within_flow = Scope {
        flow: Some(flow.id.clone()),
        ..scope.clone()
    };
    let tasks = store.read(|db| db.all_tasks(&within_flow))?;
    Ok(tasks
        .iter()
        .any(|task| task.state.resolution == Some(Resolution::Landed)))
}

fn ship_flow(ws: &Workspace, flow: &Flow, watch: Watch) -> Result<Report> {
    prepare(ws, flow, &Request::default(), watch)?.ship(watch)
}
