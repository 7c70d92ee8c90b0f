//! Takes one task's change off a branch again, once the result has passed the checks.

use orc_git::{Merge, Signature};
use orc_model::commit_message::{self, TASK_TRAILER};
use orc_model::decision::Decider;
use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;
use orc_model::obstacle::{Obstacle, unblock_checkout};
use orc_model::policy::Verdict;
use orc_model::records::{Flow, Part, Task};
use orc_model::suggest;
use orc_store::{Db, NewDecision, NewPatchSet, Shipped, TaskRevert};
use orc_sys::progress::Watch;

use super::candidate::{Candidate, Movement};
use super::checks::{Destination, Failure};
use super::decision::changed_files;
use super::evaluate::{Evaluation, evaluate};
use super::flow_candidate::push_movement;
use super::hooks::run_pre_push;
use super::journal::{self, Blocker, Intent, LandingOutcome, Purpose};
use super::lock::{GateLock, repos_to_lock};
use super::push_guard::PushGuard;
use super::readiness::LandOptions;
use super::test_changes::Work;
use crate::screening::hooks::{self, Context, Message, NewCommit};
use crate::targets::{self, Target};
use crate::workspace::Workspace;

pub struct Revert<'a> {
    pub task: &'a Task,
    /// The commit with which the task landed.
    pub commit: &'a Oid,
    /// The user's reason, which may be empty.
    pub reason: &'a str,
    pub target: Target<'a>,
    /// The flow whose branch the target is.
    pub flow: Option<&'a Flow>,
    /// The flow and its part, if its landing pushed the task's work. The revert is then pushed too.
    pub pushed_with: Option<(&'a Flow, &'a Part)>,
    pub with_local_commits: bool,
    pub record: TaskRevert,
    /// Says whether the task and its flow are still as they were when all this was chosen.
    pub is_current: &'a dyn Fn(&Db) -> Result<bool>,
}

pub enum RevertOutcome {
    Made {
        /// It is `None` if the target had lost the change already.
        commit: Option<Oid>,
        pushed: bool,
    },
    /// The target, the task or its flow has changed in the meantime, and nothing was done.
    Stale,
}

/// Reverts the task's commit on the target, and marks the task in the same transaction that records
/// the move.
pub fn revert_task(ws: &Workspace, revert: &Revert, watch: Watch) -> Result<RevertOutcome> {
    let target = &revert.target;
    let lock = GateLock::take(ws, &repos_to_lock(ws, &[target.repo]), watch.cancel)?;
    if !ws.store.read(revert.is_current)? {
        return Ok(RevertOutcome::Stale);
    }
    let from = target.synced(Signature::User)?;
    let commit = revert_commit(ws, revert, &from.commit, watch)?;
    let new_tip = commit.clone().unwrap_or_else(|| from.commit.clone());
    let movement = match revert.pushed_with {
        Some((_, part)) => push_movement(target.repo, part)?,
        None => Movement::Local,
    };
    let pushed =
        matches!(&movement, Movement::Push { remote_tip } if remote_tip.as_ref() != Some(&new_tip));
    let Some(shipped) = approve(ws, revert, &from.commit, &new_tip)? else {
        return Ok(RevertOutcome::Stale);
    };
    if !pushed && from.local.as_ref() == Some(&new_tip) {
        let place = format!("`{}` had lost its change already", target.branch);
        ws.store
            .write(|db| db.finish_task_revert(&shipped.patch_set().id, &place))?;
        return Ok(RevertOutcome::Made { commit, pushed });
    }

    let candidates = vec![Candidate {
        target: target.clone(),
        from,
        commit: new_tip.clone(),
        patches: vec![(shipped.clone(), new_tip)],
        movement,
    }];
    if let Some((flow, _)) = revert.pushed_with {
        guard_push(ws, revert, flow, &candidates, watch)?;
    }
    let destination = if target.branch == targets::base(ws, target.repo, watch.cancel)? {
        Destination::Bases
    } else {
        Destination::OtherBranch(revert.flow)
    };
    let cleared = match evaluate(ws, &lock, candidates, destination, Work::ChecksOnly, watch)? {
        Evaluation::Cleared(cleared) => cleared,
        Evaluation::Failed(failure) => return Err(check_error(revert, &failure)),
    };
    if let Some(checks) = cleared.checks().first() {
        ws.store
            .write(|db| checks.attach_to(db, shipped.patch_set()))?;
    }
    if let Some((flow, _)) = revert.pushed_with {
        run_pre_push(ws, flow, cleared.candidates(), watch)?;
    }
    watch.cancel.check()?;
    let intent = Intent {
        purpose: Purpose::UpdateBranch,
        still_wanted: revert.is_current,
    };
    match journal::land(ws, cleared, &intent)? {
        LandingOutcome::Made => Ok(RevertOutcome::Made { commit, pushed }),
        LandingOutcome::Stale => Ok(RevertOutcome::Stale),
        LandingOutcome::Blocked { by, why, .. } => Err(blocked_error(target, &by, &why)),
    }
}

