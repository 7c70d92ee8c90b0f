//! Lands decided tasks on their targets: in batches, one commit each, bisecting a batch that fails.

use std::collections::{HashMap, HashSet};

use orc_git::{Merge, Repo, Signature};
use orc_model::config::{Approval, Autonomy, OnConflict};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Oid, TaskId};
use orc_model::queue::Queue;
use orc_model::records::{Flow, Scope, Task};
use orc_model::task::{Change, Reason, Resolution, Status};
use orc_model::text::headline;
use orc_model::{config, suggest};
use orc_store::{Db, Shipped};
use orc_sys::progress::Watch;

use super::candidate::{Candidate, Movement};
use super::checks::{Destination, Failure};
use super::decision::is_still_approved;
use super::evaluate::{Cleared, Evaluation, evaluate};
use super::hooks::{self, Preparation};
use super::journal::{self, Intent, Landing, Purpose};
use super::lock::{GateLock, repos_to_lock};
use crate::targets::{Synced, Target};
use crate::workspace::Workspace;
use crate::{targets, task};

struct Entry {
    task: Task,
    shipped: Shipped,
}

/// Lands what is queued in `repo` within `scope`, and says how many tasks landed.
pub fn land_queued(ws: &Workspace, repo: &Repo, scope: &Scope, watch: Watch) -> Result<usize> {
    let turn = GateLock::take(ws, &repos_to_lock(ws, &[repo]), watch.cancel)?;
    let scope = Scope {
        repos: Some(vec![repo.name.clone()]),
        ..scope.clone()
    };
    let mut lane = Lane {
        ws,
        repo,
        turn: &turn,
        watch,
        made: HashMap::new(),
        waiting: HashSet::new(),
        landed: 0,
    };
    let by_pull = repo.settings.landing == config::Landing::Pr;
    loop {
        let loose = if by_pull {
            ws.store.read(|db| db.tasks_in(Status::Queued, &scope))?
        } else {
            Vec::new()
        };
        for task in loose.into_iter().filter(|task| task.flow.is_none()) {
            match crate::flows::give_own_flow(ws, repo, &task, watch) {
                Err(error) if !error.stops_everything() => {
                    let hold =
                        Change::Hold(task::reason_for(&error, Reason::Gate), error.in_full());
                    lane.settle(
                        &ws.store.read(|db| Entry::read(db, task))?,
                        |_| Ok(hold),
                        "",
                    )?;
                }
                other => other?,
            }
        }
        let entries = ws.store.read(|db| {
            let mut tasks = db.tasks_in(Status::Queued, &scope)?;
            tasks.retain(|task| {
                !lane.waiting.contains(&task.id) && (task.flow.is_some() || !by_pull)
            });
            let target = tasks
                .first()
                .map(|first| (first.flow.clone(), first.base.clone()));
            tasks.retain(|task| Some((task.flow.clone(), task.base.clone())) == target);
            tasks
                .into_iter()
                .map(|task| Entry::read(db, task))
                .collect::<Result<Vec<_>>>()
        })?;
        if entries.is_empty() {
            return Ok(lane.landed);
        }
        let (flow, mut queue) = (targets::flow_of(ws, &entries[0].task)?, Queue::new(entries));
        lane.made.clear();
        while !queue.batch().is_empty() {
            watch.cancel.check()?;
            match lane.step(&mut queue, flow.as_ref()) {
                Err(error) if !error.stops_everything() => {
                    let hold =
                        Change::Hold(task::reason_for(&error, Reason::Gate), error.in_full());
                    // It is the target or the repo that is at fault, so the others would meet the same, each after its wait.
                    while !queue.batch().is_empty() {
                        lane.settle(&queue.withdraw(0), |_| Ok(hold.clone()), "")?;
                    }
                }
                other => other?,
            }
        }
    }
}

impl Entry {
    fn read(db: &Db, task: Task) -> Result<Self> {
        let shipped = task
            .patch_set
            .as_ref()
            .map(|id| db.shipped(id))
            .transpose()?
            .flatten();
        let shipped = shipped.ok_or_else(|| {
            Error::failed(
                Code::Store,
                format!("{} is queued with no decision", task.id),
            )
        })?;
        Ok(Self { task, shipped })
    }

    /// Whether the task is still what was read, down to its target.
    fn stands(&self, db: &Db) -> Result<bool> {
        let (then, now) = (&self.task, db.task(&self.task.id)?);
        Ok(is_still_approved(db, &self.shipped)?
            && (&now.repo, &now.flow, &now.base) == (&then.repo, &then.flow, &then.base))
    }
}

/// One repo's turn at the gate.
struct Lane<'a> {
    ws: &'a Workspace,
    repo: &'a Repo,
    turn: &'a GateLock,
    watch: Watch<'a>,
    /// The commit that puts a task on a parent, so that bisecting merges and signs nothing twice.
    made: HashMap<(TaskId, Oid), Oid>,
    /// The tasks that wait for the user's checkout.
    waiting: HashSet<TaskId>,
    landed: usize,
}

