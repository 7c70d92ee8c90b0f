//! Finds what a person's worktree holds that no commit can save, before the worktree is removed.

use std::path::{Path, PathBuf};

use orc_ecosystem::ignored::{CACHE_TAG, is_disposable};
use orc_git::{Checkout, Repo};
use orc_model::error::{Code, Error, Result};
use orc_sys::files::{self, IoContext};

/// Returns the worktree's ignored files, except for caches and what orc or `setup` made.
pub(crate) fn ignored_files(repo: &Repo, checkout: &Checkout) -> Result<Vec<PathBuf>> {
    let is_cache = |path: &Path| {
        is_disposable(path)
            || repo.cache_patterns().matches(path)
            || checkout.path.join(path).join(CACHE_TAG).exists()
    };
    let mut ignored = checkout.ignored_files()?;
    let copies = repo.included()?;
    ignored.retain(|path| !is_cache(path) && !copies.contains(path));
    checkout.drop_setup_output(&mut ignored)?;
    Ok(ignored)
}

/// Moves the ignored files into `folder`, and returns whether there were any.
///
/// Git cannot tell a person's notes from build output, so neither is deleted.
pub(crate) fn move_ignored_files(repo: &Repo, checkout: &Checkout, folder: &Path) -> Result<bool> {
    let ignored = ignored_files(repo, checkout)?;
    for path in &ignored {
        let from = checkout.path.join(path);
        let to = folder.join(path);
        files::create_parent(&to)?;
        std::fs::rename(&from, &to).at("move", &from)?;
    }
    Ok(!ignored.is_empty())
}

/// Returns the reason why the worktree at `path` must not be removed, if there is one.
pub(crate) fn find_blocker(
    repo: &Repo,
    path: &Path,
    checkout: Option<&Checkout>,
) -> Result<Option<Error>> {
    let place = path.display();
    if path.join(".git").is_dir() {
        let message = format!("{place} has become a repo of its own");
        let error = Error::needs_person(Code::NestedWork, message);
        return Ok(Some(error.hint("move it elsewhere, then clean up again")));
    }
    let Some(checkout) = checkout else {
        return Ok(None);
    };
    if let Some(reason) = checkout.lock_reason()? {
        let mut message = format!("the worktree {place} is locked");
        if !reason.is_empty() {
            message.push_str(&format!(": {reason}"));
        }
        let hint = format!("release it with `git worktree unlock` in `{}`", repo.name);
        return Ok(Some(Error::needs_person(Code::Locked, message).hint(hint)));
    }
    let nested = repo.nested_work(checkout)?;
    if nested.is_empty() {
        return Ok(None);
    }
    let message = format!(
        "{place} holds work that is nowhere else: {}",
        nested.join("; ")
    );
    let hint =
        "--force cannot save a repo inside a worktree: commit and push that work, or discard it";
    Ok(Some(
        Error::needs_person(Code::NestedWork, message).hint(hint),
    ))
}
