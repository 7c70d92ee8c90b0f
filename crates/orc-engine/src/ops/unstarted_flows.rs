//! Finds the flows that have been requested but have no branches yet.

use std::path::PathBuf;

use orc_model::error::Result;
use orc_model::names::{Branch, FlowId, Oid, RepoName};
use orc_model::records::{Flow, FlowStatus, Part};
use orc_model::text::headline;
use orc_store::{FlowRequest, Store};

use crate::workspace::Workspace;

/// Returns the request with this branch or id, if its flow has not started.
pub(super) fn draft_named(store: &Store, name: &str) -> Result<Option<FlowRequest>> {
    let is_named = |draft: &FlowRequest| {
        draft.branch.as_str() == name || draft.id.as_str().eq_ignore_ascii_case(name)
    };
    let drafts = store.read(|db| db.drafts())?;
    Ok(drafts.into_iter().find(is_named))
}

/// Returns a draft in the shape of a flow, for listing. Its parts count as cleaned, since they have
/// no branches.
pub(super) fn draft_as_flow(draft: FlowRequest) -> Flow {
    let part_in = |repo: &RepoName| Part {
        repo: repo.clone(),
        branch: draft.branch.clone(),
        base: Branch::new(""),
        worktree: PathBuf::new(),
        start: Oid::new(""),
        adopted: None,
        landed: None,
        reverted: false,
        cleaned: true,
    };
    Flow {
        parts: draft.repos.iter().map(part_in).collect(),
        id: draft.id,
        branch: draft.branch,
        status: FlowStatus::InProgress,
        phase: draft.checkpoint,
        title: Some(headline(&draft.goal).into()),
        contract_hash: None,
        updated_at: draft.created_at.clone(),
        created_at: draft.created_at,
        suffix: None,
        folder: String::new(),
        starter: None,
        context: String::new(),
        contract: None,
    }
}

/// Returns the file that a process locks, and writes its name to, while it drives the flow.
pub(super) fn driver_lock_file(store: &Store, id: &FlowId) -> PathBuf {
    store.dir().join("drafts").join(format!("{id}.lock"))
}

/// Returns whether a live process is taking the flow through its phases.
///
/// This reads the lock file instead of trying the lock, which could turn away an orc that wants it
/// at that moment.
pub(super) fn is_driven(ws: &Workspace, id: &FlowId) -> bool {
    std::fs::read_to_string(driver_lock_file(&ws.store, id))
        .is_ok_and(|owner| !owner.is_empty() && ws.is_alive(&owner.into()))
}
