//! Removes the branches and worktrees of work that has landed. Anything else is refused, or saved
//! first.

mod contents;
mod flow;
mod pulls;
mod remove;
mod request;
mod unlanded;

use orc_exec::tree::Slot;
use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_model::records::Flow;
use orc_sys::progress::Watch;

use self::flow::clean_flow;
use self::remove::close_unfinished_tasks;
pub use self::request::{Item, Report, Request};
use super::{status, task};
use crate::workspace::Workspace;

/// Performs `orc cleanup`: it asks the forges what has merged, and removes the branches and
/// worktrees of the chosen flows. Then it drops the saved work that has landed, and trims the pool.
pub fn cleanup(ws: &Workspace, request: &Request, watch: Watch) -> Result<Report> {
    let mut report = Report {
        dry_run: request.dry_run,
        ..Report::default()
    };
    for failure in status::ask_forges(ws, watch.cancel)? {
        watch.notice(&failure.message);
    }
    let flows = choose_flows(ws, request)?;
    let mut repos = Vec::new();
    if flows.is_empty() || request.pool {
        repos = ws.choose(&request.repos)?;
    }
    for mut flow in flows {
        let chosen = ws.choose_within(&flow, &request.repos)?;
        give_up_missing_repos(ws, &mut flow, request, watch)?;
        clean_flow(ws, &flow, &chosen, request, watch, &mut report)?;
        repos.extend(chosen);
    }
    if ws.store.exists() {
        if !request.dry_run {
            drop_landed_saved_work(ws, &repos)?;
            for kept in task::remove_finished_worktrees(ws, watch)? {
                watch.notice(&kept);
            }
        }
        report.slots_removed = clean_pool(ws, &repos, request)?;
    }
    Ok(report)
}

/// Returns the flow that is named or beyond doubt. Otherwise it returns all that have landed, which
/// can lose nothing.
fn choose_flows(ws: &Workspace, request: &Request) -> Result<Vec<Flow>> {
    if request.flow.is_some() || ws.flow_here()?.is_some() {
        return Ok(vec![ws.flow(request.flow.as_deref())?]);
    }
    let mut flows = ws.store.read(|db| db.flows())?;
    flows.retain(|flow| flow.has_uncleaned_parts() && ws.reaches(flow));
    if flows.is_empty() {
        return Ok(Vec::new());
    }
    if request.force {
        return Ok(vec![ws.only(flows)?]);
    }
    let (live, finished): (Vec<_>, Vec<_>) = flows.into_iter().partition(Flow::is_live);
    if !finished.is_empty() || request.pool {
        return Ok(finished);
    }
    Ok(vec![ws.only(live)?])
}

/// Gives up the parts whose repo has been deleted or renamed, which needs `--force`. Their
/// worktrees are not touched.
fn give_up_missing_repos(
    ws: &Workspace,
    flow: &mut Flow,
    request: &Request,
    watch: Watch,
) -> Result<()> {
    for part in flow.parts.iter_mut().filter(|part| !part.cleaned) {
        let Err(missing) = ws.repo(&part.repo) else {
            continue;
        };
        if !request.force {
            return Err(
                missing.hint("restore the repo, or pass `--force` to drop it from the flow")
            );
        }
        watch.notice(&format!(
            "{missing}; {} is left as it is",
            part.worktree.display()
        ));
        part.cleaned = true;
        if request.dry_run {
            continue;
        }
        ws.store.write(|db| {
            close_unfinished_tasks(db, &flow.id, &part.repo)?;
            if part.landed.is_none() {
                remove::record_dropped_work(db, &flow.id, &part.repo)?;
            }
            db.part_cleaned(&flow.id, &part.repo)
        })?;
    }
    Ok(())
}

/// Drops the saved work of tasks that went on to land.
fn drop_landed_saved_work(ws: &Workspace, repos: &[RepoName]) -> Result<()> {
    for saved in ws.store.read(|db| db.saved_and_landed())? {
        if repos.contains(&saved.repo) && ws.repo(&saved.repo).is_ok() {
            ws.forget_saved(&saved)?;
        }
    }
    Ok(())
}

/// Removes every idle pooled tree with `--pool`, and otherwise only trims the pool. Returns how
/// many trees go.
fn clean_pool(ws: &Workspace, repos: &[RepoName], request: &Request) -> Result<usize> {
    if !request.pool {
        let options = orc_exec::tree::TrimOptions {
            remeasure: true,
            dry_run: request.dry_run,
        };
        return orc_exec::tree::trim(ws.machine()?, options);
    }
    let mut removed = 0;
    for slot in Slot::idle(ws.machine()?, repos)? {
        removed += 1;
        if !request.dry_run {
            slot.discard(ws.repos())?;
        }
    }
    Ok(removed)
}
