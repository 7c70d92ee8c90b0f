//! Finds a bare repo that people work on through its linked worktrees, and picks its main worktree.

use std::path::{Path, PathBuf};

use orc_model::names::RepoName;
use orc_sys::files;

use super::git_dir::{is_bare, is_managed_worktree, read_pointer, worktree_folder};
use super::location::RepoLocation;

/// The usual name of a bare repo that has its worktrees beside it, in a folder of their own.
const DOT_BARE: &str = ".bare";

/// The usual names of the folder of a main worktree.
const USUAL_FOLDERS: &[&str] = &["main", "master", "trunk"];

impl RepoLocation {
    /// Returns the repo whose top is exactly `folder`: a checkout, a bare repo, or the folder that
    /// holds a `.bare`.
    pub fn repo_at(folder: &Path) -> Option<Self> {
        let common_dir = match Self::at(folder) {
            Some(checkout) if checkout.is_linked() || !is_bare(&checkout.common_dir) => {
                return Some(checkout);
            }
            Some(pointing_at_bare) => pointing_at_bare.common_dir,
            None => {
                let candidates = [folder.join(DOT_BARE), folder.into()];
                let bare = candidates.iter().find(|dir| is_bare(dir))?;
                bare.canonicalize().ok()?
            }
        };
        // The folder may be a symlink, whose own name is the one that the user knows.
        Some(Self {
            name: repo_name(folder),
            ..Self::of_bare(&common_dir)
        })
    }

    /// Returns the location of the bare repo whose git directory is `common_dir`.
    pub(super) fn of_bare(common_dir: &Path) -> Self {
        let parent = common_dir.parent().unwrap_or(common_dir);
        let parent_points_here = Self::at(parent).is_some_and(|found| found.git_dir == common_dir);
        let top = if parent_points_here || common_dir.ends_with(DOT_BARE) {
            parent
        } else {
            common_dir
        };
        let name = repo_name(top);
        Self {
            root: main_worktree(common_dir, &name).unwrap_or_else(|| top.into()),
            name,
            git_dir: common_dir.into(),
            common_dir: common_dir.into(),
            bare_top: Some(top.into()),
        }
    }

    /// Returns whether this is a bare repo that nobody works on, as a remote is.
    pub fn is_only_a_remote(&self) -> bool {
        self.root == self.common_dir && !self.common_dir.join("orc").exists()
    }

    /// Returns the folders of the linked worktrees that the user has made.
    pub fn users_worktrees(&self) -> Vec<PathBuf> {
        let worktrees = worktrees_made_by_user(&self.common_dir);
        worktrees
            .into_iter()
            .map(|worktree| worktree.root)
            .collect()
    }
}

/// Names a repo after its folder, without a leading dot or a final `.git`.
fn repo_name(top: &Path) -> RepoName {
    let name = top.file_name().unwrap_or_default().to_string_lossy();
    let name = name.strip_suffix(".git").unwrap_or(&name);
    let name = name.trim_start_matches('.');
    RepoName::new(if name.is_empty() { "repo" } else { name })
}

/// Returns the repo's linked worktrees that still exist, apart from those that orc has made for
/// flows.
fn worktrees_made_by_user(common_dir: &Path) -> Vec<RepoLocation> {
    let mut found = Vec::new();
    for git_dir in files::children(&common_dir.join("worktrees")) {
        if let Some(folder) = worktree_folder(&git_dir)
            && let Some(worktree) = RepoLocation::at(&folder)
            && worktree.git_dir == git_dir
            && !is_managed_worktree(&worktree.root)
        {
            found.push(worktree);
        }
    }
    found
}

/// Returns the worktree that orc takes for the user's own checkout, where it looks for such files
/// as `.worktreeinclude`.
///
/// The name of a folder counts for more than its branch, so that a `git switch` there does not
/// change the answer.
fn main_worktree(common_dir: &Path, repo: &RepoName) -> Option<PathBuf> {
    let default_branch = current_branch(common_dir);
    let best = worktrees_made_by_user(common_dir)
        .into_iter()
        .min_by_key(|worktree| rank(worktree, repo, default_branch.as_deref()))?;
    Some(best.root)
}

/// The reasons to take a worktree for the main one, the strongest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    NamedAfterDefaultBranch,
    NamedAfterRepo,
    HasUsualName,
    IsOnDefaultBranch,
    Other,
}

/// Says how likely `worktree` is to be the user's main checkout of a bare repo. The lowest rank
/// wins.
fn rank(worktree: &RepoLocation, repo: &RepoName, default_branch: Option<&Path>) -> Rank {
    let folder = &worktree.root;
    if default_branch.is_some_and(|branch| folder.ends_with(branch)) {
        Rank::NamedAfterDefaultBranch
    } else if folder.ends_with(repo.as_str()) {
        Rank::NamedAfterRepo
    } else if USUAL_FOLDERS.iter().any(|name| folder.ends_with(name)) {
        Rank::HasUsualName
    } else if current_branch(&worktree.git_dir).as_deref() == default_branch {
        Rank::IsOnDefaultBranch
    } else {
        Rank::Other
    }
}

/// Returns the branch that `HEAD` names, as a path to compare with the names of folders.
fn current_branch(git_dir: &Path) -> Option<PathBuf> {
    read_pointer(&git_dir.join("HEAD"), "ref: refs/heads/")
}
