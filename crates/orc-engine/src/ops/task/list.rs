//! Lists and shows tasks.

use orc_model::error::Result;
use orc_model::names::TaskId;
use orc_model::records::{Scope, Task};
use orc_model::task::Reason;
use orc_store::TaskSelection;

use crate::workspace::{RepoChoice, Workspace};

/// Returns the scope of a listing. Unlike a command that changes repos, a listing covers all of
/// them by default.
pub fn filter(ws: &Workspace, repos: &RepoChoice, flow: Option<&str>) -> Result<Scope> {
    let mut scope = Scope::default();
    if !matches!(repos, RepoChoice::Unspecified | RepoChoice::All) {
        scope.repos = Some(ws.choose(repos)?);
    }
    if let Some(name) = flow {
        scope.flow = Some(ws.flow(Some(name))?.id);
    }
    Ok(scope)
}

/// Returns the selected tasks in `scope`, oldest first.
pub fn list(ws: &Workspace, scope: &Scope, selection: TaskSelection) -> Result<Vec<Task>> {
    ws.store.read(|db| db.tasks(scope, selection))
}

/// Returns the tasks that a worker could start now.
pub fn ready(ws: &Workspace, scope: &Scope, limit: Option<u32>) -> Result<Vec<Task>> {
    ws.store.read(|db| db.ready(scope, limit))
}

pub fn show(ws: &Workspace, id: &TaskId) -> Result<Task> {
    ws.store.read(|db| db.task(id))
}

/// Returns the tasks that cannot run because they depend on one of `ids`, which were given up.
pub fn held_by(ws: &Workspace, ids: &[TaskId]) -> Result<Vec<Task>> {
    let mut held = ws.store.read(|db| db.held_tasks(&Scope::default()))?;
    held.retain(|task| {
        task.state.reason() == Some(Reason::Dependency)
            && task.depends_on.iter().any(|other| ids.contains(other))
    });
    Ok(held)
}
