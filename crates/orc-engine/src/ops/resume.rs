//! Carries a flow on from its phase.

use orc_model::error::{Code, Error, Result};
use orc_model::records::{Flow, FlowStatus};
use orc_sys::progress::Watch;
use serde::Serialize;

use super::plan::Reconciled;
use super::{land, plan, run};
use crate::views;
use crate::workspace::{RepoChoice, Workspace};

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub flow: Option<String>,
    pub repos: RepoChoice,
    /// The plan as it is to be from now on; by default, whichever copy of it has been edited.
    pub plan: Option<std::path::PathBuf>,
    /// Accept a change to the cross-repo contract.
    pub refreeze: bool,
    pub options: run::Options,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub flow: Flow,
    pub plan: Option<Reconciled>,
    #[serde(flatten)]
    pub run: run::Report,
    /// The rest of a landing that had stopped midway.
    pub landed: Vec<land::Landed>,
}

pub fn resume(ws: &Workspace, request: &Request, watch: Watch) -> Result<Report> {
    let flow = ws
        .flow(request.flow.as_deref())
        .or_else(|error| Err(of_the_plugin(ws, request.flow.as_deref())?.unwrap_or(error)))?;
    refuse_gone(&flow)?;
    let scope = run::scope(ws, &[], Some(flow.id.as_str()), &request.repos)?;
    views::refresh(ws)?;
    let plan = plan::reconcile(ws, &flow, request.plan.as_deref(), request.refreeze, watch)?;
    for part in flow.standing().filter(|part| {
        scope
            .repos
            .as_ref()
            .is_none_or(|repos| repos.contains(&part.repo))
    }) {
        let (repo, path) = (ws.repo(&part.repo)?, ws.root().join(&part.worktree));
        if !path.exists()
            && repo.tip(&part.branch)?.is_some()
            && repo.checkout_of(&part.branch)?.is_none()
        {
            repo.remove_worktree(&path)?;
            ws.add_worktree(repo, &part.worktree, &part.branch)?;
            watch.notice(&format!(
                "the worktree {} was gone, and has been made again",
                path.display()
            ));
        }
    }
    let mut run = run::run(ws, &scope, &request.options, watch)?;
    let revert = ws
        .store
        .read(|db| db.moves_of_flow(&flow.id))?
        .last()
        .is_some_and(|step| step.reverts);
    let half_landed =
        flow.status == FlowStatus::PartlyLanded && run.waiting.is_empty() && scope.repos.is_none();
    let landed = if half_landed {
        land::land(
            ws,
            Some(flow.id.as_str()),
            land::Direction {
                revert,
                ..Default::default()
            },
            false,
            watch,
        )?
        .repos
    } else {
        Vec::new()
    };
    run.ready_to_land.retain(|_| !half_landed);
    Ok(Report {
        flow: ws.store.read(|db| db.flow(&flow.id))?,
        plan,
        run,
        landed,
    })
}

pub(super) fn refuse_gone(flow: &Flow) -> Result<()> {
    if flow.standing().next().is_none() {
        return Err(Error::usage(
            Code::FlowGone,
            format!("`{}` is {}, and cleaned up", flow.branch, flow.status),
        )
        .hint("start a new flow; `orc restore` lists what was saved"));
    }
    Ok(())
}

/// The plugin's sessions have no tasks here. Its branch and plan can be taken over, but only a person knows which
/// slices are done.
fn of_the_plugin(ws: &Workspace, name: Option<&str>) -> Result<Option<Error>> {
    if name.is_none() && ws.store.read(|db| db.flows())?.iter().any(Flow::is_live) {
        return Ok(None);
    }
    let is_meant = |foreign: &views::Foreign| match name {
        Some(name) => [&foreign.session.branch, &foreign.session.id]
            .iter()
            .any(|own| *own == name),
        None => foreign.session.status == "in_progress",
    };
    Ok(views::foreign_sessions(ws)?.into_iter().find(is_meant).map(|views::Foreign { session, registry }| {
        let plan = registry.with_file_name(&session.folder).join("files/plan.md");
        let (branch, plan, repos) = (&session.branch, plan.display(), session.repos.join(","));
        Error::needs_person(
            Code::ForeignSession,
            format!("`{branch}` is a session of the orc plugin, and has no tasks here"),
        )
        .hint(format!(
            "to take it over, run `orc start {branch} --plan {plan} --repos {repos} --on-collision adopt`, \
             then close the slices that are done with `orc task close --done`"
        ))
    }))
}
