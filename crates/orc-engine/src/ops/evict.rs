//! Moves aside what the orc plugin's single-repo flow left under a branch name that a workspace
//! flow wants.

use std::path::PathBuf;

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, RepoName};
use serde::Serialize;

use crate::flows::own_plan;
use crate::views;
use crate::workspace::Workspace;

#[derive(Debug, Serialize)]
pub struct Evicted {
    pub repo: RepoName,
    /// Where its files are now; in a dry run, where its plan still is.
    pub path: PathBuf,
}

/// Moves the plugin's files for `branch` aside in each of `repos`. Fails if none of them has any.
pub fn evict(
    ws: &Workspace,
    branch: &Branch,
    repos: &[RepoName],
    dry_run: bool,
) -> Result<Vec<Evicted>> {
    // In a lone repo, a plan under `.orc` is orc's own.
    let members = if ws.place.lone { &[] } else { repos };
    let folder = branch.sanitized();
    let mut evicted = Vec::new();
    for name in members {
        let repo = ws.repo(name)?;
        let Some(plan) = own_plan(repo, &folder) else {
            continue;
        };
        let path = if dry_run {
            plan
        } else {
            views::evict(repo, &folder)?
        };
        evicted.push(Evicted {
            repo: name.clone(),
            path,
        });
    }
    if evicted.is_empty() {
        let message =
            format!("no chosen member of a workspace has a plan of its own for `{branch}`");
        return Err(Error::usage(Code::NothingToEvict, message));
    }
    Ok(evicted)
}
