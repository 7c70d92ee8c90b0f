//! Finds where a landed commit came from: its task or flow, the decision, and the checks it passed.

use orc_git::Repo;
use orc_model::commit_message::PATCH_SET_TRAILER;
use orc_model::error::Result;
use orc_model::evidence::Evidence;
use orc_model::names::{AttemptId, Branch, FlowId, Oid, PatchSetId, RepoName, TaskId};
use orc_model::records::{CheckResult, Decision};
use orc_store::{Db, LandedPatch, Move, MoveState, Store};
use serde::Serialize;

use crate::workspace::Workspace;

/// One move of a branch, with what allowed it.
#[derive(Clone, Debug, Serialize)]
pub struct LandingRecord {
    pub repo: RepoName,
    pub branch: Branch,
    pub commit: Oid,
    pub pushed: bool,
    pub reverts: bool,
    pub attempt: Option<AttemptId>,
    pub decision: Decision,
    /// The checks that ran on the merged result.
    pub checks: Vec<CheckResult>,
    pub evidence: Option<Evidence>,
}

pub(super) enum Source {
    Task(TaskId),
    Flow(FlowId),
}

/// Gathers the decision, the results of the checks and the evidence with which `patch` has landed
/// in `step`.
fn landing_record(db: &Db, step: &Move, patch: &LandedPatch) -> Result<LandingRecord> {
    let mut checks = Vec::new();
    for run in &step.checks {
        checks.extend(db.check_results(run)?);
    }
    let patch_set = db.patch_set(&patch.patch_set)?;
    Ok(LandingRecord {
        repo: step.repo.clone(),
        branch: step.branch.clone(),
        commit: patch.commit.clone(),
        pushed: step.is_push,
        reverts: step.reverts,
        attempt: patch_set.attempt,
        decision: db.decision(&patch.decision)?,
        checks,
        evidence: match (patch_set.evidence, &patch_set.flow) {
            // A pull request gets its patch set only after the checks.
            (None, Some(flow)) if step.pull.is_some() => db.flow_evidence(flow, &step.repo)?,
            (evidence, _) => evidence,
        },
    })
}

/// Returns the record of the patch set's latest landing, or `None` if it has not landed.
pub(super) fn of_patch_set(db: &Db, id: &PatchSetId) -> Result<Option<LandingRecord>> {
    let Some(step) = db.move_that_landed(id)? else {
        return Ok(None);
    };
    let Some(patch) = step.patches.iter().find(|patch| patch.patch_set == *id) else {
        return Ok(None);
    };
    landing_record(db, &step, patch).map(Some)
}

/// Returns a record for each landing or revert of the flow as a whole, in each repo, oldest first.
pub(super) fn of_flow(db: &Db, id: &FlowId) -> Result<Vec<LandingRecord>> {
    let mut records = Vec::new();
    for step in db.moves_of_flow(id)? {
        if step.state == MoveState::Made {
            for patch in &step.patches {
                records.push(landing_record(db, &step, patch)?);
            }
        }
    }
    Ok(records)
}

/// Returns the task or flow that landed the commit which `revision` names.
pub(super) fn source_of(ws: &Workspace, revision: &str) -> Result<Option<Source>> {
    for repo in ws.repos() {
        let Some(commit) = resolve(ws, repo, revision)? else {
            continue;
        };
        if let Some(task) = task_that_landed(&ws.store, repo, &commit)? {
            return Ok(Some(Source::Task(task)));
        }
        if let Some(flow) = flow_that_landed(&ws.store, repo, &commit)? {
            return Ok(Some(Source::Flow(flow)));
        }
    }
    Ok(None)
}

/// Resolves any revision in the checkout that the command runs in, and only a commit id elsewhere.
fn resolve(ws: &Workspace, repo: &Repo, revision: &str) -> Result<Option<Oid>> {
    if let Some((name, top)) = &ws.place.here
        && *name == repo.name
        && let Some(checkout) = repo.checkout_at(top)?
    {
        return Ok(checkout.git.resolve(revision).unwrap_or(None));
    }
    let is_id = revision.len() >= 4 && revision.bytes().all(|byte| byte.is_ascii_hexdigit());
    if !is_id {
        return Ok(None);
    }
    Ok(repo.git.resolve(revision).unwrap_or(None))
}

/// Returns the task that has landed as `commit`. It goes by the commit's trailer, which a rebase
/// keeps although it changes the id.
fn task_that_landed(store: &Store, repo: &Repo, commit: &Oid) -> Result<Option<TaskId>> {
    let Some(id) = repo
        .trailer(commit, PATCH_SET_TRAILER)?
        .map(PatchSetId::new)
    else {
        return Ok(None);
    };
    store.read(|db| {
        let has_landed = db.landed_as(&id)?.is_some();
        Ok(match db.find_patch_set(&id)? {
            Some(patch_set) if has_landed && patch_set.repo == repo.name => patch_set.task,
            _ => None,
        })
    })
}

/// Returns the flow whose landing in `repo` added `commit` to a base.
fn flow_that_landed(store: &Store, repo: &Repo, commit: &Oid) -> Result<Option<FlowId>> {
    for flow in store.read(|db| db.flows())? {
        if flow.part(&repo.name).is_none() {
            continue;
        }
        let moves = store.read(|db| db.moves_of_flow(&flow.id))?;
        if moves.iter().any(|step| has_added(repo, step, commit)) {
            return Ok(Some(flow.id));
        }
    }
    Ok(None)
}

/// Returns whether the branch had `commit` after `step`, and not before it. A move whose commits
/// are gone added nothing.
fn has_added(repo: &Repo, step: &Move, commit: &Oid) -> bool {
    step.repo == repo.name
        && step.state == MoveState::Made
        && matches!(repo.contains(&step.new, commit), Ok(true))
        && matches!(repo.contains(&step.base, commit), Ok(false))
}
