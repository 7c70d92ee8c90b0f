//! Tells the user how a flow's landing ended.

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid, RepoName};
use orc_model::obstacle::{Obstacle, unblock_checkout};
use orc_model::records::{Flow, FlowStatus};
use orc_model::suggest;
use orc_store::{Move, MoveState, Store};
use serde::Serialize;

use super::candidate::about_layer;
use super::checks::{Cause, Failure};
use super::journal::{Blocker, Purpose};

/// How one repo's base has moved.
#[derive(Clone, Debug, Serialize)]
pub struct Landed {
    pub repo: RepoName,
    pub branch: Branch,
    pub from: Option<Oid>,
    pub to: Oid,
    pub pushed: bool,
}

/// Returns the moves that the flow has had since `earlier`. If the landing failed halfway, returns
/// its error with the state of the flow, and with `how_to_finish` added to the hint.
pub(super) fn report(
    store: &Store,
    flow: &Flow,
    earlier: &[Move],
    outcome: Result<()>,
    how_to_finish: &str,
) -> Result<Vec<Landed>> {
    let Err(error) = outcome else {
        let moves = store.read(|db| db.moves_of_flow(&flow.id))?;
        return Ok(summarize(&moves[earlier.len()..]));
    };
    let flow = store.read(|db| db.flow(&flow.id))?;
    if flow.status != FlowStatus::PartlyLanded {
        return Err(error);
    }
    let landed_parts = flow
        .parts
        .iter()
        .filter(|part| part.landed.is_some() && !part.reverted);
    let landed_repos = suggest::quoted(landed_parts.map(|part| &part.repo));
    let mut message = format!("{error}\nflow `{}` is partly landed", flow.branch);
    if !landed_repos.is_empty() {
        message.push_str(&format!(", in {landed_repos}"));
    }
    let hint = match &error.hint {
        Some(hint) => format!("{hint}. Then {how_to_finish}"),
        None => how_to_finish.to_owned(),
    };
    Err(Error::needs_person(error.code, message).hint(hint))
}

/// Returns one entry for each repo that has moved.
fn summarize(moves: &[Move]) -> Vec<Landed> {
    let mut landed: Vec<Landed> = Vec::new();
    for step in moves.iter().filter(|step| step.state == MoveState::Made) {
        match landed.iter_mut().find(|known| known.repo == step.repo) {
            Some(known) => {
                known.to = step.new.clone();
                known.pushed |= step.is_push;
            }
            None => landed.push(Landed {
                repo: step.repo.clone(),
                branch: step.branch.clone(),
                from: step.old.clone(),
                to: step.new.clone(),
                pushed: step.is_push,
            }),
        }
    }
    landed
}

/// Returns the error for a check that stops the flow from landing, or from being reverted.
pub(super) fn check_error(flow: &Flow, failure: &Failure, purpose: Purpose) -> Error {
    if let Some(error) = failure.denied_error(None) {
        return error;
    }
    let name = &flow.branch;
    let describe = |when: String| failure.describe(&format!("{}{when}", failure.place(None)));
    let error = if let Cause::Findings { .. } = failure.cause {
        Error::needs_person(
            Code::TestsChanged,
            describe(format!(" once `{name}` is merged")),
        )
        .hint(format!(
            "if the flow is meant to change those tests, pass --changes-tests to `orc land` or `orc ship`; \
             otherwise fix the code with `orc task add TITLE --flow {name} --repo NAME`"
        ))
    } else if failure.target_fails_too() {
        Error::failed(
            Code::Target,
            describe(format!(", and also fails without flow `{name}`")),
        )
        .hint("fix the base branch, then run the command again")
    } else if let Purpose::RevertFlow(_) = purpose {
        Error::failed(
            Code::Checks,
            describe(format!(" once `{name}` is taken out")),
        )
        .hint("later work depends on the flow; revert or fix that work first")
    } else {
        Error::failed(Code::Checks, describe(format!(" once `{name}` is merged"))).hint(format!(
            "fix it in the flow's worktree, or add a task with `orc task add TITLE --flow {name} --repo NAME`"
        ))
    };
    match &failure.layer {
        Some(branch) => about_layer(error, branch),
        None => error,
    }
}

/// Returns the error for a landing that passed its checks, but that the user's checkout, the remote
/// or the forge would not take.
pub(super) fn blocked_error(repo: &RepoName, blocker: &Blocker, why: &Obstacle) -> Error {
    match blocker {
        Blocker::Checkout => Error::needs_person(
            Code::Checkout,
            format!("the base of repo `{repo}` cannot move: {why}"),
        )
        .hint(format!(
            "{}, then run `orc land` again",
            unblock_checkout(why.lock_file())
        )),
        Blocker::Remote => Error::failed(Code::Push, format!("in repo `{repo}`, {why}")),
        Blocker::Forge { pull } => Error::needs_person(
            Code::MergeRefused,
            format!("the forge refused to merge {repo}#{pull}: {why}"),
        )
        .hint("fix that on the forge, then run `orc land` again"),
    }
}
