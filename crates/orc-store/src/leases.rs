//! Leases, which give one process the right to work on a task.

use orc_model::error::Result;
use orc_model::names::{Owner, TaskId};
use orc_model::records::{Scope, Task, Worktree};
use orc_model::task::Change;

use crate::Db;
use crate::row::Columns;
use crate::scope::{IN_SCOPE, scope_params};

/// The right to work on a task. It ends when the task changes state.
#[derive(Debug)]
pub struct Lease {
    pub task: Task,
    token: String,
}

impl Lease {
    fn new(task: Task) -> Self {
        let token = ulid::Ulid::generate().to_string();
        Self { task, token }
    }
}

impl Db<'_> {
    /// Puts an open task in progress, and leases it to the process `owner`. If it has a conflict,
    /// that begins its turn.
    pub fn lease(&self, id: &TaskId, owner: &Owner) -> Result<Lease> {
        self.lease_after(&Change::Lease, id, owner)
    }

    /// Leases a task that the user has taken to the process `owner`, which checks their work.
    pub fn lease_submission(&self, id: &TaskId, owner: &Owner) -> Result<Lease> {
        self.lease_after(&Change::Submit, id, owner)
    }

    fn lease_after(&self, change: &Change, id: &TaskId, owner: &Owner) -> Result<Lease> {
        let lease = Lease::new(self.change(id, change, "")?);
        let sql = "UPDATE tasks SET owner = ?, lease = ? WHERE id = ?";
        self.execute(sql, [owner.as_str(), &lease.token, id.as_str()])?;
        self.begin_turn(id, owner)?;
        Ok(lease)
    }

    /// Leases a worktree's task in order to decide on its work.
    ///
    /// The lease has no owner, so the task stays the client's if this process dies.
    pub fn client_lease(&self, worktree: &Worktree) -> Result<Lease> {
        let lease = Lease::new(self.task(&worktree.task)?);
        let sql = "UPDATE tasks SET lease = ? WHERE id = ?";
        self.execute(sql, [&lease.token, worktree.task.as_str()])?;
        Ok(lease)
    }

    /// Returns whether the lease is still valid.
    pub fn holds(&self, lease: &Lease) -> Result<bool> {
        let sql = "SELECT 1 FROM tasks WHERE id = ? AND lease = ?";
        self.exists(sql, [lease.task.id.as_str(), &lease.token])
    }

    /// Returns whether some orc process has a lease on a task in `scope`.
    pub fn is_being_run(&self, scope: &Scope) -> Result<bool> {
        let sql = format!(
            "SELECT 1 FROM tasks WHERE status = 'in_progress' AND owner IS NOT NULL AND {IN_SCOPE}"
        );
        self.exists(&sql, scope_params(scope))
    }

    /// Returns every leased task, with the process that has it.
    pub fn leases(&self) -> Result<Vec<(TaskId, Owner)>> {
        let sql = "SELECT id, owner FROM tasks WHERE status = 'in_progress' AND owner IS NOT NULL";
        self.all(sql, [], |row| Ok((row.text("id")?, row.text("owner")?)))
    }
}
