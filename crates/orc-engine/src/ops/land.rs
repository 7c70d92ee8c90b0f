//! Lands a flow, locally or by its pull requests, or reverts it.

use std::path::Path;

use orc_git::Repo;
use orc_model::error::{Code, Error, Result};
use orc_model::records::{Flow, FlowStatus, Part};
use orc_model::suggest;
use orc_sys::progress::Watch;
use serde::Serialize;

use super::accept_tests::accept_test_changes;
use super::replay::Replayed;
use super::{missing, replay};
pub use crate::gate::{LandOptions, Landed};
use crate::workspace::Workspace;
use crate::{gate, pulls};

const MAX_NAMED_FILES: usize = 5;

#[derive(Debug, Serialize)]
pub struct Report {
    pub flow: Flow,
    /// The moves that this call made, in merge order.
    pub repos: Vec<Landed>,
    /// The branches that were first rebuilt without commits that a remote has dropped.
    pub replayed: Vec<Replayed>,
}

/// Lands the flow with this name, or the current one.
///
/// Without `options.land_anyway`, it fails with the code `incomplete` if a part of the change would
/// be left behind, and with `qa_failed` if QA has failed.
pub fn land(
    ws: &Workspace,
    flow: Option<&str>,
    options: LandOptions,
    watch: Watch,
) -> Result<Report> {
    let flow = find_flow(ws, flow, options)?;
    ws.require_config()?;
    super::plan::mention_edits(ws, &flow, watch)?;
    land_flow(ws, &flow, options, watch)
}

/// Lands `flow` as [`land`] does, for a caller that has dealt with the edits to its plan.
pub(super) fn land_flow(
    ws: &Workspace,
    flow: &Flow,
    options: LandOptions,
    watch: Watch,
) -> Result<Report> {
    if !options.revert && flow.status == FlowStatus::InProgress {
        require_confirmation(ws, flow, options, watch)?;
    }
    if options.changes_tests {
        accept_test_changes(ws, flow)?;
    }
    let mut replayed = Vec::new();
    let landed = if pulls::has_pulls(ws, flow)? {
        if options.revert {
            return Err(Error::usage(
                Code::HasPulls,
                format!("flow `{}` lands by pull requests", flow.branch),
            )
            .hint("revert them on the forge, last first"));
        }
        if options.replay {
            replayed = replay::before_landing(ws, flow, options, watch)?;
        }
        gate::land_pulls(ws, flow, options, watch)?
    } else {
        gate::refuse_unready(ws, flow, options)?;
        replayed = replay::before_landing(ws, flow, options, watch)?;
        gate::land_flow(ws, flow, options, watch).map_err(|error| suggest_replay(error, flow))?
    };
    if !options.revert {
        for part in flow.remaining_parts() {
            warn_about_part(ws, part, &landed, options, watch)?;
        }
    }
    Ok(Report {
        flow: ws.store.read(|db| db.flow(&flow.id))?,
        repos: landed,
        replayed,
    })
}

/// Returns the flow that is meant. For a push or a revert, that may be one that has landed and is
/// not cleaned up yet.
fn find_flow(ws: &Workspace, name: Option<&str>, options: LandOptions) -> Result<Flow> {
    match ws.flow(name) {
        // A flow that is to be pushed or reverted has landed, and so is no longer in progress.
        Err(error) if error.code == Code::NoFlow && (options.push || options.revert) => {
            let mut flows = ws.store.read(|db| db.flows())?;
            flows.retain(|flow| flow.has_uncleaned_parts());
            ws.only(flows)
        }
        found => found,
    }
}

/// Gives an error about withdrawn commits the hint to pass `--replay`. A partly landed flow keeps
/// its own hint, which says how to finish.
fn suggest_replay(error: Error, flow: &Flow) -> Error {
    if error.code != Code::Withdrawn || flow.status == FlowStatus::PartlyLanded {
        return error;
    }
    error.hint(
        "pass --replay, or run `orc replay`, to rebuild the work without those commits; \
         orc checks the result and saves the old branches",
    )
}

