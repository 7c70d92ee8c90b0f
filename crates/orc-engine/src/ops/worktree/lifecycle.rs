//! Creates a client's worktree, brings it up to date, and removes it without losing what is in it.

use orc_exec::tree::{Purpose, Slot};
use orc_git::Repo;
use orc_model::config::Autonomy;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{RepoName, SavedId, TaskId, WorktreeId};
use orc_model::records::{PatchSet, Scope, Step, Task, Worktree, WorktreeStatus};
use orc_model::task::{Change, DEFAULT_PRIORITY, Resolution, Status, valid_title};
use orc_store::{Db, NewTask, NewWorktree};
use orc_sys::progress::{Stage, Watch};
use schemars::JsonSchema;
use serde::Serialize;

use super::capture::{capture, latest_patch_set};
use super::checkout::{CheckedOut, check_out};
use super::client::Client;
use super::method::Method;
use crate::workspace::{RepoChoice, Workspace};

/// The arguments of `create_worktree`.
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
    /// Creates a worktree for the task that `create` names, or else for a new task of its own.
    pub fn create_worktree(&self, create: &Create, watch: Watch) -> Result<Updated> {
        self.admit(Method::CreateWorktree)?;
        let ws = &self.ws;
        let reference = create
            .task_id
            .as_deref()
            .filter(|text| !text.trim().is_empty());
        let task = ws.store.read(|db| ready_task_named(db, reference))?;
        let repo = ws.register(&choose_repo(ws, create.repo.as_ref(), task.as_ref())?)?;
        let id = &new_worktree_id();
        let title = valid_title(
            create
                .title
                .as_deref()
                .or(reference)
                .unwrap_or(&default_title(id)),
        )?;

        let previous = match &task {
            Some(task) => recover_earlier_work(ws, &task.id)?,
            None => None,
        };
        let slot = Slot::take(ws.machine()?, &repo.name, Purpose::Client, None)?;
        slot.unhide_tree(&repo.name)?;
        let CheckedOut { base, conflicts } =
            check_out(ws, &slot, repo, id, task.as_ref(), previous.as_ref(), watch)?;
        self.run_setup(&slot, repo, watch)?;

        // The task is taken last. A client that cancels the call never learns the id, and could not
        // give it back.
        let worktree = self.write(|db| {
            let task_id = take_or_add_task(db, task.as_ref(), title, &repo.name)?;
            let autonomy = match previous {
                Some(_) => inherited_autonomy(db, &task_id, self.autonomy)?,
                None => self.autonomy,
            };
            db.add_worktree(&NewWorktree {
                id,
                task: &task_id,
                owns_task: task.is_none(),
                reference,
                slot: slot.path(),
                base: &base,
                autonomy,
            })
        })?;
        Ok(Updated {
            worktree,
            conflicts,
        })
    }

    /// Puts the worktree's content on top of the present tip of its target.
    pub fn update_worktree(&self, id: &WorktreeId, watch: Watch) -> Result<Updated> {
        let (mut worktree, slot) = self.lock_for_change(Method::UpdateWorktree, id)?;
        let ws = &self.ws;
        let repo = ws.repo(&worktree.repo)?;
        capture(ws, &worktree, &slot)?;
        ws.store
            .read(|db| refuse_during_rebase_or_merge(db, &worktree))?;
        // The patch set can be more than the tree holds: work that conflicted last time may not be
        // carried over yet.
        let (task, work) = ws.store.read(|db| {
            Ok((
                db.task(&worktree.task)?,
                latest_patch_set(db, &worktree.task)?,
            ))
        })?;
        let CheckedOut { base, conflicts } =
            check_out(ws, &slot, repo, id, Some(&task), work.as_ref(), watch)?;
        ws.store.write(|db| db.set_worktree_base(id, &base))?;
        worktree.base = base;
        if conflicts.is_empty() {
            capture(ws, &worktree, &slot)?;
        }
        self.run_setup(&slot, repo, watch)?;
        Ok(Updated {
            worktree,
            conflicts,
        })
    }

    /// Saves the worktree's content, and gives up its tree. A second call changes nothing.
    pub fn cleanup_worktree(&self, id: &WorktreeId) -> Result<Cleaned> {
        self.admit(Method::CleanupWorktree)?;
        let ws = &self.ws;
        if ws.store.read(|db| db.worktree(id))?.status != WorktreeStatus::Cleaned {
            let (worktree, slot) = self.lock_worktree(id)?;
            if let Err(error) = capture(ws, &worktree, &slot)
                && error.code != Code::TreeLost
            {
                return Err(error);
            }
            self.cancel.check()?;
            slot.hide_tree(&worktree.repo)?;
            ws.store.write(|db| {
                db.worktree_cleaned(&worktree)?;
                release_task(db, &worktree)
            })?;
        }
        ws.store.read(|db| {
            let worktree = db.worktree(id)?;
            let saved = db
                .unlanded_saved()?
                .into_iter()
                .rfind(|saved| saved.task.as_ref() == Some(&worktree.task));
            Ok(Cleaned {
                worktree,
                saved: saved.map(|saved| saved.id),
            })
        })
    }

    /// Runs the repo's `setup`. A failure is only a notice, as the client may be there to fix
    /// exactly that.
    fn run_setup(&self, slot: &Slot, repo: &Repo, watch: Watch) -> Result<()> {
        if !self.may(Method::RunCommand) {
            return Ok(());
        }
        let base = crate::targets::base(&self.ws, repo, watch.cancel)?;
        let proof = crate::proof::prepare(&self.ws, repo, &base, watch)?;
        if let Some(problem) = proof.and_then(|proof| proof.problem) {
            watch.notice(&problem.error(&repo.name).in_full());
        }
        if repo.settings.setup.is_none() {
            return Ok(());
        }
        watch.stage(Stage::Setup);
        if let Some(failure) = orc_exec::checks::set_up(self.ws.machine()?, slot, repo, watch)? {
            watch.notice(&failure.describe(" as the tree's setup"));
        }
        Ok(())
    }
}

