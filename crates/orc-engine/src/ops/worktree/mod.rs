//! Worktrees for outside agents: a pooled tree that a client edits, and the same checks, decisions and gate.
//!
//! What a client may do is fixed by its [`Client`], which whoever starts the server makes.

mod access;
mod destination;
mod gate;
mod lifecycle;
mod pages;
mod screening;

use orc_exec::tree::Slot;
use orc_model::config::Autonomy;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{PatchSetId, TaskId, WorktreeId};
use orc_model::records::{Scope, Task, Worktree, WorktreeStatus};
use orc_model::task::Status;
use orc_store::Db;
use orc_sys::process::Cancel;
use strum::{Display, EnumIter, EnumString};

pub use self::access::{Committed, FileContent, Ran, Written};
pub use self::destination::Merged;
pub use self::gate::{Evaluation, Inspected, Submitted};
pub use self::lifecycle::{Cleaned, Create, Updated};
pub use self::pages::{TextPage, bad_cursor};
use super::{status, task};
use crate::workspace::Workspace;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Method {
    CreateWorktree,
    GetWorktree,
    ListWorktrees,
    ReadFile,
    ProposeDiff,
    WriteFile,
    RunCommand,
    Commit,
    UpdateWorktree,
    SubmitPatchSet,
    Evaluate,
    Decide,
    GateMerge,
    CleanupWorktree,
    AddTask,
    ListTasks,
    Status,
}

impl Method {
    fn level(self) -> Autonomy {
        use Method::*;
        match self {
            Commit | GateMerge => Autonomy::L3,
            WriteFile | RunCommand | UpdateWorktree | SubmitPatchSet | Evaluate | AddTask => {
                Autonomy::L2
            }
            CreateWorktree | GetWorktree | ListWorktrees | ReadFile | ProposeDiff | Decide
            | CleanupWorktree | ListTasks | Status => Autonomy::L1,
        }
    }
}

pub struct Client {
    ws: Workspace,
    autonomy: Autonomy,
    /// Whether the level comes from the configuration, and not from a flag.
    follows_config: bool,
    is_reviewer: bool,
    /// Fires when the call that this client was made for is cancelled.
    cancel: Cancel,
}

impl Client {
    /// Without `autonomy`, the level is that of the configuration.
    pub fn new(ws: Workspace, autonomy: Option<Autonomy>, is_reviewer: bool) -> Result<Self> {
        ws.require_config()?;
        let follows_config = autonomy.is_none();
        Ok(Self {
            autonomy: autonomy.unwrap_or(ws.config.run.autonomy),
            follows_config,
            ws,
            is_reviewer,
            cancel: Cancel::new()?,
        })
    }

    /// The same client, for one call. A server lives long, and each call must see what a new command would: the
    /// present configuration and remotes, what a dead orc has left, and no failure that has been mended since.
    pub fn afresh(&self, cancel: &Cancel) -> Result<Self> {
        let ws = crate::ops::open(self.ws.host().clone())?;
        // The level can fall but not rise, since the client knows only the tools that were listed at the start.
        let autonomy = if self.follows_config {
            self.autonomy.min(ws.config.run.autonomy)
        } else {
            self.autonomy
        };
        Ok(Self {
            cancel: cancel.try_clone()?,
            ..Self::new(ws, Some(autonomy), self.is_reviewer)?
        })
    }

    pub fn workspace(&self) -> &Workspace {
        &self.ws
    }

    pub fn autonomy(&self) -> Autonomy {
        self.autonomy
    }

    pub fn may(&self, method: Method) -> bool {
        self.autonomy >= method.level() && (method != Method::Decide || self.is_reviewer)
    }

    /// Every method starts here.
    pub fn admit(&self, method: Method) -> Result<()> {
        if self.may(method) {
            return self.cancel.check();
        }
        let needs = if self.autonomy < method.level() {
            format!("autonomy {}", method.level())
        } else {
            "--reviewer".into()
        };
        Err(Error::usage(
            Code::NotPermitted,
            format!("`{method}` needs a server that was started with {needs}"),
        )
        .hint("only whoever starts `orc mcp` can change that; leave the rest to a person"))
    }

