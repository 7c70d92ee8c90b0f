//! Gives a task to the user, with its work in a linked worktree.

use std::iter::once;
use std::path::PathBuf;

use orc_git::{Merge, Repo, Signature};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, FlowId, Oid, TaskId, sanitize};
use orc_model::records::{PatchSet, Task};
use orc_model::task::{Change, Reason, Status};
use orc_store::TaskWorktree;
use orc_sys::files;
use orc_sys::progress::Watch;
use serde::Serialize;

use super::guards::{refuse_client_task, refuse_landed, refuse_while_landing, reopen_flow_of};
use super::list::show;
use super::stop::wait_until_saved;
use super::user_work::{self, UserWork};
use crate::flows;
use crate::ops::restore::changed_script;
use crate::targets::{self, Target};
use crate::workspace::Workspace;

/// How many numbered names are tried for a branch whose name is taken.
const MAX_BRANCH_NUMBER: u32 = 50;

#[derive(Debug, Serialize)]
pub struct Taken {
    #[serde(flatten)]
    pub task: Task,
    pub path: PathBuf,
    pub branch: Branch,
    /// The files in which the task's earlier work conflicts with its target, if this call has put
    /// it there.
    pub conflicts: Vec<String>,
}

/// Takes the task away from the workers, and returns its worktree. A worker that is running is
/// stopped first, and a closed task is reopened.
pub fn take(ws: &Workspace, id: &TaskId, watch: Watch) -> Result<Taken> {
    let _lock = user_work::lock(ws, id, watch.cancel)?;
    let before = show(ws, id)?;
    refuse_landed(&before)?;
    let repo = repo_of(ws, &before)?;
    if let Some(patch_set) = latest_patch_set(ws, &before)?
        && !before.is_taken
    {
        refuse_changed_script(repo, &patch_set)?;
    }
    hold_for_user(ws, id, watch)?;
    let task = show(ws, id)?;

    let mut existing = UserWork::of_task(ws, &task)?;
    if let Some(work) = &existing {
        let is_ready = work.record.prepared_tree.is_some();
        let is_gone = work.head.is_none();
        // Workers may have gone on since the task was handed back. What was submitted is saved.
        let is_outdated = !before.is_taken || !is_ready || is_gone;
        if is_outdated && work.remove_unless_needed(ws, work.record.submitted.as_slice(), watch)? {
            existing = None;
        } else if work.repo.name != repo.name {
            let message = format!(
                "task {id} still has your work from another repo {}",
                work.place()
            );
            return Err(Error::needs_person(Code::Unlanded, message).hint(format!(
                "remove that worktree and its branch `{}`, then run the command again",
                work.record.branch
            )));
        }
    }
    if existing.is_none() {
        existing = adopt_restored_branch(ws, &task)?;
    }
    let (record, path, conflicts) = match existing {
        Some(work) => {
            let path = reopen(ws, &work)?;
            (work.record, path, Vec::new())
        }
        None => {
            let (record, conflicts) = create(ws, repo, &task, watch).map_err(|error| {
                let message = format!("{error}\ntask {id} is yours, but has no worktree yet");
                Error { message, ..error }
            })?;
            let path = ws.root().join(&record.path);
            (record, path, conflicts)
        }
    };
    Ok(Taken {
        task: show(ws, id)?,
        path,
        branch: record.branch,
        conflicts,
    })
}

/// Returns the task's repo, and fails if it has none.
pub(super) fn repo_of<'a>(ws: &'a Workspace, task: &Task) -> Result<&'a Repo> {
    let id = &task.id;
    let Some(name) = &task.repo else {
        let message = format!("task {id} has no repo, so it has no worktree and lands nothing");
        return Err(Error::usage(Code::NoRepo, message).hint(format!(
            "give it one with `orc task edit {id} --repo NAME`, or close it with `orc task close {id} --done`"
        )));
    };
    ws.register(name)
}

