//! Says whether a flow may land, or be reverted, at all.

use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_model::records::{Flow, FlowStatus, Scope, Task};
use orc_store::{Db, Store};

use crate::workspace::Workspace;

const MAX_NAMED_TASKS: usize = 8;

/// The options of `orc land`.
#[derive(Clone, Copy, Debug, Default)]
pub struct LandOptions {
    pub push: bool,
    pub revert: bool,
    /// Stops instead of waiting for the CI and the reviews of pull requests.
    pub no_wait: bool,
    /// First rebuilds the branches without the commits that a remote has withdrawn.
    pub replay: bool,
    /// Lets a push publish the commits of the local base that orc did not land.
    pub with_local_commits: bool,
    /// Lands the flow even if it lacks some of its work or has failed QA.
    pub land_anyway: bool,
    /// Accepts what the flow does to the tests of its bases.
    pub changes_tests: bool,
}

/// Fails if the flow was abandoned or has unfinished tasks. Neither stops a revert.
pub fn refuse_unready(ws: &Workspace, flow: &Flow, options: LandOptions) -> Result<()> {
    if options.revert {
        return Ok(());
    }
    if flow.status == FlowStatus::Abandoned && !is_reverted_but_whole(ws, flow)? {
        return Err(Error::usage(
            Code::FlowGone,
            format!("flow `{}` was abandoned", flow.branch),
        )
        .hint("run `orc restore` to list its saved work"));
    }
    let unfinished = ws.store.read(|db| unfinished_tasks(db, flow))?;
    if unfinished.is_empty() {
        return Ok(());
    }
    let names: Vec<String> = unfinished
        .iter()
        .take(MAX_NAMED_TASKS)
        .map(|task| format!("{} ({})", task.id, task.state.status))
        .collect();
    let message = format!(
        "flow `{}` has unfinished tasks: {}",
        flow.branch,
        names.join(", ")
    );
    Err(Error::needs_person(Code::Unfinished, message).hint(format!(
        "run `orc run --flow {}` to work on them, or `orc task close ID` to give one up",
        flow.branch
    )))
}

/// Returns whether the flow was reverted, and no repo was dropped from it. A revert after cleanup
/// also leaves a flow abandoned, but such a flow can land again.
fn is_reverted_but_whole(ws: &Workspace, flow: &Flow) -> Result<bool> {
    Ok(flow.parts.iter().any(|part| part.reverted) && dropped_repos(&ws.store, flow)?.is_empty())
}

pub(super) fn unfinished_tasks(db: &Db, flow: &Flow) -> Result<Vec<Task>> {
    let scope = Scope {
        flow: Some(flow.id.clone()),
        ..Scope::default()
    };
    db.unfinished_tasks(&scope)
}

/// Returns the repos whose work a person has dropped from the flow.
pub(super) fn dropped_repos(store: &Store, flow: &Flow) -> Result<Vec<RepoName>> {
    store.read(|db| db.dropped_repos(&flow.id))
}
