//! The arguments and the result of `orc cleanup`.

use std::path::PathBuf;

use orc_model::names::{Branch, RepoName, SavedId};
use serde::Serialize;

use crate::workspace::RepoChoice;

#[derive(Debug, Default)]
pub struct Request {
    pub flow: Option<String>,
    pub repos: RepoChoice,
    /// Cleans the repos that have landed, even if others have not.
    pub per_repo: bool,
    pub dry_run: bool,
    /// Saves what has not landed, and gives the flow up.
    pub force: bool,
    /// Also deletes the pooled trees that are idle, with their caches.
    pub pool: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub dry_run: bool,
    pub removed: Vec<Item>,
    pub kept: Vec<Item>,
    pub slots_removed: usize,
}

/// A flow's branch and worktree in one repo.
#[derive(Debug, Serialize)]
pub struct Item {
    pub flow: Branch,
    pub repo: RepoName,
    pub branch: Branch,
    pub worktree: PathBuf,
    /// A description of each thing that has not landed.
    pub unlanded: Vec<String>,
    pub saved: Option<SavedId>,
    /// Where the worktree's ignored files have been moved, if it had any other than caches.
    pub ignored_files: Option<PathBuf>,
}
