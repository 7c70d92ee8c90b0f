//! Takes a person's decision on patch sets, from whichever front end it comes, and lands what is
//! approved.

use orc_model::decision::{self, Decider};
use orc_model::error::{Code, Error, Result};
use orc_model::names::PatchSetId;
use orc_model::outcome::WhenApproved;
use orc_model::policy::Verdict;
use orc_model::records::{Decision, PatchSet, Scope, Task};
use orc_store::{Db, NewDecision};
use orc_sys::progress::Watch;
use serde::Serialize;

use super::lookup;
use super::lookup::Named;
use super::task::{self, refuse_while_landing};
use crate::scheduler;
use crate::workspace::Workspace;

#[derive(Debug, Serialize)]
pub struct Decided {
    #[serde(flatten)]
    pub decision: Decision,
    /// The task as it is afterwards. After `ship`, that is once the gate has tried to land it.
    pub task: Task,
}

/// Makes the user's decision on each of `names`, which are ids of patch sets or of tasks.
pub fn decide(
    ws: &Workspace,
    verdict: Verdict,
    names: &[String],
    why: &str,
    watch: Watch,
) -> Result<Vec<Decided>> {
    let ids: Vec<PatchSetId> = ws.store.read(|db| {
        names
            .iter()
            .map(|name| patch_set_to_decide(db, name))
            .collect()
    })?;
    decide_on(ws, verdict, &ids, why, watch)
}

/// Returns the patch set that a decision on `name` is about.
///
/// A task's id stands for its latest patch set, unless that has replaced the one that `orc diff`
/// showed.
fn patch_set_to_decide(db: &Db, name: &str) -> Result<PatchSetId> {
    let named = lookup::require(db, name)?;
    if let Named::Task(task) = &named
        && let Some(latest) = &task.patch_set
        && let Some(shown) = db.shown_patch_set(&task.id)?
        && shown != *latest
    {
        let id = &task.id;
        let message =
            format!("patch set {latest} of {id} has replaced {shown}, which `orc diff` showed");
        return Err(Error::failed(Code::Superseded, message).hint(format!(
            "run `orc diff {}`, then decide again",
            id.unambiguous()
        )));
    }
    Ok(named.patch_set(db)?.id)
}

/// Makes the user's decision on `seen`, the patch set that was on screen, and refreshes the views.
///
/// Sending the work back needs a comment.
pub fn decide_as_seen(
    ws: &Workspace,
    verdict: Verdict,
    seen: Option<&PatchSetId>,
    comment: &str,
    watch: Watch,
) -> Result<Vec<Decided>> {
    if verdict == Verdict::Iterate && comment.is_empty() {
        return Err(Error::usage(Code::Usage, "say what should change"));
    }
    let Some(seen) = seen else {
        return Err(Error::usage(Code::Usage, "a decision needs a patch set"));
    };
    let decided = decide_on(ws, verdict, std::slice::from_ref(seen), comment, watch);
    // The views can be regenerated later, so a failure here does not fail the decision.
    let _ = super::open::refresh_views(ws);
    decided
}

/// Records the user's decision on all of the patch sets or on none. After `ship`, it then runs the
/// gate for them.
fn decide_on(
    ws: &Workspace,
    verdict: Verdict,
    ids: &[PatchSetId],
    why: &str,
    watch: Watch,
) -> Result<Vec<Decided>> {
    if verdict == Verdict::Ship {
        ws.require_config()?;
    }
    if verdict != Verdict::Reject {
        for id in ids {
            if let Some(task) = ws.store.read(|db| db.patch_set(id))?.task {
                task::refuse_unsubmitted_work(ws, &task)?;
            }
        }
    }
    let user = ws.host().user();
    let mut all_decided = ws.store.write(|db| {
        let mut all_decided: Vec<Decided> = Vec::new();
        for id in ids {
            let patch_set = db.patch_set(id)?;
            let is_repeated = all_decided
                .iter()
                .any(|earlier| earlier.decision.patch_set == patch_set.id);
            if !is_repeated {
                all_decided.push(record(db, Decider::User(&user), &patch_set, verdict, why)?);
            }
        }
        Ok(all_decided)
    })?;
    if verdict == Verdict::Ship {
        land_approved(ws, &all_decided, watch)?;
    }
    task::remove_finished_worktrees(ws, watch)?;
    ws.store.read(|db| {
        for decided in &mut all_decided {
            decided.task = db.task(&decided.task.id)?;
        }
        Ok(all_decided)
    })
}

/// Runs the gate for the `approved` tasks, in each of their repos.
pub(super) fn land_approved(ws: &Workspace, approved: &[Decided], watch: Watch) -> Result<()> {
    let scope = Scope {
        tasks: Some(
            approved
                .iter()
                .map(|decided| decided.task.id.clone())
                .collect(),
        ),
        ..Scope::default()
    };
    for repo in ws.repos() {
        if !approved
            .iter()
            .any(|decided| decided.task.repo.as_ref() == Some(&repo.name))
        {
            continue;
        }
        // The work was done some time ago. If the remote is unreachable, it is taken as it was last
        // fetched.
        if let Err(error) = repo.fetch(watch.cancel) {
            watch.cancel.check()?;
            watch.notice(&error.message);
        }
        ws.with_current_config(|ws| {
            scheduler::land_queued(ws, ws.repo(&repo.name)?, &scope, watch)
        })?;
    }
    Ok(())
}

/// Records a person's decision on a patch set, or fails if its task cannot take one now.
pub(super) fn record(
    db: &Db,
    decider: Decider,
    patch_set: &PatchSet,
    verdict: Verdict,
    why: &str,
) -> Result<Decided> {
    let task = task_with_latest_work(db, patch_set)?;
    let id = &task.id;
    let has_worktree = db.worktree_of(id)?.is_some();
    if !decision::person_may_decide(&task.state, has_worktree) {
        let message = format!(
            "task {id} is {}, and waits for no decision",
            task.state.status
        );
        return Err(Error::usage(Code::WrongState, message));
    }
    refuse_while_landing(db, &task)?;
    if task.is_taken && decider == Decider::McpReviewer {
        let message = format!("the user has taken task {id}");
        return Err(Error::usage(Code::WrongState, message).hint("leave the decision to them"));
    }
    if verdict == Verdict::Iterate {
        db.hand_back(id)?;
    }

    let when_approved = if has_worktree && decider == Decider::McpReviewer {
        WhenApproved::ReturnToClient
    } else {
        WhenApproved::Queue
    };
    let decision = db.decide(&NewDecision {
        patch_set,
        verdict,
        decider,
        why,
        transition: Some(&decision::transition(verdict, when_approved)),
    })?;
    Ok(Decided {
        decision,
        task: db.task(id)?,
    })
}

/// Returns the patch set's task, or fails if the task has newer work.
fn task_with_latest_work(db: &Db, patch_set: &PatchSet) -> Result<Task> {
    let Some(id) = &patch_set.task else {
        let message = format!(
            "patch set {} belongs to a whole flow, not to a task",
            patch_set.id
        );
        return Err(Error::usage(Code::WrongState, message).hint("use `orc land`"));
    };
    let task = db.task(id)?;
    if task.patch_set.as_ref() == Some(&patch_set.id) {
        return Ok(task);
    }
    let mut message = format!("{} is no longer the latest work of {id}", patch_set.id);
    if let Some(latest) = &task.patch_set {
        message.push_str(&format!("; {latest} has replaced it"));
    }
    Err(Error::failed(Code::Superseded, message).hint(format!(
        "run `orc diff {}` to see the latest work",
        id.unambiguous()
    )))
}
