//! Continues a flow: applies edits to its plan, runs its tasks, and finishes a landing that stopped
//! midway.

use std::path::PathBuf;

use orc_model::error::{Code, Error, Result};
use orc_model::records::{Flow, FlowStatus, Part};
use orc_sys::progress::Watch;
use serde::Serialize;

use super::plan::Reconciled;
use super::{land, plan, run};
use crate::views;
use crate::views::PluginSession;
use crate::workspace::{RepoChoice, Workspace};

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub flow: Option<String>,
    pub repos: RepoChoice,
    /// The plan to follow from now on. By default, it is whichever copy of the plan has been
    /// edited.
    pub plan: Option<PathBuf>,
    /// Accepts a change to the cross-repo contract.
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

/// Applies the edits to the flow's plan, restores its worktrees, runs its tasks and finishes a
/// partial landing.
pub fn resume(ws: &Workspace, request: &Request, watch: Watch) -> Result<Report> {
    let flow = find_flow(ws, request.flow.as_deref())?;
    refuse_gone(&flow)?;
    let scope = run::scope(ws, &[], Some(flow.id.as_str()), &request.repos)?;
    views::refresh(ws)?;
    let plan = plan::reconcile(ws, &flow, request.plan.as_deref(), request.refreeze, watch)?;
    for part in flow.remaining_parts() {
        if scope
            .repos
            .as_ref()
            .is_none_or(|repos| repos.contains(&part.repo))
        {
            recreate_missing_worktree(ws, &flow, part, watch)?;
            register_forgotten_worktree(ws, part, watch)?;
        }
    }
    let mut run = run::run_tasks(ws, &scope, &request.options, watch)?;

    let mut landed = Vec::new();
    if flow.status == FlowStatus::PartlyLanded && run.waiting.is_empty() && scope.repos.is_none() {
        landed = finish_landing(ws, &flow, watch)?;
        run.ready_to_land.clear();
    }
    Ok(Report {
        flow: ws.store.read(|db| db.flow(&flow.id))?,
        plan,
        run,
        landed,
    })
}

/// Fails if the flow has been cleaned up in every repo.
pub(super) fn refuse_gone(flow: &Flow) -> Result<()> {
    if flow.has_uncleaned_parts() {
        return Ok(());
    }
    let message = format!("flow `{}` is {}, and cleaned up", flow.branch, flow.status);
    Err(Error::usage(Code::FlowGone, message)
        .hint("start a new flow; `orc restore` lists what was saved"))
}

/// Checks the part's branch out again if its worktree was deleted, unless the branch is gone or is
/// checked out elsewhere.
fn recreate_missing_worktree(ws: &Workspace, flow: &Flow, part: &Part, watch: Watch) -> Result<()> {
    let repo = ws.repo(&part.repo)?;
    let path = ws.root().join(&part.worktree);
    if path.exists()
        || repo.tip(&part.branch)?.is_none()
        || repo.checkout_of(&part.branch)?.is_some()
    {
        return Ok(());
    }
    // Git may still have the deleted worktree registered.
    repo.remove_worktree(&path)?;
    ws.add_worktree(repo, &part.worktree, &part.branch)?;
    watch.notice(&format!(
        "the worktree {} was gone, and has been made again",
        path.display()
    ));
    crate::flows::set_up_worktrees(ws, flow, std::slice::from_ref(part), watch)
}

/// Registers a worktree again that git has forgotten, and leaves its files as they are.
fn register_forgotten_worktree(ws: &Workspace, part: &Part, watch: Watch) -> Result<()> {
    let repo = ws.repo(&part.repo)?;
    let path = ws.root().join(&part.worktree);
    if repo.has_forgotten_worktree(&path)?
        && let Some(tip) = repo.tip(&part.branch)?
    {
        repo.reregister(&path, &part.branch, &tip)?;
        watch.notice(&format!(
            "git had forgotten the worktree {}; it is registered again, and `git status` there shows how its files differ from `{}`",
            path.display(),
            part.branch
        ));
    }
    Ok(())
}

/// Completes a landing, or a revert if that is what stopped midway.
fn finish_landing(ws: &Workspace, flow: &Flow, watch: Watch) -> Result<Vec<land::Landed>> {
    let flow = ws.store.read(|db| db.flow(&flow.id))?;
    let moves = ws.store.read(|db| db.moves_of_flow(&flow.id))?;
    let land_options = land::LandOptions {
        revert: moves.last().is_some_and(|last| last.reverts),
        ..Default::default()
    };
    Ok(land::land_flow(ws, &flow, land_options, watch)?.repos)
}

/// Returns the flow that is meant. If that is a session of the orc plugin, the error says how to
/// take it over.
fn find_flow(ws: &Workspace, name: Option<&str>) -> Result<Flow> {
    let not_found = match ws.flow(name) {
        Ok(flow) => return Ok(flow),
        Err(error) => error,
    };
    if name.is_none() && ws.store.read(|db| db.flows())?.iter().any(Flow::is_live) {
        return Err(not_found);
    }
    let is_meant = |foreign: &&PluginSession| match name {
        Some(name) => foreign.session.branch == name || foreign.session.id == name,
        None => foreign.session.status == "in_progress",
    };
    match views::read_plugin_sessions(ws)?.iter().find(is_meant) {
        Some(foreign) => Err(plugin_session_error(foreign)),
        None => Err(not_found),
    }
}

/// Returns the error that says how to take over a session of the orc plugin. Its branch and plan
/// can be taken over, but only a person knows which of its slices are done.
fn plugin_session_error(foreign: &PluginSession) -> Error {
    let session = &foreign.session;
    let branch = &session.branch;
    let plan = foreign
        .registry
        .with_file_name(&session.folder)
        .join("files/plan.md");
    let message = format!("`{branch}` is a session of the orc plugin, and has no tasks here");
    Error::needs_person(Code::ForeignSession, message).hint(format!(
        "to take it over, run `orc start {branch} --plan {} --repos {} --on-collision adopt`, \
         then close the slices that are done with `orc task close --done`",
        plan.display(),
        session.repos.join(",")
    ))
}
