//! Saves work that belongs to no task, before its branch or worktree is removed.

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::names::{FlowId, Oid, SavedId};
use orc_store::NewSaved;

use crate::workspace::Workspace;

/// Keeps `commit` under a ref that `orc restore` lists with `reason`.
pub(crate) fn save(
    ws: &Workspace,
    repo: &Repo,
    commit: &Oid,
    flow: Option<&FlowId>,
    reason: &str,
) -> Result<SavedId> {
    let git_ref = &ws.saved_ref(commit.as_str())?;
    repo.git.set_ref(git_ref, commit)?;
    let saved = NewSaved {
        repo: &repo.name,
        git_ref,
        commit,
        task: None,
        flow,
        reason,
        has_asides: false,
        has_ignored_files: false,
    };
    ws.store.write(|db| db.add_saved(&saved))
}
