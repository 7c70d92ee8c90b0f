//! Holds a client's permissions, and guards each of its calls.

use orc_exec::tree::Slot;
use orc_model::config::Autonomy;
use orc_model::error::{Code, Error, Result};
use orc_model::names::WorktreeId;
use orc_model::records::{Worktree, WorktreeStatus};
use orc_store::Db;
use orc_sys::process::Cancel;

use super::method::Method;
use crate::ops::open::open;
use crate::workspace::Workspace;

/// An outside agent's access to the workspace.
pub struct Client {
    pub(super) ws: Workspace,
    pub(super) autonomy: Autonomy,
    /// Whether the autonomy comes from the configuration, and not from a flag.
    follows_config: bool,
    pub(super) is_reviewer: bool,
    /// Fires when the call that this client was made for is cancelled.
    pub(super) cancel: Cancel,
}

impl Client {
    /// Without `autonomy`, the level is that of the configuration.
    pub fn new(ws: Workspace, autonomy: Option<Autonomy>, is_reviewer: bool) -> Result<Self> {
        ws.require_config()?;
        Ok(Self {
            autonomy: autonomy.unwrap_or(ws.config.run.autonomy),
            follows_config: autonomy.is_none(),
            ws,
            is_reviewer,
            cancel: Cancel::new()?,
        })
    }

    /// Runs `call` with this client on a newly opened workspace, and repeats it if `orc.toml` is
    /// edited meanwhile.
    ///
    /// Such a call fails before it decides or lands anything, so it is safe to repeat under the new
    /// rules.
    pub fn call_with_current_config<T>(
        &self,
        cancel: &Cancel,
        mut call: impl FnMut(&Self) -> Result<T>,
    ) -> Result<T> {
        loop {
            let client = self.reopen(cancel)?;
            match call(&client) {
                Err(error) if error.code == Code::ConfigChanged => {}
                result => return result,
            }
            // This waits until the file has stopped changing, so that a half-written one is never
            // used.
            client.ws.current()?;
        }
    }

    /// Returns the same client on a newly opened workspace, for one call.
    ///
    /// A server lives long, and each call must see what a new command would: the present
    /// configuration and remotes, what a dead orc has left, and no failure that has been fixed
    /// since.
    pub fn reopen(&self, cancel: &Cancel) -> Result<Self> {
        let ws = open(self.ws.host().clone())?;
        let mut autonomy = self.autonomy;
        if self.follows_config {
            // The level can fall but not rise, since the client knows only the tools that were
            // listed at the start.
            autonomy = autonomy.min(ws.config.run.autonomy);
        }
        let mut client = Self::new(ws, Some(autonomy), self.is_reviewer)?;
        client.cancel = cancel.try_clone()?;
        Ok(client)
    }

    pub fn workspace(&self) -> &Workspace {
        &self.ws
    }

    pub fn autonomy(&self) -> Autonomy {
        self.autonomy
    }

    /// Returns whether the client may call `method`.
    pub fn may(&self, method: Method) -> bool {
        self.autonomy >= method.level() && (method != Method::Decide || self.is_reviewer)
    }

    /// Fails if the client may not call `method`, or has cancelled the call. Every method starts
    /// with this.
    pub fn admit(&self, method: Method) -> Result<()> {
        if self.may(method) {
            return self.cancel.check();
        }
        let needs = if self.autonomy < method.level() {
            format!("autonomy {}", method.level())
        } else {
            "--reviewer".into()
        };
        let message = format!("`{method}` needs a server that was started with {needs}");
        Err(Error::usage(Code::NotPermitted, message)
            .hint("only whoever starts `orc mcp` can change that; leave the rest to a person"))
    }

    /// Changes the store, unless the call was cancelled while it waited for the store.
    pub(super) fn write<T>(&self, write: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        self.ws.store.write(|db| {
            self.cancel.check()?;
            write(db)
        })
    }

    /// Returns the worktree with its slot locked, so that calls on one worktree take turns, across
    /// servers too.
    pub(super) fn lock_worktree(&self, id: &WorktreeId) -> Result<(Worktree, Slot)> {
        let slot_path = self.existing_worktree(id)?.slot;
        let slot = Slot::reclaim_cancellable(self.ws.machine()?, &slot_path, &self.cancel)?;
        // The call that held the slot may have changed the worktree, or cleaned it up.
        Ok((self.existing_worktree(id)?, slot))
    }

    /// Admits a method that changes a worktree, and locks that worktree, which must be active.
    ///
    /// The worktree's autonomy falls to that of this client, and stays there.
    pub(super) fn lock_for_change(
        &self,
        method: Method,
        id: &WorktreeId,
    ) -> Result<(Worktree, Slot)> {
        self.admit(method)?;
        let (mut worktree, slot) = self.lock_worktree(id)?;
        if worktree.status != WorktreeStatus::Active {
            return Err(not_active(&worktree));
        }
        if self.autonomy < worktree.autonomy {
            self.ws
                .store
                .write(|db| db.lower_worktree_autonomy(id, self.autonomy))?;
            worktree.autonomy = self.autonomy;
        }
        Ok((worktree, slot))
    }

    fn existing_worktree(&self, id: &WorktreeId) -> Result<Worktree> {
        let worktree = self.ws.store.read(|db| db.worktree(id))?;
        if worktree.status == WorktreeStatus::Cleaned {
            return Err(not_active(&worktree));
        }
        Ok(worktree)
    }
}

pub(super) fn not_active(worktree: &Worktree) -> Error {
    let message = format!("worktree {} is {}", worktree.id, worktree.status);
    Error::usage(Code::WrongState, message).hint("make a new one with `create_worktree`")
}
