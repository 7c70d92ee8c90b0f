//! Replays a flow's branches and their bases before the flow lands.

use orc_git::withdrawn::Withdrawn;
use orc_model::error::Result;
use orc_model::records::Flow;
use orc_sys::progress::Watch;

use super::branches::{LocalBranch, bases_of, fetch, in_order};
use super::rebuild::{Choice, Replayed, replay_each};
use crate::gate;
use crate::workspace::Workspace;

/// Replays what a landing of `flow` needs, if the user has asked for it or if there is nothing for
/// them to decide: the remote has only rebased or reworded the commits, and no commit of the user's
/// on a base would be rewritten.
pub(in crate::ops) fn before_landing(
    ws: &Workspace,
    flow: &Flow,
    options: gate::LandOptions,
    watch: Watch,
) -> Result<Vec<Replayed>> {
    ws.with_current_config(|ws| {
        let flows = std::slice::from_ref(flow);
        // A revert takes nothing from the flow's branches.
        let landing_flows = if options.revert { &[] } else { flows };
        let branches = in_order(ws, bases_of(ws, flows)?, landing_flows)?;
        fetch(&branches, watch)?;
        if !options.replay && !can_replay_unasked(ws, flow, &branches)? {
            return Ok(Vec::new());
        }
        replay_each(ws, &branches, Choice::LeaveOut, watch)
    })
}

/// Returns whether there is something to replay, and all of it can be replayed without asking.
fn can_replay_unasked(ws: &Workspace, flow: &Flow, branches: &[LocalBranch]) -> Result<bool> {
    let mut is_needed = false;
    for local in branches {
        for withdrawn in local.withdrawn()? {
            // `commits` are those whose changes are gone from the remote, and not merely rebased
            // there.
            if !withdrawn.commits.is_empty()
                || would_rewrite_users_commits(ws, flow, local, &withdrawn)?
            {
                return Ok(false);
            }
            is_needed = true;
        }
    }
    Ok(is_needed)
}

/// Returns whether `local` is a base with unpushed commits of the user's, which a replay would
/// rewrite.
fn would_rewrite_users_commits(
    ws: &Workspace,
    flow: &Flow,
    local: &LocalBranch,
    withdrawn: &Withdrawn,
) -> Result<bool> {
    if local.flow.is_some() {
        return Ok(false);
    }
    let Some(part) = flow.part(&local.repo.name) else {
        return Ok(false);
    };
    let heads = Vec::from_iter(local.repo.tip(&local.branch)?);
    let unrelated = gate::local_commits(ws, part, Some(&withdrawn.remote.tip), &heads)?.unrelated;
    Ok(unrelated
        .iter()
        .any(|commit| !withdrawn.superseded.contains(commit)))
}
