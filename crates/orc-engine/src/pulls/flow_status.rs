//! Sets a flow's status from the records of its pull requests.

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::readiness::PullState;
use orc_model::records::{Flow, FlowStatus, Part, Scope};
use orc_store::LinkedPull;
use orc_sys::process::Cancel;

use super::folded::{has_landed, have_landed};
use super::unchecked_merges::unchecked_merges;
use crate::workspace::Workspace;

/// Marks a live flow that has pull requests as in progress, partly landed or completed.
///
/// A flow is complete once all of it has landed, every merge that orc asked for has a tree that was
/// checked, and it has no unfinished task.
pub fn update_flow_status(ws: &Workspace, flow: &Flow, cancel: &Cancel) -> Result<()> {
    let pulls = ws.store.read(|db| db.pulls(&flow.id))?;
    if pulls.is_empty() {
        return Ok(());
    }
    let any_landed = pulls.iter().any(|pull| has_landed(pull, &pulls));
    let is_landed_and_checked = any_landed
        && are_all_parts_merged(ws, flow, &pulls)?
        && unchecked_merges(ws, flow, cancel)?.is_empty();
    let scope = Scope {
        flow: Some(flow.id.clone()),
        ..Scope::default()
    };
    ws.store.write(|db| {
        if !db.flow(&flow.id)?.is_live() {
            return Ok(());
        }
        let status = if is_landed_and_checked && db.unfinished_tasks(&scope)?.is_empty() {
            FlowStatus::Completed
        } else if any_landed {
            FlowStatus::PartlyLanded
        } else {
            FlowStatus::InProgress
        };
        db.set_flow_status(&flow.id, status)
    })
}

/// Returns whether the flow's branch has nothing left to merge in any repo that is not cleaned up.
fn are_all_parts_merged(ws: &Workspace, flow: &Flow, pulls: &[LinkedPull]) -> Result<bool> {
    for part in flow.remaining_parts() {
        if !is_part_merged(ws.repo(&part.repo)?, part, pulls)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Returns whether all that the part's branch holds has merged. `pulls` are those of the flow.
fn is_part_merged(repo: &Repo, part: &Part, pulls: &[LinkedPull]) -> Result<bool> {
    let mut own_pulls = pulls.to_vec();
    own_pulls.retain(|pull| pull.repo == part.repo);
    let Some(tip) = repo.tip(&part.branch)? else {
        return Ok(own_pulls.iter().all(|pull| pull.state == PullState::Merged));
    };
    if !own_pulls.is_empty() {
        return have_landed(repo, &own_pulls, &tip);
    }
    // A part without pull requests is merged if it has no commits, or the remote's base has them.
    let has_commits = tip != part.start;
    match repo.upstream(&part.base)? {
        Some((_, base_tip)) if has_commits => repo.contains(&base_tip, &tip),
        _ => Ok(!has_commits),
    }
}
