//! Tells which pull requests have reached the base, given that a layer can merge into another.
//!
//! Take a stack in which #1 goes to `main`, and #2 goes to the branch of #1:
//!
//! 1. A person merges #2 while #1 is open. #2 is now *folded* into #1. The forge shows it as
//!    merged, but its commits are not on `main`.
//! 2. When orc next publishes #1, it moves the commits from the record of #2 to that of #1. #2 is
//!    now *absorbed*.
//! 3. #1 merges, and both have *landed*.
//!
//! Every function takes the pull requests of a flow in merge order.

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::names::{Branch, Oid};
use orc_model::readiness::PullState;
use orc_store::LinkedPull;

/// Returns the lower layer whose branch is the base of `pull`.
pub fn layer_below<'a>(pull: &LinkedPull, pulls: &'a [LinkedPull]) -> Option<&'a LinkedPull> {
    let mut lower = pulls.iter().take_while(|other| other.url != pull.url);
    lower.find(|other| other.repo == pull.repo && other.branch == pull.base)
}

/// Returns whether `pull` was merged into a lower layer, and not into the base.
pub fn is_folded(pull: &LinkedPull, pulls: &[LinkedPull]) -> bool {
    pull.state == PullState::Merged && layer_below(pull, pulls).is_some()
}

/// Returns whether `pull` was merged into the layer on `branch`, directly or by way of others.
pub fn is_folded_into(pull: &LinkedPull, branch: &Branch, pulls: &[LinkedPull]) -> bool {
    is_folded(pull, pulls) && landing_pull(pull, pulls).branch == *branch
}

/// Returns whether `pull` is folded, and the record of a lower layer has taken over its commits.
pub fn is_absorbed(pull: &LinkedPull, pulls: &[LinkedPull]) -> bool {
    is_folded(pull, pulls) && pull.commits.is_empty()
}

/// Returns the pull request that takes the commits of `pull` to the base. Unless `pull` is folded,
/// that is `pull` itself.
pub fn landing_pull<'a>(pull: &'a LinkedPull, pulls: &'a [LinkedPull]) -> &'a LinkedPull {
    match layer_below(pull, pulls) {
        Some(below) if pull.state == PullState::Merged => landing_pull(below, pulls),
        _ => pull,
    }
}

/// Returns whether the commits of `pull` have reached the base.
pub fn has_landed(pull: &LinkedPull, pulls: &[LinkedPull]) -> bool {
    landing_pull(pull, pulls).state == PullState::Merged
}

/// Returns whether `pulls`, which are those of `repo`, have taken all of `head` to the base, by
/// whatever kind of merge.
pub fn have_landed(repo: &Repo, pulls: &[LinkedPull], head: &Oid) -> Result<bool> {
    if pulls.is_empty() || pulls.iter().any(|pull| pull.state != PullState::Merged) {
        return Ok(false);
    }
    // The top layer was made from the latest state of the flow, so its source must contain `head`.
    // If it is folded, the same goes for the layers that took it to the base.
    for pull in pulls.iter().rev() {
        if is_absorbed(pull, pulls) {
            continue;
        }
        if !repo.contains(&pull.source, head)? {
            return Ok(false);
        }
        if !is_folded(pull, pulls) {
            break;
        }
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use orc_model::names::RepoName;
    use orc_model::readiness::PullState::{Merged, Open};
    use orc_model::readiness::Readiness;

    use super::*;

    /// Returns a stack whose layers have these states, bottom first.
    fn stack(states: &[PullState]) -> Vec<LinkedPull> {
        let mut pulls = Vec::new();
        let mut base = Branch::new("main");
        for (number, &state) in (1..).zip(states) {
            let branch = Branch::new(format!("layer-{number}"));
            let head = Oid::new(format!("head-{number}"));
            pulls.push(LinkedPull {
                repo: RepoName::new("api"),
                number,
                url: format!("https://example.com/o/api/pull/{number}"),
                branch: branch.clone(),
                base,
                stack_position: Some(number),
                head: head.clone(),
                state,
                draft: false,
                merged_as: None,
                readiness: Readiness::default(),
                size_reason: None,
                layer: None,
                commits: vec![head.clone()],
                source: head,
            });
            base = branch;
        }
        pulls
    }

    #[test]
    fn a_folded_layer_lands_only_with_the_layer_below_it() {
        let pulls = stack(&[Open, Merged, Merged]);
        assert!(is_folded_into(&pulls[2], &pulls[0].branch, &pulls));
        assert!(!has_landed(&pulls[2], &pulls));

        let pulls = stack(&[Merged, Merged, Open]);
        assert!(!is_folded(&pulls[0], &pulls));
        assert!(has_landed(&pulls[1], &pulls));
        assert!(!has_landed(&pulls[2], &pulls));
    }

    #[test]
    fn a_folded_layer_is_absorbed_once_its_record_has_no_commits() {
        let mut pulls = stack(&[Open, Merged]);
        assert!(!is_absorbed(&pulls[1], &pulls));
        pulls[1].commits.clear();
        assert!(is_absorbed(&pulls[1], &pulls));
    }
}
