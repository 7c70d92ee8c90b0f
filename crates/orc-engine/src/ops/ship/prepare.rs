//! Works out and checks what `orc ship` would push. It changes nothing on any remote.

use orc_model::config::Style;
use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_model::records::Flow;
use orc_store::Store;
use orc_sys::parallel;
use orc_sys::progress::Watch;

use super::refusals::{refuse_local_commits, refuse_oversized, refuse_unpublishable};
use super::shipment::Shipment;
use crate::gate;
use crate::ops::accept_tests::accept_test_changes;
use crate::ops::land::refuse_to_ship_incomplete;
use crate::pulls::{Forges, IfClosed, Proposal, PublishOptions, Shape, SizeOverride};
use crate::workspace::{RepoChoice, Workspace};

/// Which repos are to be shipped as stacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stacking {
    /// Only those that are stacks already, or are planned as stacks.
    #[default]
    AsItIs,
    OverBudget,
    All,
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub repos: RepoChoice,
    pub draft: bool,
    pub style: Option<Style>,
    pub max_loc: Option<u32>,
    pub stacking: Stacking,
    /// Why a pull request may be over the size budget.
    pub reason: Option<String>,
    /// Whether a new pull request may replace one that a person has closed.
    pub reopen: bool,
    /// Whether commits of the user's local base that orc did not land may be published.
    pub with_local_commits: bool,
    /// Whether the flow's first pull requests may lack a part of the change.
    pub allow_incomplete: bool,
    /// Whether the user accepts what the flow does to the tests of its bases.
    pub changes_tests: bool,
}

/// Prepares to ship a finished flow. Fails with the code `over_budget` if a person has to choose
/// between a stack and one large pull request, and with `incomplete` if a part of the change is
/// missing.
pub fn prepare<'a>(
    ws: &'a Workspace,
    flow: &'a Flow,
    request: &Request,
    watch: Watch,
) -> Result<Shipment<'a>> {
    refuse_to_ship_incomplete(ws, flow, request.allow_incomplete, watch)?;
    gate::refuse_unready(ws, flow, gate::LandOptions::default())?;
    if let Some(objection) = crate::ops::qa::objection(ws, flow)? {
        watch.notice(&objection.message);
    }
    if request.changes_tests {
        accept_test_changes(ws, flow)?;
    }
    prepare_unfinished(ws, flow, request, watch)
}

/// Like [`prepare`], for a flow that may have tasks left or be incomplete.
pub fn prepare_unfinished<'a>(
    ws: &'a Workspace,
    flow: &'a Flow,
    request: &Request,
    watch: Watch,
) -> Result<Shipment<'a>> {
    ws.with_current_config(|ws| prepare_once(ws, flow, request, watch))
}

/// Makes the branches to which people have retargeted the flow's pull requests its bases. Returns
/// the updated flow.
pub fn follow_new_bases(
    ws: &Workspace,
    flow: &Flow,
    repos: &RepoChoice,
    watch: Watch,
) -> Result<Flow> {
    let chosen = ws.choose_within(flow, repos)?;
    let forges = Forges::new(ws, watch.cancel);
    forges.refresh(flow)?;
    for part in flow.remaining_parts() {
        if chosen.contains(&part.repo) {
            forges.follow_new_base(flow, part)?;
        }
    }
    ws.store.read(|db| db.flow(&flow.id))
}

/// Works out the pull requests of the flow, refuses what must not be pushed, and runs the checks on
/// them as they would be once merged. It fetches and refreshes the records, but pushes nothing.
fn prepare_once<'a>(
    ws: &'a Workspace,
    flow: &'a Flow,
    request: &Request,
    watch: Watch,
) -> Result<Shipment<'a>> {
    ws.require_config()?;
    let chosen = ws.choose_within(flow, &request.repos)?;
    let forges = Forges::new(ws, watch.cancel);
    let mut repos = Vec::new();
    for part in flow.remaining_parts() {
        repos.push(ws.repo(&part.repo)?);
    }
    forges.refresh(flow)?;
    for fetched in parallel::map(&repos, |repo| repo.refetch(watch.cancel)) {
        fetched?;
    }

    let budget = request.max_loc.unwrap_or(ws.config.ship.max_loc);
    let mut proposals = propose(ws, flow, request, &chosen, budget, watch)?;
    let is_chosen = |proposal: &Proposal| chosen.contains(&proposal.repo.name);
    let outgoing: Vec<&Proposal> = proposals
        .iter()
        .filter(|proposal| is_chosen(proposal))
        .collect();
    let if_closed = if request.reopen {
        IfClosed::Replace
    } else {
        IfClosed::Refuse
    };
    for proposal in &outgoing {
        refuse_unpublishable(&forges, flow, proposal, if_closed, watch.cancel)?;
    }
    refuse_local_commits(ws, &outgoing, request.with_local_commits, watch)?;
    let reason = request.reason.as_deref().and_then(one_line);
    if reason.is_none() {
        refuse_oversized(&outgoing, budget)?;
    }
    // The repos that were not chosen are checked too, since the change spans them all.
    gate::check_proposals(ws, flow, &proposals, watch)?;
    proposals.retain(is_chosen);
    let options = PublishOptions {
        draft: request.draft,
        style: request.style,
        size_override: reason.map(|reason| SizeOverride { budget, reason }),
    };
    Ok(Shipment {
        ws,
        flow,
        proposals,
        options,
    })
}

/// Returns a proposal for each repo that has something to merge. Only `chosen` repos become stacks.
fn propose<'a>(
    ws: &'a Workspace,
    flow: &'a Flow,
    request: &Request,
    chosen: &[RepoName],
    budget: u32,
    watch: Watch,
) -> Result<Vec<Proposal<'a>>> {
    let planned_stacks = planned_stacks(&ws.store, flow)?;
    let mut proposals = Vec::new();
    for part in flow.remaining_parts() {
        let Some(whole) = Proposal::of(ws, flow, part, Shape::Unchanged, watch.cancel)? else {
            continue;
        };
        let is_planned = planned_stacks.contains(&part.repo)
            && whole.top().open_pull.is_none()
            && request.reason.is_none();
        let is_requested = match request.stacking {
            Stacking::AsItIs => false,
            Stacking::OverBudget => whole.top().size > budget,
            Stacking::All => true,
        };
        let wants_stack = chosen.contains(&part.repo) && (is_planned || is_requested);
        if !wants_stack {
            proposals.push(whole);
        } else if let Some(stack) = Proposal::of(ws, flow, part, Shape::Stack, watch.cancel)? {
            proposals.push(stack);
        }
    }
    Ok(proposals)
}

/// Returns the repos for which the plan has a slice that ships as a stack.
fn planned_stacks(store: &Store, flow: &Flow) -> Result<Vec<RepoName>> {
    let Some(text) = store.read(|db| db.plan_text(&flow.id))? else {
        return Ok(Vec::new());
    };
    let repos: Vec<_> = flow.parts.iter().map(|part| part.repo.clone()).collect();
    let Ok(plan) = orc_model::plan::parse(&text, &repos) else {
        return Ok(Vec::new());
    };
    Ok(plan
        .slices
        .into_iter()
        .filter(|slice| slice.ships_as_stack)
        .map(|slice| slice.repo)
        .collect())
}

/// Returns the words of `text` on one line, or `None` if it has none.
fn one_line(text: &str) -> Option<String> {
    let words: Vec<&str> = text.split_whitespace().collect();
    (!words.is_empty()).then(|| words.join(" "))
}
