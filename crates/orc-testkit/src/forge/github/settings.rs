//! The settings of a hosted repo that only GitHub has.

/// What kind of token orc has for a repo.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TokenKind {
    /// It belongs to a user who may push.
    #[default]
    Writer,
    /// It belongs to a user who may only read, such as one who works from a fork.
    Reader,
    /// It belongs to an App or to a job of Actions, and so to no user.
    App,
    /// It is a writer's fine-grained token, which cannot use the Checks API on a private repo.
    FineGrained,
}

/// The rules among these apply to `main`.
#[derive(Default)]
pub struct RepoSettings {
    pub token: TokenKind,
    /// Which of `merge`, `squash` and `rebase` are turned off.
    pub disabled_methods: Vec<&'static str>,
    /// "Require branches to be up to date".
    pub requires_up_to_date: bool,
    /// A queued pull request stays there until the test merges or dequeues it.
    pub has_merge_queue: bool,
    /// The approvals that a ruleset requires. They do not show in `reviewDecision`.
    pub ruleset_approvals: usize,
    /// A job that passes when a pull request for `main` is opened or pushed to. As with a workflow's
    /// default triggers, a change of base does not start it.
    pub job_on_push: Option<&'static str>,
}
