//! Gives a task a flow of its own, so that it has a branch to open a pull request from.

use std::iter::once;

use orc_git::Repo;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, FlowId, sanitize};
use orc_model::records::{Flow, Scope, Task};
use orc_store::Store;
use orc_sys::progress::Watch;

use super::create::{NewFlow, create};
use super::naming::OnCollision;
use super::survey::survey;
use crate::targets;
use crate::workspace::Workspace;

/// Moves a task that has no flow into a new one. This is for repos whose base takes only pull
/// requests.
pub(crate) fn give_own_flow(ws: &Workspace, repo: &Repo, task: &Task, watch: Watch) -> Result<()> {
    let id = &task.id;
    let base = targets::base(ws, repo, watch.cancel)?;
    if let Some(task_base) = &task.base
        && *task_base != base
    {
        let message = format!("{id} is for `{task_base}`, and pull requests go only to `{base}`");
        return Err(Error::failed(Code::Config, message)
            .hint("set `base` for the repo, or land it by hand"));
    }
    let branch = Branch::new(format!("orc/{}", sanitize(id.as_str()).replace('.', "-")));
    let flow = flow_without_tasks(ws, repo, &branch, watch)?;
    ws.store.write(|db| db.move_to_flow(id, &flow))
}

/// Returns a flow in `repo` that has no task: the one on `branch` if an earlier call has left it, or
/// else a new one.
pub(crate) fn flow_without_tasks(
    ws: &Workspace,
    repo: &Repo,
    branch: &Branch,
    watch: Watch,
) -> Result<FlowId> {
    let flows = ws.store.read(|db| db.flows())?;
    let left_over = flows
        .into_iter()
        .find(|flow| flow.branch == *branch && is_left_over(&ws.store, repo, flow));
    match left_over {
        Some(flow) => Ok(flow.id),
        None => start_empty_flow(ws, repo, branch, watch),
    }
}

/// Returns whether the flow has no task, which means that orc died between starting it and moving
/// the task.
fn is_left_over(store: &Store, repo: &Repo, flow: &Flow) -> bool {
    let scope = Scope {
        flow: Some(flow.id.clone()),
        ..Scope::default()
    };
    let counts = store.read(|db| db.count_tasks(&scope));
    flow.is_live()
        && flow.part(&repo.name).is_some()
        && counts.is_ok_and(|counts| counts.is_empty())
}

/// Starts a flow without tasks in `repo`. Its branch is `wanted`, with a number added if the repo
/// or its remote has that name.
fn start_empty_flow(ws: &Workspace, repo: &Repo, wanted: &Branch, watch: Watch) -> Result<FlowId> {
    // A teammate's orc numbers its tasks from 1 too, so a branch on the remote must not be built
    // on.
    let is_free =
        |name: &Branch| matches!((repo.tip(name), repo.upstream(name)), (Ok(None), Ok(None)));
    let numbered = (2..50).map(|number| wanted.with_suffix(number));
    let branch = once(wanted.clone())
        .chain(numbered)
        .find(is_free)
        .unwrap_or_else(|| wanted.clone());
    let survey = survey(ws, &branch, std::slice::from_ref(&repo.name), watch)?;
    let new = NewFlow {
        id: None,
        on_collision: Some(OnCollision::SuffixAll),
        plan_path: None,
    };
    create(ws, &survey, new, watch, |_, _| Ok(()))
}
