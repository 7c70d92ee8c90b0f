//! Writes and removes `workspace-link.json`, which leads from a member repo to its workspace.

use std::path::PathBuf;

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::names::STATE;
use orc_model::records::{Flow, Part};
use orc_sys::files;
use serde_json::json;

use super::paths::relative_root;
use crate::workspace::{Place, link_file};

fn folder(repo: &Repo, flow: &Flow) -> PathBuf {
    repo.root.join(STATE).join(&flow.folder)
}

/// Writes the link for the flow's `part` in `repo`, unless a damaged one is in its place.
pub(super) fn write(place: &Place, repo: &Repo, flow: &Flow, part: &Part) -> Result<()> {
    let folder = folder(repo, flow);
    let path = folder.join(link_file::FILE);
    if link_file::read(&path).is_err() {
        return Ok(());
    }
    let link = json!({
        "scope": "workspace-member",
        "workspaceRoot": relative_root(&place.root, &folder),
        "workspaceName": place.name(),
        "sessionId": flow.id,
        "branch": part.branch,
    });
    files::replace(&path, format!("{link:#}\n"))
}

/// Removes the link if it is this flow's, and returns whether it was.
pub(super) fn remove(repo: &Repo, flow: &Flow) -> Result<bool> {
    let path = folder(repo, flow).join(link_file::FILE);
    let Ok(Some(link)) = link_file::read(&path) else {
        return Ok(false);
    };
    if link.session_id.as_deref() != Some(flow.id.as_str()) {
        return Ok(false);
    }
    files::remove(&path)?;
    Ok(true)
}
