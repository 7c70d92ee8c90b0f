//! Finds work that only the repos inside a worktree have. No commit of the worktree can save it.

use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::suggest;
use orc_sys::files;

use super::checkout::Checkout;
use crate::layout::RepoLocation;
use crate::layout::git_dir::{is_git_dir, read_pointer};
use crate::submodules::SOURCE_POINTER;
use crate::{Git, Repo};

const MAX_EDITS_IN_MESSAGE: usize = 5;

/// What is lost of a nested repo when the worktree around it is removed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum AtRisk {
    /// It is a linked worktree of a repo that is elsewhere.
    OnlyHead,
    AllRefs,
}

impl Repo {
    /// Describes what would be lost for good with the submodules and other repos in `checkout`.
    pub fn nested_work(&self, checkout: &Checkout) -> Result<Vec<String>> {
        let mut work = Vec::new();
        if checkout.exists() {
            work.extend(submodules_without_repo(&checkout.git, Path::new(""))?);
        }
        let nested_repos = repos_below(&checkout.path);
        for nested in &nested_repos {
            work.extend(self.work_in_nested_repo(checkout, nested)?);
        }
        // A submodule's git directory stays behind when its folder is emptied or removed.
        for git_dir in git_dirs_below(&checkout.git.dir().join("modules")) {
            if nested_repos.iter().any(|nested| nested.git_dir == git_dir) {
                continue;
            }
            let git = self.git.without_files(&git_dir);
            if let Some(commit) = commit_only_here(&git, AtRisk::AllRefs, None)? {
                work.push(format!(
                    "the submodule in {} has the commit {commit}",
                    git_dir.display()
                ));
            }
        }
        Ok(work)
    }

    /// Describes the commits, edits and files of the repo `nested` that would be lost if `checkout`
    /// were removed. A commit that the user's own copy of that repo has is safe.
    fn work_in_nested_repo(
        &self,
        checkout: &Checkout,
        nested: &RepoLocation,
    ) -> Result<Vec<String>> {
        let is_removed_too =
            |dir: &Path| dir.starts_with(&checkout.path) || dir.starts_with(checkout.git.dir());
        let at_risk = if is_removed_too(&nested.common_dir) {
            AtRisk::AllRefs
        } else {
            AtRisk::OnlyHead
        };
        let path = nested
            .root
            .strip_prefix(&checkout.path)
            .unwrap_or(&nested.root);
        let users_copy = RepoLocation::at(&self.root.join(path))
            .map(|copy| copy.common_dir)
            .filter(|dir| !is_removed_too(dir));
        let git = self.git.for_tree(&nested.git_dir, &nested.root);

        let name = path.display();
        let mut work = Vec::new();
        if let Some(commit) = commit_only_here(&git, at_risk, users_copy)? {
            work.push(format!("the repo `{name}` has the commit {commit}"));
        }
        let edits = git.every_edit()?;
        if !edits.is_empty() {
            let files = suggest::quoted(edits.iter().take(MAX_EDITS_IN_MESSAGE));
            work.push(format!(
                "the repo `{name}` has uncommitted changes to {files}"
            ));
        }
        work.extend(submodules_without_repo(&git, path)?);
        Ok(work)
    }
}

/// Describes each submodule folder that has files but is no repo. Git shows nothing of such files.
/// `prefix` is the path of `git`'s work tree within the worktree.
fn submodules_without_repo(git: &Git, prefix: &Path) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for entry in git.index_entries()? {
        if !entry.is_submodule {
            continue;
        }
        let folder = git.folder().join(&entry.path);
        if !files::children(&folder).is_empty() && RepoLocation::at(&folder).is_none() {
            let path = prefix.join(&entry.path);
            found.push(format!(
                "the submodule `{}` has files but no repo",
                path.display()
            ));
        }
    }
    Ok(found)
}

/// Describes a commit that neither a remote nor another copy of the repo has, if there is one.
fn commit_only_here(
    git: &Git,
    at_risk: AtRisk,
    users_copy: Option<PathBuf>,
) -> Result<Option<String>> {
    let mut tips = Vec::from_iter(git.resolve("HEAD")?);
    let mut surviving_refs = vec!["--remotes"];
    match at_risk {
        AtRisk::OnlyHead => surviving_refs.extend(["--branches", "--tags"]),
        AtRisk::AllRefs => {
            let refs = git.refs(&["refs/heads", "refs/stash"])?;
            tips.extend(refs.into_iter().map(|(_, tip)| tip));
        }
    }
    let source = read_pointer(&git.dir().join(SOURCE_POINTER), "").map(|path| git.dir().join(path));
    let copies: Vec<Git> = [source, users_copy]
        .into_iter()
        .flatten()
        .filter(|dir| is_git_dir(dir))
        .map(|dir| git.without_files(&dir))
        .collect();
    for tip in &tips {
        let newest = git
            .command(["rev-list", "-1", "--no-commit-header", "--format=%h (%s)"])
            .args([tip.as_str(), "--not"])
            .args(&surviving_refs)
            .text()?;
        if !newest.is_empty() && !copies.iter().any(|copy| is_reachable(copy, tip)) {
            return Ok(Some(newest));
        }
    }
    Ok(None)
}

/// Returns whether a lasting ref has `commit` in its history. A pin does not count, because it
/// moves on with the next use of its slot.
fn is_reachable(git: &Git, commit: &Oid) -> bool {
    let unreachable = git
        .command(["rev-list", "-1", commit.as_str(), "--not"])
        .args(["--exclude=refs/orc/pins/*", "--all"])
        .text();
    unreachable.is_ok_and(|commits| commits.is_empty())
}

/// Returns the folders in `folder`, without following symlinks.
fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = std::fs::read_dir(folder) else {
        return Vec::new();
    };
    entries
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path())
        .collect()
}

/// Returns the repos below `top`. Ignored folders are searched too, because a clone there is
/// deleted with the rest.
fn repos_below(top: &Path) -> Vec<RepoLocation> {
    let mut found = Vec::new();
    let mut pending = subfolders(top);
    while let Some(folder) = pending.pop() {
        if folder.ends_with(".git") {
            continue;
        }
        if let Some(repo) = RepoLocation::at(&folder) {
            found.push(repo);
        }
        pending.extend(subfolders(&folder));
    }
    found.sort_by(|one, other| one.root.cmp(&other.root));
    found
}

/// Returns the git directories in a `modules` folder, and those of their own submodules.
fn git_dirs_below(modules: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for folder in subfolders(modules) {
        if is_git_dir(&folder) {
            found.extend(git_dirs_below(&folder.join("modules")));
            found.push(folder);
        } else {
            // The name of a submodule may have slashes.
            found.extend(git_dirs_below(&folder));
        }
    }
    found
}
