//! Adds, changes and closes a flow's tasks so that they match a plan. Closed tasks stay as they
//! are.

use std::collections::{HashMap, HashSet};

use orc_model::error::Result;
use orc_model::names::{FlowId, TaskId};
use orc_model::plan::{Plan, Slice};
use orc_model::reconcile::{Known, pair};
use orc_model::records::{Scope, Task};
use orc_model::task::{DEFAULT_PRIORITY, Status, valid_title};
use orc_store::{Db, NewTask};
use serde::Serialize;

use super::file::PlanFile;
use crate::ops::task::{refuse_while_landing, require_flow_branch};
use crate::views;
use crate::workspace::Workspace;

/// What applying a plan has done to the flow's tasks.
#[derive(Debug, Default, Serialize)]
pub struct Reconciled {
    pub added: Vec<TaskId>,
    pub changed: Vec<TaskId>,
    /// The tasks that were closed because the plan no longer has them.
    pub removed: Vec<TaskId>,
    /// The tasks that were edited in the plan after they had closed.
    pub stay_closed: Vec<TaskId>,
}

/// Makes the flow's tasks those of the plan. A flow that has none yet gets them all.
pub(in crate::ops) fn apply(
    ws: &Workspace,
    db: &Db,
    flow_id: &FlowId,
    file: &PlanFile,
) -> Result<Reconciled> {
    store_plan(ws, db, flow_id, file)?;
    let plan = &file.plan;
    let flow = db.flow(flow_id)?;
    let scope = Scope {
        flow: Some(flow_id.clone()),
        ..Scope::default()
    };
    let mut old_tasks = Vec::new();
    for task in db.all_tasks(&scope)? {
        if task.slice.is_some() && task.repo.is_some() {
            old_tasks.push(db.as_planned(task)?);
        }
    }

    let mut reconciled = Reconciled::default();
    let mut task_of_slice = HashMap::new();
    for (slice, old_task) in plan.slices.iter().zip(match_slices(plan, &old_tasks)) {
        let new = task_for_slice(flow_id, slice)?;
        let id = if let Some(task) = old_task {
            update_task(db, task, new, &mut reconciled)?;
            task.id.clone()
        } else {
            require_flow_branch(&flow, Some(&slice.repo))?;
            let id = db.add_task(&new)?;
            reconciled.added.push(id.clone());
            id
        };
        task_of_slice.insert(slice.number, id);
    }

    remove_dependencies_among(db, &old_tasks)?;
    reconciled.removed = close_dropped_tasks(db, &old_tasks, &task_of_slice)?;
    for (number, prerequisites) in plan.prerequisites() {
        for prerequisite in prerequisites {
            db.add_edge(&task_of_slice[&number], &task_of_slice[&prerequisite])?;
        }
    }
    db.refuse_cycles(old_tasks.iter().map(|task| task.id.clone()))?;
    if !reconciled.added.is_empty() {
        db.reopen_flow(flow_id)?;
    }
    Ok(reconciled)
}

/// Stores the plan with its full merge order, and remembers the file that it came from.
fn store_plan(ws: &Workspace, db: &Db, flow_id: &FlowId, file: &PlanFile) -> Result<()> {
    let flow = db.flow(flow_id)?;
    let repos: Vec<_> = flow.parts.iter().map(|part| part.repo.clone()).collect();
    let mut plan = file.plan.clone();
    let stated_order = plan.merge_order.as_deref().unwrap_or_default();
    plan.merge_order = Some(ws.merge_order(&plan.sort_repos_by_dependencies(&repos), stated_order));
    db.set_plan(flow_id, &file.text, &plan)?;
    if file.path != views::plan_path(ws, &flow) {
        let source = file.path.strip_prefix(ws.root()).unwrap_or(&file.path);
        db.set_plan_source(flow_id, source, &file.text)?;
    }
    Ok(())
}

/// Returns, for each slice in order, the task that was made from an earlier version of it.
fn match_slices<'t>(plan: &Plan, tasks: &'t [Task]) -> Vec<Option<&'t Task>> {
    let known: Vec<Known> = tasks.iter().filter_map(as_known_slice).collect();
    pair(&plan.slices, &known)
        .into_iter()
        .map(|index| index.map(|index| &tasks[index]))
        .collect()
}

/// Describes a task for matching with the slices of an edited plan. Returns `None` for one that
/// came from no slice.
fn as_known_slice(task: &Task) -> Option<Known<'_>> {
    Some(Known {
        number: task.slice?,
        title: &task.title,
        repo: task.repo.as_ref()?,
        begun: task.patch_set.is_some()
            || matches!(task.state.status, Status::InProgress | Status::Closed),
    })
}

/// Returns the task that carries out `slice`, without its dependencies. It fails if the title is
/// not valid.
fn task_for_slice(flow: &FlowId, slice: &Slice) -> Result<NewTask> {
    Ok(NewTask {
        title: valid_title(&slice.title)?,
        description: slice.description.clone(),
        acceptance: slice.acceptance.clone(),
        touchpoints: slice.touchpoints.clone(),
        priority: DEFAULT_PRIORITY,
        repo: Some(slice.repo.clone()),
        flow: Some(flow.clone()),
        slice: Some(slice.number),
        agent: slice.agent.clone(),
        changes_tests: slice.changes_tests,
        ..NewTask::default()
    })
}

/// Gives the task the slice's number and, unless it is closed, the slice's text. Its priority
/// stays.
fn update_task(db: &Db, task: &Task, new: NewTask, reconciled: &mut Reconciled) -> Result<()> {
    db.set_slice(&task.id, new.slice)?;
    let is_unchanged = task.title == new.title
        && task.description == new.description
        && task.acceptance == new.acceptance
        && task.touchpoints == new.touchpoints
        && task.changes_tests == new.changes_tests
        && task.agent == new.agent;
    if is_unchanged {
        return Ok(());
    }
    if task.state.status == Status::Closed {
        reconciled.stay_closed.push(task.id.clone());
    } else {
        db.rewrite_task(
            &task.id,
            &NewTask {
                priority: task.priority,
                ..new
            },
        )?;
        db.forget_planned_text(&task.id)?;
        reconciled.changed.push(task.id.clone());
    }
    Ok(())
}

/// Removes the dependencies between the plan's tasks. Those that a person added on other tasks
/// stay.
fn remove_dependencies_among(db: &Db, tasks: &[Task]) -> Result<()> {
    let ids: HashSet<&TaskId> = tasks.iter().map(|task| &task.id).collect();
    for task in tasks {
        for prerequisite in &task.depends_on {
            if ids.contains(prerequisite) {
                db.remove_edge(&task.id, prerequisite)?;
            }
        }
    }
    Ok(())
}

/// Closes the unfinished tasks that no slice stands for any more, and returns their ids.
fn close_dropped_tasks(
    db: &Db,
    old_tasks: &[Task],
    task_of_slice: &HashMap<u32, TaskId>,
) -> Result<Vec<TaskId>> {
    let kept: HashSet<&TaskId> = task_of_slice.values().collect();
    let mut closed = Vec::new();
    for task in old_tasks {
        if kept.contains(&task.id) || task.state.status == Status::Closed {
            continue;
        }
        refuse_while_landing(db, task)?;
        db.set_slice(&task.id, None)?;
        db.close_unwanted(&task.id, "the plan no longer has it, or has ticked it off")?;
        closed.push(task.id.clone());
    }
    Ok(closed)
}
