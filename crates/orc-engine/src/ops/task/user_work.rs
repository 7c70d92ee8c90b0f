//! Finds what the user has done on a task by hand, and removes a worktree that holds nothing any more.
//!
//! That work is in the worktree of `orc task take`, or on a branch that `orc restore` has made.

use std::path::PathBuf;

use orc_exec::worktree_setup;
use orc_git::{Checkout, Repo};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{FlowId, Oid, TaskId, sanitize};
use orc_model::records::{Saved, Task};
use orc_model::suggest;
use orc_store::TaskWorktree;
use orc_sys::files::{self, Lock};
use orc_sys::process::Cancel;
use orc_sys::progress::Watch;

use super::list::show;
use crate::flows::worktree_files;
use crate::ops::restore;
use crate::targets::{self, Target};
use crate::workspace::Workspace;

const MAX_NAMED_FILES: usize = 10;

/// A branch on which the user can work on a task, as it is now.
pub(super) struct UserWork<'a> {
    pub repo: &'a Repo,
    pub record: TaskWorktree,
    /// The checkout that has the branch, or else the worktree that orc made for it.
    pub checkout: Option<Checkout>,
    /// The tip of the branch.
    pub tip: Option<Oid>,
    /// The commit that is checked out, or else the tip.
    pub head: Option<Oid>,
    /// The tips of the task's target, here and on the remote.
    target_tips: Vec<Oid>,
}

/// Returns the lock file under which commands on the task's worktree take turns.
fn lock_file(ws: &Workspace, id: &TaskId) -> PathBuf {
    let name = format!("{}.lock", sanitize(id.as_str()));
    ws.store.dir().join("task-worktrees").join(name)
}

/// Waits until no other command works on the task's worktree.
pub(super) fn lock(ws: &Workspace, id: &TaskId, cancel: &Cancel) -> Result<Lock> {
    // An unknown id is refused first, so that it leaves no file.
    show(ws, id)?;
    let path = lock_file(ws, id);
    files::create_parent(&path)?;
    Lock::wait_unless_cancelled(&path, cancel)
}

impl<'a> UserWork<'a> {
    /// Returns the task's own worktree, if it has one.
    pub fn of_task(ws: &'a Workspace, task: &Task) -> Result<Option<Self>> {
        match ws.store.read(|db| db.task_worktree(&task.id))? {
            Some(record) => Ok(Some(Self::read(ws, task, record)?)),
            None => Ok(None),
        }
    }

    /// Returns the task's restored branches on which the user has changed something, oldest first.
    /// One that has become the task's own worktree is left out, as is one that was merged into that.
    pub fn on_restored_branches(ws: &'a Workspace, task: &Task) -> Result<Vec<Self>> {
        let own = Self::of_task(ws, task)?;
        let mut found = Vec::new();
        for saved in ws.store.read(|db| db.all_saved())? {
            if saved.task.as_ref() != Some(&task.id) || task.repo.as_ref() != Some(&saved.repo) {
                continue;
            }
            let branch = restore::branch_of(&saved);
            let is_own = own.as_ref().is_some_and(|own| own.record.branch == branch);
            if is_own || ws.repo(&saved.repo)?.tip(&branch)?.is_none() {
                continue;
            }
            let work = Self::read(ws, task, record_for_restored(ws, task, &saved)?)?;
            let mut known = Vec::new();
            if let Some(own) = &own {
                known.extend(own.head.clone());
            }
            if work.has_commits_besides(&known)? || !work.edits()?.is_empty() {
                found.push(work);
            }
        }
        Ok(found)
    }

    /// Reads the branch and its checkout. If git has forgotten the worktree, this registers it
    /// again, so that its edits can be seen.
    fn read(ws: &'a Workspace, task: &Task, record: TaskWorktree) -> Result<Self> {
        let repo = ws.repo(&record.repo)?;
        let path = ws.root().join(&record.path);
        let tip = repo.tip(&record.branch)?;
        if repo.has_forgotten_worktree(&path)? {
            repo.reregister(&path, &record.branch, tip.as_ref().unwrap_or(&record.start))?;
        }
        let checkout = match repo.checkout_of(&record.branch)? {
            Some(checkout) => Some(checkout),
            None => repo.checkout_at(&path)?.filter(Checkout::exists),
        };
        let head = match &checkout {
            Some(checkout) => checkout.git.resolve("HEAD")?,
            None => tip.clone(),
        };
        let flow = targets::flow_of(ws, task)?;
        let target = Target::of_task(ws, repo, task, flow.as_ref(), &Cancel::new()?)?;
        let mut target_tips = Vec::from_iter(repo.tip(&target.branch)?);
        if let Some((_, remote_tip)) = repo.upstream(&target.base)? {
            target_tips.push(remote_tip);
        }
        Ok(Self {
            repo,
            record,
            checkout,
            tip,
            head,
            target_tips,
        })
    }

