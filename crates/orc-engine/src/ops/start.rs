//! Starts a flow: a branch and a worktree in each repo, and the tasks of its plan. It does all of
//! that or none.

use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_model::names::{Branch, RepoName};
use orc_model::records::{Flow, Scope, Task};
use orc_store::FlowRequest;
use orc_sys::progress::Watch;
use schemars::JsonSchema;
use serde::Serialize;

use super::plan::PlanFile;
use super::{initial_tasks, plan};
use crate::flows;
use crate::flows::NewFlow;
pub use crate::flows::{Collision, Obstacle, OnCollision};
use crate::workspace::Workspace;

/// A flow that is ready to start, with what was found in its repos.
pub struct Survey<'a> {
    pub branch: Branch,
    plan: Option<PlanFile>,
    /// What `orc flow`, `orc debug` or `orc fan-out` was asked to do, if one of them starts the
    /// flow.
    pub(super) request: Option<FlowRequest>,
    repos: flows::Survey<'a>,
}

impl Survey<'_> {
    /// Returns the repos in which the branch name is taken.
    pub fn collisions(&self) -> Vec<Collision> {
        self.repos.collisions()
    }
}

#[derive(Debug, Serialize)]
pub struct Started {
    #[serde(flatten)]
    pub flow: Flow,
    pub worktrees: Vec<Worktree>,
    pub tasks: Vec<Task>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Worktree {
    pub repo: RepoName,
    pub branch: Branch,
    pub base: Branch,
    pub path: PathBuf,
}

impl Worktree {
    /// Returns the flow's worktrees that have not been cleaned up, with absolute paths.
    pub(crate) fn all(ws: &Workspace, flow: &Flow) -> Vec<Self> {
        flow.remaining_parts()
            .map(|part| Self {
                repo: part.repo.clone(),
                branch: part.branch.clone(),
                base: part.base.clone(),
                path: ws.root().join(&part.worktree),
            })
            .collect()
    }
}

/// Reads the plan and looks at each repo. This changes nothing but the remote-tracking branches.
pub fn survey<'a>(
    ws: &'a Workspace,
    branch: &Branch,
    plan: Option<&Path>,
    repos: &[RepoName],
    watch: Watch,
) -> Result<Survey<'a>> {
    let plan = match plan {
        Some(path) => Some(PlanFile::load_with_work(ws, path, repos)?),
        None => None,
    };
    Ok(Survey {
        branch: branch.clone(),
        plan,
        request: None,
        repos: flows::survey(ws, branch, repos, watch)?,
    })
}

/// Starts the surveyed flow. It fails if there are collisions that `on_collision` does not resolve.
pub fn start(
    ws: &Workspace,
    survey: &Survey,
    on_collision: Option<OnCollision>,
    watch: Watch,
) -> Result<Started> {
    if let Some(file) = &survey.plan
        && let Some(warnings) = plan::list_warnings(&file.plan)
    {
        watch.notice(&format!("please check {warnings}"));
    }
    let new = NewFlow {
        id: survey.request.as_ref().map(|request| request.id.clone()),
        on_collision,
        plan_path: survey.plan.as_ref().map(|plan| plan.path.as_path()),
    };
    let id = flows::create(ws, &survey.repos, new, watch, |db, id| {
        if let Some(plan) = &survey.plan {
            plan::apply(ws, db, id, plan)?;
        }
        if let Some(request) = &survey.request {
            initial_tasks::add_first_tasks(db, request)?;
        }
        Ok(())
    })?;
    let flow = ws.store.read(|db| db.flow(&id))?;
    flows::set_up_worktrees(ws, &flow, &flow.parts, watch)?;
    let scope = Scope {
        flow: Some(id.clone()),
        ..Scope::default()
    };
    ws.store.read(|db| {
        let flow = db.flow(&id)?;
        Ok(Started {
            worktrees: Worktree::all(ws, &flow),
            flow,
            tasks: db.all_tasks(&scope)?,
        })
    })
}
