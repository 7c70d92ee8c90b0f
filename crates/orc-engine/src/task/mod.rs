//! The path of one leased task, from its sync to its decision.

mod attempt;
mod briefing;
mod client;
mod consult;
mod judge;
mod outcome;
mod regression;
mod remote;
mod review;
mod salvage;
mod screen;

use std::cell::Cell;

use orc_exec::agent::Agent;
use orc_exec::tree::Slot;
use orc_git::{Merge, Repo, Signature};
use orc_model::agent::Failure;
use orc_model::config::{Autonomy, OnConflict};
use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;
use orc_model::records::{Flow, PatchSet, Step, Task};
use orc_model::suggest;
use orc_model::task::{Change, Reason};
use orc_model::task_kind::TaskKind;
use orc_store::{Db, Lease};
use orc_sys::parallel;
use orc_sys::progress::{Progress, Stage, Watch};

pub use self::client::evaluate;
pub use self::consult::{Answer, Consultation, refuse_idle};
pub use self::judge::{hold_for_target, proposal_waits, send_back};
pub(crate) use self::remote::recall;
pub use self::salvage::{Work, salvage};
use crate::targets::Target;
use crate::workspace::Workspace;
use crate::{runners, targets};

pub(crate) struct TaskRun<'a> {
    ws: &'a Workspace,
    lease: &'a Lease,
    agent: &'a Agent,
    autonomy: Autonomy,
    flow: Option<Flow>,
    /// Whether the work is an MCP client's, which has seen its checks already and asks for the merge itself.
    for_client: bool,
    setback: Cell<Option<Failure>>,
    /// A tree that was laid while the fetch was under way, and its commit.
    laid_ahead: Cell<Option<(Slot, Oid)>>,
    watch: Watch<'a>,
}

/// Where an attempt starts from.
pub(crate) struct StartPoint<'a> {
    target: Target<'a>,
    base: Oid,
    needs: Vec<(&'a Repo, Oid)>,
}

/// Takes the task as far as it can go without the gate, and gives the agent's own failure if that stopped it.
/// An error is one that should stop the whole run.
pub fn carry_out(
    ws: &Workspace,
    lease: &Lease,
    agent: &Agent,
    autonomy: Autonomy,
    watch: Watch,
) -> Result<Option<Failure>> {
    let task = &lease.task;
    let attempt = task.attempts + u32::from(task.next_step != Step::Check);
    (watch.observer)(Progress::Started {
        id: &task.id,
        title: &task.title,
        repo: task.repo.as_ref(),
        attempt,
    });
    let leased = TaskRun {
        ws,
        lease,
        agent,
        autonomy,
        for_client: false,
        setback: Cell::new(None),
        laid_ahead: Cell::new(None),
        flow: targets::flow_of(ws, task)?,
        watch: watch.about(task.id.as_str()),
    };
    let done = match &task.repo {
        Some(name) => ws.register(name).and_then(|repo| leased.in_repo(repo)),
        None => leased.in_scratch_folder(),
    };
    let settled = match done {
        Ok(()) => Ok(()),
        Err(error) if error.stops_everything() => {
            leased.settle(|_| Ok(Change::Release), &error.message)?;
            if error.code == Code::Interrupted {
                Ok(())
            } else {
                Err(error)
            }
        }
        Err(error) => leased.settle(
            |_| {
                Ok(Change::Hold(
                    reason_for(&error, Reason::Setup),
                    error.in_full(),
                ))
            },
            "",
        ),
    };
    settled.map(|()| leased.setback.take())
}

/// The attention code for a task that `error` has stopped.
pub fn reason_for(error: &Error, otherwise: Reason) -> Reason {
    match error.code {
        Code::Sync | Code::NoCommits | Code::Withdrawn => Reason::Sync,
        Code::Conflict => Reason::Conflict,
        _ => otherwise,
    }
}

