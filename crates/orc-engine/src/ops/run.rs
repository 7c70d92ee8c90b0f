//! Works through ready tasks until nothing more can happen without a person.

use orc_model::agent::Usage;
use orc_model::config::Approval;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{FlowId, RepoName, TaskId};
use orc_model::records::{Flow, Phase, Scope, Task};
use orc_model::task::Status;
use orc_store::Db;
use orc_sys::progress::Watch;
use serde::Serialize;

use super::missing::Incomplete;
use super::{missing, plan, status, task};
use crate::agents::installation;
use crate::report::runs;
pub use crate::scheduler::Options;
use crate::workspace::{RepoChoice, Workspace};
use crate::{flows, recovery, runners, scheduler};

#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// The tasks in scope that closed during the run, in that order.
    pub closed: Vec<Task>,
    /// The tasks in scope that have not closed.
    pub waiting: Vec<Task>,
    pub interrupted: bool,
    /// Why the agents could not go on: the budget, their login, or the configuration.
    pub stopped: Option<Error>,
    /// The usage of the attempts that this run made.
    pub usage: Usage,
    /// The flows in scope that have no task left, and can land.
    pub ready_to_land: Vec<Flow>,
    /// The flows in scope that have no task left either, but lack some of their work.
    pub incomplete: Vec<Incomplete>,
}

impl Report {
    /// Adds the report of a later run. The closed tasks add up, and the rest is as the later run
    /// found it.
    pub(crate) fn absorb(&mut self, later: Self) {
        let mut closed = std::mem::take(&mut self.closed);
        closed.extend(later.closed);
        *self = Self { closed, ..later };
    }
}

/// Works out what a run covers.
///
/// Named tasks and a flow imply their repos. With neither, the repos are those that the user has
/// chosen.
pub fn scope(
    ws: &Workspace,
    task_ids: &[TaskId],
    flow_name: Option<&str>,
    choice: &RepoChoice,
) -> Result<Scope> {
    let mut named_tasks = Vec::new();
    for id in task_ids {
        named_tasks.push(ws.store.read(|db| db.task(id))?);
    }
    let names_tasks = !named_tasks.is_empty();
    let names_repos = *choice != RepoChoice::Unspecified;
    let flow = match flow_name {
        Some(name) => Some(ws.flow(Some(name))?),
        None if names_tasks || names_repos => None,
        None => implied_flow(ws)?,
    };
    let repos = match &flow {
        Some(flow) if names_repos => unless_all(ws.choose_within(flow, choice)?, flow.parts.len()),
        Some(_) => None,
        None if names_tasks && !names_repos => None,
        None => unless_all(ws.choose(choice)?, ws.repos().len()),
    };
    let scope = Scope {
        tasks: names_tasks.then(|| task_ids.to_vec()),
        flow: flow.map(|flow| flow.id),
        repos,
    };
    for task in &named_tasks {
        if is_outside(task, &scope) {
            let message = format!("{} is outside the chosen flow or repos", task.id);
            return Err(Error::usage(Code::OutOfScope, message));
        }
    }
    Ok(scope)
}

/// Returns no limit if every repo is chosen, so that tasks without a repo are covered too.
fn unless_all(chosen: Vec<RepoName>, repo_count: usize) -> Option<Vec<RepoName>> {
    (chosen.len() < repo_count).then_some(chosen)
}

/// Returns whether `task` is in another flow or another repo than `scope` allows. A task without a
/// repo is outside any scope that names repos.
fn is_outside(task: &Task, scope: &Scope) -> bool {
    if scope.flow.is_some() && task.flow != scope.flow {
        return true;
    }
    match (&scope.repos, &task.repo) {
        (None, _) => false,
        (Some(_), None) => true,
        (Some(repos), Some(repo)) => !repos.contains(repo),
    }
}

/// Returns the flow whose worktree the user is in. At the workspace's root, it returns the only
/// flow in progress, if that flow has all the unfinished tasks.
fn implied_flow(ws: &Workspace) -> Result<Option<Flow>> {
    if ws.place.here.is_some() {
        return ws.flow_here();
    }
    let Ok(flow) = ws.flow(None) else {
        return Ok(None);
    };
    let has_all_tasks = ws
        .store
        .read(|db| Ok(count_unfinished(db, Some(&flow.id))? == count_unfinished(db, None)?))?;
    Ok(has_all_tasks.then_some(flow))
}

/// Counts the tasks that are not closed, in `flow` or else in the whole workspace.
fn count_unfinished(db: &Db, flow: Option<&FlowId>) -> Result<u32> {
    let counts = db.count_tasks(&Scope {
        flow: flow.cloned(),
        ..Scope::default()
    })?;
    Ok(counts
        .iter()
        .filter(|(status, _)| **status != Status::Closed)
        .map(|(_, count)| count)
        .sum())
}

