//! Works through one repo's queue: stacks a batch on its target, has it evaluated, and lands or
//! halves it.

use std::collections::{HashMap, HashSet};

use orc_git::{Repo, Signature};
use orc_model::config;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid, TaskId};
use orc_model::obstacle::Obstacle;
use orc_model::outcome::TaskOutcome;
use orc_model::queue::Queue;
use orc_model::records::{Flow, Scope, Task};
use orc_model::task::{Reason, Status};
use orc_store::{Db, Shipped};
use orc_sys::progress::Watch;

use super::blame::{Report, blame};
use super::commit::{self, Applied};
use super::queued_task::QueuedTask;
use crate::gate::candidate::{Candidate, Movement};
use crate::gate::checks::Destination;
use crate::gate::evaluate::{Cleared, Evaluation, evaluate};
use crate::gate::journal::{self, Intent, LandingOutcome, Purpose};
use crate::gate::lock::{GateLock, repos_to_lock};
use crate::gate::test_changes::Work;
use crate::targets::{self, Synced, Target};
use crate::workspace::Workspace;

/// Lands what is queued in `repo` within `scope`, and returns how many tasks have landed.
pub fn land_queued(
    ws: &Workspace,
    repo: &Repo,
    scope: &Scope,
    report: Report,
    watch: Watch,
) -> Result<usize> {
    let lock = GateLock::take(ws, &repos_to_lock(ws, &[repo]), watch.cancel)?;
    let mut run = QueueRun {
        ws,
        repo,
        lock: &lock,
        report,
        watch,
        commits: HashMap::new(),
        waiting: HashSet::new(),
        landed: 0,
    };
    loop {
        let tasks = ws.store.read(|db| run.tasks_for_next_target(db, scope))?;
        if tasks.is_empty() {
            return Ok(run.landed);
        }
        run.land_all(tasks)?;
    }
}

struct QueueRun<'a, 'report> {
    ws: &'a Workspace,
    repo: &'a Repo,
    lock: &'a GateLock,
    report: Report<'report>,
    watch: Watch<'a>,
    /// The commit that puts a task on a parent, so that bisecting merges and signs nothing twice.
    commits: HashMap<(TaskId, Oid), Oid>,
    /// The tasks that wait for the user's checkout.
    waiting: HashSet<TaskId>,
    landed: usize,
}

