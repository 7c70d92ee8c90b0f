//! Makes the moves of a landing. No other file may advance, push or merge a target.

use orc_forge::Merging;
use orc_git::Advance;
use orc_model::error::Result;
use orc_model::obstacle::Obstacle;
use orc_model::readiness::PullState;
use orc_store::Move;
use orc_sys::process::Cancel;
use orc_sys::{crash, parallel};

use super::intent::{Blocker, Intent, LandingOutcome, Purpose};
use super::plan::{Step, merge_without_flow, plan, record_pending};
use super::reconcile::{current_tip, reconcile_merges, reconcile_moves};
use super::record::{Position, drop_pending, record_made};
use crate::gate::candidate::{Candidate, Movement, PullMerge};
use crate::gate::evaluate::Cleared;
use crate::gate::lock::GateLock;
use crate::pulls::unchecked_merges;
use crate::workspace::Workspace;

/// What came of one move.
enum MoveOutcome {
    Made,
    /// The forge has merged, but not with the tree that was checked, or not into the base. That has
    /// to be looked at before the next repo moves.
    MergedUnchecked,
    /// The forge's merge queue has the pull request. The next repo has to wait for its merge.
    Queued,
    NotMade(LandingOutcome),
}

/// Moves the targets of `cleared` in order, and stops at the first that cannot move.
///
/// All moves are recorded as pending before the first is made, so that recovery can finish the
/// record after a crash.
/// It uses `cleared` up, so that one evaluation is good for only one landing.
pub fn land(ws: &Workspace, cleared: Cleared, intent: &Intent) -> Result<LandingOutcome> {
    let mut steps = plan(ws, &cleared, intent.purpose)?;
    if let Some(stop) = find_obstacle(&cleared, &steps)? {
        return Ok(stop);
    }
    if !record_pending(ws, &cleared, intent, &mut steps)? {
        return Ok(LandingOutcome::Stale);
    }
    let entries: Vec<Move> = steps.iter().map(|step| step.entry.clone()).collect();
    let outcome = make_moves(ws, cleared.lock(), intent.purpose, &steps, &entries);
    if let Purpose::MergePulls(..) = intent.purpose {
        reconcile_merges(ws, &entries)?;
    }
    outcome
}

/// Makes the pending moves in order, and records each as it is made. At the first that is not made,
/// it gives up the later ones. `entries` are the journal's rows of `steps`.
fn make_moves(
    ws: &Workspace,
    lock: &GateLock,
    purpose: Purpose,
    steps: &[Step],
    entries: &[Move],
) -> Result<LandingOutcome> {
    for (index, step) in steps.iter().enumerate() {
        let later = &entries[index + 1..];
        let outcome = match &step.candidate.movement {
            // `find_obstacle` has only just looked at the first one.
            Movement::MergePull(merge) if index == 0 => {
                merge_pull(ws, purpose, step.candidate, merge)
            }
            Movement::MergePull(merge) => merge_pull_if_current(ws, purpose, step.candidate, merge),
            Movement::Local | Movement::Push { .. } => move_branch(lock, step),
        };
        let is_merge = step.entry.pull.is_some();
        match outcome {
            // A merge is recorded when the forge reports it, whoever has asked for it.
            Ok(MoveOutcome::Made) if is_merge => {}
            Ok(MoveOutcome::Made) => {
                ws.store
                    .write(|db| record_made(db, &step.entry, Position::before(later)))?;
            }
            // This merge was made, so the round counts as made. The caller's next round checks the
            // merged tree, and only then builds the later moves again.
            // A queued merge keeps its entry, so that its tree is compared whenever it is made.
            Ok(MoveOutcome::MergedUnchecked | MoveOutcome::Queued) => {
                ws.store.write(|db| drop_pending(db, later))?;
                break;
            }
            Ok(MoveOutcome::NotMade(stop)) => {
                ws.store.write(|db| drop_pending(db, &entries[index..]))?;
                return Ok(stop);
            }
            Err(error) if is_merge => {
                ws.store.write(|db| drop_pending(db, later))?;
                return Err(error);
            }
            Err(error) => {
                reconcile_moves(ws, &entries[index..])?;
                return Err(error);
            }
        }
    }
    Ok(LandingOutcome::Made)
}

/// Pushes, or advances the local branch with its checkout.
fn move_branch(lock: &GateLock, step: &Step) -> Result<MoveOutcome> {
    let repo = step.candidate.target.repo;
    let Move {
        branch,
        old,
        new,
        is_push,
        ..
    } = &step.entry;
    let advance = match is_push {
        #[expect(clippy::disallowed_methods, reason = "the commit has been cleared")]
        true => repo.push(branch, old.as_ref(), new),
        #[expect(clippy::disallowed_methods, reason = "the commit has been cleared")]
        false => repo.advance(branch, old.as_ref(), new, lock.of(&repo.name)?),
    };
    crash::point();
    Ok(match advance? {
        Advance::Moved => MoveOutcome::Made,
        Advance::Elsewhere => MoveOutcome::NotMade(LandingOutcome::Stale),
        Advance::Waits(why) => MoveOutcome::NotMade(LandingOutcome::Blocked {
            repo: repo.name.clone(),
            by: if *is_push {
                Blocker::Remote
            } else {
                Blocker::Checkout
            },
            why,
        }),
    })
}

