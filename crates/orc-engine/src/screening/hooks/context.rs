//! Defines what every hook needs to know about a commit or a push.

use orc_git::Repo;
use orc_model::names::{Branch, Oid};
use orc_sys::progress::Watch;

use crate::targets::Target;
use crate::workspace::Workspace;

/// Where a commit or a push is going.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub ws: &'a Workspace,
    pub repo: &'a Repo,
    /// The branch that is to move.
    pub branch: &'a Branch,
    /// The name of the repo's base branch.
    pub base_name: &'a Branch,
    /// The commit whose hooks run, and on which a hook that fails is tried again.
    pub target: &'a Oid,
    /// The other repos that this one needs beside its tree, each with the commit to check out.
    pub needs: &'a [(&'a Repo, Oid)],
    pub watch: Watch<'a>,
}

impl<'a> Context<'a> {
    /// Returns the context for a commit on `tip`, which is where `target` is taken to be.
    pub fn new(
        ws: &'a Workspace,
        target: &'a Target<'a>,
        tip: &'a Oid,
        needs: &'a [(&'a Repo, Oid)],
        watch: Watch<'a>,
    ) -> Self {
        Self {
            ws,
            repo: target.repo,
            branch: &target.branch,
            base_name: &target.base,
            target: tip,
            needs,
            watch,
        }
    }
}
