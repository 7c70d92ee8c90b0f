//! Records the conflicts of tasks, and whose turn it is to be reworked. The rules are in
//! [`orc_model::conflict`].

use orc_model::conflict::{Conflict, Contender, Standing};
use orc_model::error::Result;
use orc_model::names::{Owner, TaskId};
use orc_model::records::{Scope, Task};
use orc_model::task::{Reason, State, Status};
use rusqlite::{Row, params};

use crate::Db;
use crate::row::{Columns, to_json};
use crate::scope::{IN_SCOPE, scope_params};

/// Reads the column `conflict` of `tasks`.
pub(crate) fn read_conflict(row: &Row) -> rusqlite::Result<Option<Conflict>> {
    match row.get::<_, Option<String>>("conflict")? {
        Some(_) => Ok(Some(row.json("conflict")?)),
        None => Ok(None),
    }
}

fn read_contender(row: &Row) -> rusqlite::Result<Contender> {
    let has_turn = row.get::<_, Option<String>>("turn_owner")?.is_some();
    let standing = match row.parsed("status")? {
        Status::Open => Standing::InLine,
        Status::Queued if has_turn => Standing::Reworked,
        Status::Queued if row.get("is_going_to_land")? => Standing::Queued,
        Status::Queued => Standing::Parked,
        _ => Standing::Reworking,
    };
    Ok(Contender {
        id: row.text("id")?,
        target: (
            row.text("repo")?,
            row.optional_text("flow")?,
            row.optional_text("base")?,
        ),
        standing,
        changed_files: row.json("files")?,
        reserved_files: read_conflict(row)?
            .map(|conflict| conflict.reserved_files)
            .unwrap_or_default(),
    })
}

impl Db<'_> {
    /// Puts the task in line for a turn. If its work was finished, the conflict is counted, and the
    /// attempt that made the work is not.
    pub fn record_conflict(&self, id: &TaskId, conflict: &Conflict) -> Result<()> {
        self.execute(
            "UPDATE tasks SET conflict = ?1, conflict_count = conflict_count + ?2,
                              attempts_before = min(attempts, attempts_before + ?2)
             WHERE id = ?3",
            params![to_json(conflict), conflict.is_finished, id.as_str()],
        )
    }

    /// Records that the task's next rework needs a worker, even if its conflict is gone by then.
    pub fn require_worker_for_rework(&self, id: &TaskId) -> Result<()> {
        let sql = "UPDATE tasks SET conflict = json_set(conflict, '$.is_finished', json('false'))
                   WHERE id = ?";
        self.execute(sql, [id.as_str()])
    }

    /// Gives the turn to a task that `owner` has just leased, if it has a conflict.
    pub(crate) fn begin_turn(&self, id: &TaskId, owner: &Owner) -> Result<()> {
        let sql = "UPDATE tasks SET turn_owner = ? WHERE id = ? AND conflict IS NOT NULL";
        self.execute(sql, [owner.as_str(), id.as_str()])
    }

    /// Ends the task's turn unless its new `state` is at the gate, and takes it out of the line if
    /// it has closed, or has finished work that a person has to look at. A rework that has not got
    /// to its end keeps the conflict, which leads the next worker to the work to carry over.
    pub(crate) fn update_turn(&self, id: &TaskId, state: &State) -> Result<()> {
        let keeps_turn = state.status == Status::Queued && state.attention.is_none();
        let stays_in_line = match state.reason() {
            None => state.status != Status::Closed,
            Some(reason) => matches!(
                reason,
                Reason::Sync
                    | Reason::Setup
                    | Reason::Denied
                    | Reason::Stopped
                    | Reason::Question
                    | Reason::Agent
                    | Reason::Worker
                    | Reason::Timeout
                    | Reason::Malformed
            ),
        };
        self.execute(
            "UPDATE tasks SET turn_owner = iif(?, turn_owner, NULL), conflict = iif(?, conflict, NULL)
             WHERE id = ? AND (conflict IS NOT NULL OR turn_owner IS NOT NULL)",
            params![keeps_turn, stays_in_line, id.as_str()],
        )
    }

    /// Returns the process of each task that has the turn.
    pub fn turn_owners(&self) -> Result<Vec<Owner>> {
        self.names(
            "SELECT turn_owner FROM tasks WHERE turn_owner IS NOT NULL",
            [],
        )
    }

    /// Ends the turns of a process that has died.
    pub fn end_turns_of(&self, owner: &Owner) -> Result<()> {
        let sql = "UPDATE tasks SET turn_owner = NULL WHERE turn_owner = ?";
        self.execute(sql, [owner.as_str()])
    }

    /// Returns the tasks in `scope` that wait for their turn in a run over that scope. Each waits
    /// for a task that some process is working on, or that such a run would land.
    pub fn waiting_for_turn(&self, scope: &Scope) -> Result<Vec<TaskId>> {
        let all = self.contenders(scope)?;
        let waiting = all.iter().filter(|task| task.waits_for(&all).is_some());
        let ids: Vec<&TaskId> = waiting.map(|task| &task.id).collect();
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let sql = format!(
            "SELECT id FROM tasks WHERE id IN (SELECT value FROM json_each(?4)) AND {IN_SCOPE}
             ORDER BY priority, seq"
        );
        let [tasks, flow, repos] = scope_params(scope);
        self.names(&sql, params![tasks, flow, repos, to_json(&ids)])
    }

    /// Fills in the task that each of `tasks` has to let go first.
    pub(crate) fn add_turn_waits(&self, tasks: &mut [Task]) -> Result<()> {
        let may_wait = |task: &Task| task.conflict.is_some() || task.state.status == Status::Queued;
        if !tasks.iter().any(may_wait) {
            return Ok(());
        }
        let all = self.contenders(&Scope::default())?;
        for task in tasks {
            if let Some(own) = all.iter().find(|contender| contender.id == task.id) {
                task.waits_for_turn = own.waits_for(&all);
            }
        }
        Ok(())
    }

    /// Returns the tasks that have a conflict or are at the gate, as a run over `scope` sees them.
    /// It returns none while no task has a conflict.
    fn contenders(&self, scope: &Scope) -> Result<Vec<Contender>> {
        if !self.exists("SELECT 1 FROM tasks WHERE conflict IS NOT NULL", [])? {
            return Ok(Vec::new());
        }
        let sql = format!(
            "SELECT id, repo, flow, base, status, conflict, turn_owner,
                    coalesce((SELECT files FROM patch_sets WHERE id = tasks.patch_set), '[]') AS files,
                    (attention_code IS NULL AND {IN_SCOPE}) IS TRUE
                        OR EXISTS (SELECT 1 FROM cargo JOIN moves ON moves.id = move
                                   WHERE cargo.patch_set = tasks.patch_set AND state = 'pending')
                        AS is_going_to_land
             FROM tasks
             WHERE repo IS NOT NULL AND seq IN (
                 SELECT seq FROM tasks WHERE status = 'queued'
                 UNION SELECT seq FROM tasks WHERE conflict IS NOT NULL AND attention_code IS NULL
                                             AND (+status = 'open' OR turn_owner IS NOT NULL))
             ORDER BY priority, seq"
        );
        self.all(&sql, scope_params(scope), read_contender)
    }
}
