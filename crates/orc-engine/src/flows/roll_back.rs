//! Undoes a start that failed or was killed.

use std::path::Path;

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::names::FlowId;
use orc_model::records::Part;
use orc_sys::files;

use super::saved_work::save;
use crate::workspace::Workspace;

/// Removes the worktrees, branches and record of a flow that is still starting. Does nothing to any
/// other flow.
pub(crate) fn roll_back(ws: &Workspace, id: &FlowId) -> Result<()> {
    let starting = ws.store.read(|db| db.starting_flows())?;
    let Some(flow) = starting.iter().find(|flow| flow.id == *id) else {
        return Ok(());
    };
    for part in &flow.parts {
        let Ok(repo) = ws.repo(&part.repo) else {
            continue;
        };
        let worktree = ws.root().join(&part.worktree);
        save_edits(ws, repo, &worktree)?;
        repo.remove_worktree(&worktree)?;
        files::remove_empty_parents(&worktree, &ws.place.state_dir());
        reset_branch(repo, part)?;
    }
    ws.store.write(|db| db.drop_flow(id))
}

/// Saves any edits in the worktree. After a crash, someone may have found it and begun to work in
/// it.
fn save_edits(ws: &Workspace, repo: &Repo, worktree: &Path) -> Result<()> {
    let Some(checkout) = repo.checkout_at(worktree)? else {
        return Ok(());
    };
    let is_checked_out = checkout.exists() && checkout.git.dir().join("index").exists();
    if is_checked_out && checkout.edits().is_ok_and(|edits| !edits.is_empty()) {
        let snapshot = checkout.snapshot("Unfinished start")?;
        save(ws, repo, &snapshot, None, "a start that did not finish")?;
    }
    Ok(())
}

/// Puts the branch back as it was before the start, unless someone has moved it or checked it out
/// since.
fn reset_branch(repo: &Repo, part: &Part) -> Result<()> {
    let has_moved = repo.tip(&part.branch)?.as_ref() != Some(&part.start);
    if has_moved || repo.checkout_of(&part.branch)?.is_some() {
        return Ok(());
    }
    match &part.adopted {
        None => repo.delete_ref(&part.branch.full_ref(), Some(&part.start)),
        #[expect(
            clippy::disallowed_methods,
            reason = "this gives an adopted branch its old tip back"
        )]
        Some(old_tip) => repo.repoint_branch(&part.branch, &part.start, old_tip),
    }
}
