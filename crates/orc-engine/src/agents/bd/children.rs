//! Lets a worker split its task: creates children, and orders them.

use orc_model::commit_message::agent_title;
use orc_model::config::Run;
use orc_model::error::Result;
use orc_model::names::TaskId;
use orc_store::{Db, NewTask};

use super::scope::{Scope, refusal};
use super::syntax::Create;
use super::update::with_fields;

/// Creates a child of the worker's task, which then waits for it.
pub fn create(scope: &Scope, args: &Create, limits: &Run) -> Result<TaskId> {
    let Scope { db, own, .. } = scope;
    if let Some(parent) = &args.parent
        && !scope.is_own(parent)
    {
        return Err(refusal(format!(
            "a new task can only be a child of {}",
            own.id
        )));
    }
    if let Some(limit) = limit_reached(db, &own.id, limits)? {
        return Err(refusal(format!("{limit}; do the rest yourself")));
    }
    let inherited = NewTask {
        id: Some(next_child_id(db, &own.id)?),
        title: agent_title(args.positional_title.as_deref().unwrap_or_default()),
        parent: Some(own.id.clone()),
        priority: own.priority,
        repo: own.repo.clone(),
        flow: own.flow.clone(),
        base: own.base.clone(),
        agent: own.agent.clone(),
        changes_tests: own.changes_tests,
        ..NewTask::default()
    };
    let id = db.add_task(&with_fields(inherited, &args.fields)?)?;
    db.add_edge(&own.id, &id)?;
    for prerequisite in &args.deps {
        add_dependency(scope, &id, prerequisite)?;
    }
    Ok(id)
}

/// Returns the first free id of the form `<parent>.<number>` after the existing children.
fn next_child_id(db: &Db, parent: &TaskId) -> Result<TaskId> {
    let mut number = db.children_of(parent)?.len();
    loop {
        number += 1;
        let id = TaskId::new(format!("{parent}.{number}"));
        if db.find_task(&id)?.is_none() {
            return Ok(id);
        }
    }
}

/// Makes the task `id` wait for `prerequisite`, which must be a child.
pub fn add_dependency(scope: &Scope, id: &TaskId, prerequisite: &TaskId) -> Result<()> {
    if !scope.is_own(id) {
        scope.unstarted_child(id)?;
    }
    if scope.is_own(&scope.task(prerequisite)?.id) {
        return Err(refusal(
            "nothing can wait for your own task, which waits for its children",
        ));
    }
    scope.db.add_edge(id, prerequisite)?;
    scope.db.refuse_cycles([id.clone()])
}

/// Returns the reason why the task may have no further child, if there is one.
pub fn limit_reached(db: &Db, id: &TaskId, limits: &Run) -> Result<Option<String>> {
    if !db.task(id)?.kind.may_split() {
        return Ok(Some("a regression test and its fix are one task".into()));
    }
    if db.depth(id)? >= limits.max_depth {
        return Ok(Some(format!(
            "tasks may be split only {} deep",
            limits.max_depth
        )));
    }
    if db.children_of(id)?.len() >= limits.max_children as usize {
        return Ok(Some(format!(
            "a task may have at most {} child tasks",
            limits.max_children
        )));
    }
    Ok(None)
}
