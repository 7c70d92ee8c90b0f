//! Finds the commit that a task starts from, and carries its earlier work over to that commit.

use orc_exec::tree::{Purpose, Slot, TreeSpec};
use orc_git::{Merge, Repo, Signature};
use orc_model::conflict::BothSides;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use orc_model::prompt::{Earlier, PREVIOUS_BRANCH};
use orc_model::records::{Outcome, PatchSet, Role};
use orc_model::suggest;
use orc_model::unfinished::UNFINISHED_BRANCH;
use orc_store::Store;
use orc_sys::parallel;

use super::context::{StartPoint, TaskRun};
use super::work::Work;
use crate::runners;
use crate::targets::{self, Target};

/// A tree that was checked out while the fetch was under way. Most fetches leave the target as it
/// is.
pub(super) struct EarlyTree {
    pub slot: Slot,
    pub commit: Oid,
}

/// What a worker finds in its tree.
pub(super) struct FirstCheckout {
    /// The start point, with the task's earlier work if that still applies.
    pub commit: Oid,
    pub earlier: Earlier,
    /// A branch with earlier work that is not in the files.
    pub extra_branch: Option<(Branch, Oid)>,
}

/// Fetches the repo, and uses the wait to check out a first attempt's tree.
pub(super) fn fetch(run: &TaskRun, repo: &Repo) -> Result<Option<EarlyTree>> {
    let cancel = run.watch.cancel;
    if !repo.needs_fetch() {
        // This gives the result of the fetch that has just been made.
        repo.fetch(cancel)?;
        return Ok(None);
    }
    let (fetched, early_tree) =
        parallel::join(|| repo.fetch(cancel), || check_out_early(run, repo));
    fetched?;
    // What went wrong with the tree goes wrong again, and is reported, when the tree is needed.
    Ok(early_tree.unwrap_or_default())
}

/// Checks the target out as it was last fetched, while the fetch is running. That is done only for
/// a task's first attempt on this machine, in a repo that needs no others.
fn check_out_early(run: &TaskRun, repo: &Repo) -> Result<Option<EarlyTree>> {
    let (ws, task) = (run.ws, run.task);
    let is_first_local_attempt = ws
        .store
        .read(|db| Ok(db.attempts(&task.id)?.is_empty() && runners::runs_here(ws, db, task)?))?;
    if !is_first_local_attempt
        || task.patch_set.is_some()
        || !repo.settings.needs.is_empty()
        || !knows_base(&ws.store, repo)?
    {
        return Ok(None);
    }
    let target = Target::of_task(ws, repo, task, run.flow.as_ref(), run.watch.cancel)?;
    let commit = target.synced(Signature::Orc)?.commit;
    let slot = Slot::take_near(ws.machine()?, repo, Purpose::Work, &commit)?;
    slot.check_out(&TreeSpec {
        repo,
        commit: &commit,
        branch: &run.branch(),
        base: (&target.base, &commit),
        extra: None,
        needs: &[],
    })?;
    Ok(Some(EarlyTree { slot, commit }))
}

/// Returns whether the repo's base is configured or recorded. Finding it for the first time takes
/// what the fetch brings.
fn knows_base(store: &Store, repo: &Repo) -> Result<bool> {
    Ok(repo.settings.base.is_some() || store.read(|db| db.base(&repo.name))?.is_some())
}

/// Returns the task's target, the commit that it has once it is in sync with its remote, and the
/// commits of the repos that it needs.
pub(super) fn start_point<'a>(run: &TaskRun<'a>, repo: &'a Repo) -> Result<StartPoint<'a>> {
    let target = Target::of_task(run.ws, repo, run.task, run.flow.as_ref(), run.watch.cancel)?;
    let base = target.synced(Signature::Orc)?.commit;
    let needs = targets::needs(run.ws, repo, run.flow.as_ref(), run.watch.cancel)?;
    Ok(StartPoint {
        target,
        base,
        needs,
    })
}

/// Returns the commit that the worker's tree starts at, with the task's `earlier` work applied. If
/// that conflicts, the worker gets it on a branch instead.
pub(super) fn first_checkout(
    run: &TaskRun,
    start: &StartPoint,
    earlier: Option<&PatchSet>,
) -> Result<FirstCheckout> {
    let Some(patch_set) = earlier else {
        let extra_branch = unfinished_branch(run, start.repo())?;
        return Ok(FirstCheckout {
            commit: start.base.clone(),
            earlier: Earlier::None,
            extra_branch,
        });
    };
    let tree =
        match start
            .repo()
            .apply_task_change(&patch_set.base, &patch_set.head, &start.base)?
        {
            Merge::Clean(tree) => tree,
            Merge::Conflict(files) => {
                return Ok(FirstCheckout {
                    commit: start.base.clone(),
                    earlier: Earlier::OnBranch(both_sides(run, patch_set, start, files)?),
                    extra_branch: Some((Branch::new(PREVIOUS_BRANCH), patch_set.head.clone())),
                });
            }
        };
    let commit = commit_on_start(run, patch_set, start, &tree)?;
    if let Some(conflicting) = partly_carried_over(run, patch_set)? {
        return Ok(FirstCheckout {
            commit,
            earlier: Earlier::PartlyInTree,
            extra_branch: Some((Branch::new(PREVIOUS_BRANCH), conflicting.head)),
        });
    }
    Ok(FirstCheckout {
        commit,
        earlier: Earlier::InTree,
        extra_branch: unfinished_branch(run, start.repo())?,
    })
}

