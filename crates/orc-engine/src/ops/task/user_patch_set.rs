//! Makes a patch set of the commits that the user has made for a task.

use std::slice::from_ref;

use orc_git::withdrawn::Commit;
use orc_git::{Merge, Signature};
use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;
use orc_model::records::{PatchSet, Task};
use orc_model::submission::Submission;
use orc_model::suggest;
use orc_store::{Db, NewPatchSet, NewSaved, TaskWorktree};

use super::user_work::UserWork;
use crate::targets::Target;
use crate::workspace::Workspace;

/// The user's commits as one change, which is safe under a ref and not yet in the store.
pub(super) struct UserChange {
    record: TaskWorktree,
    /// The user's last commit.
    tip: Oid,
    base: Oid,
    head: Oid,
    /// A commit with the files of `head`, which has the user's commits in its history.
    kept: Oid,
    git_ref: String,
    files: Vec<String>,
    submission: Submission,
}

/// What becomes of commits that conflict with their target.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum IfConflict {
    Fail,
    /// The change stays on its old base, for a worker to carry over.
    Keep,
}

impl UserChange {
    /// Puts the user's commits on top of the target, as one change.
    pub fn build(
        ws: &Workspace,
        task: &Task,
        work: &UserWork,
        target: &Target,
        if_conflict: IfConflict,
    ) -> Result<Self> {
        let (id, repo) = (&task.id, work.repo);
        let tip = last_commit(work)?;
        let synced = target.synced(Signature::UserUnsigned)?;
        let fork_point = fork_point(work, &tip, &synced.commit)?;
        refuse_withdrawn(work, target, &tip, &fork_point)?;
        let squashed = squash(ws, task, work, &tip, &fork_point)?;
        let (base, head) = match repo.apply_change(&fork_point, &squashed, &synced.commit)? {
            Merge::Clean(tree) => {
                let head = repo
                    .git
                    .scratch_commit(&tree, &[&synced.commit], &task.title)?;
                (synced.commit.clone(), head)
            }
            Merge::Conflict(_) if if_conflict == IfConflict::Keep => (fork_point.clone(), squashed),
            Merge::Conflict(files) => {
                // The local branch may lack what has been fetched.
                let to_merge = if synced.local.as_ref() == Some(&synced.commit) {
                    target.branch.as_str()
                } else {
                    synced.commit.short()
                };
                let message = format!(
                    "your commits for {id} conflict with `{}` in {}",
                    target.branch,
                    suggest::quoted(files)
                );
                return Err(Error::needs_person(Code::Conflict, message).hint(format!(
                    "run `git merge {to_merge}` {}, resolve the conflict, commit, and submit again",
                    work.place()
                )));
            }
        };
        let changes = repo.git.changes(&base, &head)?;
        if changes.is_empty() {
            let message = format!(
                "your commits for {id} change nothing on `{}`",
                target.branch
            );
            return Err(Error::usage(Code::NoChange, message).hint(format!(
                "if the work is there already, run `orc task close {id} --done`"
            )));
        }
        let tree = repo.git.tree_of(&head)?;
        let kept = repo
            .git
            .scratch_commit(&tree, &[&head, &tip], &task.title)?;
        let git_ref = ws.saved_ref(kept.as_str())?;
        repo.git.set_ref(&git_ref, &kept)?;
        Ok(Self {
            record: work.record.clone(),
            submission: describe_commits(ws, task, work, &tip, &[fork_point, synced.commit])?,
            files: Vec::from_iter(
                changes
                    .iter()
                    .map(|it| it.path.to_string_lossy().into_owned()),
            ),
            tip,
            base,
            head,
            kept,
            git_ref,
        })
    }

    /// Stores the change as saved work, and as the task's latest patch set.
    pub fn store(&self, db: &Db, task: &Task, user: &str) -> Result<PatchSet> {
        let repo = &self.record.repo;
        db.add_saved(&NewSaved {
            repo,
            git_ref: &self.git_ref,
            commit: &self.kept,
            task: Some(&task.id),
            flow: task.flow.as_ref(),
            reason: &format!("the commits of {user}"),
            has_asides: false,
            has_ignored_files: false,
        })?;
        let patch_set = db.add_patch_set(&NewPatchSet {
            task: Some(&task.id),
            flow: task.flow.as_ref(),
            attempt: None,
            repo,
            base: &self.base,
            head: &self.head,
            files: &self.files,
            summary: "",
        })?;
        db.set_submission(&patch_set.id, &self.submission)?;
        db.set_latest_patch_set(&task.id, Some(&patch_set.id))?;
        // A decision on the task's id is now about the user's own work, which they have seen.
        db.set_shown_patch_set(&task.id, None)?;
        db.forget_interrupted_attempt(&task.id)?;
        db.put_task_worktree(&TaskWorktree {
            submitted: Some(self.tip.clone()),
            ..self.record.clone()
        })?;
        db.patch_set(&patch_set.id)
    }
}

/// Returns the user's last commit. It fails if there is none, or if that would leave anything out.
fn last_commit(work: &UserWork) -> Result<Oid> {
    let (id, place) = (&work.record.task, work.place());
    work.refuse_uncommitted()?;
    let (Some(head), true) = (&work.head, work.has_commits_besides(&[])?) else {
        let message = format!("you have no commit for task {id} {place}");
        let first = if work.began_with_conflict()? {
            "resolve the conflict there and commit"
        } else {
            "commit your work there"
        };
        return Err(Error::usage(Code::NoChange, message).hint(format!(
            "{first}, or hand the task back with `orc task retry {id}`"
        )));
    };
    if work.has_commits_besides(from_ref(head))? {
        let branch = &work.record.branch;
        let message = format!("what is checked out {place} lacks commits of the branch `{branch}`");
        return Err(Error::needs_person(Code::Unlanded, message)
            .hint(format!("merge `{branch}` there, or switch back to it")));
    }
    Ok(head.clone())
}

