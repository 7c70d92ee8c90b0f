//! Lands a flow on the local bases of its repos, or reverts it there. Every repo is prepared and
//! checked before any of them moves.

use orc_model::error::{Code, Error, Result};
use orc_model::landing::rounds::{IfNotReady, Round};
use orc_model::records::{Flow, FlowStatus, Part};
use orc_store::{Move, Store};
use orc_sys::parallel;
use orc_sys::progress::Watch;

use super::flow_candidate::build_candidate;
use super::journal::{self, Purpose};
use super::lock::{GateLock, repos_to_lock};
use super::push_guard::PushGuard;
use super::readiness::{LandOptions, dropped_repos, refuse_unready};
use super::report::{Landed, report};
use super::rounds::{self, RoundCandidates, SourceBranch};
use crate::workspace::Workspace;

/// Lands or reverts `flow`, and returns the moves that this call made, in order.
pub fn land_flow(
    ws: &Workspace,
    flow: &Flow,
    mut options: LandOptions,
    watch: Watch,
) -> Result<Vec<Landed>> {
    let earlier = ws.store.read(|db| db.moves_of_flow(&flow.id))?;
    if flow.status == FlowStatus::PartlyLanded && has_pushes_to_finish(&earlier, options) {
        options.push = true;
    }
    let watch = watch.about(flow.branch.as_str());
    let outcome = ws.with_current_config(|ws| lock_and_land(ws, flow, options, watch));
    watch.over();
    let how_to_finish = format!(
        "run `orc land {0}` to land it in every repo, or `orc land {0} --revert` to revert it in all",
        flow.branch
    );
    report(&ws.store, flow, &earlier, outcome, &how_to_finish)
}

/// Returns whether this call has to push, because the last landing or revert in `moves` pushed and
/// did not finish. The exception is a revert of a landing, which finds the pushes to undo by itself.
fn has_pushes_to_finish(moves: &[Move], options: LandOptions) -> bool {
    let Some(last) = moves.last() else {
        return false;
    };
    moves
        .iter()
        .filter(|step| step.landing == last.landing)
        .any(|step| step.is_push && (step.reverts || !options.revert))
}

/// Fetches the flow's repos, takes the gate's lock, and repeats `round` until the landing is done.
/// It fails if a repo was dropped from the flow during the wait for the lock.
fn lock_and_land(ws: &Workspace, flow: &Flow, options: LandOptions, watch: Watch) -> Result<()> {
    let mut repos = Vec::new();
    for part in parts_in_order(flow, options) {
        repos.push(ws.repo(&part.repo)?);
    }
    refuse_unready(ws, flow, options)?;
    let dropped_before = dropped_repos(&ws.store, flow)?;
    for fetched in parallel::map(&repos, |repo| repo.fetch(watch.cancel)) {
        fetched?;
    }
    let lock = GateLock::take(ws, &repos_to_lock(ws, &repos), watch.cancel)?;
    if !options.revert && dropped_repos(&ws.store, flow)? != dropped_before {
        let message = format!(
            "a repo was dropped from flow `{}` while it waited to land",
            flow.branch
        );
        return Err(Error::needs_person(Code::Changed, message).hint(format!(
            "run `orc land {}` again to land the other repos without it",
            flow.branch
        )));
    }
    let mut push_guard = PushGuard::new(options);
    rounds::repeat(ws, IfNotReady::Fail, watch, || {
        let flow = ws.store.read(|db| db.flow(&flow.id))?;
        round(ws, &lock, &flow, options, &mut push_guard, watch)
    })
}

/// Builds a candidate for each repo from the branches as they are now, checks them together, and
/// lands them. If no base has anything to gain, it only updates the flow's status.
fn round(
    ws: &Workspace,
    lock: &GateLock,
    flow: &Flow,
    options: LandOptions,
    push_guard: &mut PushGuard,
    watch: Watch,
) -> Result<Round> {
    refuse_unready(ws, flow, options)?;
    let sources = if options.revert {
        Vec::new()
    } else {
        source_branches(ws, flow)?
    };
    let parts = parts_in_order(flow, options);
    let mut candidates = Vec::new();
    for built in parallel::map(&parts, |part| {
        build_candidate(ws, flow, part, options, watch)
    }) {
        if let Some(candidate) = built? {
            candidates.push(candidate);
        }
    }
    if candidates.is_empty() {
        finish_without_moves(&ws.store, flow, options)?;
        return Ok(Round::Done);
    }
    push_guard.check(ws, flow, &candidates, watch)?;
    let purpose = if options.revert {
        Purpose::RevertFlow(flow)
    } else {
        Purpose::LandFlow(flow)
    };
    let built = RoundCandidates {
        flow,
        purpose,
        candidates,
        sources,
    };
    rounds::evaluate_and_land(ws, lock, built, watch)
}

/// Updates the status of a flow for which no branch has to move. A revert is then an error, unless
/// it finishes one that stopped halfway.
fn finish_without_moves(store: &Store, flow: &Flow, options: LandOptions) -> Result<()> {
    if !options.revert {
        return store.write(|db| journal::finish_flow(db, &flow.id));
    }
    if flow.status != FlowStatus::PartlyLanded {
        return Err(Error::usage(
            Code::NotLanded,
            format!(
                "cannot revert flow `{}`, because none of its work has landed",
                flow.branch
            ),
        ));
    }
    store.write(|db| journal::finish_revert(db, &flow.id))
}

/// Returns the parts in merge order. A revert goes the other way, so that no repo is ever left
/// without what it needs.
fn parts_in_order(flow: &Flow, options: LandOptions) -> Vec<&Part> {
    let mut parts: Vec<_> = flow
        .parts
        .iter()
        .filter(|part| !part.cleaned || part.landed.is_some())
        .collect();
    if options.revert {
        parts.reverse();
    }
    parts
}

/// Reads the flow's branches. Those with nothing to land count too, since a new commit there may
/// be the other half of the change.
fn source_branches<'a>(ws: &'a Workspace, flow: &'a Flow) -> Result<Vec<SourceBranch<'a>>> {
    let mut sources = Vec::new();
    for part in flow.remaining_parts() {
        let repo = ws.repo(&part.repo)?;
        sources.push(SourceBranch {
            repo,
            branch: &part.branch,
            tip: repo.tip(&part.branch)?,
        });
    }
    Ok(sources)
}
