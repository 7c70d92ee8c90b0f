//! Lands a flow through its pull requests. It waits until all are ready, checks them against the
//! present bases, and has them merged in order.

use orc_forge::Pull;
use orc_model::error::{Code, Error, Result};
use orc_model::landing::pull::PullFacts;
use orc_model::landing::rounds::{IfNotReady, Round};
use orc_model::readiness::{PullState, Reviews};
use orc_model::records::Flow;
use orc_store::LinkedPull;
use orc_sys::parallel;
use orc_sys::progress::Watch;

use super::candidate::{Candidate, merge_each_layer};
use super::checks::{Checked, Destination, check};
use super::forge_merges::check_merges;
use super::journal::{self, Purpose};
use super::lock::{GateLock, repos_to_lock};
use super::readiness::{LandOptions, refuse_unready};
use super::report::{Landed, check_error, report};
use super::rounds::{self, RoundCandidates};
use super::test_changes::Work;
use crate::pulls::{Forges, IfClosed, Layer, ORDER_STATUS, Proposal, PublishOptions, Shape};
use crate::workspace::Workspace;

/// Checks the proposals as they would be once merged, without landing them or waiting for the lock.
pub fn check_proposals<'a>(
    ws: &'a Workspace,
    flow: &Flow,
    proposals: &[Proposal<'a>],
    watch: Watch,
) -> Result<()> {
    let mut tips = Vec::new();
    for proposal in proposals {
        tips.push(merge_each_layer(ws, proposal)?);
    }
    let watch = watch.about(flow.branch.as_str());
    let checked = check(ws, &tips, Destination::Bases, Work::Flow(flow), watch);
    watch.over();
    match checked? {
        Checked::Passed(_) => Ok(()),
        Checked::Failed(failure) => Err(check_error(flow, &failure, Purpose::LandFlow(flow))),
    }
}

/// Merges the flow's pull requests, and returns the merges that this call made.
pub fn land_pulls(
    ws: &Workspace,
    flow: &Flow,
    options: LandOptions,
    watch: Watch,
) -> Result<Vec<Landed>> {
    let forges = Forges::new(ws, watch.cancel);
    let earlier = ws.store.read(|db| db.moves_of_flow(&flow.id))?;
    let if_not_ready = if options.no_wait {
        IfNotReady::Fail
    } else {
        IfNotReady::Wait(ws.config.run.timeout.0)
    };
    let outcome = rounds::repeat(ws, if_not_ready, watch, || {
        ws.with_current_config(|ws| {
            let flow = ws.store.read(|db| db.flow(&flow.id))?;
            round(ws, &forges, &flow, watch)
        })
    });
    let how_to_finish = format!("run `orc land {}` to merge the rest", flow.branch);
    report(&ws.store, flow, &earlier, outcome, &how_to_finish)
}

/// Takes one step towards merging the flow: it reads the pull requests again, checks any merge that
/// the forge made with another tree, and pushes outdated pull requests. Once all are ready, it
/// checks them under the gate's lock and has them merged.
fn round(ws: &Workspace, forges: &Forges, flow: &Flow, watch: Watch) -> Result<Round> {
    refuse_unready(ws, flow, LandOptions::default())?;
    let pulls = forges.refresh(flow)?;
    // A queue may merge at any moment, so nothing is fetched, pushed or merged until it is done.
    for (pull, _) in &pulls {
        if pull.state == PullState::Open && forges.is_queued(pull)? {
            let reason = format!("{} is in the merge queue", pull.label());
            return Ok(Round::NotReady(vec![reason]));
        }
    }
    let mut repos = Vec::new();
    for part in flow.remaining_parts() {
        repos.push(ws.repo(&part.repo)?);
    }
    for fetched in parallel::map(&repos, |repo| repo.refetch(watch.cancel)) {
        fetched?;
    }
    let mut proposals = Vec::new();
    for part in flow.remaining_parts() {
        if let Some(proposal) = Proposal::of(ws, flow, part, Shape::Unchanged, watch.cancel)? {
            proposals.push(proposal);
        }
    }
    check_merges(ws, flow, &proposals, watch)?;
    if proposals.is_empty() {
        ws.store.write(|db| journal::finish_flow(db, &flow.id))?;
        return Ok(Round::Done);
    }
    if let Some(not_ready) = get_ready(ws, forges, flow, &mut proposals, &pulls, watch)? {
        return Ok(not_ready);
    }

    // The lock is taken only now, so that other landings go on while this one waits for the forge.
    let lock = GateLock::take(ws, &repos_to_lock(ws, &repos), watch.cancel)?;
    let mut candidates = Vec::new();
    for proposal in &proposals {
        candidates.push(Candidate::for_pull(ws, proposal)?);
    }
    let built = RoundCandidates {
        flow,
        purpose: Purpose::MergePulls(flow, forges),
        candidates,
        // The journal compares each flow branch right before its merge.
        sources: Vec::new(),
    };
    let watch = watch.about(flow.branch.as_str());
    let outcome = rounds::evaluate_and_land(ws, &lock, built, watch);
    watch.over();
    outcome
}

