//! Shows the diff of a patch set, or that of a flow.

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Oid, PatchSetId, RepoName};
use orc_model::records::PatchSet;
use orc_model::task::Status;
use orc_store::Store;
use serde::Serialize;

use super::flow_diff::{FlowDiff, lossy_utf8, of_flow};
use super::lookup::{self, NamedOrFlow};
use crate::workspace::Workspace;

#[derive(Debug, Serialize)]
pub struct Diff {
    #[serde(flatten)]
    pub patch_set: PatchSet,
    #[serde(serialize_with = "lossy_utf8")]
    pub diff: Vec<u8>,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Shown {
    PatchSet(Box<Diff>),
    Flow(Box<FlowDiff>),
}

/// Shows a person the patch set with the id `name`, the latest one of the task with that id, or the
/// flow with that name. `repo` narrows a flow to one of its repos.
pub fn diff(ws: &Workspace, name: &str, repo: Option<&RepoName>) -> Result<Shown> {
    let named = match lookup::require_with_flows(ws, name)? {
        NamedOrFlow::Flow(flow) => return Ok(Shown::Flow(of_flow(ws, *flow, repo)?.into())),
        NamedOrFlow::Named(named) => named,
    };
    let patch_set = ws.store.read(|db| named.patch_set(db))?;
    if let Some(repo) = repo
        && ws.repo(repo)?.name != patch_set.repo
    {
        let message = format!("`{name}` changes repo `{}`, not `{repo}`", patch_set.repo);
        return Err(Error::usage(Code::OutOfScope, message).hint("leave out `--repo`"));
    }
    let diff = of_patch_set(ws, &patch_set.id)?;
    remember_as_shown(&ws.store, &patch_set)?;
    Ok(Shown::PatchSet(diff.into()))
}

/// Records what the person has seen, so that a decision on the task cannot apply to newer work
/// instead.
fn remember_as_shown(store: &Store, patch_set: &PatchSet) -> Result<()> {
    let Some(id) = &patch_set.task else {
        return Ok(());
    };
    let (task, shown) = store.read(|db| Ok((db.task(id)?, db.shown_patch_set(id)?)))?;
    let has_seen_latest = shown.is_some() && shown == task.patch_set;
    if task.state.status == Status::Closed || has_seen_latest {
        return Ok(());
    }
    store.write(|db| db.set_shown_patch_set(id, Some(&patch_set.id)))
}

/// Returns the patch set with its diff, without recording that a person has seen it.
pub fn of_patch_set(ws: &Workspace, id: &PatchSetId) -> Result<Diff> {
    let patch_set = ws.store.read(|db| db.patch_set(id))?;
    let repo = ws.repo(&patch_set.repo)?;
    let landed_commit = ws.store.read(|db| db.landed_as(&patch_set.id))?;
    let diff = if repo.git.resolve(patch_set.head.as_str())?.is_some() {
        repo.diff(&patch_set.base, &patch_set.head)?
    } else if let Some(commit) = landed_commit
        && repo.git.resolve(commit.as_str())?.is_some()
    {
        // The snapshot of landed work is pruned in time, so the landed commit is shown instead.
        repo.diff(&Oid::new(format!("{commit}^")), &commit)?
    } else {
        return Err(pruned_error(&patch_set));
    };
    Ok(Diff { patch_set, diff })
}

fn pruned_error(patch_set: &PatchSet) -> Error {
    let message = format!(
        "the files of {} have been pruned or dropped from repo `{}`",
        patch_set.id, patch_set.repo
    );
    Error::failed(Code::NotFound, message).hint(format!(
        "run `orc log {}` to see its history, with any commit that has landed",
        patch_set.id
    ))
}
