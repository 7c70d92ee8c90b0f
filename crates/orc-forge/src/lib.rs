//! Forges: the hosts of pull requests, behind one trait.

mod gitea;
mod github;
mod http;
mod site;

use orc_model::config::Strategy;
use orc_model::error::Result;
use orc_model::names::{Branch, Oid};
pub use orc_model::readiness::{Check, CheckState, PullState, Readiness, Reviews};

pub use self::site::{RemoteUrls, Site, Slug};

#[derive(Clone, Debug)]
pub struct Pull {
    pub number: u32,
    pub url: String,
    /// Without whatever marks it as a draft.
    pub title: String,
    pub body: String,
    pub state: PullState,
    pub draft: bool,
    pub head_branch: Branch,
    pub head: Oid,
    pub base: Branch,
    /// Where the base stood just after the merge.
    pub merged_as: Option<Oid>,
}

/// The branch that a pull request comes from. In a fork, `owner` is not that of the repo.
#[derive(Clone, Copy, Debug)]
pub struct Head<'a> {
    pub owner: &'a str,
    pub branch: &'a Branch,
}

pub struct NewPull<'a> {
    pub title: &'a str,
    pub body: &'a str,
    pub head: Head<'a>,
    pub base: &'a Branch,
    pub draft: bool,
}

/// What is `None` stays as it is.
#[derive(Default)]
pub struct Edit<'a> {
    pub body: Option<&'a str>,
    pub base: Option<&'a Branch>,
    pub close: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Merging {
    /// By this call or before it.
    Merged,
    HeadMoved,
    /// The forge's reason. A passing "try again" has been waited out before this is said.
    Refused(String),
}

/// Comments on one place in the diff; or, with no path, the text of a review that asks for changes.
#[derive(Clone, Debug)]
pub struct Thread {
    pub resolved: bool,
    pub path: Option<String>,
    pub line: Option<u32>,
    /// Oldest first, with the replies that [`Forge::reply`] has posted.
    pub comments: Vec<Comment>,
}

#[derive(Clone, Debug)]
pub struct Comment {
    /// Unique within the repo, and the same on every reading.
    pub id: String,
    pub author: String,
    pub body: String,
}

/// A remark on a line of the new side of the diff.
#[derive(Clone, Debug)]
pub struct Remark {
    pub path: String,
    pub line: u32,
    pub body: String,
}

/// One repo on a forge. Every method may be repeated after a failure, apart from `reply` and `review`.
pub trait Forge: Send + Sync {
    /// The login that the token stands for.
    fn user(&self) -> Result<String>;
    fn can_write(&self, user: &str) -> Result<bool>;

    fn pull(&self, number: u32) -> Result<Pull>;
    /// The open pull request from `head`, whatever its base.
    fn find(&self, head: Head) -> Result<Option<Pull>>;
    /// Gives the open one, if there is one already.
    fn create(&self, new: &NewPull) -> Result<Pull>;
    fn edit(&self, number: u32, edit: &Edit) -> Result<()>;

    fn readiness(&self, pull: &Pull) -> Result<Readiness>;
    fn set_status(
        &self,
        commit: &Oid,
        name: &str,
        state: CheckState,
        description: &str,
    ) -> Result<()>;
    /// Merges only if the head is still `head`, and deletes no branch.
    fn merge(&self, number: u32, head: &Oid, strategy: Strategy) -> Result<Merging>;

    fn threads(&self, number: u32) -> Result<Vec<Thread>>;
    fn reply(&self, pull: &Pull, thread: &Thread, body: &str) -> Result<()>;
    /// Posts a review that neither approves nor blocks.
    fn review(&self, pull: &Pull, body: &str, remarks: &[Remark]) -> Result<()>;
}
