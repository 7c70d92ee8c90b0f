//! `workspace-link.json`, which leads from a member repo to its workspace.

use std::path::{Path, PathBuf};

use orc_git::Repo;
use orc_model::error::{Error, Result};
use orc_model::json_file;
use orc_model::names::STATE;
use orc_model::records::Flow;
use orc_sys::files;
use serde::Deserialize;
use serde_json::json;

use super::shared;
use crate::workspace::Workspace;

const FILE: &str = "workspace-link.json";

fn path(repo: &Repo, flow: &Flow) -> PathBuf {
    repo.root.join(STATE).join(&flow.folder).join(FILE)
}

#[derive(Deserialize)]
#[serde(
    rename_all = "camelCase",
    expecting = "an object with a `workspaceRoot`"
)]
struct Link {
    workspace_root: String,
    session_id: Option<String>,
}

fn read(path: &Path) -> Result<Option<Link>> {
    Ok(shared::read(path, json_file::parse)?.map(|(link, _)| link))
}

/// The folders of a repo in which a link may lie.
fn folders(repo_root: &Path) -> impl Iterator<Item = PathBuf> {
    files::children(&repo_root.join(STATE))
        .into_iter()
        .flat_map(|flow| [flow.join("files"), flow])
}

/// What is wrong with each of the repo's links that cannot be read.
pub(super) fn faults(repo_root: &Path) -> Vec<Error> {
    folders(repo_root)
        .filter_map(|folder| read(&folder.join(FILE)).err())
        .collect()
}

/// The way from `folder` to the root, which holds when the two move together.
pub(super) fn way_to_root(ws: &Workspace, folder: &Path) -> String {
    pathdiff::diff_paths(ws.root(), folder)
        .unwrap_or_else(|| ws.root().into())
        .to_string_lossy()
        .into_owned()
}

/// Writes the link, unless a damaged one is in its place.
pub(super) fn write(ws: &Workspace, repo: &Repo, flow: &Flow) -> Result<()> {
    let path = path(repo, flow);
    if read(&path).is_err() {
        return Ok(());
    }
    let link = json!({
        "scope": "workspace-member",
        "workspaceRoot": way_to_root(ws, path.parent().unwrap_or(&path)),
        "workspaceName": ws.place.name(),
        "sessionId": flow.id,
        "branch": flow.part(&repo.name).map_or(&flow.branch, |part| &part.branch),
    });
    files::replace(&path, format!("{link:#}\n"))
}

/// Removes the link if it is this flow's, and says whether it was.
pub(super) fn remove(repo: &Repo, flow: &Flow) -> Result<bool> {
    let path = path(repo, flow);
    let is_ours = matches!(read(&path), Ok(Some(link)) if link.session_id.as_deref() == Some(flow.id.as_str()));
    if is_ours {
        files::remove(&path)?;
    }
    Ok(is_ours)
}

/// The folders that a repo's links may mean. Whether one is the repo's workspace is for the caller to see.
pub fn linked_roots(repo_root: &Path) -> Vec<PathBuf> {
    let state = repo_root.join(STATE);
    let mut roots = Vec::new();
    for folder in folders(repo_root) {
        if let Ok(Some(link)) = read(&folder.join(FILE)) {
            // The plugin's own `../..` is right only when counted from `.orc`.
            roots.extend(
                [&folder, &state]
                    .iter()
                    .filter_map(|from| from.join(&link.workspace_root).canonicalize().ok()),
            );
        }
    }
    roots
}
