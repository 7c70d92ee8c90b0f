//! Lands a client's approved patch set through the gate's queue.

use orc_exec::tree::Slot;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{DecisionId, PatchSetId, TaskId, WorktreeId};
use orc_model::obstacle::unblock_checkout;
use orc_model::policy::Verdict;
use orc_model::records::{Decision, Scope, Worktree, WorktreeStatus};
use orc_model::task::{Change, Reason, Status};
use orc_store::Db;
use orc_sys::progress::Watch;

use super::capture::{capture, latest_patch_set};
use super::client::{Client, not_active};
use super::decisions::latest_decision;
use super::destination::{Merged, locate_work};
use super::method::Method;
use crate::ops::task::refuse_while_landing;
use crate::scheduler;

impl Client {
    /// Lands the worktree, given a `ship` decision on exactly its present content. A second call
    /// changes nothing.
    pub fn gate_merge(
        &self,
        id: &WorktreeId,
        decision: &DecisionId,
        watch: Watch,
    ) -> Result<Merged> {
        self.admit(Method::GateMerge)?;
        let ws = &self.ws;
        let decision = ws.store.read(|db| approval_for(db, id, decision))?;
        let patch_set = &decision.patch_set;
        let before = locate_work(ws, id, patch_set)?;
        if before.commit.is_some() {
            return Ok(before);
        }

        let (worktree, slot) = self.lock_worktree(id)?;
        if worktree.status == WorktreeStatus::Active {
            self.queue(&worktree, &slot, &decision, watch)?;
            self.run_gate(&worktree, watch)?;
        }
        let after = locate_work(ws, id, patch_set)?;
        ws.store
            .read(|db| require_landed(db, &after.worktree, patch_set))?;
        Ok(after)
    }

    /// Queues the worktree's task, provided that `decision` is the latest one on the worktree's
    /// present content.
    fn queue(
        &self,
        worktree: &Worktree,
        slot: &Slot,
        decision: &Decision,
        watch: Watch,
    ) -> Result<()> {
        let present = capture(&self.ws, worktree, slot)?;
        if present.is_none_or(|present| present.id != decision.patch_set) {
            let why = format!("is older than the present content of {}", worktree.id);
            return Err(unusable_decision(Code::StaleDecision, decision, &why));
        }
        // If the remote is unreachable, it is taken as it was last fetched.
        if let Err(error) = self.ws.repo(&worktree.repo)?.fetch(watch.cancel) {
            watch.cancel.check()?;
            watch.notice(&error.message);
        }
        self.write(|db| {
            let latest = latest_decision(db, &worktree.task, &decision.patch_set)?;
            if latest.is_none_or(|latest| latest.id != decision.id) {
                let why = "has been replaced by a later decision";
                return Err(unusable_decision(Code::StaleDecision, decision, why));
            }
            db.change(&worktree.task, &Change::Ship, "")?;
            Ok(())
        })
    }

    /// Runs the gate for the worktree's queued task alone. If that ends in an error, such as a
    /// cancellation, the task is taken out of the queue again.
    fn run_gate(&self, worktree: &Worktree, watch: Watch) -> Result<()> {
        let ws = &self.ws;
        let scope = Scope {
            tasks: Some(vec![worktree.task.clone()]),
            ..Scope::default()
        };
        if let Err(error) = scheduler::land_queued(ws, ws.repo(&worktree.repo)?, &scope, watch) {
            // A merge that has failed or was cancelled must not be carried out by the next
            // `orc run`.
            ws.store.write(|db| remove_from_queue(db, &worktree.task))?;
            return Err(error);
        }
        let task = ws.store.read(|db| db.task(&worktree.task))?;
        if task.state.status == Status::Queued && task.state.attention.is_none() {
            ws.store.write(|db| remove_from_queue(db, &task.id))?;
            let why = match task.waits_for_turn {
                Some(wait) => wait.to_string(),
                None => "another task had the turn on the same files".into(),
            };
            return Err(Error::failed(
                Code::NotMerged,
                format!("task {} has not landed: {why}", task.id),
            )
            .hint("call `gate_merge` again once that task has landed or stopped"));
        }
        Ok(())
    }
}

/// Returns the decision, if it is `ship` and is about a patch set of this worktree's task.
fn approval_for(db: &Db, worktree: &WorktreeId, decision: &DecisionId) -> Result<Decision> {
    let task = db.worktree(worktree)?.task;
    let decision = db.decision(decision)?;
    if db.patch_set(&decision.patch_set)?.task != Some(task) {
        let why = format!("is about another worktree than {worktree}");
        return Err(unusable_decision(Code::WrongWorktree, &decision, &why));
    }
    if decision.verdict != Verdict::Ship {
        let why = format!("is `{}`, not `ship`", decision.verdict);
        return Err(unusable_decision(Code::NotShip, &decision, &why));
    }
    Ok(decision)
}

fn unusable_decision(code: Code, decision: &Decision, why: &str) -> Error {
    Error::usage(code, format!("decision {} {why}", decision.id))
        .hint("call `submit_patch_set`, then `evaluate`, and pass the new decision")
}

/// Takes the task out of the queue, unless the gate has begun to land it.
fn remove_from_queue(db: &Db, id: &TaskId) -> Result<()> {
    let task = db.task(id)?;
    if task.state.status == Status::Queued && refuse_while_landing(db, &task).is_ok() {
        db.change(
            id,
            &Change::Release,
            "the call of `gate_merge` failed or was cancelled",
        )?;
    }
    Ok(())
}

/// Fails unless the worktree has landed with exactly this patch set.
fn require_landed(db: &Db, worktree: &Worktree, id: &PatchSetId) -> Result<()> {
    if worktree.status == WorktreeStatus::Active {
        return Err(why_not_landed(db, &worktree.task, id)?);
    }
    let has_landed = matches!(
        worktree.status,
        WorktreeStatus::Merged | WorktreeStatus::OnBranch
    );
    if has_landed && latest_patch_set(db, &worktree.task)?.is_some_and(|latest| latest.id == *id) {
        return Ok(());
    }
    Err(not_active(worktree))
}

/// Returns the error that tells the client why the gate has not landed the patch set, and what to
/// do.
fn why_not_landed(db: &Db, task: &TaskId, id: &PatchSetId) -> Result<Error> {
    let rework = "call `update_worktree`, fix the work, then submit and evaluate again";
    let task = db.task(task)?;
    let Some(attention) = task.state.attention else {
        let why = latest_decision(db, &task.id, id)?.map(|decision| decision.why);
        return Ok(Error::failed(Code::NotMerged, why.unwrap_or_default()).hint(rework));
    };
    let why = attention.message;
    Ok(match attention.code {
        Reason::Conflict => Error::failed(Code::Conflict, why).hint(rework),
        Reason::Checkout => {
            let remedy = unblock_checkout(task.blocking_lock_file.as_deref());
            Error::needs_person(Code::Checkout, why).hint(format!(
                "tell the user \"{remedy}\", then call `gate_merge` again"
            ))
        }
        Reason::Decision => Error::needs_person(Code::Decision, why)
            .hint(format!("ask the user to run `orc decide ship {id}`")),
        _ => Error::needs_person(Code::Gate, why)
            .hint("tell the user; once that is fixed, call `gate_merge` again"),
    })
}
