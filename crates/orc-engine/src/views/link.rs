//! `workspace-link.json`, which leads from a member repo to its workspace.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::error::Result;
use crate::files;
use crate::git::Repo;
use crate::records::Flow;
use crate::workspace::{STATE, Workspace};

const FILE: &str = "workspace-link.json";

fn path(repo: &Repo, flow: &Flow) -> PathBuf {
    repo.root.join(STATE).join(&flow.folder).join(FILE)
}

fn read(path: &Path) -> Option<Value> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

/// The way from `folder` to the root, which holds when the two move together.
pub(super) fn way_to_root(ws: &Workspace, folder: &Path) -> String {
    pathdiff::diff_paths(ws.root(), folder).unwrap_or_else(|| ws.root().into()).to_string_lossy().into_owned()
}

pub(super) fn write(ws: &Workspace, repo: &Repo, flow: &Flow) -> Result<()> {
    let path = path(repo, flow);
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
    let is_ours = read(&path).is_some_and(|link| link["sessionId"] == flow.id.as_str());
    if is_ours {
        files::remove(&path)?;
    }
    Ok(is_ours)
}

/// The folders that a repo's links may mean. Whether one is the repo's workspace is for the caller to see.
pub fn linked_roots(repo_root: &Path) -> Vec<PathBuf> {
    let state = repo_root.join(STATE);
    let mut roots = Vec::new();
    for folder in files::children(&state).into_iter().flat_map(|flow| [flow.join("files"), flow]) {
        if let Some(root) = read(&folder.join(FILE)).as_ref().and_then(|link| link["workspaceRoot"].as_str()) {
            // The plugin's own `../..` is right only when counted from `.orc`.
            roots.extend([&folder, &state].iter().filter_map(|from| from.join(root).canonicalize().ok()));
        }
    }
    roots
}
