//! Makes a client's worktree, brings it up to date, and takes it away without losing what is in it.

use orc_exec::tree::{Purpose, Slot, TreeSpec};
use orc_git::{Merge, Repo, Signature};
use orc_model::config::Autonomy;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid, RepoName, SavedId, TaskId, WorktreeId};
use orc_model::prompt::PREVIOUS_BRANCH;
use orc_model::records::{PatchSet, Scope, Step, Task, Worktree, WorktreeStatus};
use orc_model::task::{Change, DEFAULT_PRIORITY, Resolution, Status, valid_title};
use orc_store::{Db, NewTask, NewWorktree};
use orc_sys::progress::{Stage, Watch};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Client, Method};
use crate::ops::task::refuse_while_landing;
use crate::targets;
use crate::targets::Target;
use crate::task::Work;
use crate::workspace::RepoChoice;

#[derive(Debug, Default)]
pub struct Create {
    /// Any reference. If it is the id of a task, the worktree takes that task.
    pub task_id: Option<String>,
    pub repo: Option<RepoName>,
    /// The subject of the commit that will land, where no task gives one.
    pub title: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Updated {
    #[serde(flatten)]
    pub worktree: Worktree,
    /// If any, the earlier work is not in the tree but on the branch `orc/previous`, to be carried over.
    pub conflicts: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Cleaned {
    #[serde(flatten)]
    pub worktree: Worktree,
    /// What `orc restore` takes to bring back the work that had not landed.
    pub saved: Option<SavedId>,
}

impl Client {
    pub fn create_worktree(&self, create: &Create, watch: Watch) -> Result<Updated> {
        self.admit(Method::CreateWorktree)?;
        let (ws, reference) = (
            &self.ws,
            create
                .task_id
                .as_deref()
                .filter(|text| !text.trim().is_empty()),
        );
        let task = reference
            .map(|id| ws.store.read(|db| db.find_task(&TaskId::new(id))))
            .transpose()?
            .flatten();
        task.iter()
            .try_for_each(|task| ws.store.read(|db| refuse_unready(db, task)))?;
        let repo = ws.register(&self.repo_for(create, task.as_ref())?)?;
        let random = ulid::Ulid::generate().to_string()[20..].to_lowercase();
        let id = &WorktreeId::new(format!("wt-{}-{random}", &orc_store::now()[..10]));
        let title = valid_title(
            create
                .title
                .as_deref()
                .or(reference)
                .unwrap_or(&untitled(id)),
        )?;

        for attempt in task
            .iter()
            .map(|task| ws.store.read(|db| db.attempts(&task.id)))
            .collect::<Result<Vec<_>>>()?
            .concat()
        {
            crate::task::salvage(ws, &attempt)?;
        }
        let previous = task
            .as_ref()
            .map(|task| ws.store.read(|db| work_of(db, &task.id)))
            .transpose()?
            .flatten();
        let slot = Slot::take(ws.machine()?, &repo.name, Purpose::Client, None)?;
        slot.unpark(&repo.name)?;
        let (base, conflicts) =
            self.check_out(&slot, repo, id, task.as_ref(), previous.as_ref(), watch)?;
        // The task is taken last. A client that cancels the call never learns the id, and could not give the task back.
        self.set_up(&slot, repo, watch)?;
        let worktree = self.write(|db| {
            let own = || {
                db.add_task(&NewTask {
                    title,
                    priority: DEFAULT_PRIORITY,
                    repo: Some(repo.name.clone()),
                    ..NewTask::default()
                })
            };
            let taken = task.as_ref().map_or_else(own, |task| {
                refuse_unready(db, task).map(|()| task.id.clone())
            })?;
            // Work that is carried over keeps needing the person that it needed.
            let earlier = db
                .worktrees()?
                .into_iter()
                .filter(|earlier| previous.is_some() && earlier.task == taken);
            let autonomy = earlier
                .map(|it| it.autonomy.max(Autonomy::L2))
                .fold(self.autonomy, Autonomy::min);
            let slot = slot.path();
            db.add_worktree(&NewWorktree {
                id,
                task: &taken,
                owns_task: task.is_none(),
                reference,
                slot,
                base: &base,
                autonomy,
            })
        })?;
        Ok(Updated {
            worktree,
            conflicts,
        })
    }

    fn repo_for(&self, create: &Create, task: Option<&Task>) -> Result<RepoName> {
        let asked = create
            .repo
            .clone()
            .map_or(RepoChoice::Unsaid, |name| RepoChoice::Named(vec![name]));
        match (
            task.map(|task| (task, &task.repo)),
            self.ws.choose(&asked),
            self.ws.repos(),
        ) {
            (Some((task, None)), ..) => Err(Error::usage(
                Code::NoRepo,
                format!("{} has no repo", task.id),
            )
            .hint("pass another `task_id`, or none")),
            (Some((task, Some(own))), ..)
                if create.repo.as_ref().is_some_and(|repo| repo != own) =>
            {
                Err(
                    Error::usage(Code::WrongRepo, format!("{} belongs to `{own}`", task.id))
                        .hint("leave `repo` out"),
                )
            }
            (Some((_, Some(own))), ..) => Ok(own.clone()),
            (None, Err(_), [only]) if create.repo.is_none() => Ok(only.name.clone()),
            (None, Err(error), _) if error.code == Code::ChooseRepos => {
                Err(error.hint("pass one of them as `repo`"))
            }
            (None, chosen, _) => Ok(chosen?.remove(0)),
        }
    }

    /// Checks the target out with `previous` on it. Gives the base, and the files in which `previous` conflicts.
    fn check_out(
        &self,
        slot: &Slot,
        repo: &Repo,
        id: &WorktreeId,
        task: Option<&Task>,
        previous: Option<&PatchSet>,
        watch: Watch,
    ) -> Result<(Oid, Vec<String>)> {
        let (ws, cancel) = (&self.ws, watch.cancel);
        watch.stage(Stage::Sync);
        repo.fetch(cancel)?;
        let flow = task
            .map(|task| targets::flow_of(ws, task))
            .transpose()?
            .flatten();
        let target = task.map_or_else(
            || Target::of(ws, repo, None, cancel),
            |task| Target::of_task(ws, repo, task, flow.as_ref(), cancel),
        )?;
        let (base, needs) = (
            target.synced(Signature::Orc)?.commit,
            &targets::needs(ws, repo, flow.as_ref(), cancel)?,
        );
        let (commit, extra, conflicts) = match previous
            .map(|work| repo.apply_change(&work.base, &work.head, &base))
            .transpose()?
        {
            None => (base.clone(), None, Vec::new()),
            Some(Merge::Clean(tree)) => (
                repo.git.scratch_commit(&tree, &[&base], "Earlier work")?,
                None,
                Vec::new(),
            ),
            Some(Merge::Conflict(files)) => (
                base.clone(),
                previous.map(|work| (Branch::new(PREVIOUS_BRANCH), &work.head)),
                files,
            ),
        };
        cancel.check()?;
        slot.check_out(&TreeSpec {
            repo,
            commit: &commit,
            branch: &Branch::new(format!("slate/{id}")),
            base: (&target.base, &base),
            extra,
            needs,
        })?;
        Ok((base, conflicts))
    }

    /// A failure leaves the worktree usable, as the client may be there to mend just that.
    fn set_up(&self, slot: &Slot, repo: &Repo, watch: Watch) -> Result<()> {
        if repo.settings.setup.is_some() && self.may(Method::RunCommand) {
            watch.stage(Stage::Setup);
            let failed = orc_exec::checks::set_up(self.ws.machine()?, slot, repo, watch)?;
            failed
                .iter()
                .for_each(|failed| watch.notice(&failed.describe(" as the tree's setup")));
        }
        Ok(())
    }

    /// Puts the worktree's content on its target as that is now.
    pub fn update_worktree(&self, id: &WorktreeId, watch: Watch) -> Result<Updated> {
        let (worktree, slot) = self.enter_active(Method::UpdateWorktree, id)?;
        let (ws, repo) = (&self.ws, self.ws.repo(&worktree.repo)?);
        self.capture(&worktree, &slot)?;
        self.refuse_unfinished(&worktree)?;
        // Not the tree's content alone: work that conflicted last time may have yet to be carried over.
        let (task, work) = ws
            .store
            .read(|db| Ok((db.task(&worktree.task)?, work_of(db, &worktree.task)?)))?;
        let (base, conflicts) =
            self.check_out(&slot, repo, id, Some(&task), work.as_ref(), watch)?;
        ws.store.write(|db| db.set_worktree_base(id, &base))?;
        let worktree = Worktree { base, ..worktree };
        if conflicts.is_empty() {
            self.capture(&worktree, &slot)?;
        }
        self.set_up(&slot, repo, watch)?;
        Ok(Updated {
            worktree,
            conflicts,
        })
    }

    /// Saves the worktree's content, and makes it the task's patch set. Unchanged content keeps the one that it has,
    /// with its decision; anything else voids that.
    pub(super) fn capture(&self, worktree: &Worktree, slot: &Slot) -> Result<Option<PatchSet>> {
        let (ws, repo) = (&self.ws, self.ws.repo(&worktree.repo)?);
        let (task, before) = ws
            .store
            .read(|db| Ok((db.task(&worktree.task)?, work_of(db, &worktree.task)?)))?;
        let summary = &before
            .as_ref()
            .map(|before| before.summary.clone())
            .unwrap_or_default();
        // A proposal was never in the tree, so only an edit there replaces it.
        let is_proposal = worktree.autonomy < Autonomy::L2 && !slot.is_changed(repo)?;
        let work = Work::of_slot(
            ws,
            slot,
            repo,
            &worktree.base,
            &format!("{}-{}", worktree.id, ulid::Ulid::generate()),
            &task.title,
        )?;
        ws.store.write(|db| {
            // The client's tree lasts, so it shows all that is unfinished, and nothing earlier has to be remembered.
            db.update_findings(&task.id, |findings| findings.unfinished = None)?;
            work.record_unfinished(db, &task, true)
        })?;
        let before = before.filter(|before| before.base == worktree.base);
        let is_same = is_proposal
            || work.tree()?
                == before
                    .as_ref()
                    .map(|before| repo.git.tree_of(&before.head))
                    .transpose()?;
        if is_same && !work.has_new_asides(ws, &task)? {
            return work.discard().map(|()| before);
        }
        ws.store.write(|db| {
            let (task, reason) = (
                db.task(&task.id)?,
                format!("the content of {}", worktree.id),
            );
            if is_same || task.state.status == Status::Closed {
                return work.keep(db, &task, &reason, true).map(|()| before);
            }
            refuse_while_landing(db, &task)?;
            let patch_set = work.record(db, &task, None, summary, &reason)?;
            db.set_work(&task.id, patch_set.as_ref().map(|patch_set| &patch_set.id))?;
            db.change(&task.id, &Change::Release, "its worktree has changed")
                .map(|_| patch_set)
        })
    }

    /// Doing so twice changes nothing. A patch set that waits for a person goes on waiting.
    pub fn cleanup_worktree(&self, id: &WorktreeId) -> Result<Cleaned> {
        self.admit(Method::CleanupWorktree)?;
        let ws = &self.ws;
        if ws.store.read(|db| db.worktree(id))?.status != WorktreeStatus::Cleaned {
            let (worktree, slot) = self.enter(id)?;
            if let Err(error) = self.capture(&worktree, &slot)
                && error.code != Code::TreeLost
            {
                return Err(error);
            }
            self.cancel.check()?;
            slot.park(&worktree.repo)?;
            ws.store.write(|db| {
                db.worktree_cleaned(&worktree)?;
                let (task, why) = (db.task(&worktree.task)?, format!("{id} was cleaned up"));
                let (is_worked_on, is_stuck) = (
                    task.state.status == Status::InProgress,
                    task.state.status == Status::Blocked,
                );
                if worktree.owns_task && (is_worked_on || is_stuck) {
                    let resolution = if task.patch_set.is_some() {
                        Resolution::Rejected
                    } else {
                        Resolution::Done
                    };
                    db.change(&task.id, &Change::Close(resolution), &why)?;
                } else if is_worked_on {
                    db.set_next_step(&task.id, Step::Rework)?;
                    db.change(&task.id, &Change::Release, &why)?;
                }
                Ok(())
            })?;
        }
        ws.store.read(|db| {
            let worktree = db.worktree(id)?;
            let saved = db
                .saved(false)?
                .into_iter()
                .rfind(|saved| saved.task.as_ref() == Some(&worktree.task));
            Ok(Cleaned {
                worktree,
                saved: saved.map(|saved| saved.id),
            })
        })
    }
}

pub(super) fn untitled(id: &WorktreeId) -> String {
    format!("Work from {id}")
}

pub(super) fn work_of(db: &Db, task: &TaskId) -> Result<Option<PatchSet>> {
    db.task(task)?
        .patch_set
        .map(|id| db.patch_set(&id))
        .transpose()
}

fn refuse_unready(db: &Db, task: &Task) -> Result<()> {
    let ready = db.ready(
        &Scope {
            tasks: Some(vec![task.id.clone()]),
            ..Scope::default()
        },
        None,
    )?;
    if ready.iter().any(|ready| ready.id == task.id) {
        return Ok(());
    }
    let now = db.task(&task.id)?.state.status;
    let why = if now == Status::Open {
        "waits for another task, or for a person".into()
    } else {
        format!("is {now}")
    };
    Err(
        Error::usage(Code::TaskNotReady, format!("{} {why}", task.id))
            .hint("`list_tasks` shows the others"),
    )
}
