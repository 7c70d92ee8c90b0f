//! Adds a task.

use orc_exec::agent::Agent;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{RepoName, TaskId};
use orc_model::records::{Flow, Task};
use orc_model::task::valid_title;
use orc_store::NewTask;
use orc_sys::process::Cancel;

use super::guards::{refuse_long_text, require_flow_branch};
use crate::workspace::{RepoChoice, Workspace};

const LOWEST_PRIORITY: u8 = 4;

/// The arguments of `orc task add`.
#[derive(Debug, Default)]
pub struct Add {
    pub title: String,
    pub description: String,
    pub acceptance: Vec<String>,
    pub priority: u8,
    /// By default, the repo that the command runs in, if any.
    pub repo: Option<RepoName>,
    /// By default, the flow whose worktree the command runs in, if any.
    pub flow: Option<String>,
    pub depends_on: Vec<TaskId>,
    pub agent: Option<String>,
    /// Whether the task may change what the existing tests expect, without a review.
    pub changes_tests: bool,
}

pub fn add(ws: &Workspace, add: Add) -> Result<Task> {
    add_unless_cancelled(ws, add, None)
}

/// Adds the task, unless `cancel` has fired by the time that the store is free.
pub(in crate::ops) fn add_unless_cancelled(
    ws: &Workspace,
    add: Add,
    cancel: Option<&Cancel>,
) -> Result<Task> {
    let new = validate(ws, &add)?;
    ws.store.write(|db| {
        if let Some(cancel) = cancel {
            cancel.check()?;
        }
        let id = db.add_task(&new)?;
        for prerequisite in &add.depends_on {
            db.add_edge(&id, prerequisite)?;
        }
        if let Some(flow) = &new.flow {
            db.reopen_flow(flow)?;
        }
        db.task(&id)
    })
}

/// Checks the arguments, and fills in the default flow and repo.
fn validate(ws: &Workspace, add: &Add) -> Result<NewTask> {
    let title = valid_title(&add.title)?;
    check_text_and_priority(&add.description, &add.acceptance, add.priority)?;
    if let Some(agent) = &add.agent {
        Agent::named(&ws.config, agent)?;
    }
    let flow = match &add.flow {
        Some(name) => Some(ws.flow(Some(name))?),
        None => ws.flow_here()?,
    };
    let repo = choose_repo(ws, add.repo.as_ref(), flow.as_ref())?;
    if let Some(repo) = &repo {
        ws.register(repo)?;
    }
    if let Some(flow) = &flow {
        require_flow_branch(flow, repo.as_ref())?;
    }
    for prerequisite in &add.depends_on {
        ws.store.read(|db| db.task(prerequisite))?;
    }
    Ok(NewTask {
        title,
        description: add.description.clone(),
        acceptance: add.acceptance.clone(),
        priority: add.priority,
        repo,
        flow: flow.map(|flow| flow.id),
        agent: add.agent.clone(),
        changes_tests: add.changes_tests,
        ..NewTask::default()
    })
}

/// Fails if the text is too long, or if there is no such priority.
pub(super) fn check_text_and_priority(
    description: &str,
    acceptance: &[String],
    priority: u8,
) -> Result<()> {
    let size = description.len() + acceptance.iter().map(String::len).sum::<usize>();
    refuse_long_text("the description with its acceptance criteria", size)?;
    if priority > LOWEST_PRIORITY {
        let message = format!("there is no priority {}", priority);
        return Err(Error::usage(Code::BadPriority, message).hint("use 0 to 4"));
    }
    Ok(())
}

/// Returns the repo that is named, or else the flow's only repo, or else the one that the command
/// runs in.
fn choose_repo(
    ws: &Workspace,
    named: Option<&RepoName>,
    flow: Option<&Flow>,
) -> Result<Option<RepoName>> {
    if let Some(name) = named {
        return Ok(ws.choose(&RepoChoice::Named(vec![name.clone()]))?.pop());
    }
    if let Some(flow) = flow
        && let [only_part] = flow.parts.as_slice()
    {
        return Ok(Some(only_part.repo.clone()));
    }
    Ok(ws.place.here.as_ref().map(|(repo, _)| repo.clone()))
}
