//! Moves aside what the orc plugin's single-repo flow left under a branch name that a workspace flow wants.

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

pub fn evict(
    ws: &Workspace,
    branch: &Branch,
    repos: &[RepoName],
    dry_run: bool,
) -> Result<Vec<Evicted>> {
    let (folder, mut evicted) = (branch.sanitized(), Vec::new());
    for name in repos.iter().filter(|_| !ws.place.lone) {
        let repo = ws.repo(name)?;
        if let Some(plan) = own_plan(repo, &folder) {
            evicted.push(Evicted {
                repo: name.clone(),
                path: if dry_run {
                    plan
                } else {
                    views::evict(repo, &folder)?
                },
            });
        }
    }
    let nothing = || {
        Error::usage(
            Code::NothingToEvict,
            format!("no chosen member of a workspace has a plan of its own for `{branch}`"),
        )
    };
    if evicted.is_empty() {
        Err(nothing())
    } else {
        Ok(evicted)
    }
}