impl<'a> Lane<'a> {
    /// Takes the next batch as far as it goes. The queue is shorter, or knows more, afterwards.
    fn step(&mut self, queue: &mut Queue<Entry>, flow: Option<&Flow>) -> Result<()> {
        let (ws, first) = (self.ws, &queue.batch()[0].task);
        let target = Target::of_task(ws, self.repo, first, flow, self.watch.cancel)?;
        // A flow's task goes to the base too, once the flow's branch there has been cleaned up.
        let on_base = target.branch == target.base
            && (flow.is_some()
                || first.base.is_none()
                || target.branch == targets::base(ws, self.repo, self.watch.cancel)?);
        if target.branch == target.base && self.repo.settings.landing == config::Landing::Pr {
            return Err(Error::failed(
                Code::Sync,
                "its flow's branch is gone, and the base takes only pull requests",
            )
            .hint("add the task anew"));
        }
        let from = target.synced(Signature::User)?;
        let Some(candidate) = self.stack(queue, &target, from)? else {
            return Ok(());
        };

        let ids: Vec<_> = queue
            .batch()
            .iter()
            .map(|entry| entry.task.id.to_string())
            .collect();
        let subject = if let [only] = ids.as_slice() {
            only.clone()
        } else {
            format!("{} and {} more", ids[0], ids.len() - 1)
        };
        let watch = self.watch.about(&subject);
        let verdict = evaluate(
            ws,
            self.turn,
            vec![candidate],
            if on_base {
                Destination::Bases
            } else {
                Destination::OtherBranch(flow)
            },
            watch,
        );
        watch.over();
        match verdict? {
            Evaluation::Cleared(cleared) => self.land(queue, &cleared),
            Evaluation::Failed(failure) => queue
                .failed(failure.target_fails_too)
                .map_or(Ok(()), |entry| self.blame(&entry, &target, &failure)),
        }
    }