fn latest_patch_set(ws: &Workspace, task: &Task) -> Result<Option<PatchSet>> {
    match &task.patch_set {
        Some(id) => Ok(Some(ws.store.read(|db| db.patch_set(id))?)),
        None => Ok(None),
    }
}

/// Makes the task the user's, unless it is already, and waits until its worker's work is saved.
pub(super) fn hold_for_user(ws: &Workspace, id: &TaskId, watch: Watch) -> Result<()> {
    let user = ws.host().user();
    ws.store.write(|db| {
        let task = db.task(id)?;
        if task.is_taken {
            return Ok(());
        }
        refuse_landed(&task)?;
        refuse_client_task(db, &task)?;
        refuse_while_landing(db, &task)?;
        if task.state.status == Status::Closed {
            let reopened = db.change(id, &Change::Retry, &format!("reopened by {user}"))?;
            reopen_flow_of(db, &reopened)?;
        }
        let mut why = format!("taken by {user}");
        if let Some(earlier) = &task.state.attention {
            why += &format!("\nBefore that: {}", earlier.message);
        }
        db.change(id, &Change::Hold(Reason::Taken, why), "")?;
        Ok(())
    })?;
    wait_until_saved(ws, id, watch)
}

/// Makes the latest restored branch on which the user has worked the task's own worktree.
pub(super) fn adopt_restored_branch<'a>(
    ws: &'a Workspace,
    task: &Task,
) -> Result<Option<UserWork<'a>>> {
    let latest = UserWork::on_restored_branches(ws, task)?.pop();
    if let Some(work) = &latest {
        ws.store.write(|db| db.put_task_worktree(&work.record))?;
    }
    Ok(latest)
}

/// Returns the path of the checkout, which is made again if the user has removed it.
fn reopen(ws: &Workspace, work: &UserWork) -> Result<PathBuf> {
    if let Some(checkout) = &work.checkout {
        return Ok(checkout.path.clone());
    }
    let record = &work.record;
    ws.add_worktree(work.repo, &record.path, &record.branch)?;
    Ok(ws.root().join(&record.path))
}

/// Creates the branch and the worktree, with the task's earlier work on top of its target. Returns
/// them with the files in which that work conflicts.
fn create(
    ws: &Workspace,
    repo: &Repo,
    task: &Task,
    watch: Watch,
) -> Result<(TaskWorktree, Vec<String>)> {
    fetch_or_say_why_not(repo, watch)?;
    let flow = targets::flow_of(ws, task)?;
    let target = Target::of_task(ws, repo, task, flow.as_ref(), watch.cancel)?;
    let base = target.synced(Signature::UserUnsigned)?.commit;
    let earlier = earlier_work(ws, repo, task, &base)?;
    let branch = free_branch(ws, repo, &task.id)?;
    let mut record = TaskWorktree {
        task: task.id.clone(),
        id: ulid::Ulid::generate().to_string(),
        repo: repo.name.clone(),
        path: Workspace::worktree_path(&repo.name, &branch.sanitized()),
        branch,
        start: match &earlier {
            EarlierWork::Applied(commit) => commit.clone(),
            EarlierWork::None | EarlierWork::Conflict { .. } => base.clone(),
        },
        base: Some(base),
        prepared_tree: None,
        submitted: None,
    };
    // The record comes first, so that the next call finds and replaces a worktree that is half made.
    ws.store.write(|db| db.put_task_worktree(&record))?;
    repo.create_branch(&record.branch, &record.start)?;
    ws.add_worktree(repo, &record.path, &record.branch)?;
    // This comes before any conflict is applied, because it undoes changes to tracked files.
    set_up(ws, repo, &record, &target.base, watch)?;

    let mut prepared = record.start.clone();
    let mut conflicts = Vec::new();
    if let EarlierWork::Conflict { commit, files } = earlier
        && let Some(checkout) = repo.checkout_at(&ws.root().join(&record.path))?
    {
        checkout.apply_with_conflicts(&commit)?;
        prepared = checkout.snapshot("Earlier work, with its conflict")?;
        conflicts = files;
    }
    record.prepared_tree = Some(repo.git.tree_of(&prepared)?);
    ws.store.write(|db| db.put_task_worktree(&record))?;
    Ok((record, conflicts))
}

