//! Tells which layers of a stack were merged into a lower layer, and what follows from that.
//!
//! Such a layer is *folded*. It counts as merged, but it reaches the base only with the layer that
//! carries it. When orc next records that layer, it moves the folded one's commits there, and the
//! folded one is then *absorbed*.
//!
//! Every function takes the pull requests of a flow in merge order.

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::readiness::PullState;
use orc_store::LinkedPull;

/// Returns the lower layer whose branch is the base of `pull`.
pub fn layer_below<'a>(pull: &LinkedPull, pulls: &'a [LinkedPull]) -> Option<&'a LinkedPull> {
    let mut lower = pulls.iter().take_while(|other| other.url != pull.url);
    lower.find(|other| other.repo == pull.repo && other.branch == pull.base)
}

pub fn is_folded(pull: &LinkedPull, pulls: &[LinkedPull]) -> bool {
    pull.state == PullState::Merged && layer_below(pull, pulls).is_some()
}

pub fn is_absorbed(pull: &LinkedPull, pulls: &[LinkedPull]) -> bool {
    is_folded(pull, pulls) && pull.commits.is_empty()
}

/// Returns the pull request that takes the commits of `pull` to the base. Unless `pull` is folded,
/// that is `pull` itself.
pub fn carrier<'a>(pull: &'a LinkedPull, pulls: &'a [LinkedPull]) -> &'a LinkedPull {
    match layer_below(pull, pulls) {
        Some(below) if pull.state == PullState::Merged => carrier(below, pulls),
        _ => pull,
    }
}

/// Returns whether the commits of `pull` have reached the base.
pub fn has_landed(pull: &LinkedPull, pulls: &[LinkedPull]) -> bool {
    carrier(pull, pulls).state == PullState::Merged
}

/// Returns whether `pulls`, which are those of `repo`, have taken all of `head` to the base, by
/// whatever kind of merge.
pub fn have_landed(repo: &Repo, pulls: &[LinkedPull], head: &Oid) -> Result<bool> {
    if pulls.is_empty() || pulls.iter().any(|pull| pull.state != PullState::Merged) {
        return Ok(false);
    }
    // The top layer was made from the latest state of the flow. If it is folded, its carrier has to
    // agree.
    for pull in pulls.iter().rev().filter(|pull| !is_absorbed(pull, pulls)) {
        if !repo.contains(&pull.source, head)? {
            return Ok(false);
        }
        if !is_folded(pull, pulls) {
            break;
        }
    }
    Ok(true)
}
