//! The store that a repo has while it is used on its own, outside a workspace.

use std::path::PathBuf;

use orc_git::layout::RepoLocation;
use orc_model::error::Result;
use orc_model::records::Scope;
use orc_model::task::Status;
use orc_store::Store;

/// Returns the folder of that store. It is in the git directory, out of reach of `git clean`.
pub(super) fn dir(repo: &RepoLocation) -> PathBuf {
    repo.common_dir.join("orc")
}

/// Returns that store, if the repo has one.
pub(super) fn open(repo: &RepoLocation) -> Option<Store> {
    let store = Store::at(&dir(repo));
    store.exists().then_some(store)
}

/// Returns whether that store has a task that is not closed, or a flow that is not cleaned up.
pub(super) fn has_work_in_progress(repo: &RepoLocation) -> Result<bool> {
    let Some(store) = open(repo) else {
        return Ok(false);
    };
    store.read(|db| {
        let counts = db.count_tasks(&Scope::default())?;
        let has_tasks = counts.keys().any(|status| *status != Status::Closed);
        Ok(has_tasks || db.flows()?.iter().any(|flow| flow.has_uncleaned_parts()))
    })
}
