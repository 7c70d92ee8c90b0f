//! Chooses the next head of a pull request that is not in a stack.

use orc_git::Signature;
use orc_git::withdrawn::{Commit, RemoteBranch};
use orc_model::error::Result;
use orc_model::names::{Branch, Oid};
use orc_model::records::Part;

use super::assign::LayerAssigner;
use super::branch_state::BranchState;
use super::cherry_pick::{Picked, cherry_pick};
use super::published::Published;
use super::withdrawn::refuse_if_any;
use crate::targets::{self, Joined};

/// The next head of a pull request that is not in a stack.
pub enum SingleHead {
    /// The head of the flow's branch.
    Source,
    /// A commit that builds on what people have pushed.
    Grown(Oid),
    /// The remote has a change that the flow lacks.
    RemoteIsAhead,
}

/// Returns the next head of `layer`, which is to hold the flow's `commits`.
///
/// That is the head of the flow's branch, unless people have changed the pull request in a way that
/// the flow need not copy: by merging the base into it, or by rebasing it.
pub fn single_head(
    state: &BranchState,
    part: &Part,
    layer: &Published,
    commits: &[Commit],
) -> Result<SingleHead> {
    let BranchState { repo, source, .. } = *state;
    let Some(remote) = &layer.remote else {
        return Ok(SingleHead::Source);
    };
    if state.is_ahead(layer)? {
        return Ok(SingleHead::RemoteIsAhead);
    }
    let was_rebased = was_rebased(state, layer.branch(), remote)?;
    if !was_rebased && repo.contains(source, &remote.tip)? {
        return Ok(SingleHead::Source);
    }
    if state.can_grow(layer)? {
        if let Some(head) = add_new_commits(state, layer, commits)? {
            return Ok(SingleHead::Grown(head));
        }
        // Only another merge can bring over what a merge in the flow holds, such as a resolved
        // conflict.
        if !was_rebased && repo.has_in_history(source, &layer.pull.source)? {
            let message = format!("Merge {} into {}", remote.name, part.branch);
            let merged = targets::join(repo, source, &remote.tip, &message, Signature::User)?;
            return Ok(match merged {
                Joined::Commit(commit) => SingleHead::Grown(commit),
                Joined::Conflict(_) => SingleHead::RemoteIsAhead,
            });
        }
    }
    refuse_if_any(repo, part, &repo.withdrawn(remote, source)?)?;
    Ok(SingleHead::Source)
}

/// Returns whether the remote's `branch` has ever replaced commits of the flow with copies.
fn was_rebased(state: &BranchState, branch: &Branch, remote: &RemoteBranch) -> Result<bool> {
    // `remote` lists only the tips since orc's last push, so the earlier ones are read again.
    let mut history = state.repo.published_with_past(branch, &remote.tip)?;
    history.former_tips.extend_from_slice(&remote.former_tips);
    history.still_published.push(state.base.tip.clone());
    let withdrawn = state.repo.withdrawn(&history, state.source)?;
    Ok(!withdrawn.superseded.is_empty())
}

/// Merges the base into the present head of `layer`, and cherry-picks the `commits` that it lacks.
///
/// Returns `None` on a conflict, or if the result does not have the files of the flow's branch.
fn add_new_commits(
    state: &BranchState,
    layer: &Published,
    commits: &[Commit],
) -> Result<Option<Oid>> {
    let placed = LayerAssigner::new(state, commits)?.all_in_one()?;
    let Some(onto) = state.merge_into_layer(layer, &state.fork_point()?)? else {
        return Ok(None);
    };
    let new_commits = placed.iter().filter(|commit| !commit.is_published);
    let Picked::Head(head) = cherry_pick(state.repo, new_commits, &onto)? else {
        return Ok(None);
    };
    if !state.differing_files(&head, state.source)?.is_empty() {
        return Ok(None);
    }
    Ok(Some(head))
}
