//! Makes the commit that puts one queued task on top of another commit.

use orc_git::{Changed, Merge, Repo, Signature};
use orc_model::config::{Approval, Autonomy, OnConflict};
use orc_model::conflict::Conflict;
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::outcome::TaskOutcome;
use orc_model::suggest;
use orc_model::task::Reason;
use orc_sys::progress::Watch;

use super::queued_task::QueuedTask;
use crate::gate::hooks::{self, Preparation};
use crate::screening;
use crate::targets::Target;
use crate::workspace::Workspace;

pub(super) enum Applied {
    Commit(Oid),
    /// The change conflicts or adds nothing. That may be the doing of a change ahead of it, which
    /// has yet to pass.
    DoesNotApply(TaskOutcome),
    /// Only a person may let it land.
    Refused(TaskOutcome),
}

/// Makes the commit that puts the task's patch set on `parent`, with the repo's commit hooks, and
/// moves no branch. It returns an outcome instead if the change conflicts, is there already, or now
/// needs a person.
pub(super) fn apply(
    ws: &Workspace,
    queued: &QueuedTask,
    target: &Target,
    parent: &Oid,
    watch: Watch,
) -> Result<Applied> {
    let (repo, branch) = (target.repo, &target.branch);
    let patch_set = queued.shipped.patch_set();
    let tree = match repo.apply_task_change(&patch_set.base, &patch_set.head, parent)? {
        Merge::Clean(tree) => tree,
        Merge::Conflict(files) => {
            let why = format!(
                "{} conflicts with `{branch}` in {}",
                patch_set.id,
                suggest::quoted(&files)
            );
            // A task with a worktree has an author of its own, and no worker.
            let on_conflict = match ws.store.read(|db| db.worktree_of(&queued.task.id))? {
                Some(_) => OnConflict::Block,
                None => ws.config.gate.on_conflict,
            };
            let conflict = Conflict::new(&patch_set.id, &patch_set.files, &files, true);
            let outcome = TaskOutcome::conflict(conflict, on_conflict, why);
            return Ok(Applied::DoesNotApply(outcome));
        }
    };
    let changes = repo.git.changes(parent, &tree)?;
    if changes.is_empty() {
        return Ok(Applied::DoesNotApply(TaskOutcome::AlreadyOnTarget(
            format!("`{branch}` has this change already"),
        )));
    }
    if let Some(why) = why_decision_falls_short(repo, queued, &changes)? {
        return Ok(Applied::Refused(TaskOutcome::needs_decision(
            &patch_set.id,
            &why,
        )));
    }
    let signature = match &patch_set.submission {
        Some(submission) => Signature::AuthorOf(&submission.author_commit),
        None => Signature::User,
    };
    match hooks::prepare_task(
        ws,
        target,
        &queued.task,
        &queued.shipped,
        parent,
        &tree,
        watch,
    )? {
        Preparation::Ready(ready) => Ok(Applied::Commit(repo.commit(
            &ready.tree,
            &[parent],
            &ready.message,
            signature,
        )?)),
        Preparation::NeedsPerson(why) => {
            Ok(Applied::Refused(TaskOutcome::Held(Reason::Decision, why)))
        }
    }
}

/// Returns why a decision that orc or a reviewer has made is not enough for the `changes` that
/// would land. A merge follows renames, and so can carry an edit to a path that nobody has judged,
/// and the rules may be newer than the decision.
fn why_decision_falls_short(
    repo: &Repo,
    queued: &QueuedTask,
    changes: &[Changed],
) -> Result<Option<String>> {
    let QueuedTask { task, shipped, .. } = queued;
    if shipped.by_person() {
        return Ok(None);
    }
    if let Some(why) =
        screening::needs_person(repo, task, shipped.patch_set(), changes, Autonomy::L3)?
    {
        return Ok(Some(why));
    }
    let needs_review = repo
        .settings
        .gates
        .iter()
        .any(|gate| gate.approval == Approval::Agent);
    if needs_review && !shipped.is_reviewed() {
        return Ok(Some(
            "`approval` is now \"agent\", and no reviewer has seen it".into(),
        ));
    }
    Ok(None)
}