    /// Puts the batch on the target, taking out what cannot go there. `None` if nothing is left of it.
    fn stack(
        &mut self,
        queue: &mut Queue<Entry>,
        target: &Target<'a>,
        from: Synced,
    ) -> Result<Option<Candidate<'a>>> {
        let mut cargo: Vec<(Shipped, Oid)> = Vec::new();
        while let Some(entry) = queue.batch().get(cargo.len()) {
            let (index, tip) = (
                cargo.len(),
                cargo.last().map_or(&from.commit, |(_, commit)| commit),
            );
            if !self.ws.store.read(|db| entry.stands(db))? {
                queue.withdraw(index);
                continue;
            }
            match self.put_on(entry, target, tip)? {
                Fit::Commit(commit) => cargo.push((entry.shipped.clone(), commit)),
                Fit::NeedsPerson(why) => self.settle(
                    &queue.withdraw(index),
                    |_| Ok(Change::Hold(Reason::Decision, why)),
                    "",
                )?,
                // Either may be the doing of a change ahead of it, which has yet to pass.
                Fit::Conflict(files) => queue
                    .conflicted(index)
                    .map_or(Ok(()), |entry| self.conflict(&entry, target, files))?,
                Fit::NothingNew => {
                    let why = format!("`{}` has this change already", target.branch);
                    queue.conflicted(index).map_or(Ok(()), |entry| {
                        self.settle(&entry, |_| Ok(Change::Close(Resolution::Done)), &why)
                    })?;
                }
            }
        }
        let commit = cargo.last().map(|(_, commit)| commit.clone());
        Ok(commit.map(|commit| Candidate {
            target: target.clone(),
            from,
            commit,
            patches: cargo,
            movement: Movement::Local,
        }))
    }

    fn put_on(&mut self, entry: &Entry, target: &Target, tip: &Oid) -> Result<Fit> {
        let (repo, patch_set, key) = (
            self.repo,
            entry.shipped.patch_set(),
            (entry.task.id.clone(), tip.clone()),
        );
        if let Some(commit) = self.made.get(&key) {
            return Ok(Fit::Commit(commit.clone()));
        }
        let tree = match repo.apply_change(&patch_set.base, &patch_set.head, tip)? {
            Merge::Clean(tree) => tree,
            Merge::Conflict(files) => return Ok(Fit::Conflict(files)),
        };
        let changes = repo.git.changes(tip, &tree)?;
        if changes.is_empty() {
            return Ok(Fit::NothingNew);
        }
        // A merge follows renames, and so can carry an edit to a path that nobody has judged.
        if !entry.shipped.by_person()
            && let Some(why) = crate::screening::needs_person(repo, &changes, Autonomy::L3)?
        {
            return Ok(Fit::NeedsPerson(format!(
                "{} waits for a decision, as {why}",
                patch_set.id
            )));
        }
        // The setting may be newer than the decision.
        if !entry.shipped.is_reviewed()
            && repo
                .settings
                .gates
                .iter()
                .any(|gate| gate.approval == Approval::Agent)
        {
            let why = "`approval` is now \"agent\", and no reviewer has seen it";
            return Ok(Fit::NeedsPerson(format!(
                "{} waits for a decision, as {why}",
                patch_set.id
            )));
        }
        let prepared = match hooks::prepare_task(
            self.ws,
            target,
            &entry.task,
            &entry.shipped,
            tip,
            &tree,
            self.watch,
        )? {
            Preparation::Ready(prepared) => prepared,
            Preparation::NeedsPerson(why) => return Ok(Fit::NeedsPerson(why)),
        };
        let commit = repo.commit(&prepared.tree, &[tip], &prepared.message, Signature::User)?;
        self.made.insert(key, commit.clone());
        Ok(Fit::Commit(commit))
    }

    fn land(&mut self, queue: &mut Queue<Entry>, cleared: &Cleared) -> Result<()> {
        let still_wanted = |db: &Db| {
            queue
                .batch()
                .iter()
                .try_fold(true, |all, entry| Ok(all && entry.stands(db)?))
        };
        match journal::land(
            self.ws,
            cleared,
            &Intent {
                purpose: Purpose::UpdateBranch,
                still_wanted: &still_wanted,
            },
        )? {
            Landing::Made => {
                for entry in queue.landed() {
                    self.landed += 1;
                    self.watch
                        .settled(&self.ws.store.read(|db| db.task(&entry.task.id))?, None);
                }
            }
            Landing::Stale => queue.target_moved(),
            Landing::Blocked { why, .. } => {
                // Only the changes that touch what is in the way wait; if that cannot be told, all of the batch does.
                let Candidate {
                    target,
                    from,
                    patches: cargo,
                    ..
                } = &cleared.candidates()[0];
                let parents = [from.local.as_ref()]
                    .into_iter()
                    .chain(cargo.iter().map(|(_, commit)| Some(commit)));
                let own = parents.zip(cargo).map(|(parent, (_, commit))| {
                    self.repo.obstacle(&target.branch, parent, commit)
                });
                let own = own.collect::<Result<Vec<_>>>()?;
                let is_general = own.iter().all(Option::is_none);
                for (index, own) in own
                    .into_iter()
                    .enumerate()
                    .rev()
                    .filter(|(_, own)| is_general || own.is_some())
                {
                    let entry = queue.withdraw(index);
                    self.waiting.insert(entry.task.id.clone());
                    self.settle(
                        &entry,
                        |_| {
                            Ok(Change::Hold(
                                Reason::Checkout,
                                own.unwrap_or_else(|| why.clone()),
                            ))
                        },
                        "",
                    )?;
                }
            }
        }
        Ok(())
    }

    fn blame(&self, entry: &Entry, target: &Target, failure: &Failure) -> Result<()> {
        let place = failure.place(Some(&self.repo.name));
        if failure.target_fails_too {
            return self.settle(
                entry,
                |db| task::hold_for_target(db, &entry.task, target, &failure.result, &place),
                "",
            );
        }
        let why = failure
            .result
            .describe(&format!("{place} once merged with `{}`", target.branch));
        self.settle(
            entry,
            |db| {
                task::send_back(
                    self.ws,
                    db,
                    entry.shipped.patch_set(),
                    "orc",
                    Reason::Checks,
                    &why,
                )
            },
            headline(&why),
        )
    }

    fn conflict(&self, entry: &Entry, target: &Target, files: Vec<String>) -> Result<()> {
        let patch_set = entry.shipped.patch_set();
        let why = format!(
            "{} conflicts with `{}` in {}",
            patch_set.id,
            target.branch,
            suggest::quoted(files)
        );
        match self.ws.config.gate.on_conflict {
            OnConflict::Block => {
                self.settle(entry, |_| Ok(Change::Hold(Reason::Conflict, why)), "")
            }
            OnConflict::Rework => self.settle(
                entry,
                |db| task::send_back(self.ws, db, patch_set, "orc", Reason::Conflict, &why),
                &why,
            ),
        }
    }

    /// Changes the task, unless a person has done so in the meantime.
    fn settle(
        &self,
        entry: &Entry,
        decide: impl FnOnce(&Db) -> Result<Change>,
        detail: &str,
    ) -> Result<()> {
        let id = &entry.task.id;
        let task = self.ws.store.write(|db| {
            if entry.stands(db)? {
                db.change(id, &decide(db)?, detail)
            } else {
                db.task(id)
            }
        })?;
        // One that waits for the user's checkout comes here at every turn.
        if task.state != entry.task.state {
            self.watch
                .settled(&task, Some(detail).filter(|detail| !detail.is_empty()));
        }
        crate::ops::notify::attention(self.ws, &entry.task, &task, self.watch);
        Ok(())
    }
}

enum Fit {
    Commit(Oid),
    Conflict(Vec<String>),
    NothingNew,
    NeedsPerson(String),
}