/// Returns an id such as `wt-2025-01-31-k3x9qa`.
fn new_worktree_id() -> WorktreeId {
    let date = jiff::Timestamp::now().strftime("%Y-%m-%d");
    // A ULID starts with the time, and only its end is random.
    let ulid = ulid::Ulid::generate().to_string();
    let random = ulid[ulid.len() - 6..].to_lowercase();
    WorktreeId::new(format!("wt-{date}-{random}"))
}

/// Returns the title of a worktree's own task, if the client has given none.
pub(super) fn default_title(id: &WorktreeId) -> String {
    format!("Work from {id}")
}

/// Returns the task whose id is `reference`, if there is one. Fails if that task is not ready.
fn ready_task_named(db: &Db, reference: Option<&str>) -> Result<Option<Task>> {
    let Some(reference) = reference else {
        return Ok(None);
    };
    let task = db.find_task(&TaskId::new(reference))?;
    if let Some(task) = &task {
        require_ready(db, &task.id)?;
    }
    Ok(task)
}

/// Fails unless a worker could start the task now, so that a client takes no task that waits or
/// that someone else has.
fn require_ready(db: &Db, id: &TaskId) -> Result<()> {
    let scope = Scope {
        tasks: Some(vec![id.clone()]),
        ..Scope::default()
    };
    if db.ready(&scope, None)?.iter().any(|ready| ready.id == *id) {
        return Ok(());
    }
    let message = match db.task(id)?.state.status {
        Status::Open => format!("task {id} waits for another task, or for a person"),
        status => format!("task {id} is {status}"),
    };
    Err(Error::usage(Code::TaskNotReady, message).hint("`list_tasks` shows the others"))
}

