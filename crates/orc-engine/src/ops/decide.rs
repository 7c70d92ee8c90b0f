//! A person's decision on patch sets.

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
use crate::gate;
use crate::workspace::Workspace;

#[derive(Debug, Serialize)]
pub struct Decided {
    #[serde(flatten)]
    pub decision: Decision,
    /// As it is afterwards; after `ship`, once the gate has had its turn.
    pub task: Task,
}

/// Returns the patch set that a decision on `name` is about.
///
/// A task's id stands for its latest patch set, unless that has replaced the one that `orc diff` showed.
fn patch_set_to_decide(db: &Db, name: &str) -> Result<PatchSet> {
    let named = lookup::require(db, name)?;
    if let Named::Task(task) = &named
        && let Some(latest) = &task.patch_set
        && let Some(shown) = db.shown_patch_set(&task.id)?
        && shown != *latest
    {
        let id = &task.id;
        let message =
            format!("patch set {latest} of {id} has replaced {shown}, which `orc diff` showed");
        return Err(Error::failed(Code::Superseded, message)
            .hint(format!("run `orc diff {id}`, then decide again")));
    }
    named.patch_set(db)
}

/// Each of `names` is the id of a patch set, or of a task.
pub fn decide(
    ws: &Workspace,
    verdict: Verdict,
    names: &[String],
    why: &str,
    watch: Watch,
) -> Result<Vec<Decided>> {
    let ids = ws.store.read(|db| {
        names
            .iter()
            .map(|name| Ok(patch_set_to_decide(db, name)?.id))
            .collect::<Result<Vec<_>>>()
    })?;
    decide_on(ws, verdict, &ids, why, watch)
}

/// Makes the user's decision on exactly these patch sets.
pub fn decide_on(
    ws: &Workspace,
    verdict: Verdict,
    ids: &[PatchSetId],
    why: &str,
    watch: Watch,
) -> Result<Vec<Decided>> {
    decide_as(ws, &ws.host().user(), verdict, ids, why, watch)
}

pub(super) fn decide_as(
    ws: &Workspace,
    by: &str,
    verdict: Verdict,
    ids: &[PatchSetId],
    why: &str,
    watch: Watch,
) -> Result<Vec<Decided>> {
    if verdict == Verdict::Ship {
        ws.require_config()?;
    }
    let decided = ws.store.write(|db| {
        let mut decided: Vec<Decided> = Vec::new();
        for id in ids {
            let patch_set = db.patch_set(id)?;
            if decided
                .iter()
                .all(|earlier| earlier.decision.patch_set != patch_set.id)
            {
                decided.push(record(by, db, &patch_set, verdict, why)?);
            }
        }
        Ok(decided)
    })?;
    if verdict == Verdict::Ship {
        let scope = Scope {
            tasks: Some(
                decided
                    .iter()
                    .map(|decided| decided.task.id.clone())
                    .collect(),
            ),
            ..Scope::default()
        };
        for repo in ws.repos().iter().filter(|repo| {
            decided
                .iter()
                .any(|d| d.task.repo.as_ref() == Some(&repo.name))
        }) {
            // The work was done some time ago. Unreachable, the remote is taken as last fetched.
            if let Err(error) = repo.fetch(watch.cancel) {
                watch.cancel.check()?;
                watch.notice(&error.message);
            }
            ws.with_current_config(|ws| {
                gate::land_queued(ws, ws.repo(&repo.name)?, &scope, watch)
            })?;
        }
    }
    ws.store.read(|db| {
        decided
            .into_iter()
            .map(|d| {
                Ok(Decided {
                    task: db.task(&d.task.id)?,
                    ..d
                })
            })
            .collect()
    })
}

fn record(by: &str, db: &Db, patch_set: &PatchSet, verdict: Verdict, why: &str) -> Result<Decided> {
    let Some(id) = &patch_set.task else {
        return Err(Error::usage(
            Code::WrongState,
            format!("{} is a whole flow's", patch_set.id),
        )
        .hint("use `orc land`"));
    };
    let task = db.task(id)?;
    if task.patch_set.as_ref() != Some(&patch_set.id) {
        let successor = task
            .patch_set
            .map(|latest| format!("; {latest} has replaced it"))
            .unwrap_or_default();
        let message = format!(
            "{} is no longer the latest work of {id}{successor}",
            patch_set.id
        );
        return Err(Error::failed(Code::Superseded, message)
            .hint(format!("run `orc diff {id}` to see the latest work")));
    }
    let waits = matches!(
        task.state.status,
        Status::Review | Status::Queued | Status::Blocked
    );
    if !waits
        && db
            .worktree_of(id)?
            .is_none_or(|_| task.state.status == Status::Closed)
        && task.state.reason() != Some(Reason::Malformed)
    {
        return Err(Error::usage(
            Code::WrongState,
            format!("{id} is {}, and waits for no decision", task.state.status),
        ));
    }
    refuse_while_landing(db, &task)?;
    let decision = db.decide(patch_set, verdict, Author::Person(by), why)?;
    db.set_shown_patch_set(id, None)?;
    db.set_next_step(
        id,
        if verdict == Verdict::Ship {
            Step::Check
        } else {
            Step::Rework
        },
    )?;
    let change = match verdict {
        Verdict::Ship => Change::Ship,
        Verdict::Iterate => db.renew_attempts(id).map(|()| Change::Release)?,
        Verdict::Reject => Change::Close(Resolution::Rejected),
    };
    Ok(Decided {
        decision,
        task: db.change(id, &change, "")?,
    })
}