/// Returns the commit of the target that the user's change is relative to.
///
/// That is the one on which the worktree was made, unless the user has merged or rebased since.
/// Commits that the target has dropped in the meantime then do not come back with the change.
fn fork_point(work: &UserWork, tip: &Oid, target_tip: &Oid) -> Result<Oid> {
    let repo = work.repo;
    let Some(common) = repo.merge_base(tip, target_tip)? else {
        let message = format!(
            "the commits {} share no history with their target",
            work.place()
        );
        return Err(Error::failed(Code::Sync, message).hint("rebase them onto the target"));
    };
    if let Some(base) = &work.record.base
        && repo.has_in_history(tip, base)?
        && repo.contains(base, &common)?
    {
        return Ok(base.clone());
    }
    Ok(common)
}

/// Fails if the change from `fork_point` to `tip` has a commit that the remote has dropped.
fn refuse_withdrawn(work: &UserWork, target: &Target, tip: &Oid, fork_point: &Oid) -> Result<()> {
    let repo = work.repo;
    let Some(remote) = repo.upstream_with_past(&target.base)? else {
        return Ok(());
    };
    let withdrawn = repo.withdrawn(&remote, tip)?;
    for commit in &withdrawn.commits {
        if !repo.contains(fork_point, &commit.id)? {
            return Err(withdrawn.error(repo, &work.record.branch).hint(format!(
                "take those commits out with `git rebase -i` {}, and submit again",
                work.place()
            )));
        }
    }
    Ok(())
}

/// Returns one commit on `fork_point` with the files of `tip`. Ignored files that were only restored
/// with a worker's saved work are left out.
fn squash(
    ws: &Workspace,
    task: &Task,
    work: &UserWork,
    tip: &Oid,
    fork_point: &Oid,
) -> Result<Oid> {
    let (repo, start) = (work.repo, &work.record.start);
    let mut tree = repo.git.tree_of(tip)?;
    let saved = ws.store.read(|db| db.all_saved())?;
    if saved
        .iter()
        .any(|it| it.commit == *start && it.has_ignored_files)
        && let Some(without_ignored) = repo.git.resolve(&format!("{start}^"))?
    {
        tree = match repo.undo(&without_ignored, start, tip)? {
            Merge::Clean(tree) => tree,
            Merge::Conflict(files) => {
                let message = format!(
                    "your commits change {}, which git ignores and orc had only saved",
                    suggest::quoted(files)
                );
                return Err(Error::needs_person(Code::Conflict, message)
                    .hint("untrack them with `git rm --cached`, commit, and submit again"));
            }
        };
    }
    repo.git.scratch_commit(&tree, &[fork_point], &task.title)
}

/// Reads the authors and the messages of the user's commits up to `tip`. `target` are commits of
/// the target, whose history is not the user's.
fn describe_commits(
    ws: &Workspace,
    task: &Task,
    work: &UserWork,
    tip: &Oid,
    target: &[Oid],
) -> Result<Submission> {
    let repo = work.repo;
    let content = |commit: &Commit| -> Result<(String, String)> {
        Ok((commit.authorship.clone(), repo.message(&commit.id)?))
    };
    // A rebase gives the commits that orc has put there new ids, and keeps this much of them.
    let mut from_orc = Vec::new();
    for commit in repo.commits_of(from_ref(&work.record.start), target)? {
        from_orc.push(content(&commit)?);
    }
    let mut has_earlier_work = work.began_with_conflict()?;
    let mut own = Vec::new();
    let mut messages = Vec::new();
    for commit in repo.commits_of(from_ref(tip), target)?.into_iter().rev() {
        let content = content(&commit)?;
        if from_orc.contains(&content) {
            has_earlier_work = true;
        } else if commit.parents.len() == 1 {
            own.push(commit.id);
            messages.push(content.1);
        }
    }
    if has_earlier_work && let Some(earlier) = message_of_earlier_work(ws, task, work)? {
        // `git commit` offers this very message after a conflict.
        messages.retain(|message| message.trim() != earlier.trim());
        messages.insert(0, earlier);
    }
    let author_commit = own.first().unwrap_or(tip).clone();
    let mut authors = vec![repo.author(&author_commit)?];
    for commit in &own {
        let author = repo.author(commit)?;
        if !authors.contains(&author) {
            authors.push(author);
        }
    }
    Ok(Submission {
        author_commit,
        co_authors: authors.split_off(1),
        messages,
    })
}

/// Returns the message with which the work that the user has started from would have landed.
fn message_of_earlier_work(ws: &Workspace, task: &Task, work: &UserWork) -> Result<Option<String>> {
    let patch_sets = ws.store.read(|db| db.patch_sets(&task.id))?;
    let mut newest_first = patch_sets.into_iter().rev();
    let earlier = newest_first.find(|patch_set| {
        let is_from_this_worktree =
            patch_set.submission.is_some() && work.record.submitted.is_some();
        patch_set.repo == work.repo.name && !is_from_this_worktree
    });
    Ok(earlier.map(|patch_set| patch_set.commit_message(task)))
}