/// Merges the pull request, unless its base or the flow's branch has moved since the checks.
fn merge_pull_if_current(
    ws: &Workspace,
    purpose: Purpose,
    candidate: &Candidate,
    merge: &PullMerge,
) -> Result<MoveOutcome> {
    if !is_merge_current(candidate, merge)? {
        return Ok(MoveOutcome::NotMade(LandingOutcome::Stale));
    }
    merge_pull(ws, purpose, candidate, merge)
}

/// Asks the forge to merge the pull request, but only at the head that was checked.
///
/// It also posts the statuses of the merge order beforehand, and refreshes the records of the
/// flow's pull requests afterwards.
fn merge_pull(
    ws: &Workspace,
    purpose: Purpose,
    candidate: &Candidate,
    merge: &PullMerge,
) -> Result<MoveOutcome> {
    let Purpose::MergePulls(flow, forges) = purpose else {
        return Err(merge_without_flow());
    };
    let repo = candidate.target.repo;
    let number = merge.number();
    let forge = &forges.of(&repo.name)?.forge;
    if forge.pull(number)?.base != candidate.target.branch {
        return Ok(MoveOutcome::NotMade(LandingOutcome::Stale));
    }
    forges.post_order_statuses(flow)?;
    let strategy = forges.merge_strategy(&repo.name, number, &candidate.target.branch)?;
    #[expect(clippy::disallowed_methods, reason = "the head has been cleared")]
    let merging = forge.merge(number, merge.head(), strategy)?;
    crash::point();
    let pulls = forges.refresh(flow)?;
    match merging {
        Merging::HeadMoved => Ok(MoveOutcome::NotMade(LandingOutcome::Stale)),
        Merging::Queued => {
            forges.note_queued(merge.head());
            Ok(MoveOutcome::Queued)
        }
        Merging::Behind => {
            forges.note_behind(merge.head());
            Ok(MoveOutcome::NotMade(LandingOutcome::Stale))
        }
        Merging::Refused(why) => Ok(MoveOutcome::NotMade(LandingOutcome::Blocked {
            repo: repo.name.clone(),
            by: Blocker::Forge { pull: number },
            why: Obstacle::Other(why),
        })),
        Merging::Merged => {
            let has_reached_base = pulls.iter().any(|(pull, _)| {
                pull.repo == repo.name && pull.number == number && pull.state == PullState::Merged
            });
            if has_reached_base && unchecked_merges(ws, flow, &Cancel::new()?)?.is_empty() {
                Ok(MoveOutcome::Made)
            } else {
                Ok(MoveOutcome::MergedUnchecked)
            }
        }
    }
}

/// Reads the targets again, since the checks may have taken long, and returns what would stop the
/// landing halfway.
fn find_obstacle(cleared: &Cleared, steps: &[Step]) -> Result<Option<LandingOutcome>> {
    // A forge does not pin the base of a merge. Pull requests that merge in a later landing count
    // too, since they were checked together with these.
    let mut merges = Vec::new();
    for candidate in cleared.candidates() {
        if let Movement::MergePull(merge) = &candidate.movement {
            merges.push((candidate, merge));
        }
    }
    if !merges.is_empty() {
        let answers = parallel::map(&merges, |(candidate, merge)| {
            is_merge_current(candidate, merge)
        });
        let are_current: Vec<bool> = answers.into_iter().collect::<Result<_>>()?;
        return Ok(are_current
            .contains(&false)
            .then_some(LandingOutcome::Stale));
    }
    // A single move finds its obstacle when it is made.
    if steps.len() <= 1 {
        return Ok(None);
    }
    let cancel = Cancel::new()?;
    let answers = parallel::map(steps, |step| branch_obstacle(step, &cancel));
    let obstacles: Vec<Option<LandingOutcome>> = answers.into_iter().collect::<Result<_>>()?;
    Ok(obstacles.into_iter().flatten().next())
}

/// Returns what would stop this move now: its branch has moved, or something in the user's checkout
/// is in the way. For a push, it fetches first.
fn branch_obstacle(step: &Step, cancel: &Cancel) -> Result<Option<LandingOutcome>> {
    let repo = step.candidate.target.repo;
    let entry = &step.entry;
    if current_tip(repo, entry, cancel)? != entry.old {
        return Ok(Some(LandingOutcome::Stale));
    }
    if entry.is_push {
        return Ok(None);
    }
    let obstacle = repo.obstacle(&entry.branch, entry.old.as_ref(), &entry.new)?;
    Ok(obstacle.map(|why| LandingOutcome::Blocked {
        repo: repo.name.clone(),
        by: Blocker::Checkout,
        why,
    }))
}

/// Fetches, and returns whether the remote's base and the flow's branch are still as they were
/// checked.
fn is_merge_current(candidate: &Candidate, merge: &PullMerge) -> Result<bool> {
    let repo = candidate.target.repo;
    repo.refetch(&Cancel::new()?)?;
    let upstream = repo.upstream(&candidate.target.branch)?;
    let is_base_unchanged = upstream.is_some_and(|(_, tip)| tip == candidate.from.commit);
    Ok(is_base_unchanged && merge.is_flow_unchanged(repo)?)
}
