//! Lands decided tasks on their targets, one commit each.

use std::collections::HashSet;

use orc_model::suggest;
use orc_model::task::{Change, Reason, Resolution, Status};
use orc_model::text::headline;

use super::Turn;
use super::evaluate::{Candidate, evaluate};
use super::journal::{self, Landing};
use crate::error::{Error, Result};
use crate::git::{Merge, Repo, Signature};
use crate::progress::Watch;
use crate::records::{PatchSet, Scope, Task};
use crate::store::{Db, Shipped};
use crate::sync::{self, Target};
use crate::work;
use crate::workspace::Workspace;

/// Lands what is queued in `repo` within `scope`, and says how many tasks landed.
pub fn land_queued(ws: &Workspace, repo: &Repo, scope: &Scope, watch: Watch) -> Result<usize> {
    let turn = Turn::take(ws, &[repo], watch.cancel)?;
    let scope = Scope { repos: Some(vec![repo.name.clone()]), ..scope.clone() };
    let (mut waiting, mut landed) = (HashSet::new(), 0);
    loop {
        watch.cancel.check()?;
        let next = ws.store.read(|db| {
            let task = db.tasks_in(Status::Queued, &scope)?.into_iter().find(|task| !waiting.contains(&task.id));
            task.map(|task| Ok((task.patch_set.as_ref().map(|id| db.shipped(id)).transpose()?.flatten(), task)))
                .transpose()
        })?;
        let Some((shipped, task)) = next else { return Ok(landed) };
        let shipped =
            shipped.ok_or_else(|| Error::failed("store", format!("{} is queued with no decision", task.id)))?;
        let entry = Entry { ws, task: &task, shipped: &shipped, watch: watch.about(task.id.as_str()) };
        let why = match entry.land(repo, &turn) {
            Err(error) if !error.stops_everything() => {
                entry.settle(|_| Ok(Change::Hold(work::reason_for(&error, Reason::Gate), error.in_full())), "")?
            }
            other => other?,
        };
        let after = ws.store.read(|db| db.task(&task.id))?;
        landed += usize::from(after.state.resolution == Some(Resolution::Landed));
        if after.state.reason() == Some(Reason::Checkout) {
            waiting.insert(task.id.clone());
        }
        if after.state.status != Status::Queued || after.state.attention.is_some() {
            watch.settled(&after, why.as_deref());
        }
    }
}

struct Entry<'a> {
    ws: &'a Workspace,
    task: &'a Task,
    shipped: &'a Shipped,
    watch: Watch<'a>,
}

impl Entry<'_> {
    /// Gives the reason, if the task goes back to a worker.
    fn land(&self, repo: &Repo, turn: &Turn) -> Result<Option<String>> {
        let Self { ws, task, shipped, watch } = *self;
        let (patch_set, flow) = (shipped.patch_set(), sync::flow_of(ws, task)?);
        let target = Target::of_task(ws, repo, task, flow.as_ref(), watch.cancel)?;
        let (from, branch) = (target.synced(Signature::User)?, target.branch.clone());
        let tree = match repo.transplant(&patch_set.base, &patch_set.head, &from.commit)? {
            Merge::Clean(tree) => tree,
            Merge::Conflict(files) => {
                let message = format!("{} conflicts with `{branch}` in {}", patch_set.id, suggest::quoted(files));
                return Err(Error::failed("conflict", message));
            }
        };
        if tree == repo.git.tree_of(&from.commit)? {
            return self
                .settle(|_| Ok(Change::Close(Resolution::Done)), &format!("`{branch}` has this change already"));
        }
        let commit = repo.commit(&tree, &[&from.commit], &message(task, patch_set), Signature::User)?;
        let candidate =
            Candidate { target: target.clone(), from, commit: commit.clone(), cargo: vec![(shipped.clone(), commit)] };
        match evaluate(ws, vec![candidate], flow.as_ref(), |_| watch)? {
            Ok(cleared) => match journal::land(ws, turn, &cleared, None)? {
                Landing::Made | Landing::Stale => Ok(None),
                Landing::Waits(_, why) => self.settle(|_| Ok(Change::Hold(Reason::Checkout, why)), ""),
            },
            Err(failure) if failure.already => {
                self.settle(|db| work::hold_for_target(db, task, &target, &failure.result), "")
            }
            Err(failure) => {
                let why = failure.result.describe(&format!(" once merged with `{branch}`"));
                self.settle(|db| work::send_back(ws, db, task, patch_set, &why), headline(&why))
            }
        }
    }

    /// Changes the task, unless a person has done so in the meantime.
    fn settle(&self, decide: impl FnOnce(&Db) -> Result<Change>, detail: &str) -> Result<Option<String>> {
        self.ws.store.write(|db| {
            if journal::stands(db, self.shipped)? {
                db.change(&self.task.id, &decide(db)?, detail)?;
            }
            Ok(Some(detail.to_owned()).filter(|detail| !detail.is_empty()))
        })
    }
}

fn message(task: &Task, patch_set: &PatchSet) -> String {
    let trailers = format!("Orc-Task: {}\nOrc-Patch-Set: {}", task.id, patch_set.id);
    let paragraphs = [task.title.as_str(), patch_set.summary.as_str(), &trailers];
    paragraphs.iter().filter(|text| !text.is_empty()).copied().collect::<Vec<_>>().join("\n\n")
}
