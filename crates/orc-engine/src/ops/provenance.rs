//! Where a landed commit came from: its task or flow, the decision, and the checks that cleared it.

use orc_model::commit_message::PATCH_SET_TRAILER;
use orc_model::error::Result;
use orc_model::names::{AttemptId, Branch, FlowId, Oid, PatchSetId, RepoName, TaskId};
use orc_model::records::{CheckResult, Decision};
use orc_store::{Db, LandedPatch, Move, MoveState};
use serde::Serialize;

use crate::workspace::Workspace;

/// One passage through the gate.
#[derive(Clone, Debug, Serialize)]
pub struct LandingRecord {
    pub repo: RepoName,
    pub branch: Branch,
    pub commit: Oid,
    pub pushed: bool,
    pub reverts: bool,
    pub attempt: Option<AttemptId>,
    pub decision: Decision,
    /// Those that ran on the merged result.
    pub checks: Vec<CheckResult>,
}

pub(super) enum Source {
    Task(TaskId),
    Flow(FlowId),
}

fn passage(db: &Db, step: &Move, cargo: &LandedPatch) -> Result<LandingRecord> {
    Ok(LandingRecord {
        repo: step.repo.clone(),
        branch: step.branch.clone(),
        commit: cargo.commit.clone(),
        pushed: step.is_push,
        reverts: step.reverts,
        attempt: db.patch_set(&cargo.patch_set)?.attempt,
        decision: db.decision(&cargo.decision)?,
        checks: step
            .checks
            .iter()
            .map(|run| db.check_results(run))
            .collect::<Result<Vec<_>>>()?
            .concat(),
    })
}

pub(super) fn of_patch_set(db: &Db, id: &PatchSetId) -> Result<Option<LandingRecord>> {
    let Some(step) = db.move_that_landed(id)? else {
        return Ok(None);
    };
    step.cargo
        .iter()
        .find(|cargo| cargo.patch_set == *id)
        .map(|cargo| passage(db, &step, cargo))
        .transpose()
}

pub(super) fn of_flow(db: &Db, id: &FlowId) -> Result<Vec<LandingRecord>> {
    let moves = db.moves_of_flow(id)?;
    let made = moves.iter().filter(|step| step.state == MoveState::Made);
    made.flat_map(|step| step.cargo.iter().map(move |cargo| passage(db, step, cargo)))
        .collect()
}

/// What brought the commit that `revision` names: in the repo that the command runs in, or by its id in any.
pub(super) fn source_of(ws: &Workspace, revision: &str) -> Result<Option<Source>> {
    let is_id = revision.len() >= 4 && revision.bytes().all(|byte| byte.is_ascii_hexdigit());
    for repo in ws.repos() {
        let here = ws
            .place
            .here
            .as_ref()
            .filter(|(name, _)| *name == repo.name);
        let checkout = here
            .map(|(_, top)| repo.checkout_at(top))
            .transpose()?
            .flatten();
        let git = checkout
            .as_ref()
            .map(|checkout| &checkout.git)
            .or(is_id.then_some(&repo.git));
        let Some(commit) = git.and_then(|git| git.resolve(revision).ok().flatten()) else {
            continue;
        };

        // A rebase gives a task's commit a new id, and keeps its trailer.
        let named = repo
            .trailer(&commit, PATCH_SET_TRAILER)?
            .map(PatchSetId::new);
        let patch_set = named
            .map(|id| {
                ws.store
                    .read(|db| Ok(db.landed_as(&id)?.and(db.find_patch_set(&id)?)))
            })
            .transpose()?
            .flatten();
        if let Some(task) = patch_set
            .filter(|patch_set| patch_set.repo == repo.name)
            .and_then(|patch_set| patch_set.task)
        {
            return Ok(Some(Source::Task(task)));
        }
        for flow in ws
            .store
            .read(|db| db.flows())?
            .into_iter()
            .filter(|flow| flow.part(&repo.name).is_some())
        {
            let moves = ws.store.read(|db| db.moves_of_flow(&flow.id))?;
            let brought = |step: &Move| {
                repo.contains(&step.new, &commit).unwrap_or(false)
                    && !repo.contains(&step.base, &commit).unwrap_or(true)
            };
            if moves.iter().any(|step| {
                step.repo == repo.name && step.state == MoveState::Made && brought(step)
            }) {
                return Ok(Some(Source::Flow(flow.id)));
            }
        }
    }
    Ok(None)
}
