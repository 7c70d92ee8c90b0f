//! Records and confirms the `ship` decisions under which work lands.

use orc_git::Repo;
use orc_model::decision::Decider;
use orc_model::error::Result;
use orc_model::names::{FlowId, Oid, RepoName};
use orc_model::policy::Verdict;
use orc_model::task::Status;
use orc_store::{Db, LandedPatch, NewDecision, NewPatchSet, Shipped};

/// What a flow brings to one repo's base, or takes off it.
pub(super) struct FlowPatch {
    pub repo: RepoName,
    pub base: Oid,
    pub head: Oid,
    pub files: Vec<String>,
}

impl FlowPatch {
    /// Stores the patch set with a `ship` decision. A person makes that decision by running
    /// `command`.
    pub fn approve(
        &self,
        db: &Db,
        flow: &FlowId,
        user: &str,
        command: &str,
    ) -> Result<LandedPatch> {
        let patch_set = db.add_patch_set(&NewPatchSet {
            task: None,
            flow: Some(flow),
            attempt: None,
            repo: &self.repo,
            base: &self.base,
            head: &self.head,
            files: &self.files,
            summary: "",
        })?;
        let decision = db.decide(&NewDecision {
            patch_set: &patch_set,
            verdict: Verdict::Ship,
            decider: Decider::User(user),
            why: command,
            transition: None,
        })?;
        Ok(LandedPatch {
            patch_set: patch_set.id,
            decision: decision.id,
            commit: self.head.clone(),
        })
    }
}

/// Returns the paths that differ between two commits.
pub fn changed_files(repo: &Repo, from: &Oid, to: &Oid) -> Result<Vec<String>> {
    let changes = repo.git.changes(from, to)?;
    Ok(changes
        .iter()
        .map(|change| change.path.to_string_lossy().into_owned())
        .collect())
}

/// Returns whether the decision is still the latest on its patch set and, for a task, whether the
/// task is still queued with that patch set.
pub(super) fn is_still_approved(db: &Db, shipped: &Shipped) -> Result<bool> {
    let patch_set = shipped.patch_set();
    if let Some(id) = &patch_set.task {
        let task = db.task(id)?;
        if task.state.status != Status::Queued || task.patch_set.as_ref() != Some(&patch_set.id) {
            return Ok(false);
        }
    }
    let latest = db.shipped(&patch_set.id)?;
    Ok(latest.is_some_and(|latest| latest.decision() == shipped.decision()))
}
