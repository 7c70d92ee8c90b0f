//! Finds the flow request that `orc resume` or `orc cleanup` means.

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, FlowId, RepoName};
use orc_model::records::{Flow, FlowStatus, Phase};
use orc_model::suggest;
use orc_store::{FlowRequest, Purpose, Store, Until, now};

use super::driver::FlowDriver;
use crate::ops::cleanup;
use crate::ops::unstarted_flows::draft_named;
use crate::pulls::has_pulls;
use crate::workspace::Workspace;

impl<'a> FlowDriver<'a> {
    /// Returns a driver for the flow that is meant, if that flow has a request.
    ///
    /// A flow that `orc start` made has none, until `until` says how far to take it.
    pub fn find(
        ws: &'a Workspace,
        name: Option<&str>,
        until: Option<Until>,
    ) -> Result<Option<Self>> {
        let Some(request) = find_request(ws, name, until)? else {
            return Ok(None);
        };
        let mut driver = Self::lock(ws, request)?;
        driver.store_request(until)?;
        Ok(Some(driver))
    }
}

/// Returns the request of the flow that is meant, which may be a draft that has not started.
///
/// For a live flow that has no request, it makes one if `until` is given.
fn find_request(
    ws: &Workspace,
    name: Option<&str>,
    until: Option<Until>,
) -> Result<Option<FlowRequest>> {
    let flow = ws.flow(name);
    let not_in_progress = match name {
        Some(name) => draft_named(&ws.store, name)?,
        None if ws.flow_here()?.is_none() => only_unstarted_or_landed(ws, &flow)?,
        None => None,
    };
    if not_in_progress.is_some() {
        return Ok(not_in_progress);
    }
    let Ok(flow) = flow else {
        // The caller falls back on `resume`, which reports this error.
        return Ok(None);
    };
    let stored = ws.store.read(|db| db.flow_request(&flow.id))?;
    if stored.is_some() || until.is_none() || !flow.is_live() {
        return Ok(stored);
    }
    let checkpoint = if has_pulls(ws, &flow)? {
        Phase::Address
    } else {
        Phase::Qa
    };
    let repos = flow.parts.iter().map(|part| part.repo.clone()).collect();
    Ok(Some(FlowRequest {
        checkpoint,
        ..new_request(flow.id, Purpose::Flow, flow.branch, repos)
    }))
}

/// Returns the request that `orc resume` means without a name, if that is not one of the flows in
/// progress.
///
/// `in_progress` is the result of looking for the only flow in progress.
fn only_unstarted_or_landed(
    ws: &Workspace,
    in_progress: &Result<Flow>,
) -> Result<Option<FlowRequest>> {
    let (flows, mut candidates) = ws.store.read(|db| Ok((db.flows()?, db.drafts()?)))?;
    let none_in_progress = matches!(in_progress, Err(error) if error.code == Code::NoFlow);
    if none_in_progress {
        candidates.extend(unfinished_requests(&ws.store, &flows)?);
    }
    if let Some((this_repo, _)) = &ws.place.here {
        candidates.retain(|request| request.repos.contains(this_repo));
    }
    let is_ambiguous = if none_in_progress {
        candidates.len() > 1
    } else {
        !candidates.is_empty()
    };
    if is_ambiguous {
        let live = flows
            .iter()
            .filter(|flow| flow.is_live() && ws.reaches(flow))
            .map(|flow| &flow.branch);
        let names = suggest::quoted(live.chain(candidates.iter().map(|request| &request.branch)));
        return Err(
            Error::usage(Code::ChooseFlow, "more than one flow could be meant")
                .hint(format!("name one of {names}")),
        );
    }
    Ok(candidates.pop())
}

/// Returns the requests of those `flows` that still have a phase to run.
pub(super) fn unfinished_requests(store: &Store, flows: &[Flow]) -> Result<Vec<FlowRequest>> {
    let mut requests = Vec::new();
    for flow in flows.iter().filter(|flow| flow.has_uncleaned_parts()) {
        let Some(request) = store.read(|db| db.flow_request(&flow.id))? else {
            continue;
        };
        let needs_cleanup =
            flow.status == FlowStatus::Completed && request.until != Until::Verified;
        if flow.is_live() || needs_cleanup {
            requests.push(request);
        }
    }
    Ok(requests)
}

/// Returns a request with no goal, at the first phase.
pub(super) fn new_request(
    id: FlowId,
    purpose: Purpose,
    branch: Branch,
    repos: Vec<RepoName>,
) -> FlowRequest {
    FlowRequest {
        id,
        purpose,
        branch,
        chosen: repos.clone(),
        repos,
        goal: String::new(),
        exec: None,
        plan_file: None,
        until: Until::Verified,
        checkpoint: Phase::Triage,
        wants_rfc: false,
        rfc: None,
        plan: None,
        diagnosis: None,
        consulted: Vec::new(),
        created_at: now(),
    }
}

/// Gives up the flow of this name if it has not started. Returns whether there was such a flow.
pub fn drop_draft(ws: &Workspace, name: &str, request: &cleanup::Request) -> Result<bool> {
    let Some(draft) = draft_named(&ws.store, name)? else {
        return Ok(false);
    };
    if request.dry_run {
        return Ok(true);
    }
    if !request.force {
        let message = format!(
            "flow `{name}` has not started: its phase is {}",
            draft.checkpoint
        );
        return Err(Error::needs_person(Code::Unlanded, message).hint(format!(
            "run `orc resume {name}` to continue it, or pass --force to give it up"
        )));
    }
    FlowDriver::lock(ws, draft)?.cancel()?;
    Ok(true)
}