/// Returns a commit on `tip` without the task's change, or `None` if `tip` no longer has it.
fn revert_commit(ws: &Workspace, revert: &Revert, tip: &Oid, watch: Watch) -> Result<Option<Oid>> {
    let Revert { task, commit, .. } = *revert;
    let repo = revert.target.repo;
    let Some(parent) = repo.git.resolve(&format!("{commit}^"))? else {
        let message = format!(
            "repo `{}` no longer has {}, the commit of {}",
            repo.name,
            commit.short(),
            task.id
        );
        return Err(Error::failed(Code::NotFound, message).hint(by_hand(task)));
    };
    let tree = match repo.undo(&parent, commit, tip)? {
        Merge::Clean(tree) => tree,
        Merge::Conflict(files) => {
            let message = format!(
                "reverting {} conflicts with later work on `{}` in {}, so nothing was changed",
                task.id,
                revert.target.branch,
                suggest::quoted(files)
            );
            return Err(Error::needs_person(Code::Conflict, message).hint(format!(
                "revert the later work first, or resolve it yourself with `git revert {}`",
                commit.short()
            )));
        }
    };
    if tree == repo.git.tree_of(tip)? {
        return Ok(None);
    }
    let message = accepted_message(ws, revert, tip, &tree, watch)?;
    Ok(Some(repo.commit(
        &tree,
        &[tip],
        &message,
        Signature::User,
    )?))
}

/// Returns the message of the revert, as the repo's hooks leave it.
fn accepted_message(
    ws: &Workspace,
    revert: &Revert,
    tip: &Oid,
    tree: &Oid,
    watch: Watch,
) -> Result<String> {
    let Revert { task, commit, .. } = *revert;
    let repo = revert.target.repo;
    // A subject such as "Fix #1" must not close that issue again.
    let subject = commit_message::agent_title(&repo.date_and_subject(commit)?.subject);
    let message = commit_message::compose(
        &format!("Revert \"{subject}\""),
        &format!("This reverts commit {commit}.\n\n{}", revert.reason),
        &[(TASK_TRAILER, task.id.as_str())],
    );
    if !repo.may_have_commit_hooks()? {
        return Ok(message);
    }
    let needs = targets::needs(ws, repo, revert.flow, watch.cancel)?;
    let context = Context::new(ws, &revert.target, tip, &needs, watch);
    let new = NewCommit {
        files: &repo.git.scratch_commit(tree, &[tip], &message)?,
        merged: None,
        message: &message,
    };
    let other_subjects = || {
        Ok(vec![
            format!("revert: {subject}"),
            format!("chore: revert {}", commit.short()),
            format!("{subject} (revert)"),
        ])
    };
    match hooks::commit_msg(&context, &new, other_subjects)? {
        Message::Accepted(message) => Ok(message),
        Message::Refused(refusal) => {
            let message = format!(
                "cannot commit the revert of {}: {}{}",
                task.id,
                refusal.headline(),
                refusal.detail()
            );
            let hint = format!("revert it yourself with `git revert {}`", commit.short());
            Err(Error::failed(Code::Hook, message).hint(hint))
        }
    }
}

/// Stores the revert as a patch set, with the `ship` decision that the user has made by asking for it.
fn approve(ws: &Workspace, revert: &Revert, base: &Oid, head: &Oid) -> Result<Option<Shipped>> {
    let repo = revert.target.repo;
    let files = changed_files(repo, base, head)?;
    ws.store.write(|db| {
        let patch_set = db.add_patch_set(&NewPatchSet {
            task: None,
            flow: None,
            attempt: None,
            repo: &repo.name,
            base,
            head,
            files: &files,
            summary: &format!("Reverts {}", revert.task.id),
        })?;
        db.decide(&NewDecision {
            patch_set: &patch_set,
            verdict: Verdict::Ship,
            decider: Decider::User(&revert.record.author),
            why: "orc task revert",
            transition: None,
        })?;
        db.add_task_revert(&patch_set.id, &revert.record)?;
        db.shipped(&patch_set.id)
    })
}

/// Fails if the push would publish what it should not.
fn guard_push(
    ws: &Workspace,
    revert: &Revert,
    flow: &Flow,
    candidates: &[Candidate],
    watch: Watch,
) -> Result<()> {
    let options = LandOptions {
        with_local_commits: revert.with_local_commits,
        ..LandOptions::default()
    };
    match PushGuard::new(options).check(ws, flow, candidates, watch) {
        Err(error) if error.code == Code::LocalCommits => Err(error.hint(
            "pass --with-local-commits to `orc task revert` to publish them with the revert",
        )),
        result => result,
    }
}

fn by_hand(task: &Task) -> String {
    format!(
        "have a worker undo it with `orc task add 'Undo {}' --changes-tests`",
        task.id
    )
}

fn check_error(revert: &Revert, failure: &Failure) -> Error {
    if let Some(error) = failure.denied_error(None) {
        return error;
    }
    let Revert { task, target, .. } = revert;
    let place = failure.place(Some(&target.repo.name));
    if failure.target_fails_too() {
        let when = format!(
            "{place} both with and without {}, so it was not reverted",
            task.id
        );
        return Error::failed(Code::Target, failure.describe(&when)).hint(format!(
            "fix the checks on `{}`, then run the command again",
            target.branch
        ));
    }
    let when = format!("{place} without {}, so it was not reverted", task.id);
    Error::failed(Code::Checks, failure.describe(&when)).hint(format!(
        "later work depends on it; revert that first, or {}",
        by_hand(task)
    ))
}

fn blocked_error(target: &Target, blocker: &Blocker, why: &Obstacle) -> Error {
    let Target { repo, branch, .. } = target;
    let Blocker::Checkout = blocker else {
        return Error::failed(Code::Push, format!("in repo `{}`, {why}", repo.name))
            .hint("fix that, then run the command again");
    };
    let message = format!("branch `{branch}` of `{}` cannot move: {why}", repo.name);
    Error::needs_person(Code::Checkout, message).hint(format!(
        "{}, then run the command again",
        unblock_checkout(why.lock_file())
    ))
}
