//! Removes a flow's worktree and branch from one repo, after saving what has not landed.

use std::path::PathBuf;

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::names::{FlowId, Oid, RepoName, SavedId};
use orc_model::records::{EventKind, Flow, Scope};
use orc_model::task::{Change, Resolution};
use orc_store::{Db, Store};
use orc_sys::files;

use super::contents::PartContents;
use crate::flows;
use crate::workspace::Workspace;

/// What was kept of a part that has been removed.
pub(super) struct Preserved {
    pub saved: Option<SavedId>,
    pub ignored_files: Option<PathBuf>,
}

/// Removes the flow's worktree and branch from one repo, and rejects its unfinished tasks there.
/// Work that has not landed is first saved under a ref, and ignored files are moved to the store's
/// folder.
pub(super) fn remove_part(
    ws: &Workspace,
    flow: &Flow,
    contents: &PartContents,
) -> Result<Preserved> {
    let repo = contents.repo;
    ws.store.write(|db| {
        close_unfinished_tasks(db, &flow.id, &repo.name)?;
        if contents.needs_saving {
            record_dropped_work(db, &flow.id, &repo.name)?;
        }
        Ok(())
    })?;

    let mut saved = None;
    let message = format!("Work of {} that had not landed", flow.branch);
    if contents.needs_saving
        && let Some(commit) = contents.commit_everything(&message)?
    {
        saved = Some(save_once(ws, flow, repo, &commit)?);
    }
    let folder = ignored_files_folder(&ws.store, flow, &repo.name);
    let had_ignored_files = contents.move_ignored_files(&folder)?;

    repo.remove_worktree(&contents.path)?;
    orc_sys::crash::point();
    files::remove_empty_parents(&contents.path, &ws.place.state_dir());
    if let Some(tip) = &contents.tip {
        repo.delete_ref(&contents.part.branch.full_ref(), Some(tip))?;
    }
    ws.store.write(|db| db.part_cleaned(&flow.id, &repo.name))?;
    Ok(Preserved {
        saved,
        ignored_files: had_ignored_files.then_some(folder),
    })
}

/// Returns the folder to which a worktree's ignored files are moved.
pub(super) fn ignored_files_folder(store: &Store, flow: &Flow, repo: &RepoName) -> PathBuf {
    store
        .dir()
        .join("ignored")
        .join(flow.id.as_str())
        .join(repo.as_str())
}

/// Rejects the flow's unfinished tasks in `repo`, and those that have no repo.
pub(super) fn close_unfinished_tasks(db: &Db, flow: &FlowId, repo: &RepoName) -> Result<()> {
    let scope = Scope {
        flow: Some(flow.clone()),
        ..Scope::default()
    };
    for task in db.unfinished_tasks(&scope)? {
        if task.repo.as_ref().is_none_or(|name| name == repo) {
            db.change(
                &task.id,
                &Change::Close(Resolution::Rejected),
                "its flow was given up",
            )?;
        }
    }
    Ok(())
}

/// Records that the flow's work in `repo` was given up, so that the flow ends as abandoned.
pub(super) fn record_dropped_work(db: &Db, flow: &FlowId, repo: &RepoName) -> Result<()> {
    db.flow_event(flow, EventKind::Dropped, repo.as_str())
}

pub(super) fn has_dropped_work(store: &Store, flow: &Flow) -> Result<bool> {
    let events = store.read(|db| db.events_of_flow(&flow.id))?;
    Ok(events.iter().any(|event| event.kind == EventKind::Dropped))
}

/// Saves `work`, unless an interrupted cleanup has saved it already.
///
/// That cleanup may have saved more than is left by now: not only the branch, but also the
/// worktree's edits.
fn save_once(ws: &Workspace, flow: &Flow, repo: &Repo, work: &Oid) -> Result<SavedId> {
    let reason = format!("cleanup of {}", flow.branch);
    let all_saved = ws.store.read(|db| db.all_saved())?;
    let earlier = all_saved.into_iter().rfind(|saved| {
        saved.flow.as_ref() == Some(&flow.id) && saved.repo == repo.name && saved.reason == reason
    });
    if let Some(earlier) = earlier
        && repo.git.resolve(&earlier.git_ref)?.is_some()
        && repo.contains(&earlier.commit, work)?
    {
        return Ok(earlier.id);
    }
    flows::save(ws, repo, work, Some(&flow.id), &reason)
}
