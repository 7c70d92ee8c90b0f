//! What a test can do on any forge, real or fake, and the accounts that every forge has.

use std::collections::BTreeMap;

use crate::repo::Repo;
use crate::workspace::Workspace;

/// The organization that owns the hosted repos.
pub const OWNER: &str = "acme";
/// The user who owns the forks.
pub const FORK_OWNER: &str = "forker";
/// The login that [`TestForge::token`] belongs to.
pub const ORC_USER: &str = "orc";
/// The options of `git clone` that make the writer the author of the clone's commits.
pub(super) const TEAMMATE: &str = "-c user.name=writer -c user.email=writer@example.invalid";

/// The person who writes a comment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum By {
    Writer,
    /// May read and comment, and no more.
    Stranger,
}

impl By {
    pub fn login(self) -> &'static str {
        match self {
            Self::Writer => "writer",
            Self::Stranger => "stranger",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PullView {
    pub number: u32,
    /// The title, without any prefix that marks a draft.
    pub title: String,
    pub body: String,
    pub head_branch: String,
    pub head: String,
    pub base: String,
    /// `open`, `merged` or `closed`.
    pub state: &'static str,
    pub draft: bool,
}

/// A forge that a test controls.
///
/// `repo` is a name without its owner. Unless it says otherwise, a method acts as the writer, and
/// panics if the forge refuses.
pub trait TestForge {
    /// Returns `gitea` or `github`, as in `orc.toml`.
    fn kind(&self) -> &str;
    /// Returns the URL of the forge's web pages, with no slash at the end.
    fn root(&self) -> String;
    /// Returns the token of orc's user, who may write to every repo and fork, and administers none.
    fn token(&self) -> String;

    /// Creates `acme/<repo>` as that repo's `origin`, with `main` pushed. Git then needs no prompt, and `ws` has the
    /// token's variable, and `forge` and `forge_url` in its `orc.toml`.
    fn host(&self, ws: &Workspace, repo: &str);
    /// Forks a hosted repo as the remote `fork`, and returns its owner.
    fn fork(&self, ws: &Workspace, repo: &str) -> String;

    /// Returns the pull requests in any state, ordered by number.
    fn pulls(&self, repo: &str) -> Vec<PullView>;
    fn edit_body(&self, repo: &str, number: u32, body: &str);
    /// Comments on a line of the new side, in the thread that is there if there is one.
    fn comment(&self, repo: &str, number: u32, by: By, path: &str, line: u32, text: &str);
    /// Resolves the thread on that line. Returns false if this forge has no API for that.
    fn resolve(&self, repo: &str, number: u32, path: &str, line: u32) -> bool;
    /// Approves, or asks for changes.
    fn review(&self, repo: &str, number: u32, approve: bool, text: &str);
    /// Returns all text that anyone posted on the pull request, including replies and reviews, in
    /// no particular order.
    fn comments(&self, repo: &str, number: u32) -> Vec<String>;

    /// Reports a commit status. `state` is `pending`, `success`, `failure` or `error`.
    fn set_status(&self, repo: &str, commit: &str, name: &str, state: &str);
    /// Returns the latest state of each commit status, by name.
    fn statuses(&self, repo: &str, commit: &str) -> BTreeMap<String, String>;
    /// Makes `main` accept only pull requests that have these approvals and checks.
    fn protect(&self, repo: &str, approvals: u32, required_checks: &[&str]);
    /// Merges the pull request and keeps its branch. `how` is `merge` or `squash`.
    fn merge(&self, repo: &str, number: u32, how: &str);
    /// Closes the pull request without merging it.
    fn close(&self, repo: &str, number: u32);
    fn retarget(&self, repo: &str, number: u32, base: &str);
    /// Presses "Update branch". `how` is `merge` or `rebase`.
    fn update_branch(&self, repo: &str, number: u32, how: &str);

    /// Returns a teammate's new clone, with `branch` checked out. It may push anything to its
    /// `origin`.
    fn clone_at(&self, repo: &str, branch: &str) -> Repo;
    /// Returns the names of the branches, sorted.
    fn branches(&self, repo: &str) -> Vec<String>;
    fn tip(&self, repo: &str, branch: &str) -> String;
    /// Commits a file on the forge's side of an existing branch, and returns the commit.
    fn commit_on(&self, repo: &str, branch: &str, path: &str, content: &str) -> String;
}
