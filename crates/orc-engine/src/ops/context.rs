//! Says where a command would run.

use std::path::PathBuf;

use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_sys::host::Host;
use serde::Serialize;

use crate::workspace;
use crate::workspace::Context;

#[derive(Debug, Serialize)]
pub struct Report {
    pub context: Context,
    pub workspace_root: PathBuf,
    pub workspace_name: String,
    pub repos: Vec<RepoName>,
    /// The top of the checkout that the folder is in.
    pub repo_root: Option<PathBuf>,
    pub state_dir: PathBuf,
    pub store_dir: PathBuf,
    pub repo: Option<RepoName>,
    pub lone: bool,
}

/// Returns the workspace and the repo that contain the working directory. It reads no
/// configuration, so it answers quickly and works even when the configuration is broken.
pub fn context(host: &Host) -> Result<Report> {
    let place = workspace::locate(host)?;
    let (repo, repo_root) = place.here.clone().unzip();
    Ok(Report {
        context: place.context(),
        workspace_name: place.name(),
        repos: place.repo_names(),
        state_dir: place.state_dir(),
        store_dir: place.store_dir(),
        workspace_root: place.root,
        lone: place.lone,
        repo_root,
        repo,
    })
}
