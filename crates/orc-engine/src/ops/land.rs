//! Lands a flow.

use orc_model::error::{Code, Error, Result};
use orc_model::records::{Flow, FlowStatus};
use orc_model::suggest;
use orc_sys::progress::Watch;
use serde::Serialize;

use super::replay::Replayed;
use super::{missing, replay};
pub use crate::gate::{Direction, Landed};
use crate::workspace::Workspace;

#[derive(Debug, Serialize)]
pub struct Report {
    pub flow: Flow,
    /// The moves that this call made, in merge order.
    pub repos: Vec<Landed>,
    /// The branches that were first rebuilt without commits that a remote has dropped.
    pub replayed: Vec<Replayed>,
}

/// Unless the user `is_sure`, it refuses to leave a part of the change behind, with the code `incomplete`, and to pass
/// over a failed verdict of QA, with `qa_failed`.
pub fn land(
    ws: &Workspace,
    flow: Option<&str>,
    direction: Direction,
    is_sure: bool,
    watch: Watch,
) -> Result<Report> {
    let flow = match ws.flow(flow) {
        // What is to be pushed or reverted has landed, and so is no longer in progress.
        Err(none) if none.code == Code::NoFlow && (direction.push || direction.revert) => ws.only(
            ws.store
                .read(|db| db.flows())?
                .into_iter()
                .filter(|flow| flow.standing().next().is_some())
                .collect(),
        )?,
        found => found?,
    };
    ws.require_config()?;
    super::plan::mention_edits(ws, &flow, watch)?;
    if !direction.revert && flow.status == FlowStatus::InProgress {
        raise_doubts(ws, &flow, is_sure, watch)?;
    }
    let mut replayed = Vec::new();
    let repos = match crate::pulls::has_pulls(ws, &flow)? {
        true if direction.revert => {
            return Err(Error::usage(
                Code::HasPulls,
                format!("`{}` lands by pull requests", flow.branch),
            )
            .hint("revert them on the forge, last first"));
        }
        true => {
            if direction.replay {
                replayed = replay::before_landing(ws, &flow, direction, watch)?;
            }
            crate::gate::land_pulls(ws, &flow, direction, watch)?
        }
        false => {
            crate::gate::refuse_unready(ws, &flow, direction)?;
            replayed = replay::before_landing(ws, &flow, direction, watch)?;
            crate::gate::land_flow(ws, &flow, direction, watch).map_err(|error| match error.code {
                Code::Withdrawn if flow.status != FlowStatus::PartlyLanded => error.hint(
                    "pass --replay, or run `orc replay`, to rebuild the work without those commits; \
                     orc checks the result and saves the old branches",
                ),
                _ => error,
            })?
        }
    };
    for part in flow.standing().filter(|_| !direction.revert) {
        let (repo, path) = (ws.repo(&part.repo)?, ws.root().join(&part.worktree));
        if direction.push && repo.remote()?.is_none() {
            watch.notice(&format!("`{}` has no remote to push to", repo.name));
        }
        if repo.settings.checks.is_empty() && repos.iter().any(|landed| landed.repo == repo.name) {
            watch.notice(&format!(
                "`{}` has no checks, so it landed on your word alone",
                repo.name
            ));
        }
        let edits = repo
            .checkout_at(&path)?
            .and_then(|checkout| checkout.edits().ok())
            .unwrap_or_default();
        if !edits.is_empty() {
            let names = suggest::quoted(edits.iter().take(5));
            watch.notice(&format!(
                "uncommitted changes in {} did not land: {names}",
                path.display()
            ));
        }
    }
    Ok(Report {
        flow: ws.store.read(|db| db.flow(&flow.id))?,
        repos,
        replayed,
    })
}

/// All in one error, as one answer settles them all.
fn raise_doubts(ws: &Workspace, flow: &Flow, is_sure: bool, watch: Watch) -> Result<()> {
    let (left_out, objection, name) = (
        left_out(ws, flow)?,
        super::qa::objection(ws, flow)?,
        &flow.branch,
    );
    let failed = objection
        .as_ref()
        .filter(|objection| objection.is_current)
        .map(|objection| &objection.message);
    if !is_sure && !left_out.is_empty() {
        let mut error = missing::error(name, "land", &left_out);
        if let Some(failed) = failed {
            error.message += &format!("\n{failed}");
        }
        return Err(error);
    } else if let Some(failed) = failed.filter(|_| !is_sure) {
        // While a task is there to mend it, that is the way on.
        crate::gate::refuse_unready(ws, flow, Direction::default())?;
        return Err(Error::needs_person(Code::QaFailed, failed).hint(format!(
            "`orc qa {name}` tries again; `orc land {name} --yes` lands it all the same"
        )));
    }
    objection
        .iter()
        .for_each(|objection| watch.notice(&objection.message));
    Ok(())
}

/// Fails with the code `incomplete` if the flow's first pull requests would lack a part of the change.
pub fn refuse_to_ship_incomplete(ws: &Workspace, flow: &Flow) -> Result<()> {
    let left_out = left_out(ws, flow)?;
    if left_out.is_empty() || crate::pulls::has_pulls(ws, flow)? {
        return Ok(());
    }
    Err(missing::error(&flow.branch, "ship", &left_out))
}

/// What was meant to be part of the change, and is not on its branches.
pub(super) fn left_out(ws: &Workspace, flow: &Flow) -> Result<Vec<String>> {
    let missing = ws.store.read(|db| missing::of_flow(db, flow))?;
    let mut left_out: Vec<String> = missing.into_iter().map(|missing| missing.message).collect();
    for part in flow.standing() {
        let (repo, path) = (ws.repo(&part.repo)?, ws.root().join(&part.worktree));
        let elsewhere = repo
            .checkout_at(&path)?
            .filter(|checkout| checkout.exists() && checkout.branch.as_ref() != Some(&part.branch));
        if let Some((head, tip)) = elsewhere
            .map(|checkout| checkout.git.resolve("HEAD"))
            .transpose()?
            .flatten()
            .zip(repo.tip(&part.branch)?)
            && !repo.contains(&tip, &head)?
        {
            left_out.push(format!(
                "the commits in {}, which is not on `{}`",
                path.display(),
                part.branch
            ));
        }
    }
    Ok(left_out)
}