impl<'a> QueueRun<'a, '_> {
    /// Returns the most urgent queued task, with all others that have the same target.
    fn tasks_for_next_target(&self, db: &Db, scope: &Scope) -> Result<Vec<QueuedTask>> {
        let mut tasks = db.tasks_in(Status::Queued, scope)?;
        // Where the base takes only pull requests, a task has to be given a flow first.
        let needs_flow = self.repo.settings.landing == config::Landing::Pr;
        tasks.retain(|task| {
            !self.waiting.contains(&task.id) && (task.flow.is_some() || !needs_flow)
        });
        tasks.retain(|task| task.waits_for_turn.is_none());
        let Some(first) = tasks.first().cloned() else {
            return Ok(Vec::new());
        };
        tasks.retain(|task| task.flow == first.flow && task.base == first.base);
        tasks
            .into_iter()
            .map(|task| QueuedTask::read(db, task))
            .collect()
    }

    /// Takes `tasks`, which share one target, through the gate in batches until each has landed or
    /// been reported. An error of the target or the repo is reported for every task that is left.
    fn land_all(&mut self, tasks: Vec<QueuedTask>) -> Result<()> {
        let flow = targets::flow_of(self.ws, &tasks[0].task)?;
        let mut queue = Queue::new(tasks);
        self.commits.clear();
        while !queue.batch().is_empty() {
            self.watch.cancel.check()?;
            match self.try_next_batch(&mut queue, flow.as_ref()) {
                Err(error) if !error.stops_everything() => {
                    // The target or the repo is at fault, so each of the other tasks would meet the
                    // same error.
                    while !queue.batch().is_empty() {
                        (self.report)(
                            &queue.withdraw(0),
                            TaskOutcome::of_error(&error, Reason::Gate),
                        )?;
                    }
                }
                result => result?,
            }
        }
        Ok(())
    }

    /// Takes the next batch as far as it goes. Afterwards the queue is shorter, or knows more.
    fn try_next_batch(&mut self, queue: &mut Queue<QueuedTask>, flow: Option<&Flow>) -> Result<()> {
        let first = &queue.batch()[0].task;
        let target = Target::of_task(self.ws, self.repo, first, flow, self.watch.cancel)?;
        let destination = self.destination(&target, first, flow)?;
        let from = target.synced(Signature::User)?;
        let tip = from.commit.clone();
        let Some(candidate) = self.stack_batch(queue, &target, from)? else {
            return Ok(());
        };

        let name = batch_name(queue.batch());
        let watch = self.watch.about(&name);
        let batch: Vec<Shipped> = queue
            .batch()
            .iter()
            .map(|queued| queued.shipped.clone())
            .collect();
        let work = Work::Tasks(&batch);
        let evaluation = evaluate(
            self.ws,
            self.lock,
            vec![candidate],
            destination,
            work,
            watch,
        );
        watch.over();
        match evaluation? {
            Evaluation::Cleared(cleared) => self.land(queue, cleared),
            Evaluation::Failed(failure) => match queue.failed(failure.target_fails_too()) {
                Some(culprit) => {
                    let blamed = blame(
                        self.ws,
                        &culprit,
                        &target,
                        &failure,
                        &tip,
                        self.report,
                        watch,
                    );
                    watch.over();
                    blamed
                }
                None => Ok(()),
            },
        }
    }

    /// Says whether the batch goes to the repo's base or to another branch, which decides whether
    /// other repos are checked with it. It fails if that is a base that takes only pull requests.
    fn destination<'f>(
        &self,
        target: &Target,
        task: &Task,
        flow: Option<&'f Flow>,
    ) -> Result<Destination<'f>> {
        if target.branch != target.base {
            return Ok(Destination::OtherBranch(flow));
        }
        // A flow's task goes to the base too, once the flow's branch in this repo has been cleaned
        // up.
        if self.repo.settings.landing == config::Landing::Pr {
            return Err(Error::failed(
                Code::Sync,
                "its flow's branch is gone, and the base takes only pull requests",
            )
            .hint("add the task again with `orc task add`"));
        }
        let names_own_base = flow.is_none() && task.base.is_some();
        if names_own_base && target.branch != targets::base(self.ws, self.repo, self.watch.cancel)?
        {
            return Ok(Destination::OtherBranch(flow));
        }
        Ok(Destination::Bases)
    }

    /// Puts the batch on the target, and takes out of it what cannot go there. Returns `None` if
    /// nothing is left.
    fn stack_batch(
        &mut self,
        queue: &mut Queue<QueuedTask>,
        target: &Target<'a>,
        from: Synced,
    ) -> Result<Option<Candidate<'a>>> {
        let mut patches: Vec<(Shipped, Oid)> = Vec::new();
        let mut tip = from.commit.clone();
        while let Some(queued) = queue.batch().get(patches.len()) {
            let index = patches.len();
            if !self.ws.store.read(|db| queued.may_land(db))? {
                queue.withdraw(index);
                continue;
            }
            match self.apply_once(queued, target, &tip)? {
                Applied::Commit(commit) => {
                    patches.push((queued.shipped.clone(), commit.clone()));
                    tip = commit;
                }
                Applied::Refused(outcome) => (self.report)(&queue.withdraw(index), outcome)?,
                Applied::DoesNotApply(outcome) => {
                    // The queue keeps the task for a later batch unless it is the first of this
                    // one.
                    if let Some(queued) = queue.conflicted(index) {
                        (self.report)(&queued, outcome)?;
                    }
                }
            }
        }
        if patches.is_empty() {
            return Ok(None);
        }
        Ok(Some(Candidate {
            target: target.clone(),
            from,
            commit: tip,
            patches,
            movement: Movement::Local,
        }))
    }

    /// Makes the commit of the task on `parent`, or reuses the one that an earlier batch made.
    /// Halving a batch then does not run the hooks or sign a commit again.
    fn apply_once(
        &mut self,
        queued: &QueuedTask,
        target: &Target,
        parent: &Oid,
    ) -> Result<Applied> {
        let key = (queued.task.id.clone(), parent.clone());
        if let Some(commit) = self.commits.get(&key) {
            return Ok(Applied::Commit(commit.clone()));
        }
        let applied = match commit::apply(self.ws, queued, target, parent, self.watch) {
            // What a hook was refused for this task, it may not need for the others.
            Err(error) if error.code == Code::Denied => {
                Applied::Refused(TaskOutcome::of_error(&error, Reason::Denied))
            }
            result => result?,
        };
        if let Applied::Commit(commit) = &applied {
            self.commits.insert(key, commit.clone());
        }
        Ok(applied)
    }

    /// Lands the batch that has passed, unless one of its tasks has changed since it was read. If
    /// the target has moved, the queue tries again; if the user's checkout is in the way, tasks are
    /// held.
    fn land(&mut self, queue: &mut Queue<QueuedTask>, cleared: Cleared) -> Result<()> {
        let still_wanted = |db: &Db| {
            for queued in queue.batch() {
                if !queued.may_land(db)? {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        let intent = Intent {
            purpose: Purpose::UpdateBranch,
            still_wanted: &still_wanted,
        };
        // Landing uses `cleared` up, so what is needed afterwards is read first.
        let evidence = cleared
            .checks()
            .first()
            .and_then(|checks| checks.evidence.clone());
        let branch = cleared.candidates()[0].target.branch.clone();
        let task_moves = task_moves(&cleared.candidates()[0]);
        match journal::land(self.ws, cleared, &intent)? {
            LandingOutcome::Made => {
                let landed = queue.landed();
                // A proposal that a person has shipped meets the checks only here.
                if let [only] = landed.as_slice()
                    && let patch_set = only.shipped.patch_set()
                    && patch_set.evidence.is_none()
                    && let Some(evidence) = &evidence
                {
                    self.ws
                        .store
                        .write(|db| db.attach_evidence(&patch_set.id, evidence))?;
                }
                for queued in landed {
                    self.landed += 1;
                    self.watch
                        .settled(&self.ws.store.read(|db| db.task(&queued.task.id))?, None);
                }
            }
            LandingOutcome::Stale => queue.target_moved(),
            LandingOutcome::Blocked { why, .. } => {
                self.hold_for_checkout(queue, &branch, &task_moves, why)?
            }
        }
        Ok(())
    }

    /// Holds the tasks that touch what is in the way in the user's checkout. If none does, the
    /// whole batch waits.
    fn hold_for_checkout(
        &mut self,
        queue: &mut Queue<QueuedTask>,
        branch: &Branch,
        task_moves: &[TaskMove],
        why: Obstacle,
    ) -> Result<()> {
        let mut obstacles = Vec::new();
        for TaskMove { old, new } in task_moves {
            obstacles.push(self.repo.obstacle(branch, old.as_ref(), new)?);
        }
        if obstacles.iter().all(Option::is_none) {
            obstacles.fill(Some(why));
        }
        // From the last to the first, so that taking one out leaves the places of the others as
        // they are.
        for (index, obstacle) in obstacles.into_iter().enumerate().rev() {
            let Some(obstacle) = obstacle else { continue };
            let queued = queue.withdraw(index);
            self.waiting.insert(queued.task.id.clone());
            (self.report)(&queued, TaskOutcome::BlockedByCheckout(obstacle))?;
        }
        Ok(())
    }
}

/// The part of a batch's move that one task's commit makes.
struct TaskMove {
    /// `None` if the branch does not exist yet.
    old: Option<Oid>,
    new: Oid,
}

/// Returns a move for each task of `candidate`, in the order of the batch.
fn task_moves(candidate: &Candidate) -> Vec<TaskMove> {
    let mut moves = Vec::new();
    let mut old = candidate.from.local.clone();
    for (_, commit) in &candidate.patches {
        moves.push(TaskMove {
            old,
            new: commit.clone(),
        });
        old = Some(commit.clone());
    }
    moves
}

fn batch_name(batch: &[QueuedTask]) -> String {
    match batch {
        [only] => only.task.id.to_string(),
        _ => format!("{} and {} more", batch[0].task.id, batch.len() - 1),
    }
}
