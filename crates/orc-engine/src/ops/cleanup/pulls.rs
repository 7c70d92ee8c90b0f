//! A flow's pull requests, as cleanup sees them.

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::readiness::PullState;
use orc_store::LinkedPull;
use orc_sys::progress::Watch;

/// Those that are not merged, in words.
pub(super) fn unmerged(pulls: &[LinkedPull]) -> impl Iterator<Item = String> {
    pulls
        .iter()
        .filter(|pull| pull.state != PullState::Merged)
        .map(|pull| format!("the pull request {}, which is {}", pull.url, pull.state))
}

/// Deletes the remote branches of a repo whose pull requests have all merged, from the bottom of a stack up. While
/// one is open they all stay, since deleting a branch closes the pull requests that rest on it.
pub(super) fn delete_branches(repo: &Repo, pulls: &[LinkedPull], watch: Watch) -> Result<()> {
    for pull in pulls.iter().filter(|_| unmerged(pulls).next().is_none()) {
        match repo.published(&pull.branch, watch.cancel)? {
            Some(tip) if tip == pull.head => repo.publish(&pull.branch, Some(&tip), None)?,
            Some(_) => watch.notice(&format!(
                "`{}` of `{}` has other commits on the remote, and is left there",
                pull.branch, repo.name
            )),
            None => {}
        }
    }
    pulls
        .iter()
        .try_for_each(|pull| repo.forget_published(&pull.branch))
}