/// Fetches the repo. If the remote is unreachable, it is taken as it was last fetched.
pub(super) fn fetch_or_say_why_not(repo: &Repo, watch: Watch) -> Result<()> {
    if let Err(error) = repo.fetch(watch.cancel) {
        watch.cancel.check()?;
        watch.notice(&error.message);
    }
    Ok(())
}

enum EarlierWork {
    None,
    /// A commit that has it on top of the target.
    Applied(Oid),
    /// A commit that has it on its old base, and the files in which it conflicts with the target.
    Conflict {
        commit: Oid,
        files: Vec<String>,
    },
}

fn earlier_work(ws: &Workspace, repo: &Repo, task: &Task, base: &Oid) -> Result<EarlierWork> {
    let Some(patch_set) = latest_patch_set(ws, task)? else {
        return Ok(EarlierWork::None);
    };
    refuse_changed_script(repo, &patch_set)?;
    let message = patch_set.commit_message(task);
    let commit_on =
        |tree: &Oid, parent: &Oid| repo.commit(tree, &[parent], &message, Signature::UserUnsigned);
    match repo.apply_change(&patch_set.base, &patch_set.head, base)? {
        Merge::Clean(tree) if tree == repo.git.tree_of(base)? => Ok(EarlierWork::None),
        Merge::Clean(tree) => Ok(EarlierWork::Applied(commit_on(&tree, base)?)),
        Merge::Conflict(files) => {
            let commit = commit_on(&repo.git.tree_of(&patch_set.head)?, &patch_set.base)?;
            Ok(EarlierWork::Conflict { commit, files })
        }
    }
}

/// Fails if checking a worker's work out would make git run a script that the worker has changed.
fn refuse_changed_script(repo: &Repo, patch_set: &PatchSet) -> Result<()> {
    let Some(script) = changed_script(repo, &patch_set.head)? else {
        return Ok(());
    };
    let id = &patch_set.id;
    let message =
        format!("{id} changes `{script}`, which git would run with your rights to check it out");
    Err(Error::needs_person(Code::ChangedScript, message).hint(format!(
        "read it with `orc diff {id}`; `orc restore` can then put the work on a branch for you to check out"
    )))
}

/// Returns `orc/take-<id>`, with a number added if that branch or its folder exists.
fn free_branch(ws: &Workspace, repo: &Repo, id: &TaskId) -> Result<Branch> {
    let wanted = Branch::new(format!(
        "orc/take-{}",
        sanitize(id.as_str()).replace('.', "-")
    ));
    let numbered = (2..MAX_BRANCH_NUMBER).map(|number| wanted.with_suffix(number));
    for branch in once(wanted.clone()).chain(numbered) {
        let folder = Workspace::worktree_path(&repo.name, &branch.sanitized());
        if repo.tip(&branch)?.is_none() && files::children(&ws.root().join(folder)).is_empty() {
            return Ok(branch);
        }
    }
    let message = format!(
        "repo `{}` has too many branches named like `{wanted}`",
        repo.name
    );
    Err(Error::failed(Code::Collision, message).hint("delete some, then run the command again"))
}

/// Runs the repo's `setup` in the new worktree. Its failure is only a notice, as it is for a flow.
fn set_up(
    ws: &Workspace,
    repo: &Repo,
    record: &TaskWorktree,
    base: &Branch,
    watch: Watch,
) -> Result<()> {
    if repo.settings.setup.is_none() {
        return Ok(());
    }
    let owner = FlowId::new(&record.id);
    let result = flows::set_up_worktree(ws, &owner, repo, base, &record.path, watch);
    watch.cancel.check()?;
    if let Err(error) = result {
        watch.notice(&format!("the worktree is not set up: {}", error.in_full()));
    }
    Ok(())
}
