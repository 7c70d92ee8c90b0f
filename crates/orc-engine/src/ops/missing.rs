//! Finds what was meant to be part of a flow, and will not be on its branches.

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, RepoName, TaskId};
use orc_model::records::Flow;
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

pub(super) fn of_flow(db: &Db, flow: &Flow) -> Result<Vec<Missing>> {
    let mut missing = Vec::new();
    for task in db.undone_tasks(&flow.id)? {
        // orc adds such a task for a finding of QA, CI or a reviewer. It is not part of the change,
        // and whoever made the finding can still object.
        if task.state.given_up && matches!(task.kind, TaskKind::Fix { .. }) {
            continue;
        }
        let outcome = if task.state.given_up {
            "given up"
        } else {
            "rejected"
        };
        let message = format!("{} ({}), which was {outcome}", task.id, task.title);
        missing.push(Missing {
            task: Some(task.id),
            repo: task.repo,
            message,
        });
    }
    for repo in db.dropped_repos(&flow.id)? {
        missing.push(Missing {
            task: None,
            message: format!("its work in `{repo}`, which was given up"),
            repo: Some(repo),
        });
    }
    Ok(missing)
}

/// Returns the error that asks whether to go on without `left_out`. `verb` is `land` or `ship`.
pub(super) fn error(flow: &Branch, verb: &str, left_out: &[String]) -> Error {
    Error::needs_person(
        Code::Incomplete,
        format!(
            "flow `{flow}` would {verb} without:\n  {}",
            left_out.join("\n  ")
        ),
    )
    .hint(format!(
        "pass --yes to `orc {verb}` to {verb} the rest, or run `orc task retry ID` to redo a task"
    ))
}
