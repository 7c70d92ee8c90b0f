//! Copies the hooks that no commit holds into a tree.
//!
//! Hooks find the repo's scripts by paths relative to themselves. Run from the user's checkout,
//! they would find that checkout's scripts, which the sandbox hides and which need not be the
//! target's.

use std::os::unix::fs::symlink;
use std::path::Path;

use orc_git::{HOOK_EVENTS, Repo};
use orc_model::error::Result;
use orc_sys::files;
use orc_sys::files::IoContext;

/// Copies the repo's hooks to the same place in `tree`. A hooks folder outside the repo is not
/// copied, because its hooks run from where they are.
pub(super) fn copy_hooks(repo: &Repo, tree: &Path) -> Result<()> {
    let hooks = repo.hooks_folder()?;
    let Some(in_tree) = &hooks.in_tree else {
        return Ok(());
    };
    let from = hooks.path.as_path();
    let to = tree.join(in_tree);
    if hooks.is_husky() {
        // husky's stubs call the scripts in the folder above them, so that whole folder is copied.
        let husky_from = from.parent().unwrap_or(from);
        let husky_to = to.parent().unwrap_or(&to);
        copy_missing(repo, tree, husky_from, husky_to)
    } else if in_tree == Path::new("") {
        // The hooks folder is the whole checkout, so only the hooks themselves are copied.
        for event in HOOK_EVENTS {
            copy_missing(repo, tree, &from.join(event), &to.join(event))?;
        }
        Ok(())
    } else {
        copy_missing(repo, tree, from, &to)
    }
}

/// Copies a file, a symlink or a folder, and leaves alone whatever the tree has already.
fn copy_missing(repo: &Repo, tree: &Path, from: &Path, to: &Path) -> Result<()> {
    if !files::is_real_dir(from) {
        if can_create(tree, to) {
            copy_or_link(repo, tree, from, to)?;
        }
        return Ok(());
    }
    for child in files::children(from) {
        let is_sample = child
            .extension()
            .is_some_and(|extension| extension == "sample");
        if !is_sample && let Some(name) = child.file_name() {
            copy_missing(repo, tree, &child, &to.join(name))?;
        }
    }
    Ok(())
}

/// Returns whether nothing is at `path` yet, and a file that is written there stays inside `tree`.
///
/// The tree's `setup` may have put a symlink where a folder should be.
fn can_create(tree: &Path, path: &Path) -> bool {
    let exists = |path: &Path| path.symlink_metadata().is_ok();
    if exists(path) {
        return false;
    }
    let nearest_folder = path.ancestors().skip(1).find(|folder| exists(folder));
    nearest_folder.is_some_and(|folder| files::is_plain_folder(tree, folder))
}

/// Makes `to` a copy of the file or symlink `from`, or a symlink to what it stands for. Does
/// nothing if `from` is missing or is a broken symlink.
fn copy_or_link(repo: &Repo, tree: &Path, from: &Path, to: &Path) -> Result<()> {
    let Ok(real) = from.canonicalize() else {
        return Ok(());
    };
    files::create_parent(to)?;
    let path_in_repo = real.strip_prefix(&repo.root).ok();
    // If the tree has its own version of the file, that version is the one to run.
    if let Some(path) = path_in_repo
        && tree.join(path).exists()
    {
        return symlink(tree.join(path), to).at("write", to);
    }
    // A commit can bring a symlink that points to a file which the sandbox hides. So a symlink's
    // target is copied only if the symlink is in the git directory and points into the repo.
    let is_symlink = real != from;
    let is_trusted_symlink = path_in_repo.is_some() && from.starts_with(repo.git_dir());
    if real.is_file() && (!is_symlink || is_trusted_symlink) {
        return copy_file(&real, to);
    }
    symlink(&real, to).at("write", to)
}

fn copy_file(from: &Path, to: &Path) -> Result<()> {
    std::fs::copy(from, to).at("copy", from)?;
    Ok(())
}