/// Gathers what has landed since `patch_set` was made, and how that conflicts with it in `paths`.
fn both_sides(
    run: &TaskRun,
    patch_set: &PatchSet,
    start: &StartPoint,
    paths: Vec<String>,
) -> Result<BothSides> {
    let repo = start.repo();
    let mut landed = repo.commits_changing(&patch_set.base, &start.base, &paths)?;
    for commit in &mut landed {
        if let Some(id) = &commit.task
            && let Some(task) = run.ws.store.read(|db| db.find_task(id))?
            // The commit may be of another workspace, whose tasks have the same ids.
            && let Some(its_work) = &task.patch_set
            && run.ws.store.read(|db| db.landed_as(its_work))?.as_ref() == Some(&commit.id)
        {
            commit.title = task.title;
        }
    }
    let files = repo.conflicting_files(&patch_set.base, &patch_set.head, &start.base)?;
    Ok(BothSides {
        paths,
        landed,
        files,
    })
}

/// Returns the patch set that conflicted, if `latest` is what an unfinished rework of it has left.
fn partly_carried_over(run: &TaskRun, latest: &PatchSet) -> Result<Option<PatchSet>> {
    let Some(conflict) = &run.task.conflict else {
        return Ok(None);
    };
    run.ws.store.read(|db| {
        let mut attempts = db.attempts(&run.task.id)?.into_iter();
        let last = attempts.rfind(|it| it.role == Role::Worker && it.outcome.is_some());
        let has_finished = last.is_none_or(|last| last.outcome == Some(Outcome::Ok));
        if conflict.patch_set == latest.id || has_finished {
            return Ok(None);
        }
        Ok(Some(db.patch_set(&conflict.patch_set)?))
    })
}

/// Returns a branch whose history has the commits and stashes that an earlier worker left
/// unfinished.
fn unfinished_branch(run: &TaskRun, repo: &Repo) -> Result<Option<(Branch, Oid)>> {
    let unfinished = run
        .ws
        .store
        .read(|db| db.findings(&run.task.id))?
        .unfinished;
    let Some(saved) = unfinished.and_then(|unfinished| unfinished.saved) else {
        return Ok(None);
    };
    // A person may have dropped the saved work since.
    Ok(repo
        .git
        .resolve(saved.as_str())?
        .map(|saved| (Branch::new(UNFINISHED_BRANCH), saved)))
}

/// Carries work that needs no further attempt over to the present start point, as a new patch set
/// if that has moved. `tree` is the start point's with the work applied.
pub(super) fn rebase_finished_work(
    run: &TaskRun,
    finished: &PatchSet,
    start: &StartPoint,
    tree: &Oid,
) -> Result<PatchSet> {
    let head = commit_on_start(run, finished, start, tree)?;
    if head == finished.head {
        return Ok(finished.clone());
    }
    let work = Work::rebased(run.ws, start.repo(), &start.base, head)?;
    run.ws
        .store
        .write(|db| work.replace(db, run.lease, finished, "rebased"))
}

/// Returns a commit of `tree`, which is the patch set's change on the present start point. It stores
/// no patch set.
fn commit_on_start(
    run: &TaskRun,
    patch_set: &PatchSet,
    start: &StartPoint,
    tree: &Oid,
) -> Result<Oid> {
    if patch_set.base == start.base {
        return Ok(patch_set.head.clone());
    }
    let git = &start.repo().git;
    git.scratch_commit(tree, &[&start.base], &run.task.title)
}

/// Returns the error for earlier work that no longer applies to its target.
pub(super) fn conflict_error(
    run: &TaskRun,
    patch_set: &PatchSet,
    start: &StartPoint,
    files: &[String],
) -> Error {
    let id = &run.task.id;
    let message = format!(
        "its earlier work ({}) conflicts with `{}` in {}",
        patch_set.id,
        start.target.branch,
        suggest::quoted(files)
    );
    Error::failed(Code::Sync, message).hint(format!(
        "run `orc task retry {id}` to have a worker carry it over, or `orc task take {id}` to resolve it yourself"
    ))
}