impl TaskRun<'_> {
    fn task(&self) -> &Task {
        &self.lease.task
    }

    fn is_exec(&self) -> bool {
        matches!(self.task().kind, TaskKind::Exec(_))
    }

    /// Ends the lease with a change of state. Under a lease that has been lost, nothing changes.
    fn settle(&self, decide: impl FnOnce(&Db) -> Result<Change>, detail: &str) -> Result<()> {
        let id = &self.task().id;
        let decide = |db: &Db| {
            decide(db).map(|change| {
                if self.for_client && change == Change::Ship {
                    Change::Release
                } else {
                    change
                }
            })
        };
        let task = self.ws.store.write(|db| {
            if db.holds(self.lease)? {
                db.change(id, &decide(db)?, detail)
            } else {
                db.task(id)
            }
        })?;
        self.watch
            .settled(&task, Some(detail).filter(|detail| !detail.is_empty()));
        crate::ops::notify::attention(self.ws, self.task(), &task, self.watch);
        Ok(())
    }

    fn in_repo(&self, repo: &Repo) -> Result<()> {
        let (ws, cancel) = (self.ws, self.watch.cancel);
        self.watch.stage(Stage::Sync);
        let unsaved = ws
            .store
            .read(|db| db.attempts(&self.task().id))?
            .into_iter()
            .filter(|attempt| attempt.unsaved);
        unsaved
            .into_iter()
            .try_for_each(|attempt| salvage(ws, &attempt))?;

        if repo.needs_fetch() {
            // What goes wrong in laying goes wrong again, and is reported, when the tree is needed.
            let (fetched, ahead) = parallel::join(
                || repo.fetch(cancel),
                || self.lay_ahead(repo).unwrap_or_default(),
            );
            fetched.map(|()| self.laid_ahead.set(ahead))?;
        }
        repo.fetch(cancel)?;
        let target = Target::of_task(ws, repo, self.task(), self.flow.as_ref(), cancel)?;
        let base = target.synced(Signature::Orc)?.commit;
        let ground = StartPoint {
            target,
            base,
            needs: targets::needs(ws, repo, self.flow.as_ref(), cancel)?,
        };
        let previous = ws.store.read(|db| {
            db.task(&self.task().id)?
                .patch_set
                .map(|id| db.patch_set(&id))
                .transpose()
        })?;
        let runner = runners::for_task(ws, self.task(), self.watch)?;
        let patch_set = match previous {
            Some(finished) if self.task().next_step == Step::Check => {
                self.brought_up_to_date(finished, &ground)?
            }
            // A command that ran again on its own result would do its work twice.
            _ if self.is_exec() => runner.attempt(self, &ground, None)?,
            previous => runner.attempt(self, &ground, previous.as_ref())?,
        };
        patch_set.map_or(Ok(()), |patch_set| self.judge(&patch_set, &ground))
    }

    /// Earlier work as a commit on the new base, or else the files in which it conflicts.
    fn rebase(&self, previous: &PatchSet, ground: &StartPoint) -> Result<Result<Oid, Vec<String>>> {
        let repo = ground.target.repo;
        if previous.base == ground.base {
            return Ok(Ok(previous.head.clone()));
        }
        match repo.apply_change(&previous.base, &previous.head, &ground.base)? {
            Merge::Clean(tree) => Ok(Ok(repo.git.scratch_commit(
                &tree,
                &[&ground.base],
                &self.task().title,
            )?)),
            Merge::Conflict(files) => Ok(Err(files)),
        }
    }

    fn rebase_failed(&self, previous: &PatchSet, ground: &StartPoint, files: Vec<String>) -> Error {
        let (id, branch, files) = (
            &self.task().id,
            &ground.target.branch,
            suggest::quoted(files),
        );
        Error::failed(Code::Sync, format!("its earlier work ({}) conflicts with `{branch}` in {files}", previous.id))
            .hint(format!("`orc task retry {id}` has a worker carry it over; `orc restore {id}` checks it out for you"))
    }

    /// `None` when the task has gone back to a worker instead.
    fn brought_up_to_date(
        &self,
        finished: PatchSet,
        ground: &StartPoint,
    ) -> Result<Option<PatchSet>> {
        let head = match self
            .rebase(&finished, ground)?
            .map_err(|files| self.rebase_failed(&finished, ground, files))
        {
            Err(Error { message, .. }) if self.ws.config.gate.on_conflict == OnConflict::Rework => {
                let rework =
                    |db: &Db| send_back(self.ws, db, &finished, "orc", Reason::Conflict, &message);
                return self.settle(rework, &message).map(|()| None);
            }
            other => other?,
        };
        if head == finished.head {
            return Ok(Some(finished));
        }
        let work = Work::rebased(self.ws, ground.target.repo, &ground.base, head)?;
        self.ws.store.write(|db| {
            let made = work.record(
                db,
                self.task(),
                finished.attempt.as_ref(),
                &finished.summary,
                "rebased",
            )?;
            let made = made.unwrap_or(finished);
            if db.holds(self.lease)? {
                db.set_work(&self.task().id, Some(&made.id))?;
            }
            Ok(Some(made))
        })
    }
}
