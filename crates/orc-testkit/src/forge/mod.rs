//! Forges on loopback, on which tests act as people.

mod gitea;
mod github;

pub use self::gitea::Gitea;
pub use self::github::{FakeGithub, Fault, Request};
use crate::{Repo, Workspace};

/// Whose repos are hosted.
pub const OWNER: &str = "acme";
/// Whose the forks are.
pub const FORK_OWNER: &str = "forker";
/// The login that [`TestForge::token`] stands for.
pub const ORC_USER: &str = "orc";
/// The options of `git clone` that make the clone the writer's.
const TEAMMATE: &str = "-c user.name=writer -c user.email=writer@example.invalid";

impl Repo {
    /// An empty folder outside the workspace, to clone into.
    fn beside(&self) -> Self {
        let path = tempfile::Builder::new()
            .prefix("clone-")
            .tempdir_in(&self.outside)
            .unwrap()
            .keep();
        Self {
            path,
            env: self.env.clone(),
            outside: self.outside.clone(),
        }
    }
}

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
    /// Without whatever marks it as a draft.
    pub title: String,
    pub body: String,
    pub head_branch: String,
    pub head: String,
    pub base: String,
    /// `open`, `merged` or `closed`.
    pub state: &'static str,
    pub draft: bool,
}

/// `repo` is a name without its owner. Unless it says otherwise, a method acts as the writer, and panics on a refusal.
pub trait TestForge {
    /// `gitea` or `github`, as in `orc.toml`.
    fn kind(&self) -> &str;
    /// Where its web pages start, with no slash at the end.
    fn root(&self) -> String;
    /// That of orc's user, who may write to every repo and fork, and administers none.
    fn token(&self) -> String;

    /// Creates `acme/<repo>` as that repo's `origin`, with `main` pushed. Git then needs no prompt, and `ws` has the
    /// token's variable, and `forge` and `forge_url` in its `orc.toml`.
    fn host(&self, ws: &Workspace, repo: &str);
    /// Forks a hosted repo as the remote `fork`, and gives its owner.
    fn fork(&self, ws: &Workspace, repo: &str) -> String;

    /// In any state, by number.
    fn pulls(&self, repo: &str) -> Vec<PullView>;
    fn edit_body(&self, repo: &str, number: u32, body: &str);
    /// Comments on a line of the new side, in the thread that is there if there is one.
    fn comment(&self, repo: &str, number: u32, by: By, path: &str, line: u32, text: &str);
    /// Resolves the thread on that line. False if this forge gives no way to.
    fn resolve(&self, repo: &str, number: u32, path: &str, line: u32) -> bool;
    /// Approves, or asks for changes.
    fn review(&self, repo: &str, number: u32, approve: bool, text: &str);
    /// All text posted on it by anyone, replies and reviews too, in no promised order.
    fn comments(&self, repo: &str, number: u32) -> Vec<String>;

    /// `state` is `pending`, `success`, `failure` or `error`.
    fn set_status(&self, repo: &str, commit: &str, name: &str, state: &str);
    /// The latest state by name.
    fn statuses(&self, repo: &str, commit: &str) -> std::collections::BTreeMap<String, String>;
    /// From now on `main` takes only pull requests, with these approvals and checks.
    fn protect(&self, repo: &str, approvals: u32, required_checks: &[&str]);
    /// `how` is `merge` or `squash`. The branch stays.
    fn merge(&self, repo: &str, number: u32, how: &str);
    /// Closes it without merging.
    fn close(&self, repo: &str, number: u32);
    fn retarget(&self, repo: &str, number: u32, base: &str);
    /// Presses "Update branch". `how` is `merge` or `rebase`.
    fn update_branch(&self, repo: &str, number: u32, how: &str);

    /// A teammate's new clone, with `branch` checked out. It may push anything to its `origin`.
    fn clone_at(&self, repo: &str, branch: &str) -> Repo;
    /// Sorted.
    fn branches(&self, repo: &str) -> Vec<String>;
    fn tip(&self, repo: &str, branch: &str) -> String;
    /// Commits a file on the forge's side of an existing branch, and gives the commit.
    fn commit_on(&self, repo: &str, branch: &str, path: &str, content: &str) -> String;
}
