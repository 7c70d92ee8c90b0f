//! Where the views of a flow are.

use std::path::{Path, PathBuf};

use orc_git::Repo;
use orc_model::names::STATE;
use orc_model::records::Flow;

use crate::workspace::Workspace;

/// Returns the folder of a flow's pages, under the root of a workspace or of a member.
pub fn pages_dir(root: &Path, flow: &Flow) -> PathBuf {
    root.join(STATE).join(&flow.folder).join("files")
}

/// Returns the path of the flow's plan. People edit that file, so it is never overwritten unread.
pub fn plan_path(ws: &Workspace, flow: &Flow) -> PathBuf {
    pages_dir(ws.root(), flow).join("plan.md")
}

/// Returns the repos that have views of their own. A lone repo has only those at the root.
pub(super) fn member_repos(ws: &Workspace) -> &[Repo] {
    if ws.place.lone { &[] } else { ws.repos() }
}

/// Returns the path from `folder` to `root`, which stays right when the two move together.
pub(super) fn relative_root(root: &Path, folder: &Path) -> String {
    let path = pathdiff::diff_paths(root, folder).unwrap_or_else(|| root.into());
    path.to_string_lossy().into_owned()
}
