//! Chooses the root, where `orc.toml` and `.orc` are, for a bare repo that is used on its own.
//!
//! Such a repo has several checkouts and none that is its own, and the root has to be the same from
//! each of them.

use std::path::{Path, PathBuf};

use orc_git::layout::RepoLocation;
use orc_model::names::STATE;
use orc_sys::files;

use super::CONFIG;
use super::members::members_in;

/// Returns the bare repo in `folder`, if that holds no other repo and has never been a workspace.
pub(super) fn only_repo_in(folder: &Path) -> Option<RepoLocation> {
    let members = members_in(folder);
    let [member] = members.as_slice() else {
        return None;
    };
    let repo = member.main();
    let is_bare = repo.bare_top.as_ref() == Some(&repo.common_dir);
    if !is_bare || repo.common_dir.parent() != Some(folder) {
        return None;
    }
    let has_store = folder.join(STATE).join(orc_store::FILE).exists();
    if has_store || RepoLocation::at(folder).is_some() {
        return None;
    }
    Some(repo)
}

/// Returns the root for the bare repo `repo`, whose top folder is `top`.
pub(super) fn root_of(repo: &RepoLocation, top: &Path) -> PathBuf {
    let container = top.parent().filter(|folder| only_repo_in(folder).is_some());
    let candidates = [container, Some(top), Some(repo.root.as_path())];
    let candidates: Vec<&Path> = candidates.into_iter().flatten().collect();
    // The store knows the worktrees of flows by their paths from the root, so the root must stay
    // while there are any.
    if let Some(folder) = candidates.iter().find(|folder| has_flow_worktrees(folder)) {
        return folder.into();
    }
    if let Some(folder) = candidates.iter().find(|it| it.join(CONFIG).exists()) {
        return folder.into();
    }
    match container {
        Some(folder) if has_users_worktree_in(repo, folder) => folder.into(),
        _ => top.into(),
    }
}

fn has_flow_worktrees(folder: &Path) -> bool {
    !files::children(&folder.join(STATE).join(".worktrees")).is_empty()
}

fn has_users_worktree_in(repo: &RepoLocation, folder: &Path) -> bool {
    let worktrees = repo.users_worktrees();
    worktrees.iter().any(|path| path.parent() == Some(folder))
}
