//! Reads `workspace-link.json`, which leads from a member repo to its workspace.

use std::path::{Path, PathBuf};

use orc_model::error::{Error, Result};
use orc_model::json_file;
use orc_model::names::STATE;
use orc_sys::files;
use serde::Deserialize;

use super::shared_file;

pub(crate) const FILE: &str = "workspace-link.json";

#[derive(Deserialize)]
#[serde(
    rename_all = "camelCase",
    expecting = "an object with a `workspaceRoot`"
)]
pub(crate) struct Link {
    workspace_root: String,
    /// The id of the flow that the link was written for.
    pub session_id: Option<String>,
}

pub(crate) fn read(path: &Path) -> Result<Option<Link>> {
    let file = shared_file::read(path, json_file::parse)?;
    Ok(file.map(|file| file.parsed))
}

/// Returns the folders of a repo that may hold a link.
fn folders(repo_root: &Path) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for flow_folder in files::children(&repo_root.join(STATE)) {
        folders.push(flow_folder.join("files"));
        folders.push(flow_folder);
    }
    folders
}

/// Returns an error for each of the repo's links that cannot be read.
pub(crate) fn damaged_links(repo_root: &Path) -> Vec<Error> {
    let folders = folders(repo_root).into_iter();
    let errors = folders.filter_map(|folder| read(&folder.join(FILE)).err());
    errors.collect()
}

/// Returns the folders that a repo's links may mean. The caller checks which is its workspace.
pub(super) fn linked_roots(repo_root: &Path) -> Vec<PathBuf> {
    let state_dir = repo_root.join(STATE);
    let mut roots = Vec::new();
    for folder in folders(repo_root) {
        let Ok(Some(link)) = read(&folder.join(FILE)) else {
            continue;
        };
        // The plugin writes `../..`, which is right only when it is counted from `.orc`.
        for start in [&folder, &state_dir] {
            if let Ok(root) = start.join(&link.workspace_root).canonicalize() {
                roots.push(root);
            }
        }
    }
    roots
}