    /// Returns where the work is, for a message: the path of its checkout, or else its branch.
    pub fn place(&self) -> String {
        match &self.checkout {
            Some(checkout) => format!("in {}", checkout.path.display()),
            None => format!("on the branch `{}`", self.record.branch),
        }
    }

    /// Returns the files with uncommitted changes. A conflict that is still as orc left it has none.
    pub fn edits(&self) -> Result<Vec<String>> {
        let (Some(checkout), Some(prepared)) = (&self.checkout, &self.record.prepared_tree) else {
            return Ok(Vec::new());
        };
        let edits = checkout.every_edit()?;
        if !edits.is_empty() && self.began_with_conflict()? {
            let snapshot = checkout.snapshot("Uncommitted changes")?;
            if self.repo.git.tree_of(&snapshot)? == *prepared {
                return Ok(Vec::new());
            }
        }
        Ok(edits)
    }

    /// Returns whether orc put the task's earlier work into the files with a conflict.
    pub fn began_with_conflict(&self) -> Result<bool> {
        let Some(prepared) = &self.record.prepared_tree else {
            return Ok(false);
        };
        Ok(*prepared != self.repo.git.tree_of(&self.record.start)?)
    }

    /// Returns whether it has a commit that is neither orc's, nor the target's, nor in the history
    /// of `known`.
    pub fn has_commits_besides(&self, known: &[Oid]) -> Result<bool> {
        let heads = Vec::from_iter(self.head.iter().chain(&self.tip).cloned());
        let mut excluded = [known, &self.target_tips].concat();
        excluded.push(self.record.start.clone());
        Ok(!heads.is_empty() && !self.repo.commits_of(&heads, &excluded)?.is_empty())
    }

    /// Returns whether it has a commit that has gone into no patch set.
    pub fn has_unsubmitted_commits(&self) -> Result<bool> {
        self.has_commits_besides(self.record.submitted.as_slice())
    }

    /// Fails if the checkout has uncommitted changes, or is in the middle of a merge or a rebase.
    pub fn refuse_uncommitted(&self) -> Result<()> {
        let (id, place) = (&self.record.task, self.place());
        if self.checkout.as_ref().is_some_and(Checkout::is_busy) {
            let message = format!("a merge, a rebase or a similar operation is unfinished {place}");
            return Err(Error::needs_person(Code::HasChanges, message).hint(format!(
                "finish or abort it, then run `orc task submit {id}`"
            )));
        }
        let edits = self.edits()?;
        if edits.is_empty() {
            return Ok(());
        }
        let names = suggest::quoted(edits.iter().take(MAX_NAMED_FILES));
        let message = format!("task {id} has uncommitted changes {place}: {names}");
        Err(Error::needs_person(Code::HasChanges, message).hint(format!(
            "commit or discard them, then run `orc task submit {id}`"
        )))
    }

    /// Removes the worktree and its branch, unless they hold anything besides what is in the history
    /// of `known`. Returns whether they are gone. Ignored files are moved to the store's folder.
    pub fn remove_unless_needed(
        &self,
        ws: &Workspace,
        known: &[Oid],
        watch: Watch,
    ) -> Result<bool> {
        let (repo, record) = (self.repo, &self.record);
        let path = ws.root().join(&record.path);
        if self.has_commits_besides(known)?
            || !self.edits()?.is_empty()
            || worktree_files::find_blocker(repo, &path, self.checkout.as_ref())?.is_some()
        {
            return Ok(false);
        }
        if let Some(checkout) = &self.checkout {
            // A checkout elsewhere is the user's own.
            let is_orcs = repo
                .checkout_at(&path)?
                .is_some_and(|at| at.path == checkout.path);
            if !is_orcs || checkout.is_busy() || !repo.edited_included(checkout)?.is_empty() {
                return Ok(false);
            }
            let folder = ws.store.dir().join("ignored").join(&record.id);
            if worktree_files::move_ignored_files(repo, checkout, &folder)? {
                watch.notice(&format!(
                    "the ignored files of {} are now in {}",
                    path.display(),
                    folder.display()
                ));
            }
        }
        repo.remove_worktree(&path)?;
        files::remove_empty_parents(&path, &ws.place.state_dir());
        if let Some(tip) = &self.tip {
            repo.delete_ref(&record.branch.full_ref(), Some(tip))?;
        }
        worktree_setup::remove_home(ws.machine()?, &FlowId::new(&record.id))?;
        ws.store.write(|db| db.forget_task_worktree(&record.task))?;
        Ok(true)
    }
}

