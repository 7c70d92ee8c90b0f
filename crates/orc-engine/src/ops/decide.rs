//! Records a person's decision on patch sets, and lands what is approved.
//!
//! [`record`] is the only function that stores such a decision, whichever front end it comes from.

use orc_model::error::{Code, Error, Result};
use orc_model::names::PatchSetId;
use orc_model::policy::Verdict;
use orc_model::records::{Decision, PatchSet, Scope, Step, Task};
use orc_model::task::{Change, Reason, Resolution, Status};
use orc_store::{Author, Db};
use orc_sys::progress::Watch;
use serde::Serialize;

use super::lookup;
use super::lookup::Named;
use super::task::refuse_while_landing;
use crate::scheduler;
use crate::workspace::Workspace;

#[derive(Debug, Serialize)]
pub struct Decided {
    #[serde(flatten)]
    pub decision: Decision,
    /// The task as it is afterwards. After `ship`, that is once the gate has tried to land it.
    pub task: Task,
}

/// Who makes a decision.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Decider<'a> {
    /// The user with this name, in the CLI or the dashboard.
    User(&'a str),
    /// An MCP client of a server that was started with `--reviewer`, which hands the user's say over to it.
    Reviewer,
}

impl<'a> Decider<'a> {
    fn author(self) -> Author<'a> {
        match self {
            Self::User(name) => Author::Person(name),
            Self::Reviewer => Author::Person("the MCP reviewer"),
        }
    }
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
/// A task's id stands for its latest patch set, unless that has replaced the one that `orc diff` showed.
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

/// Makes the user's decision on exactly these patch sets.
fn decide_on(
    ws: &Workspace,
    verdict: Verdict,
    ids: &[PatchSetId],
    why: &str,
    watch: Watch,
) -> Result<Vec<Decided>> {
    decide_as(
        ws,
        Decider::User(&ws.host().user()),
        verdict,
        ids,
        why,
        watch,
    )
}

/// Records the decision on all of the patch sets or none. After `ship`, it then runs the gate for them.
pub(super) fn decide_as(
    ws: &Workspace,
    decider: Decider,
    verdict: Verdict,
    ids: &[PatchSetId],
    why: &str,
    watch: Watch,
) -> Result<Vec<Decided>> {
    if verdict == Verdict::Ship {
        ws.require_config()?;
    }
    let mut all_decided = ws.store.write(|db| {
        let mut all_decided: Vec<Decided> = Vec::new();
        for id in ids {
            let patch_set = db.patch_set(id)?;
            let is_repeated = all_decided
                .iter()
                .any(|earlier| earlier.decision.patch_set == patch_set.id);
            if !is_repeated {
                all_decided.push(record(db, decider, &patch_set, verdict, why)?);
            }
        }
        Ok(all_decided)
    })?;
    if verdict == Verdict::Ship {
        land_approved(ws, &all_decided, watch)?;
    }
    ws.store.read(|db| {
        for decided in &mut all_decided {
            decided.task = db.task(&decided.task.id)?;
        }
        Ok(all_decided)
    })
}

fn land_approved(ws: &Workspace, approved: &[Decided], watch: Watch) -> Result<()> {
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
        // The work was done some time ago. If the remote is unreachable, it is taken as it was last fetched.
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

/// Stores one decision, and changes the task to match it.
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
    if !accepts_decision(&task, has_worktree) {
        let message = format!(
            "task {id} is {}, and waits for no decision",
            task.state.status
        );
        return Err(Error::usage(Code::WrongState, message));
    }
    refuse_while_landing(db, &task)?;

    let decision = db.decide(patch_set, verdict, decider.author(), why)?;
    if let Decider::User(_) = decider {
        // A reviewer's decision says nothing about which patch set the user has seen.
        db.set_shown_patch_set(id, None)?;
    }
    let next_step = match verdict {
        Verdict::Ship => Step::Check,
        Verdict::Iterate | Verdict::Reject => Step::Rework,
    };
    db.set_next_step(id, next_step)?;
    let change = match verdict {
        // The task goes back to the worktree's client, which asks for the merge with `gate_merge`.
        Verdict::Ship if has_worktree && decider == Decider::Reviewer => Change::Release,
        Verdict::Ship => Change::Ship,
        Verdict::Iterate => {
            db.renew_attempts(id)?;
            Change::Release
        }
        Verdict::Reject => Change::Close(Resolution::Rejected),
    };
    Ok(Decided {
        decision,
        task: db.change(id, &change, "")?,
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

/// Returns whether a person may decide on the task now. One that a client works on accepts that at any time.
fn accepts_decision(task: &Task, has_worktree: bool) -> bool {
    let status = task.state.status;
    matches!(status, Status::Review | Status::Queued | Status::Blocked)
        || (has_worktree && status != Status::Closed)
        || task.state.reason() == Some(Reason::Malformed)
}