/// Performs `orc run`: tells the user about edited plans, which a run does not apply, and runs the
/// tasks in `scope`.
pub fn run(ws: &Workspace, scope: &Scope, options: &Options, watch: Watch) -> Result<Report> {
    for flow in ws.store.read(|db| db.flows())? {
        let is_in_scope = scope.flow.as_ref().is_none_or(|id| *id == flow.id);
        if flow.is_live() && is_in_scope {
            plan::mention_edits(ws, &flow, watch)?;
        }
    }
    run_tasks(ws, scope, options, watch)
}

/// Runs the tasks in `scope` until nothing more can happen without a person, and records why that
/// has ended.
pub(super) fn run_tasks(
    ws: &Workspace,
    scope: &Scope,
    options: &Options,
    watch: Watch,
) -> Result<Report> {
    let started_at = orc_store::now();
    let result = work_and_report(ws, scope, options, watch);
    match &result {
        Ok(report) => runs::record_end(ws, report.stopped.as_ref(), report.interrupted),
        Err(error) => runs::record_failure(ws, &started_at, error),
    }
    result
}

fn work_and_report(
    ws: &Workspace,
    scope: &Scope,
    options: &Options,
    watch: Watch,
) -> Result<Report> {
    let ws = options.usable_config(ws)?;
    ws.require_config()?;
    runners::choose(ws, options.runner)?;
    require_reviewer(ws)?;

    let mut report = Report::default();
    let last_event_before = ws.store.read(|db| db.last_event())?;
    if ws.store.exists() || options.keep_watching {
        runs::record_start(ws, options.keep_watching)?;
        prepare(ws, options, watch)?;
        let old_tips = flows::tips_of_set_up_worktrees(ws)?;
        scheduler::check_agents(ws, scope, options, watch)?;
        report.stopped = scheduler::work_through(ws, scope, options, watch)?;
        task::remove_finished_worktrees(ws, watch)?;
        // This is only advice, so a failure must not hide the result of the run.
        let _ = flows::report_changed_dependencies(ws, &old_tips, watch);
        if let Err(error) = recovery::purge_orphaned_jobs(ws, watch) {
            watch.notice(&format!(
                "jobs of an earlier run are left on Nomad: {error}"
            ));
        }
        report.usage = ws.store.read(|db| db.usage_of_owner(ws.owner()?))?;
    }
    report.interrupted = watch.cancel.is_cancelled();
    ws.store.read(|db| {
        report.closed = db.closed_since(last_event_before, scope)?;
        report.waiting = db.unfinished_tasks(scope)?;
        add_finished_flows(db, scope, &mut report)
    })?;
    // A run that could do nothing for want of its agent was started wrongly.
    let has_done_nothing = ws.store.read(|db| db.last_event())? == last_event_before;
    match report.stopped {
        Some(reason)
            if matches!(reason.code, Code::AgentMissing | Code::UnknownAgent)
                && has_done_nothing =>
        {
            Err(reason)
        }
        _ => Ok(report),
    }
}

/// Refuses to pay any worker if the agent that has to review its work is not installed.
fn require_reviewer(ws: &Workspace) -> Result<()> {
    let mut gates = ws.repos().iter().flat_map(|repo| &repo.settings.gates);
    if gates.any(|gate| gate.approval == Approval::Agent) {
        installation::installed(ws, ws.config.reviewer())?;
    }
    Ok(())
}

/// Takes in what has changed since the last run: a reset budget and merged pull requests.
fn prepare(ws: &Workspace, options: &Options, watch: Watch) -> Result<()> {
    if options.reset_budget {
        ws.store.write(|db| db.reset_budget())?;
    }
    // A task may wait for a pull request that someone has merged since.
    if ws.store.read(|db| db.waits_for_a_flow())? {
        for error in status::ask_forges(ws, watch.cancel)? {
            watch.notice(&error.message);
        }
    }
    Ok(())
}

/// Adds the flows that this run was for, or worked on, and that have no task left.
fn add_finished_flows(db: &Db, scope: &Scope, report: &mut Report) -> Result<()> {
    for flow in db.flows()? {
        let id = Some(&flow.id);
        let belongs_to_run =
            scope.flow.as_ref() == id || report.closed.iter().any(|task| task.flow.as_ref() == id);
        let is_finished = flow.is_live() && matches!(flow.phase, Phase::Qa | Phase::Ship);
        if !belongs_to_run || !is_finished {
            continue;
        }
        let missing = missing::find(db, &flow)?;
        if missing.is_empty() {
            report.ready_to_land.push(flow);
        } else {
            report.incomplete.push(Incomplete { flow, missing });
        }
    }
    Ok(())
}
