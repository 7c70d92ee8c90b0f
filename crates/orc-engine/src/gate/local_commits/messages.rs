//! Tells the user which commits of the local base a push includes.

use orc_git::withdrawn::{Commit, list_commits};
use orc_model::error::{Code, Error};
use orc_model::records::Part;
use orc_model::text::count;

/// The most commits that one message lists. A person has to see what they agree to publish, so it
/// is generous.
const MAX_NAMED: usize = 50;

/// Says that `commits`, which orc landed locally, would be pushed with `part`.
pub fn describe_landed(part: &Part, commits: &[Commit]) -> String {
    format!(
        "in `{}`, the push includes {} that orc landed on `{}` earlier",
        part.repo,
        count(commits.len(), "commit"),
        part.base
    )
}

/// Says which `commits` of the user's would be pushed with `part`.
pub fn describe_unrelated(part: &Part, commits: &[Commit]) -> String {
    format!(
        "in `{}`, the push includes {} from your local `{}` that orc did not land:{}",
        part.repo,
        count(commits.len(), "commit"),
        part.base,
        list_commits(commits, MAX_NAMED)
    )
}

/// Returns the error that asks for consent to publish unrelated commits.
///
/// It has the `descriptions` of all repos, since one answer covers them all. `command` is `land` or
/// `ship`.
pub fn unrelated_error(command: &str, descriptions: &[String]) -> Error {
    Error::needs_person(Code::LocalCommits, descriptions.join("\n")).hint(format!(
        "pass --with-local-commits to `orc {command}` to publish them; \
         to keep them private, move them off the base and the flow's branch with `git rebase --interactive`"
    ))
}
