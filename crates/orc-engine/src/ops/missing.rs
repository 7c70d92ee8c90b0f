//! Finds the work that a flow would land without: its rejected and given-up tasks, and its dropped
//! repos.

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, RepoName, TaskId};
use orc_model::records::{Flow, Task};
use orc_model::task_kind::TaskKind;
use orc_store::Db;
use schemars::JsonSchema;
use serde::Serialize;

/// A task that was rejected or given up, or a repo that was dropped from the flow.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Missing {
    pub task: Option<TaskId>,
    pub repo: Option<RepoName>,
    pub message: String,
}

/// A flow that has no task left to work on, and lacks some of its work.
#[derive(Clone, Debug, Serialize)]
pub struct Incomplete {
    pub flow: Flow,
    pub missing: Vec<Missing>,
}

impl Missing {
    /// Describes a task that was rejected or given up, as work that the flow lacks.
    fn undone_task(task: Task) -> Self {
        let outcome = if task.state.given_up {
            "given up"
        } else {
            "rejected"
        };
        Self {
            message: format!("{} ({}), which was {outcome}", task.id, task.title),
            task: Some(task.id),
            repo: task.repo,
        }
    }

    fn dropped_repo(repo: RepoName) -> Self {
        Self {
            message: format!("its work in `{repo}`, which was given up"),
            task: None,
            repo: Some(repo),
        }
    }
}

/// Returns the work that was planned for `flow` and will not be on its branches.
pub(super) fn find(db: &Db, flow: &Flow) -> Result<Vec<Missing>> {
    let mut missing = Vec::new();
    for task in db.undone_tasks(&flow.id)? {
        if !is_declined_fix(&task) {
            missing.push(Missing::undone_task(task));
        }
    }
    for repo in db.dropped_repos(&flow.id)? {
        missing.push(Missing::dropped_repo(repo));
    }
    Ok(missing)
}

/// Returns whether orc added `task` to fix a finding of QA, CI or a reviewer, and a person then
/// gave it up.
///
/// The flow is complete without such a task, which was never planned. If the finding matters, QA,
/// CI or the reviewer still stops the landing.
fn is_declined_fix(task: &Task) -> bool {
    task.state.given_up && matches!(task.kind, TaskKind::Fix { .. })
}

/// Returns the error that asks the user whether to go on without the work that `left_out`
/// describes.
///
/// `command` is `land` or `ship`.
pub(super) fn incomplete_error(flow: &Branch, command: &str, left_out: &[String]) -> Error {
    let list = left_out.join("\n  ");
    let message = format!("flow `{flow}` would {command} without:\n  {list}");
    let hint = format!(
        "pass --yes to `orc {command}` to {command} the rest, or run `orc task retry ID` to redo a task"
    );
    Error::needs_person(Code::Incomplete, message).hint(hint)
}
