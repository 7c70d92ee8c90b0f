//! Works through ready tasks until nothing more can happen without a person.

use orc_exec::agent::Agent;
use orc_model::agent::Usage;
use orc_model::config::Approval;
use orc_model::error::{Code, Error, Result};
use orc_model::names::TaskId;
use orc_model::records::{Flow, Phase, Scope, Task};
use orc_sys::progress::Watch;
use serde::Serialize;

use super::missing;
use super::missing::Incomplete;
use crate::runners;
use crate::scheduler;
pub use crate::scheduler::Options;
use crate::workspace::{RepoChoice, Workspace};

#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// The tasks in scope that closed during the run, in that order.
    pub closed: Vec<Task>,
    /// The tasks in scope that have not closed.
    pub waiting: Vec<Task>,
    pub interrupted: bool,
    /// Why the agents could not go on: the budget, their login, or the configuration.
    pub stopped: Option<Error>,
    /// Of the attempts that this run made.
    pub usage: Usage,
    /// The flows in scope that have no task left, and can land.
    pub ready_to_land: Vec<Flow>,
    /// The flows in scope that have no task left either, but lack some of their work.
    pub incomplete: Vec<Incomplete>,
}

impl Report {
    /// What has closed adds up; the rest is as the later run found it.
    pub(crate) fn absorb(&mut self, mut later: Self) {
        later.closed.splice(..0, std::mem::take(&mut self.closed));
        *self = later;
    }
}

/// What a run covers. Tasks and flows bring their own repos; anything wider is the user's to choose.
pub fn scope(
    ws: &Workspace,
    tasks: &[TaskId],
    flow: Option<&str>,
    repos: &RepoChoice,
) -> Result<Scope> {
    let named = ws.store.read(|db| {
        tasks
            .iter()
            .map(|id| db.task(id))
            .collect::<Result<Vec<_>>>()
    })?;
    let flow = match flow {
        Some(name) => Some(ws.flow(Some(name))?),
        None if named.is_empty() && *repos == RepoChoice::Unsaid => implied_flow(ws)?,
        None => None,
    };
    let chosen = match (&flow, repos) {
        (Some(_), RepoChoice::Unsaid) => None,
        (Some(flow), _) => Some(ws.choose_within(flow, repos)?),
        (None, RepoChoice::Unsaid) if !named.is_empty() => None,
        (None, _) => Some(ws.choose(repos)?),
    };
    // Tasks with no repo come along when no repo is left out.
    let repos = chosen.filter(|chosen| {
        chosen.len()
            < flow
                .as_ref()
                .map_or(ws.repos().len(), |flow| flow.parts.len())
    });
    let scope = Scope {
        tasks: (!named.is_empty()).then(|| tasks.to_vec()),
        flow: flow.map(|flow| flow.id),
        repos,
    };
    let is_outside = |task: &&Task| {
        (scope.flow.is_some() && task.flow != scope.flow)
            || scope
                .repos
                .as_ref()
                .is_some_and(|repos| task.repo.as_ref().is_none_or(|repo| !repos.contains(repo)))
    };
    match named.iter().find(is_outside) {
        Some(task) => Err(Error::usage(
            Code::OutOfScope,
            format!("{} is outside the chosen flow or repos", task.id),
        )),
        None => Ok(scope),
    }
}

/// The flow whose worktree this is; or, at the root, the only one in progress if it has all the unfinished tasks.
fn implied_flow(ws: &Workspace) -> Result<Option<Flow>> {
    if ws.place.here.is_some() {
        return ws.flow_here();
    }
    let Ok(flow) = ws.flow(None) else {
        return Ok(None);
    };
    let unfinished = |flow| {
        let counts = ws.store.read(|db| {
            db.count_tasks(&Scope {
                flow,
                ..Scope::default()
            })
        })?;
        Ok::<u32, Error>(
            counts
                .iter()
                .filter(|(status, _)| **status != orc_model::task::Status::Closed)
                .map(|(_, n)| n)
                .sum(),
        )
    };
    Ok((unfinished(Some(flow.id.clone()))? == unfinished(None)?).then_some(flow))
}

pub fn run(ws: &Workspace, scope: &Scope, options: &Options, watch: Watch) -> Result<Report> {
    let ws = options.usable_config(ws)?;
    ws.require_config()?;
    runners::choose(ws, options.runner)?;
    if ws
        .repos()
        .iter()
        .flat_map(|repo| &repo.settings.gates)
        .any(|gate| gate.approval == Approval::Agent)
    {
        Agent::installed(&ws.config, ws.host(), ws.root(), ws.config.reviewer())?;
    }
    let (mut stopped, mut usage) = (None, Usage::default());
    let since = ws.store.read(|db| db.last_event())?;
    if ws.store.exists() || options.keep_watching {
        let mut flows = ws.store.read(|db| db.flows())?;
        flows.retain(|flow| flow.is_live() && scope.flow.as_ref().is_none_or(|id| *id == flow.id));
        flows
            .iter()
            .try_for_each(|flow| super::plan::mention_edits(ws, flow, watch))?;
        if options.reset_budget {
            ws.store.write(|db| db.reset_budget())?;
        }
        // A task may wait for a pull request that someone has merged since.
        if ws.store.read(|db| db.waits_for_a_flow())? {
            super::status::ask_forges(ws, watch.cancel)?
                .iter()
                .for_each(|fault| watch.notice(&fault.message));
        }
        stopped = scheduler::work_through(ws, scope, options, watch)?;
        if let Err(error) = crate::recovery::purge_orphaned_jobs(ws, watch) {
            watch.notice(&format!(
                "jobs of an earlier run are left on Nomad: {error}"
            ));
        }
        usage = ws.store.read(|db| db.usage_of_owner(ws.owner()?))?;
    }
    ws.store.read(|db| {
        let closed = db.closed_since(since, scope)?;
        let is_ours = |flow: &Flow| {
            scope.flow.as_ref() == Some(&flow.id)
                || closed.iter().any(|t| t.flow.as_ref() == Some(&flow.id))
        };
        let (mut ready_to_land, mut incomplete) = (Vec::new(), Vec::new());
        for flow in db.flows()? {
            if !(flow.is_live() && matches!(flow.phase, Phase::Qa | Phase::Ship) && is_ours(&flow))
            {
                continue;
            }
            let missing = missing::of_flow(db, &flow)?;
            if missing.is_empty() {
                ready_to_land.push(flow);
            } else {
                incomplete.push(Incomplete { flow, missing });
            }
        }
        Ok(Report {
            waiting: db.tasks(scope, false)?,
            closed,
            interrupted: watch.cancel.is_cancelled(),
            ready_to_land,
            incomplete,
            stopped,
            usage,
        })
    })
}