/// Returns the task's repo, or else the one that is `named`, or else the only one that can be
/// meant.
fn choose_repo(ws: &Workspace, named: Option<&RepoName>, task: Option<&Task>) -> Result<RepoName> {
    if let Some(task) = task {
        let Some(own) = &task.repo else {
            let message = format!("task {} has no repo", task.id);
            return Err(Error::usage(Code::NoRepo, message).hint("pass another `task_id`, or none"));
        };
        if named.is_some_and(|named| named != own) {
            let message = format!("task {} belongs to `{own}`", task.id);
            return Err(Error::usage(Code::WrongRepo, message).hint("leave `repo` out"));
        }
        return Ok(own.clone());
    }
    let choice = match named {
        Some(name) => RepoChoice::Named(vec![name.clone()]),
        None => RepoChoice::Unspecified,
    };
    match (ws.choose(&choice), ws.repos()) {
        (Ok(mut chosen), _) => Ok(chosen.remove(0)),
        (Err(_), [only]) if named.is_none() => Ok(only.name.clone()),
        (Err(error), _) if error.code == Code::ChooseRepos => {
            Err(error.hint("pass one of them as `repo`"))
        }
        (Err(error), _) => Err(error),
    }
}

/// Saves what the task's earlier attempts have left in their trees, and returns its latest patch
/// set.
fn recover_earlier_work(ws: &Workspace, task: &TaskId) -> Result<Option<PatchSet>> {
    for attempt in ws.store.read(|db| db.attempts(task))? {
        crate::task::salvage(ws, &attempt)?;
    }
    ws.store.read(|db| latest_patch_set(db, task))
}

/// Returns the id of `task` if it is still ready, or without one adds a task with this title.
fn take_or_add_task(
    db: &Db,
    task: Option<&Task>,
    title: String,
    repo: &RepoName,
) -> Result<TaskId> {
    if let Some(task) = task {
        require_ready(db, &task.id)?;
        return Ok(task.id.clone());
    }
    db.add_task(&NewTask {
        title,
        priority: DEFAULT_PRIORITY,
        repo: Some(repo.clone()),
        ..NewTask::default()
    })
}

/// Returns the autonomy of a worktree that carries earlier work over. Work that needed a person
/// still needs one.
fn inherited_autonomy(db: &Db, task: &TaskId, of_client: Autonomy) -> Result<Autonomy> {
    let mut autonomy = of_client;
    for earlier in db.worktrees()? {
        if earlier.task == *task {
            // Below L2 a worktree could not be edited, so an earlier one lowers the level only that
            // far.
            autonomy = autonomy.min(earlier.autonomy.max(Autonomy::L2));
        }
    }
    Ok(autonomy)
}

/// Fails if the last capture found the worktree in the middle of a rebase, a merge or the like. A
/// new checkout would then leave half of the work behind.
fn refuse_during_rebase_or_merge(db: &Db, worktree: &Worktree) -> Result<()> {
    if let Some(unfinished) = db.findings(&worktree.task)?.unfinished
        && unfinished.is_current
        && unfinished.state.is_interrupted()
    {
        let message = format!(
            "cannot update {}: {}",
            worktree.id,
            unfinished.state.describe()
        );
        return Err(Error::usage(Code::WrongState, message)
            .hint("finish or abort that with `run_command`, then call `update_worktree` again"));
    }
    Ok(())
}

/// Closes the worktree's own task, or hands another task back to the workers.
///
/// A task whose patch set waits for a person goes on waiting.
fn release_task(db: &Db, worktree: &Worktree) -> Result<()> {
    let task = db.task(&worktree.task)?;
    let why = format!("{} was cleaned up", worktree.id);
    match task.state.status {
        Status::InProgress | Status::Blocked if worktree.owns_task => {
            let resolution = match task.patch_set {
                Some(_) => Resolution::Rejected,
                None => Resolution::Done,
            };
            db.change(&task.id, &Change::Close(resolution), &why)?;
        }
        Status::InProgress => {
            db.set_next_step(&task.id, Step::Rework)?;
            db.change(&task.id, &Change::Release, &why)?;
        }
        _ => {}
    }
    Ok(())
}
