//! Lists saved work, brings it back, and drops it when told to.

use std::path::{Path, PathBuf};

use orc_git::Repo;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use orc_model::records::Saved;
use orc_sys::host::Host;
use serde::Serialize;

use super::{lookup, unlisted};
pub(super) use crate::flows::save;
use crate::workspace::Workspace;

#[derive(Debug, Serialize)]
pub struct Restored {
    #[serde(flatten)]
    pub saved: Saved,
    pub branch: Branch,
    pub path: PathBuf,
}

/// What a command is going to do with saved work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    ListOrRestore,
    Drop,
}

/// Returns a workspace without a store, if a command that failed with `error` may try again in one.
///
/// Saved work is kept in git, so it can be listed and restored while the store is unusable. It
/// cannot be dropped then, because only the store knows whether a task still needs it.
pub fn fall_back_to_git(host: Host, error: &Error, access: Access) -> Result<Option<Workspace>> {
    if error.code != Code::Store || access == Access::Drop {
        return Ok(None);
    }
    Ok(Some(Workspace::open_without_store(host)?))
}

/// Which saved work a listing has.
#[derive(Clone, Copy)]
pub enum Selection {
    All,
    /// Leaves out what belongs to a task that went on to land.
    Unlanded,
}

/// Lists the saved work.
///
/// It first takes over the work that member repos saved while they were used on their own, which
/// writes to their stores and to this one.
pub fn list(ws: &Workspace, selection: Selection) -> Result<Vec<Saved>> {
    ws.adopt_saved()?;
    let mut saved = unlisted::find(ws)?;
    let listed = ws.store.read(|db| match selection {
        Selection::All => db.all_saved(),
        Selection::Unlanded => db.unlanded_saved(),
    })?;
    saved.extend(listed);
    Ok(saved)
}

/// Saves the work that lies only in pooled trees, and returns the reasons for what cannot be saved.
///
/// Such a tree has lost its store, or could not be saved when its attempt ended. Only the task's
/// next attempt would otherwise try that again, and a task that has been closed has none.
pub fn save_pooled_work(ws: &Workspace) -> Result<Vec<Error>> {
    let mut failures = unlisted::rescue_trees(ws)?;
    for attempt in ws.store.read(|db| db.running_or_unsaved_attempts())? {
        if attempt.outcome.is_some()
            && let Err(error) = crate::task::salvage(ws, &attempt)
        {
            failures.push(Error {
                message: format!("{}: {error}", attempt.task),
                ..error
            });
        }
    }
    Ok(failures)
}

/// Returns the saved work that `name` means: the one with that id, or the latest of the task with
/// that id.
fn find(ws: &Workspace, name: &str) -> Result<Saved> {
    let all = list(ws, Selection::All)?;
    let found = ws.store.read(|db| lookup::find_saved(db, &all, name))?;
    found.cloned().ok_or_else(|| {
        Error::usage(
            Code::UnknownSaved,
            format!("there is no saved work `{name}`"),
        )
        .hint("run `orc restore --all` to list all saved work")
    })
}

/// Checks saved work out on a new branch, in a worktree of its own. A second call changes nothing.
pub fn restore(ws: &Workspace, name: &str) -> Result<Restored> {
    let saved = find(ws, name)?;
    let repo = ws.repo(&saved.repo)?;
    let branch = branch_of(&saved);
    ensure_branch(repo, &branch, &saved.commit)?;
    let path = match repo.checkout_of(&branch)? {
        Some(checkout) => checkout.path,
        None => check_out(ws, repo, &branch, &saved)?,
    };
    Ok(Restored {
        saved,
        branch,
        path,
    })
}

/// Returns the branch on which `saved` is restored.
pub(super) fn branch_of(saved: &Saved) -> Branch {
    Branch::new(format!("orc/{}", saved.id))
}

/// Creates `branch` at `commit`. An existing branch is accepted if it contains the commit.
fn ensure_branch(repo: &Repo, branch: &Branch, commit: &Oid) -> Result<()> {
    let Some(tip) = repo.tip(branch)? else {
        return repo.create_branch(branch, commit);
    };
    if repo.contains(&tip, commit)? {
        return Ok(());
    }
    let message = format!(
        "repo `{}` has a branch `{branch}` with other work",
        repo.name
    );
    Err(Error::failed(Code::Collision, message)
        .hint(format!("rename it, or use the commit {commit} directly")))
}

/// Adds a worktree for the branch, and returns its path.
fn check_out(ws: &Workspace, repo: &Repo, branch: &Branch, saved: &Saved) -> Result<PathBuf> {
    if let Some(script) = changed_script(repo, &saved.commit)? {
        let message = format!(
            "{} changes `{script}`, which git would run with your rights to check it out",
            saved.id
        );
        return Err(Error::needs_person(Code::ChangedScript, message).hint(format!(
            "read it with `git show {branch}:{script}`, then check the branch `{branch}` out yourself"
        )));
    }
    let relative = Workspace::worktree_path(&repo.name, &branch.sanitized());
    let folder = ws.root().join(&relative);
    if !orc_sys::files::children(&folder).is_empty() {
        let message = format!("{} is in use", folder.display());
        return Err(Error::failed(Code::Collision, message).hint(format!(
            "move it away, or use the branch `{branch}` directly"
        )));
    }
    let fill_worktree = || {
        ws.add_worktree(repo, &relative, branch)?;
        repo.restore_included_edits(&saved.commit, &folder)
    };
    if let Err(error) = fill_worktree() {
        // A worktree that is half made would pass for the restored work the next time.
        repo.remove_worktree(&folder)?;
        return Err(error);
    }
    Ok(folder)
}

/// Returns a script that git's configuration runs, if `commit` has changed one since it forked from
/// `HEAD`.
pub(super) fn changed_script(repo: &Repo, commit: &Oid) -> Result<Option<String>> {
    let Some(head) = repo.git.resolve("HEAD")? else {
        return Ok(None);
    };
    let fork_point = repo.merge_base(&head, commit)?.unwrap_or(head);
    let changes = repo.git.changes(&fork_point, commit)?;
    let is_changed = |script: &String| {
        changes
            .iter()
            .any(|change| Path::new(script).starts_with(&change.path))
    };
    Ok(repo.scripts_that_git_runs()?.into_iter().find(is_changed))
}

/// Drops saved work for good. That of an unfinished task is refused.
pub fn drop_saved(ws: &Workspace, id: &str) -> Result<Saved> {
    let saved = find(ws, id)?;
    if let Some(task_id) = &saved.task {
        let task = ws.store.read(|db| db.task(task_id))?;
        if task.state.resolution.is_none() {
            let message = format!("task {task_id} may still need {}", saved.id);
            return Err(Error::usage(Code::WrongState, message).hint("close the task first"));
        }
        // The patch set of a task that has landed is part of the record of that landing.
        if !task.state.has_landed() {
            ws.store
                .write(|db| db.set_latest_patch_set(task_id, None))?;
        }
    }
    ws.forget_saved(&saved)?;
    Ok(saved)
}
