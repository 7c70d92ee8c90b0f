//! Deletes the remote branches of a flow's pull requests once they have merged.

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::readiness::PullState;
use orc_store::LinkedPull;
use orc_sys::progress::Watch;

/// Deletes the branches from the bottom of a stack up, and forgets that they were pushed.
///
/// While one pull request is not merged, all branches stay: deleting a branch closes the pull
/// requests based on it.
pub(super) fn delete_remote_branches(
    repo: &Repo,
    pulls: &[LinkedPull],
    watch: Watch,
) -> Result<()> {
    if pulls.iter().all(|pull| pull.state == PullState::Merged) {
        for pull in pulls {
            delete_if_unchanged(repo, pull, watch)?;
        }
    }
    for pull in pulls {
        repo.forget_published(&pull.branch)?;
    }
    Ok(())
}

/// Deletes the pull request's branch on the remote, unless it is no longer at the recorded head.
fn delete_if_unchanged(repo: &Repo, pull: &LinkedPull, watch: Watch) -> Result<()> {
    match repo.published(&pull.branch, watch.cancel)? {
        #[expect(
            clippy::disallowed_methods,
            reason = "this deletes the head branch of a pull request"
        )]
        Some(tip) if tip == pull.head => repo.publish(&pull.branch, Some(&tip), None)?,
        Some(_) => watch.notice(&format!(
            "`{}` of `{}` has other commits on the remote, and is left there",
            pull.branch, repo.name
        )),
        None => {}
    }
    Ok(())
}
