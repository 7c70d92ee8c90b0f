//! Copies the hooks that no commit holds into a tree.
//!
//! Hooks find the repo's scripts by paths relative to themselves. Run from the user's checkout, they would find that
//! checkout's scripts, which are hidden by the sandbox and need not be the target's.

use std::path::Path;

use orc_git::{HOOK_EVENTS, Repo};
use orc_model::error::Result;
use orc_sys::files;
use orc_sys::files::IoContext;

pub(super) fn copy_hooks(repo: &Repo, tree: &Path) -> Result<()> {
    let hooks = repo.hooks_folder()?;
    let Some(in_tree) = &hooks.in_tree else {
        return Ok(());
    };
    let from = hooks.path.as_path();
    let to = tree.join(in_tree);
    if hooks.is_husky() {
        copy_missing(
            repo,
            tree,
            from.parent().unwrap_or(from),
            to.parent().unwrap_or(&to),
        )
    } else if in_tree == Path::new("") {
        // The hooks folder is the whole checkout.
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
    if files::is_real_dir(from) {
        for child in files::children(from) {
            if let Some(name) = child.file_name()
                && child
                    .extension()
                    .is_none_or(|extension| extension != "sample")
            {
                copy_missing(repo, tree, &child, &to.join(name))?;
            }
        }
        return Ok(());
    }

    // The tree's `setup` may have put a symlink where a folder should be.
    let existing_folder = to
        .ancestors()
        .skip(1)
        .find(|folder| folder.symlink_metadata().is_ok());
    if to.symlink_metadata().is_ok()
        || !existing_folder.is_some_and(|folder| files::is_plain_folder(tree, folder))
    {
        return Ok(());
    }
    let Ok(real) = from.canonicalize() else {
        return Ok(());
    };
    files::create_parent(to)?;
    match real.strip_prefix(&repo.root).map(|below| tree.join(below)) {
        Ok(in_tree) if in_tree.exists() => std::os::unix::fs::symlink(in_tree, to).at("write", to),
        // A symlink in a hooks folder that a commit has brought must not get a hidden file copied.
        Ok(_) if real.is_file() && (real == from || from.starts_with(repo.git_dir())) => {
            copy_file(&real, to)
        }
        Err(_) if real == from && real.is_file() => copy_file(&real, to),
        _ => std::os::unix::fs::symlink(real, to).at("write", to),
    }
}

fn copy_file(from: &Path, to: &Path) -> Result<()> {
    std::fs::copy(from, to).at("copy", from)?;
    Ok(())
}
