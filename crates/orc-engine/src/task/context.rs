//! What the steps of one task share.

use orc_exec::tree::Access;
use orc_git::Repo;
use orc_model::config::Autonomy;
use orc_model::error::Result;
use orc_model::names::{Branch, Oid, RepoName, sanitize};
use orc_model::outcome::TaskOutcome;
use orc_model::records::{Flow, PatchSet, Task};
use orc_model::task_kind::TaskKind;
use orc_store::Lease;
use orc_sys::progress::Watch;

use crate::agents::availability::Availability;
use crate::targets::Target;
use crate::workspace::Workspace;

/// One lease of a task.
pub(super) struct TaskRun<'a> {
    pub ws: &'a Workspace,
    pub lease: &'a Lease,
    /// The task as it was when it was leased.
    pub task: &'a Task,
    pub flow: Option<Flow>,
    pub autonomy: Autonomy,
    pub author: Author,
    pub availability: &'a Availability,
    pub watch: Watch<'a>,
}

/// Who writes the task's patch set.
#[derive(Clone, Copy)]
pub(super) enum Author {
    Worker,
    /// An MCP client, which has seen the results of the checks already.
    Client,
    /// The user, who has taken the task.
    User,
}

/// Where an attempt starts from.
pub(super) struct StartPoint<'a> {
    pub target: Target<'a>,
    /// The target, brought up to date with its upstream.
    pub base: Oid,
    /// The repos that lie beside the tree, each at its commit.
    pub needs: Vec<(&'a Repo, Oid)>,
}

/// What a step leaves: a patch set to go on with, or the outcome that ends this lease.
pub(super) enum StepResult {
    PatchSet(Box<PatchSet>),
    Outcome(TaskOutcome),
}

impl TaskRun<'_> {
    pub fn is_shell_command(&self) -> bool {
        matches!(self.task.kind, TaskKind::Exec(_))
    }

    pub fn is_for_client(&self) -> bool {
        matches!(self.author, Author::Client)
    }

    pub fn is_for_user(&self) -> bool {
        matches!(self.author, Author::User)
    }

    pub fn contract(&self) -> Option<&str> {
        self.flow.as_ref()?.contract.as_deref()
    }

    /// Returns the name of the branch that is checked out in the worker's tree.
    pub fn branch(&self) -> Branch {
        Branch::new(format!(
            "orc/{}",
            sanitize(self.task.id.as_str()).replace("..", "-")
        ))
    }

    /// Returns the flow's other repos, or the workspace's other repos for a task outside any flow.
    pub fn sibling_repos(&self) -> Vec<RepoName> {
        let mut all = match &self.flow {
            Some(flow) => flow.parts.iter().map(|part| part.repo.clone()).collect(),
            None => self.ws.place.repo_names(),
        };
        all.retain(|name| Some(name) != self.task.repo.as_ref());
        all
    }

    /// Reads the task's children from the store, so that those which the worker has just created
    /// are included.
    pub fn children(&self) -> Result<Vec<Task>> {
        self.ws.store.read(|db| {
            db.children_of(&self.task.id)?
                .iter()
                .map(|id| db.task(id))
                .collect()
        })
    }
}

impl<'a> StartPoint<'a> {
    pub fn repo(&self) -> &'a Repo {
        self.target.repo
    }

    /// Returns the commits that the worker's tree, and the trees beside it, are made from.
    pub fn trees(&self) -> Vec<(&'a Repo, Oid)> {
        let mut trees = vec![(self.repo(), self.base.clone())];
        trees.extend(self.needs.iter().cloned());
        trees
    }
}

/// Returns what a worker may do to its tree at an autonomy level.
pub(super) fn access_at(autonomy: Autonomy) -> Access {
    if autonomy >= Autonomy::L2 {
        Access::Write
    } else {
        Access::Read
    }
}
