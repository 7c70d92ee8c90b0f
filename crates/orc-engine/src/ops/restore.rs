//! Saved work: keeps it, lists it, brings it back, and drops it when told to.

use std::path::{Path, PathBuf};

use orc_git::Repo;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use orc_model::records::Saved;
use serde::Serialize;

use super::unlisted;
pub(super) use crate::flows::save;
use crate::workspace::Workspace;

#[derive(Debug, Serialize)]
pub struct Restored {
    #[serde(flatten)]
    pub saved: Saved,
    pub branch: Branch,
    pub path: PathBuf,
}

/// Without `all`, what belongs to a task that went on to land is left out.
pub fn list(ws: &Workspace, all: bool) -> Result<Vec<Saved>> {
    ws.adopt_saved()?;
    let mut saved = unlisted::find(ws)?;
    saved.extend(ws.store.read(|db| db.saved(all))?);
    Ok(saved)
}

/// Saves the work that lies only in pooled trees, and gives the reasons for what cannot be saved.
///
/// Such a tree has lost its store, or could not be saved when its attempt ended. Only the task's next attempt would
/// otherwise try that again, and a task that has been closed has none.
pub fn save_pooled_work(ws: &Workspace) -> Result<Vec<Error>> {
    let mut failures = unlisted::rescue_trees(ws)?;
    for attempt in ws.store.read(|db| db.unsettled_attempts())? {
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

/// The saved work with this id, or the latest of the task with this id.
fn find(ws: &Workspace, name: &str) -> Result<Saved> {
    let is_named = |saved: &Saved| {
        saved.id.as_str() == name
            || saved
                .task
                .as_ref()
                .is_some_and(|task| task.as_str() == name)
    };
    list(ws, true)?.into_iter().rfind(is_named).ok_or_else(|| {
        Error::usage(
            Code::UnknownSaved,
            format!("there is no saved work `{name}`"),
        )
        .hint("`orc restore --all` lists it all")
    })
}

/// Checks saved work out on a new branch, in a worktree of its own. Doing so twice changes nothing.
pub fn restore(ws: &Workspace, name: &str) -> Result<Restored> {
    let saved = find(ws, name)?;
    let (repo, branch) = (
        ws.repo(&saved.repo)?,
        Branch::new(format!("orc/{}", saved.id)),
    );
    match repo.tip(&branch)? {
        None => repo.create_branch(&branch, &saved.commit)?,
        Some(tip) if repo.contains(&tip, &saved.commit)? => {}
        Some(_) => {
            return Err(Error::failed(
                Code::Collision,
                format!("`{}` has a branch `{branch}` with other work", repo.name),
            )
            .hint(format!(
                "rename it, or use the commit {} directly",
                saved.commit
            )));
        }
    }
    if let Some(checkout) = repo.checkout_of(&branch)? {
        return Ok(Restored {
            saved,
            branch,
            path: checkout.path,
        });
    }
    if let Some(script) = changed_script(repo, &saved.commit)? {
        let message = format!(
            "{} changes `{script}`, which git would run with your rights to check it out",
            saved.id
        );
        return Err(Error::needs_person(Code::ChangedScript, message).hint(format!(
            "read it with `git show {branch}:{script}`, then check the branch `{branch}` out yourself"
        )));
    }
    let path = Workspace::worktree_path(&repo.name, &branch.sanitized());
    let folder = ws.root().join(&path);
    if !orc_sys::files::children(&folder).is_empty() {
        return Err(
            Error::failed(Code::Collision, format!("{} is in use", folder.display())).hint(
                format!("move it away, or use the branch `{branch}` directly"),
            ),
        );
    }
    let made = ws
        .add_worktree(repo, &path, &branch)
        .and_then(|()| repo.unshelve_included(&saved.commit, &folder));
    // A worktree that is half made would pass for the restored work the next time.
    made.or_else(|error| repo.remove_worktree(&folder).and(Err(error)))?;
    Ok(Restored {
        saved,
        branch,
        path: folder,
    })
}

/// A script of git's configuration that `commit` has changed since it left the history of the user's checkout.
fn changed_script(repo: &Repo, commit: &Oid) -> Result<Option<String>> {
    let Some(head) = repo.git.resolve("HEAD")? else {
        return Ok(None);
    };
    let changes = repo
        .git
        .changes(&repo.merge_base(&head, commit)?.unwrap_or(head), commit)?;
    let is_changed = |script: &String| {
        changes
            .iter()
            .any(|change| Path::new(script).starts_with(&change.path))
    };
    Ok(repo.scripts_that_git_runs()?.into_iter().find(is_changed))
}

/// Lets saved work go for good.
pub fn drop_saved(ws: &Workspace, id: &str) -> Result<Saved> {
    let saved = find(ws, id)?;
    if let Some(task) = saved
        .task
        .as_ref()
        .map(|task| ws.store.read(|db| db.task(task)))
        .transpose()?
    {
        if task.state.resolution.is_none() {
            return Err(Error::usage(
                Code::WrongState,
                format!("{} may still need {}", task.id, saved.id),
            )
            .hint("close the task first"));
        }
        ws.store.write(|db| {
            if task.state.has_landed() {
                Ok(())
            } else {
                db.set_work(&task.id, None)
            }
        })?;
    }
    forget(ws, &saved).map(|()| saved)
}

pub(super) fn forget(ws: &Workspace, saved: &Saved) -> Result<()> {
    let repo = ws.repo(&saved.repo)?;
    repo.delete_ref(&saved.git_ref, None)?;
    repo.drop_shelf(&saved.commit)?;
    if ws.store.exists() {
        ws.store.write(|db| db.forget_saved(&saved.id))?;
    }
    Ok(())
}
