//! Turns cleared candidates into moves, and records them as pending.

use orc_model::error::{Code, Error, Result};
use orc_store::{Db, LandedPatch, Move, MoveState};

use super::intent::{Intent, Purpose};
use crate::gate::candidate::{Candidate, Movement, PullMerge};
use crate::gate::decision::{FlowPatch, changed_files, is_still_approved};
use crate::gate::evaluate::Cleared;
use crate::workspace::Workspace;

/// One move, with the candidate that it comes from.
pub(super) struct Step<'a> {
    pub candidate: &'a Candidate<'a>,
    /// The journal's row.
    pub entry: Move,
}

/// Returns the moves that land `cleared`, in order.
pub(super) fn plan<'a>(
    ws: &Workspace,
    cleared: &'a Cleared<'a>,
    purpose: Purpose,
) -> Result<Vec<Step<'a>>> {
    let landing = ulid::Ulid::generate().to_string();
    let owner = ws.owner()?;
    let mut steps = Vec::new();
    for candidate in cleared.candidates() {
        let local = Move {
            id: 0,
            landing: landing.clone(),
            owner: owner.clone(),
            flow: purpose.flow().cloned(),
            reverts: matches!(purpose, Purpose::RevertFlow(_)),
            repo: candidate.target.repo.name.clone(),
            branch: candidate.target.branch.clone(),
            is_push: false,
            pull: None,
            old: candidate.from.local.clone(),
            base: candidate.from.commit.clone(),
            new: candidate.commit.clone(),
            checks: cleared
                .checks()
                .iter()
                .map(|checks| checks.run.id.clone())
                .collect(),
            state: MoveState::Pending,
            patches: landed_patches(candidate),
        };
        for entry in entries(local, &candidate.movement) {
            if entry.pull.is_some() || entry.old.as_ref() != Some(&entry.new) {
                steps.push(Step { candidate, entry });
            }
        }
        // The rest of a stack has to be moved onto this merge, and later repos may need all of it.
        if matches!(&candidate.movement, Movement::MergePull(merge) if merge.is_bottom_of_stack()) {
            break;
        }
    }
    Ok(steps)
}

/// Returns the rows for a candidate, given the row that would move its local branch.
fn entries(local: Move, movement: &Movement) -> Vec<Move> {
    match movement {
        Movement::Local => vec![local],
        Movement::Push { remote_tip } => {
            let push = Move {
                is_push: true,
                old: remote_tip.clone(),
                ..local.clone()
            };
            // The remote goes first, so that a refusal leaves the repo as it was.
            vec![push, local]
        }
        Movement::MergePull(merge) => vec![Move {
            is_push: true,
            pull: Some(merge.number()),
            old: Some(local.base.clone()),
            new: merge.head().clone(),
            ..local
        }],
    }
}

/// Returns what the journal records of each patch set in `candidate`: its id, its decision and its
/// commit.
fn landed_patches(candidate: &Candidate) -> Vec<LandedPatch> {
    let mut patches = Vec::new();
    for (shipped, commit) in &candidate.patches {
        patches.push(LandedPatch {
            patch_set: shipped.patch_set().id.clone(),
            decision: shipped.decision().clone(),
            commit: commit.clone(),
        });
    }
    patches
}

/// Records the steps as pending, in one transaction. Returns `false`, and records nothing, if the
/// landing is no longer wanted or a decision has changed.
pub(super) fn record_pending(
    ws: &Workspace,
    cleared: &Cleared,
    intent: &Intent,
    steps: &mut [Step],
) -> Result<bool> {
    // Git runs before the transaction, which blocks every other writer.
    let mut pull_patches = Vec::new();
    for step in steps.iter() {
        pull_patches.push(match &step.candidate.movement {
            Movement::MergePull(merge) => Some(pull_patch(step.candidate, merge)?),
            Movement::Local | Movement::Push { .. } => None,
        });
    }
    ws.store.write(|db| {
        if !(intent.still_wanted)(db)? || !are_still_approved(db, cleared)? {
            return Ok(false);
        }
        for (step, pull_patch) in steps.iter_mut().zip(&pull_patches) {
            // A pull request gets its decision only now, when it is its turn to merge.
            if let Some(patch) = pull_patch {
                let flow = intent.purpose.flow().ok_or_else(merge_without_flow)?;
                step.entry.patches =
                    vec![patch.approve(db, flow, &ws.host().user(), "orc land")?];
            }
            db.record_pending_move(&mut step.entry)?;
        }
        Ok(true)
    })
}

pub(super) fn merge_without_flow() -> Error {
    Error::failed(
        Code::Internal,
        "a pull request can be merged only for its flow",
    )
}

/// Returns whether every patch set in `cleared` still has the `ship` decision with which it was
/// checked.
fn are_still_approved(db: &Db, cleared: &Cleared) -> Result<bool> {
    for candidate in cleared.candidates() {
        for (shipped, _) in &candidate.patches {
            if !is_still_approved(db, shipped)? {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// Describes the change that merging a pull request brings to its base, so that it can be stored as
/// a patch set with a decision.
fn pull_patch(candidate: &Candidate, merge: &PullMerge) -> Result<FlowPatch> {
    let repo = candidate.target.repo;
    let upstream = &candidate.from.commit;
    let base = repo
        .merge_base(upstream, merge.head())?
        .unwrap_or_else(|| upstream.clone());
    Ok(FlowPatch {
        repo: repo.name.clone(),
        files: changed_files(repo, &base, merge.head())?,
        base,
        head: merge.head().clone(),
    })
}
