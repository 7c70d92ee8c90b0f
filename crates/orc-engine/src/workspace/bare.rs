//! Chooses the root, where `orc.toml` and `.orc` are, for a bare repo that is used on its own.
//!
//! Such a repo has several checkouts and none that is its own, and the root has to be the same from each of them.

use std::path::{Path, PathBuf};

use orc_git::layout::RepoLocation;
use orc_sys::files;

use super::{CONFIG, Place, STATE};

/// The bare repo in `folder`, if that holds no other repo and has never been used as a workspace.
pub(super) fn only_repo_in(folder: &Path) -> Option<RepoLocation> {
    let [member] = &Place::of_children(folder)?.members[..] else {
        return None;
    };
    let repo = member.main();
    let lies_here = repo.bare_top.as_ref() == Some(&repo.common_dir)
        && repo.common_dir.parent() == Some(folder);
    let is_workspace =
        RepoLocation::at(folder).is_some() || folder.join(STATE).join(orc_store::FILE).exists();
    (lies_here && !is_workspace).then_some(repo)
}

/// The root for the bare repo `repo`, whose top is `top`.
pub(super) fn root_of(repo: &RepoLocation, top: &Path) -> PathBuf {
    let around = top.parent().filter(|folder| only_repo_in(folder).is_some());
    let candidates: Vec<&Path> = around.into_iter().chain([top, &repo.root]).collect();
    // The store knows the worktrees of flows by their paths from the root, which therefore stays while there are any.
    let has_flows =
        |folder: &&Path| !files::children(&folder.join(STATE).join(".worktrees")).is_empty();
    let has_config = |folder: &&Path| folder.join(CONFIG).exists();
    let has_worktree = |folder: &&Path| {
        repo.users_worktrees()
            .iter()
            .any(|it| it.parent() == Some(*folder))
    };
    let in_use = candidates
        .iter()
        .copied()
        .find(has_flows)
        .or(candidates.iter().copied().find(has_config));
    in_use.or(around.filter(has_worktree)).unwrap_or(top).into()
}
