//! A person's decision on patch sets.

use orc_model::names::{PatchSetId, TaskId};
use orc_model::policy::Verdict;
use orc_model::task::{Change, Reason, Resolution, Status};
use serde::Serialize;

use super::task::refuse_while_landing;
use crate::error::{Error, Result};
use crate::gate;
use crate::progress::Watch;
use crate::records::{Decision, PatchSet, Scope, Step, Task};
use crate::store::{Author, Db};
use crate::workspace::Workspace;

#[derive(Debug, Serialize)]
pub struct Decided {
    #[serde(flatten)]
    pub decision: Decision,
    /// As it is afterwards; after `ship`, once the gate has had its turn.
    pub task: Task,
}

/// The patch set with this id, or the latest one of the task with this id.
pub(super) fn patch_set_named(db: &Db, name: &str) -> Result<PatchSet> {
    if let Some(patch_set) = db.find_patch_set(&PatchSetId::new(name))? {
        return Ok(patch_set);
    }
    let task = db.task(&TaskId::new(name))?;
    let none =
        || Error::failed("no_patch_set", format!("{name} has no patch set")).hint(format!("see `orc log {name}`"));
    db.patch_set(&task.patch_set.ok_or_else(none)?)
}

pub fn decide(ws: &Workspace, verdict: Verdict, names: &[String], why: &str, watch: Watch) -> Result<Vec<Decided>> {
    decide_as(ws, &ws.host().user(), verdict, names, why, watch)
}

pub(super) fn decide_as(
    ws: &Workspace,
    by: &str,
    verdict: Verdict,
    names: &[String],
    why: &str,
    watch: Watch,
) -> Result<Vec<Decided>> {
    if verdict == Verdict::Ship {
        ws.require_config()?;
    }
    ws.store.read(|db| names.iter().try_for_each(|name| patch_set_named(db, name).map(drop)))?;
    let decided = ws.store.write(|db| {
        let mut decided: Vec<Decided> = Vec::new();
        for name in names {
            let patch_set = patch_set_named(db, name)?;
            if decided.iter().all(|earlier| earlier.decision.patch_set != patch_set.id) {
                decided.push(record(by, db, &patch_set, verdict, why)?);
            }
        }
        Ok(decided)
    })?;
    if verdict == Verdict::Ship {
        let scope =
            Scope { tasks: Some(decided.iter().map(|decided| decided.task.id.clone()).collect()), ..Scope::default() };
        for repo in ws.repos().iter().filter(|repo| decided.iter().any(|d| d.task.repo.as_ref() == Some(&repo.name))) {
            // The work was done some time ago. Unreachable, the remote is taken as last fetched.
            if let Err(error) = repo.fetch(watch.cancel) {
                watch.cancel.check()?;
                watch.notice(&error.message);
            }
            gate::land_queued(ws, repo, &scope, watch)?;
        }
    }
    ws.store.read(|db| decided.into_iter().map(|d| Ok(Decided { task: db.task(&d.task.id)?, ..d })).collect())
}

fn record(by: &str, db: &Db, patch_set: &PatchSet, verdict: Verdict, why: &str) -> Result<Decided> {
    let Some(id) = &patch_set.task else {
        return Err(Error::usage("wrong_state", format!("{} is a whole flow's", patch_set.id)).hint("use `orc land`"));
    };
    let task = db.task(id)?;
    if task.patch_set.as_ref() != Some(&patch_set.id) {
        return Err(Error::failed("superseded", format!("{} is no longer the latest work of {id}", patch_set.id))
            .hint(format!("`orc diff {id}` shows what is")));
    }
    let waits = matches!(task.state.status, Status::Review | Status::Queued | Status::Blocked);
    if !waits
        && db.worktree_of(id)?.is_none_or(|_| task.state.status == Status::Closed)
        && task.state.reason() != Some(Reason::Malformed)
    {
        return Err(Error::usage("wrong_state", format!("{id} is {}, and waits for no decision", task.state.status)));
    }
    refuse_while_landing(db, &task)?;
    let decision = db.decide(patch_set, verdict, Author::Person(by), why)?;
    db.set_next_step(id, if verdict == Verdict::Ship { Step::Check } else { Step::Rework })?;
    let change = match verdict {
        Verdict::Ship => Change::Ship,
        Verdict::Iterate => db.renew_attempts(id).map(|()| Change::Release)?,
        Verdict::Reject => Change::Close(Resolution::Rejected),
    };
    Ok(Decided { decision, task: db.change(id, &change, "")? })
}