/// Brings outdated pull requests up to date. Returns how the round ends, unless all can merge now.
fn get_ready(
    ws: &Workspace,
    forges: &Forges,
    flow: &Flow,
    proposals: &mut [Proposal],
    pulls: &[(LinkedPull, Option<Pull>)],
    watch: Watch,
) -> Result<Option<Round>> {
    let mut reasons = Vec::new();
    for (pull, _) in pulls {
        if pull.state == PullState::Open && forges.awaits_ci(pull, ORDER_STATUS) {
            reasons.push(format!(
                "CI has not reported on the new head of {}",
                pull.label()
            ));
        }
    }
    let mut outdated = Vec::new();
    for (index, proposal) in proposals.iter_mut().enumerate() {
        forges.refuse_undoing(flow, proposal, IfClosed::Refuse)?;
        if let Some(bottom) = &proposal.layers[0].open_pull {
            // This finds a merge that the forge would refuse before any repo has merged.
            forges.merge_strategy(&bottom.repo, bottom.number, &bottom.base)?;
        }
        match inspect(flow, proposal, pulls)? {
            Inspection::Outdated => outdated.push(index),
            Inspection::WaitsFor(own) => {
                if should_update(forges, proposal) && proposal.update_bottom()? {
                    outdated.push(index);
                }
                reasons.extend(own);
            }
        }
    }
    let proposals = &*proposals;
    let outdated: Vec<&Proposal> = outdated.iter().map(|&index| &proposals[index]).collect();
    if outdated.is_empty() {
        forges.post_order_statuses(flow)?;
        return Ok((!reasons.is_empty()).then_some(Round::NotReady(reasons)));
    }
    check_proposals(ws, flow, proposals, watch)?;
    forges.publish(flow, &outdated, &PublishOptions::default(), watch)?;
    // What people have pushed, such as a merge of the base, only had to be recorded.
    if outdated
        .iter()
        .all(|proposal| proposal.layers.iter().all(Layer::is_pushed))
    {
        return Ok(Some(Round::Stale));
    }
    // CI needs a moment to report that it has started on the new heads.
    let reason = "the pull requests were updated, and their CI has not started yet".to_owned();
    Ok(Some(Round::NotReady(vec![reason])))
}

/// Returns whether it is time to merge the base into the lowest pull request of `proposal`.
///
/// That waits for the approvals, since the base may move many times before they come.
fn should_update(forges: &Forges, proposal: &Proposal) -> bool {
    let Some(bottom) = &proposal.layers[0].open_pull else {
        return false;
    };
    forges.is_behind(bottom) && bottom.readiness.reviews != Reviews::Awaited
}

enum Inspection {
    /// A pull request needs a new head or a new base.
    Outdated,
    /// The pull requests are up to date. They are ready if the list is empty.
    WaitsFor(Vec<String>),
}

/// Compares a proposal with its pull requests. Fails if the flow has to be shipped first.
fn inspect(
    flow: &Flow,
    proposal: &Proposal,
    pulls: &[(LinkedPull, Option<Pull>)],
) -> Result<Inspection> {
    let mut reasons = Vec::new();
    for layer in &proposal.layers {
        let not_shipped = |why: &str| {
            let message = format!(
                "branch `{}` of `{}` {why}",
                layer.branch, proposal.repo.name
            );
            Error::needs_person(Code::NotShipped, message)
                .hint(format!("run `orc ship {}`", flow.branch))
        };
        let Some(known) = &layer.open_pull else {
            return Err(not_shipped("has no open pull request"));
        };
        if known.source != proposal.source {
            return Err(not_shipped("has commits that are not in its pull request"));
        }
        if known.head != layer.head || known.base != layer.base {
            return Ok(Inspection::Outdated);
        }
        let on_forge = pulls
            .iter()
            .find(|(pull, _)| pull.url == known.url)
            .and_then(|(_, pull)| pull.as_ref());
        if on_forge.is_none_or(|pull| pull.head != layer.head) {
            if !layer.is_pushed() {
                return Err(not_shipped("is not on the remote as it was pushed"));
            }
            reasons.push(format!(
                "{} does not show the latest push yet",
                known.label()
            ));
        }
        let urls = pulls.iter().map(|(pull, _)| pull.url.as_str());
        let earlier: Vec<&str> = urls.take_while(|url| *url != known.url).collect();
        let facts = PullFacts {
            label: &known.label(),
            is_draft: known.draft,
            readiness: &known.readiness,
            own_status: ORDER_STATUS,
            merges_after: &earlier,
        };
        reasons.extend(facts.reasons_to_wait(&flow.branch)?);
    }
    Ok(Inspection::WaitsFor(reasons))
}
