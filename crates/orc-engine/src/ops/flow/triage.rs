//! The first phase of a flow. It finds what would stop the flow later, before any agent is paid
//! for.

use orc_exec::agent::Agent;
use orc_model::config::Autonomy;
use orc_model::error::{Code, Error, Result};
use orc_model::records::Phase;
use orc_model::roles::Role;
use orc_store::{FlowRequest, Purpose, Until};
use orc_sys::progress::Watch;

use super::drafting::no_checks;
use super::driver::FlowDriver;
use crate::ops::run;
use crate::pulls::Forges;
use crate::workspace::Workspace;
use crate::{flows, runners};

impl FlowDriver<'_> {
    /// Checks the request and moves it to its next phase. One that cannot work is dropped, so it
    /// leaves nothing behind.
    pub(super) fn triage(&self, options: &run::Options, watch: Watch) -> Result<()> {
        if let Err(error) = check_request(self.ws, &self.request, options, watch) {
            if !error.stops_everything() {
                self.drop_request()?;
            }
            return Err(error);
        }
        self.checkpoint(phase_after_triage(&self.request))
    }
}

/// Returns the first phase that the request needs. A fan-out, and a flow that has a plan file, need
/// no drafting.
fn phase_after_triage(request: &FlowRequest) -> Phase {
    match request.purpose {
        Purpose::FanOut => Phase::Start,
        Purpose::Flow if request.plan_file.is_some() => Phase::Start,
        _ if request.wants_rfc => Phase::Rfc,
        _ => Phase::Plan,
    }
}

/// Fails if the flow would be stopped later by its autonomy, its budget, the sandbox, a missing
/// agent, its forge or its branch name. It fetches the repos, but starts nothing.
fn check_request(
    ws: &Workspace,
    request: &FlowRequest,
    options: &run::Options,
    watch: Watch,
) -> Result<()> {
    let autonomy = options.autonomy.unwrap_or(ws.config.run.autonomy);
    crate::agents::refuse_idle(ws, autonomy)?;
    ws.sandbox()?;
    let must_write = request.purpose == Purpose::Debug || request.exec.is_some();
    if must_write && autonomy < Autonomy::L2 {
        let command = request.purpose;
        let message =
            format!("`orc {command}` has to write in its trees, which {autonomy} forbids");
        return Err(Error::usage(Code::Autonomy, message)
            .hint("pass --autonomy L2: the result still waits for your decision"));
    }
    runners::choose(ws, options.runner)?;
    check_agents_are_installed(ws, request, options)?;
    check_budget_is_enforceable(ws, request, options)?;

    let repos = request
        .repos
        .iter()
        .map(|name| ws.repo(name))
        .collect::<Result<Vec<_>>>()?;
    if request.purpose == Purpose::Debug && repos.iter().all(|repo| repo.settings.checks.is_empty())
    {
        return Err(no_checks(&request.repos));
    }
    if request.until == Until::Shipped {
        let forges = Forges::new(ws, watch.cancel);
        for name in &request.repos {
            forges.of(name)?;
        }
    }
    flows::survey(ws, &request.branch, &request.repos, watch)?;
    Ok(())
}

/// Fails if an agent that the flow would run on this machine is missing.
fn check_agents_are_installed(
    ws: &Workspace,
    request: &FlowRequest,
    options: &run::Options,
) -> Result<()> {
    for role in roles_needed(request) {
        let is_always_local = matches!(role, Role::Planner | Role::Investigator);
        if runners::is_remote(ws) && !is_always_local {
            continue;
        }
        let name = options
            .agent
            .as_deref()
            .unwrap_or(ws.config.agent_for(*role));
        Agent::installed(&ws.config, ws.host(), ws.root(), name)?;
    }
    // The QA agent always runs on this machine, and `--agent` does not choose it.
    if request.purpose == Purpose::Flow && ws.config.qa.walk {
        Agent::installed(
            &ws.config,
            ws.host(),
            ws.root(),
            ws.config.agent_for(Role::Qa),
        )?;
    }
    Ok(())
}

/// Fails if `budget_usd` could not stop an agent that the flow would run.
fn check_budget_is_enforceable(
    ws: &Workspace,
    request: &FlowRequest,
    options: &run::Options,
) -> Result<()> {
    let mut names = Vec::new();
    for role in roles_needed(request) {
        names.push(
            options
                .agent
                .as_deref()
                .unwrap_or(ws.config.agent_for(*role)),
        );
    }
    if request.purpose == Purpose::Flow && ws.config.qa.walk {
        names.push(ws.config.agent_for(Role::Qa));
    }
    if request.purpose != Purpose::Plan && ws.config.has_reviewer() {
        names.push(ws.config.reviewer());
    }
    crate::agents::budget::require_prices(ws, names)
}

/// Returns the roles whose agents have to be installed for the request. A plan file may name an
/// agent for each slice, and a shell command needs none.
fn roles_needed(request: &FlowRequest) -> &'static [Role] {
    match request.purpose {
        Purpose::Plan => &[Role::Planner],
        Purpose::Flow if request.plan_file.is_some() => &[],
        Purpose::Flow => &[Role::Planner, Role::Implementer],
        Purpose::Debug => &[Role::Investigator, Role::TestAuthor, Role::Fixer],
        Purpose::FanOut if request.exec.is_some() => &[],
        Purpose::FanOut => &[Role::Implementer],
    }
}