/// Tells the user what the landing has not done in one repo.
fn warn_about_part(
    ws: &Workspace,
    part: &Part,
    landed: &[Landed],
    options: LandOptions,
    watch: Watch,
) -> Result<()> {
    let repo = ws.repo(&part.repo)?;
    if options.push && repo.remote()?.is_none() {
        watch.notice(&format!("repo `{}` has no remote to push to", repo.name));
    }
    if repo.settings.checks.is_empty() && landed.iter().any(|moved| moved.repo == repo.name) {
        watch.notice(&format!(
            "repo `{}` has no checks, so it landed unchecked",
            repo.name
        ));
    }
    let path = ws.root().join(&part.worktree);
    if let Some(checkout) = repo.checkout_at(&path)?
        && let Ok(edits) = checkout.edits()
        && !edits.is_empty()
    {
        let names = suggest::quoted(edits.iter().take(MAX_NAMED_FILES));
        watch.notice(&format!(
            "uncommitted changes in {} did not land: {names}",
            path.display()
        ));
    }
    Ok(())
}

/// Fails if the flow is incomplete or has failed QA, unless it is to land anyway. Both go into one
/// error, because one answer confirms both.
fn require_confirmation(
    ws: &Workspace,
    flow: &Flow,
    options: LandOptions,
    watch: Watch,
) -> Result<()> {
    let name = &flow.branch;
    let left_out = left_out(ws, flow)?;
    let objection = super::qa::objection(ws, flow)?;
    let qa_failure = objection.as_ref().filter(|objection| objection.is_current);
    if !options.land_anyway && !left_out.is_empty() {
        let mut error = missing::incomplete_error(name, "land", &left_out);
        if let Some(failure) = qa_failure {
            error.message += &format!("\n{}", failure.message);
        }
        return Err(error);
    }
    if !options.land_anyway
        && let Some(failure) = qa_failure
    {
        // If a task is there to fix it, the user should hear of that task instead.
        gate::refuse_unready(ws, flow, LandOptions::default())?;
        return Err(
            Error::needs_person(Code::QaFailed, &failure.message).hint(format!(
                "run `orc qa {name}` to test it again, or `orc land {name} --yes` to land anyway"
            )),
        );
    }
    if let Some(objection) = objection {
        watch.notice(&objection.message);
    }
    Ok(())
}

/// Fails with the code `incomplete` if the flow's first pull requests would lack a part of the
/// change. If the user `has_agreed` to that, it only tells them what is missing.
pub(super) fn refuse_to_ship_incomplete(
    ws: &Workspace,
    flow: &Flow,
    has_agreed: bool,
    watch: Watch,
) -> Result<()> {
    let left_out = left_out(ws, flow)?;
    if left_out.is_empty() || pulls::has_pulls(ws, flow)? {
        return Ok(());
    }
    let refusal = missing::incomplete_error(&flow.branch, "ship", &left_out);
    if !has_agreed {
        return Err(refusal);
    }
    watch.notice(&refusal.message);
    Ok(())
}

/// Describes what was meant to be part of the change, and is not on the flow's branches.
pub(super) fn left_out(ws: &Workspace, flow: &Flow) -> Result<Vec<String>> {
    let missing = ws.store.read(|db| missing::find(db, flow))?;
    let mut left_out: Vec<String> = missing.into_iter().map(|missing| missing.message).collect();
    for part in flow.remaining_parts() {
        let path = ws.root().join(&part.worktree);
        if has_commits_off_branch(ws.repo(&part.repo)?, part, &path)? {
            left_out.push(format!(
                "the commits in {}, which is not on `{}`",
                path.display(),
                part.branch
            ));
        }
    }
    Ok(left_out)
}

/// Returns whether the part's `worktree` has left its branch, and has commits that the branch
/// lacks.
fn has_commits_off_branch(repo: &Repo, part: &Part, worktree: &Path) -> Result<bool> {
    let Some(checkout) = repo.checkout_at(worktree)? else {
        return Ok(false);
    };
    if !checkout.exists() || checkout.branch.as_ref() == Some(&part.branch) {
        return Ok(false);
    }
    match (checkout.git.resolve("HEAD")?, repo.tip(&part.branch)?) {
        (Some(head), Some(tip)) => Ok(!repo.contains(&tip, &head)?),
        _ => Ok(false),
    }
}
