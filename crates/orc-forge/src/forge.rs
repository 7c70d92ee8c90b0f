//! The trait that every forge implements, and the types in its signatures.

use std::fmt;

use orc_model::config::Strategy;
use orc_model::error::Result;
use orc_model::landing::merge_rules::MergeRules;
use orc_model::names::{Branch, Oid};
use orc_model::readiness::{Check, CheckState, PullState, Readiness};

/// The owner and name of a repo on a forge, as in `acme/api`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slug {
    pub owner: String,
    pub name: String,
}

impl fmt::Display for Slug {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.owner, self.name)
    }
}

/// A pull request, as the forge last reported it.
#[derive(Clone, Debug)]
pub struct Pull {
    pub number: u32,
    pub url: String,
    /// The title, without any prefix that marks the pull request as a draft.
    pub title: String,
    pub body: String,
    pub state: PullState,
    pub draft: bool,
    pub head_branch: Branch,
    pub head: Oid,
    pub base: Branch,
    /// The commit that the base pointed to just after the merge.
    pub merged_as: Option<Oid>,
}

/// The branch that a pull request comes from. For a fork, `owner` owns the fork.
#[derive(Clone, Copy, Debug)]
pub struct Head<'a> {
    pub owner: &'a str,
    pub branch: &'a Branch,
}

/// A pull request to open.
pub struct NewPull<'a> {
    pub title: &'a str,
    pub body: &'a str,
    pub head: Head<'a>,
    pub base: &'a Branch,
    pub draft: bool,
}

/// A change to a pull request. A field that is `None` stays as it is.
#[derive(Default)]
pub struct Edit<'a> {
    pub body: Option<&'a str>,
    pub base: Option<&'a Branch>,
    pub close: bool,
}

/// The outcome of asking the forge to merge a pull request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Merging {
    /// The pull request was merged, by this call or before it.
    Merged,
    /// The pull request is in the forge's merge queue, which may yet reject it.
    Queued,
    /// The base takes only branches that are up to date, and this one is not.
    Behind,
    /// The head is no longer the commit that orc asked to merge.
    HeadMoved,
    /// The forge refused, for this reason. An answer of "try again" has been retried already.
    Refused(String),
}

/// The comments on one place in the diff. A thread with no path holds the text of a review that
/// requests changes.
#[derive(Clone, Debug)]
pub struct Thread {
    pub resolved: bool,
    pub path: Option<String>,
    pub line: Option<u32>,
    /// The comments, oldest first, including the replies that [`Forge::reply`] has posted.
    pub comments: Vec<Comment>,
}

#[derive(Clone, Debug)]
pub struct Comment {
    /// An id that is unique within the repo, and the same each time the comment is read.
    pub id: String,
    pub author: String,
    pub body: String,
}

/// A review comment to post on a line of the new side of the diff.
///
/// The store keeps a hash of its `Debug` text, so a renamed field would let a review be posted twice.
#[derive(Clone, Debug)]
pub struct Remark {
    pub path: String,
    pub line: u32,
    pub body: String,
}

/// One repo on a forge.
///
/// Every method may be repeated after a failure, apart from `reply` and `review`.
pub trait Forge: Send + Sync {
    /// Returns the login of the token's owner.
    fn user(&self) -> Result<String>;
    /// Returns whether `user` may push to the repo.
    fn can_write(&self, user: &str) -> Result<bool>;
    /// Returns whether `user`, who has commented on the pull request `number`, may push to the repo.
    ///
    /// A forge may tell this to a token that [`Self::can_write`] learns nothing with.
    fn reviewer_can_write(&self, _number: u32, user: &str) -> Result<bool> {
        self.can_write(user)
    }
    /// Returns the scopes that orc needs and the token lacks, where the forge tells. It changes
    /// nothing on the forge.
    fn missing_scopes(&self) -> Result<Vec<&'static str>> {
        Ok(Vec::new())
    }

    fn pull(&self, number: u32) -> Result<Pull>;
    /// Returns the open pull request from `head`, whatever its base.
    fn find(&self, head: Head) -> Result<Option<Pull>>;
    /// Opens a pull request, or returns the one that is already open from the same head.
    fn create(&self, new: &NewPull) -> Result<Pull>;
    fn edit(&self, number: u32, edit: &Edit) -> Result<()>;

    /// Returns the state of the pull request's checks and reviews.
    fn readiness(&self, pull: &Pull) -> Result<Readiness>;
    /// Returns what the forge has on why `check` failed. It is untrusted text.
    fn failure_report(&self, check: &Check) -> Result<String> {
        Ok(check.details.clone())
    }
    /// Sets the commit status called `name`. Returns `false` if the token is not allowed to.
    fn set_status(
        &self,
        commit: &Oid,
        name: &str,
        state: CheckState,
        description: &str,
    ) -> Result<bool>;
    /// Returns who may merge into `base`, and how. `number` is a pull request that goes there.
    fn merge_rules(&self, number: u32, base: &Branch) -> Result<MergeRules>;
    /// Merges only if the head is still `head`, and deletes no branch. Where the base has a merge
    /// queue, it adds the pull request to that instead.
    fn merge(&self, number: u32, head: &Oid, strategy: Strategy) -> Result<Merging>;

    /// Returns the review threads, including the resolved ones.
    fn threads(&self, number: u32) -> Result<Vec<Thread>>;
    fn reply(&self, pull: &Pull, thread: &Thread, body: &str) -> Result<()>;
    /// Posts a review that neither approves nor blocks.
    fn review(&self, pull: &Pull, body: &str, remarks: &[Remark]) -> Result<()>;
}
