//! Finds work that only the repos inside a worktree have, which no commit of the worktree can carry.

use std::fs;
use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::suggest;
use orc_sys::files;

use crate::layout::{RepoLocation, pointer};
use crate::populate::HOME;
use crate::submodules::is_git_dir;
use crate::{Checkout, Git, Repo};

impl Repo {
    /// What would go for good with the submodules and other repos in `checkout`, in words.
    pub fn nested_work(&self, checkout: &Checkout) -> Result<Vec<String>> {
        let (mut work, mut seen) = (Vec::new(), Vec::new());
        if checkout.exists() {
            work.extend(loose_files(&checkout.git, Path::new(""))?);
        }
        let goes =
            |dir: &Path| dir.starts_with(&checkout.path) || dir.starts_with(checkout.git.dir());
        for found in repos_below(&checkout.path) {
            let path = found
                .root
                .strip_prefix(&checkout.path)
                .unwrap_or(&found.root);
            let git = self.git.for_tree(&found.git_dir, &found.root);
            let theirs = RepoLocation::at(&self.root.join(path)).map(|theirs| theirs.common_dir);
            let only_here = own_commit(
                &git,
                goes(&found.common_dir),
                theirs.filter(|dir| !goes(dir)),
            )?;
            work.extend(
                only_here
                    .map(|commit| format!("the repo `{}` has the commit {commit}", path.display())),
            );
            let edits = git.every_edit()?;
            if !edits.is_empty() {
                let names = suggest::quoted(edits.iter().take(5));
                work.push(format!(
                    "the repo `{}` has uncommitted changes to {names}",
                    path.display()
                ));
            }
            work.extend(loose_files(&git, path)?);
            seen.push(found.git_dir);
        }
        // A submodule's git directory stays behind when its folder is emptied or removed.
        for dir in git_dirs_below(&checkout.git.dir().join("modules"))
            .iter()
            .filter(|dir| !seen.contains(dir))
        {
            let only_here = own_commit(&self.git.without_files(dir), true, None)?;
            work.extend(only_here.map(|commit| {
                format!("the submodule in {} has the commit {commit}", dir.display())
            }));
        }
        Ok(work)
    }
}

/// Git shows nothing of the files in a submodule's folder that is no repo.
fn loose_files(git: &Git, place: &Path) -> Result<Vec<String>> {
    let links = git
        .index_entries()?
        .into_iter()
        .filter(|entry| entry.is_submodule)
        .map(|entry| entry.path);
    let is_loose = |folder: PathBuf| {
        !files::children(&folder).is_empty() && RepoLocation::at(&folder).is_none()
    };
    let loose = links.filter(|path| is_loose(git.folder().join(path)));
    Ok(loose
        .map(|path| {
            format!(
                "the submodule `{}` has files but no repo",
                place.join(path).display()
            )
        })
        .collect())
}

/// A commit that neither a remote nor the user's own copy has. Without `refs_go`, only `HEAD` is at stake.
fn own_commit(git: &Git, refs_go: bool, theirs: Option<PathBuf>) -> Result<Option<String>> {
    let mut tips: Vec<Oid> = git.resolve("HEAD")?.into_iter().collect();
    if refs_go {
        tips.extend(
            git.refs(&["refs/heads", "refs/stash"])?
                .into_iter()
                .map(|(_, tip)| tip),
        );
    }
    let home = pointer(&git.dir().join(HOME), "").map(|home| git.dir().join(home));
    let copies: Vec<_> = home
        .iter()
        .chain(&theirs)
        .filter(|dir| is_git_dir(dir))
        .map(|d| git.without_files(d))
        .collect();
    let lasting: &[&str] = if refs_go {
        &["--remotes"]
    } else {
        &["--remotes", "--branches", "--tags"]
    };
    for tip in &tips {
        let newest = git
            .command(["rev-list", "-1", "--no-commit-header", "--format=%h (%s)"])
            .arg(tip);
        let newest = newest.arg("--not").args(lasting).text()?;
        if !newest.is_empty() && !copies.iter().any(|copy| holds(copy, tip)) {
            return Ok(Some(newest));
        }
    }
    Ok(None)
}

fn holds(git: &Git, commit: &Oid) -> bool {
    // A pin moves on with the next use of its slot.
    let beyond = git.command([
        "rev-list",
        "-1",
        commit.as_str(),
        "--not",
        "--exclude=refs/orc/pins/*",
        "--all",
    ]);
    beyond.text().is_ok_and(|beyond| beyond.is_empty())
}

fn folders_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path())
}

/// Ignored folders are searched too, as a clone there is deleted with the rest.
fn repos_below(top: &Path) -> Vec<RepoLocation> {
    let (mut found, mut folders) = (Vec::new(), Vec::from_iter(folders_in(top)));
    while let Some(folder) = folders.pop() {
        if !folder.ends_with(".git") {
            found.extend(RepoLocation::at(&folder));
            folders.extend(folders_in(&folder));
        }
    }
    found.sort_by(|one, other| one.root.cmp(&other.root));
    found
}

fn git_dirs_below(modules: &Path) -> Vec<PathBuf> {
    let within = |dir: PathBuf| {
        if is_git_dir(&dir) {
            [git_dirs_below(&dir.join("modules")), vec![dir]].concat()
        } else {
            git_dirs_below(&dir)
        }
    };
    folders_in(modules).flat_map(within).collect()
}
