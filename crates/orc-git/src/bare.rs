//! Finds a bare repo that people work on through its linked worktrees, and the worktree that stands for it.

use std::path::{Path, PathBuf};

use orc_model::names::RepoName;
use orc_sys::files;

use crate::layout::{RepoLocation, pointer};
use crate::submodules::is_git_dir;
use crate::worktrees::is_orcs_worktree;

/// The usual name of a bare repo that has its worktrees beside it, in a folder of their own.
const HIDDEN: &str = ".bare";

impl RepoLocation {
    /// The repo whose top is exactly `folder`: a checkout, a bare repo, or the folder that holds a `.bare`.
    pub fn repo_at(folder: &Path) -> Option<Self> {
        let common_dir = match Self::at(folder) {
            Some(checkout) if checkout.is_linked() || !is_bare(&checkout.common_dir) => {
                return Some(checkout);
            }
            Some(pointed_at) => pointed_at.common_dir,
            None => [folder.join(HIDDEN), folder.into()]
                .iter()
                .find(|dir| is_bare(dir))?
                .canonicalize()
                .ok()?,
        };
        // The folder may be a symlink, whose own name is the one that the user knows.
        Some(Self {
            name: name_of(folder),
            ..Self::of_bare(&common_dir)
        })
    }

    pub(super) fn of_bare(common_dir: &Path) -> Self {
        let parent = common_dir.parent().unwrap_or(common_dir);
        let parent_points_here = Self::at(parent).is_some_and(|found| found.git_dir == common_dir);
        let top = if parent_points_here || common_dir.ends_with(HIDDEN) {
            parent
        } else {
            common_dir
        };
        let name = name_of(top);
        let root = main_worktree(common_dir, &name).unwrap_or_else(|| top.into());
        Self {
            name,
            root,
            git_dir: common_dir.into(),
            common_dir: common_dir.into(),
            bare_top: Some(top.into()),
        }
    }

    /// Whether it is a bare repo that nobody works on, as a remote is.
    pub fn is_only_a_remote(&self) -> bool {
        self.root == self.common_dir && !self.common_dir.join("orc").exists()
    }

    /// The folders of the linked worktrees that the user has made.
    pub fn users_worktrees(&self) -> Vec<PathBuf> {
        users_worktrees(&self.common_dir)
            .into_iter()
            .map(|(_, folder)| folder)
            .collect()
    }
}

/// Whether `dir` is a git directory whose configuration says `core.bare = true`.
pub(super) fn is_bare(dir: &Path) -> bool {
    if !is_git_dir(dir) {
        return false;
    }
    let mut is_bare = false;
    // With `extensions.worktreeConfig`, git moves the setting to the second file.
    for file in ["config", "config.worktree"] {
        let text = std::fs::read(dir.join(file)).unwrap_or_default();
        let mut is_in_core = false;
        for line in String::from_utf8_lossy(&text).to_lowercase().lines() {
            let line = line.split(['#', ';']).next().unwrap_or_default().trim();
            let (key, value) = line.split_once('=').unwrap_or((line, "true"));
            if line.starts_with('[') {
                is_in_core = line == "[core]";
            } else if is_in_core && key.trim() == "bare" {
                is_bare = ["true", "yes", "on", "1"].contains(&value.trim().trim_matches('"'));
            }
        }
    }
    is_bare
}

fn name_of(top: &Path) -> RepoName {
    let name = top.file_name().unwrap_or_default().to_string_lossy();
    let name = name
        .strip_suffix(".git")
        .unwrap_or(&name)
        .trim_start_matches('.');
    RepoName::new(if name.is_empty() { "repo" } else { name })
}

/// The git directory and the folder of each.
fn users_worktrees(common_dir: &Path) -> Vec<(PathBuf, PathBuf)> {
    let mut found = Vec::new();
    for git_dir in files::children(&common_dir.join("worktrees")) {
        let dot_git = pointer(&git_dir.join("gitdir"), "").map(|path| git_dir.join(path));
        if let Some(checkout) = dot_git
            .as_deref()
            .and_then(Path::parent)
            .and_then(RepoLocation::at)
            && checkout.git_dir == git_dir
            && !is_orcs_worktree(&checkout.root)
        {
            found.push((git_dir, checkout.root));
        }
    }
    found
}

/// The worktree that orc takes for the user's own checkout, where it looks for such files as `.worktreeinclude`.
///
/// The name of a folder counts for more than its branch, so that `git switch` there does not change the answer.
fn main_worktree(common_dir: &Path, repo: &RepoName) -> Option<PathBuf> {
    let branch_of = |git_dir: &Path| pointer(&git_dir.join("HEAD"), "ref: refs/heads/");
    let default = branch_of(common_dir);
    let rank = |(git_dir, folder): &(PathBuf, PathBuf)| {
        let marks = [
            default
                .as_ref()
                .is_some_and(|branch| folder.ends_with(branch)),
            folder.ends_with(repo.as_str()),
            ["main", "master", "trunk"]
                .iter()
                .any(|name| folder.ends_with(name)),
            branch_of(git_dir) == default,
        ];
        marks.iter().position(|holds| *holds).unwrap_or(marks.len())
    };
    users_worktrees(common_dir)
        .into_iter()
        .min_by_key(rank)
        .map(|(_, folder)| folder)
}