/// Describes the branch that `orc restore` makes of `saved`, as if it were the task's own worktree.
fn record_for_restored(ws: &Workspace, task: &Task, saved: &Saved) -> Result<TaskWorktree> {
    let repo = ws.repo(&saved.repo)?;
    let branch = restore::branch_of(saved);
    let mut base = None;
    for patch_set in ws.store.read(|db| db.patch_sets(&task.id))? {
        if patch_set.repo == saved.repo && repo.has_in_history(&saved.commit, &patch_set.head)? {
            base = Some(patch_set.base);
        }
    }
    Ok(TaskWorktree {
        task: task.id.clone(),
        id: ulid::Ulid::generate().to_string(),
        repo: saved.repo.clone(),
        path: Workspace::worktree_path(&saved.repo, &branch.sanitized()),
        branch,
        base,
        start: saved.commit.clone(),
        prepared_tree: Some(repo.git.tree_of(&saved.commit)?),
        submitted: None,
    })
}

/// Fails if the user has changes or commits for the task that no patch set has, because going on
/// with the task would leave them out.
pub(in crate::ops) fn refuse_unsubmitted_work(ws: &Workspace, id: &TaskId) -> Result<()> {
    let task = show(ws, id)?;
    let mut all = UserWork::on_restored_branches(ws, &task)?;
    all.extend(UserWork::of_task(ws, &task)?);
    for work in all {
        if task.repo.as_ref() != Some(&work.repo.name) {
            continue;
        }
        work.refuse_uncommitted()?;
        if work.has_unsubmitted_commits()? {
            let message = format!(
                "you have commits for task {id} {}, which would be left out",
                work.place()
            );
            return Err(Error::needs_person(Code::Unlanded, message).hint(format!(
                "run `orc task submit {id}` to land them, or `orc task retry {id} --with-commits` to have a \
                 worker go on from them; to drop them, reset the branch `{}` to {}",
                work.record.branch,
                work.record.start.short()
            )));
        }
    }
    Ok(())
}

/// Removes the worktrees of tasks that the user no longer has, if nothing in them is unlanded.
/// Returns a sentence on each worktree that stays.
pub fn remove_finished_worktrees(ws: &Workspace, watch: Watch) -> Result<Vec<String>> {
    let mut kept = Vec::new();
    for id in ws.store.read(|db| db.tasks_with_leftover_worktree())? {
        let path = lock_file(ws, &id);
        files::create_parent(&path)?;
        let Some(_lock) = Lock::try_take(&path)? else {
            continue;
        };
        match remove_if_finished(ws, &id, watch) {
            Ok(sentence) => kept.extend(sentence),
            Err(error) if error.stops_everything() => return Err(error),
            Err(error) => watch.notice(&format!("cannot remove the worktree of {id}: {error}")),
        }
    }
    Ok(kept)
}

/// Removes the task's worktree if it is finished with, and otherwise says why it stays. The caller
/// holds the task's lock.
pub(super) fn remove_if_finished(
    ws: &Workspace,
    id: &TaskId,
    watch: Watch,
) -> Result<Option<String>> {
    let task = show(ws, id)?;
    if task.is_taken {
        return Ok(None);
    }
    let Some(work) = UserWork::of_task(ws, &task)? else {
        return Ok(None);
    };
    let landed = if task.state.has_landed() {
        work.record.submitted.as_slice()
    } else {
        &[]
    };
    if work.remove_unless_needed(ws, landed, watch)? {
        return Ok(None);
    }
    Ok(Some(format!(
        "your work for {id} stays {}, because it has not all landed or is in use",
        work.place()
    )))
}