    /// The worktree that a patch set came from, for an error to name.
    pub fn origin_of(&self, id: &PatchSetId) -> Option<WorktreeId> {
        let task = self.ws.store.read(|db| db.patch_set(id)).ok()?.task?;
        self.worktree_of(&task)
    }

    pub fn worktree_of(&self, task: &TaskId) -> Option<WorktreeId> {
        self.ws
            .store
            .read(|db| db.worktree_of(task))
            .ok()?
            .map(|worktree| worktree.id)
    }

    pub fn has_patch_set(&self, id: &PatchSetId) -> bool {
        matches!(self.ws.store.read(|db| db.find_patch_set(id)), Ok(Some(_)))
    }

    pub fn list_worktrees(&self) -> Result<Vec<Worktree>> {
        self.admit(Method::ListWorktrees)?;
        self.ws.store.read(|db| db.worktrees())
    }

    pub fn add_task(&self, add: task::Add) -> Result<Task> {
        self.admit(Method::AddTask)?;
        task::add_unless_cancelled(&self.ws, add, Some(&self.cancel))
    }

    /// Up to `limit` tasks from the one after `after`, and the number of all that match.
    pub fn list_tasks(
        &self,
        scope: &Scope,
        with_closed: bool,
        after: Option<&TaskId>,
        limit: usize,
    ) -> Result<(Vec<Task>, usize)> {
        self.admit(Method::ListTasks)?;
        self.ws.store.read(|db| {
            if let Some(after) = after
                && db.find_task(after)?.is_none()
            {
                return Err(bad_cursor(after.as_str()));
            }
            let mut counts = db.count_tasks(scope)?;
            if !with_closed {
                counts.remove(&Status::Closed);
            }
            let tasks = db.tasks_after(
                scope,
                with_closed,
                after,
                limit.try_into().unwrap_or(u32::MAX),
            )?;
            Ok((tasks, counts.values().sum::<u32>() as usize))
        })
    }

    pub fn status(&self, flow: Option<&str>) -> Result<status::Report> {
        self.admit(Method::Status)?;
        status::status(&self.ws, flow)
    }

    /// Changes the store, unless the call was cancelled while it waited for that.
    fn write<T>(&self, write: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        self.ws.store.write(|db| {
            self.cancel.check()?;
            write(db)
        })
    }

    /// The worktree with its slot held, so that calls on one worktree take turns, across servers too.
    fn enter(&self, id: &WorktreeId) -> Result<(Worktree, Slot)> {
        let standing = || {
            let worktree = self.ws.store.read(|db| db.worktree(id))?;
            if worktree.status == WorktreeStatus::Cleaned {
                Err(not_active(&worktree))
            } else {
                Ok(worktree)
            }
        };
        let slot = Slot::reclaim_unless(self.ws.machine()?, &standing()?.slot, &self.cancel)?;
        Ok((standing()?, slot))
    }

    /// The same, for a method that changes the worktree's content or its fate.
    fn enter_active(&self, method: Method, id: &WorktreeId) -> Result<(Worktree, Slot)> {
        self.admit(method)?;
        let (worktree, slot) = self.enter(id)?;
        if worktree.status != WorktreeStatus::Active {
            return Err(not_active(&worktree));
        }
        if self.autonomy < worktree.autonomy {
            self.ws
                .store
                .write(|db| db.limit_worktree(id, self.autonomy))?;
        }
        Ok((
            Worktree {
                autonomy: worktree.autonomy.min(self.autonomy),
                ..worktree
            },
            slot,
        ))
    }
}

fn not_active(worktree: &Worktree) -> Error {
    Error::usage(
        Code::WrongState,
        format!("{} is {}", worktree.id, worktree.status),
    )
    .hint("make a new one with `create_worktree`")
}
