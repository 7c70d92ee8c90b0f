//! Finds, lists and counts tasks.

use std::collections::BTreeMap;
use std::path::PathBuf;

use orc_model::agent::Usage;
use orc_model::error::{Code, Error, Result};
use orc_model::names::TaskId;
use orc_model::records::{Note, Scope, Task};
use orc_model::task::{Attention, Reason, Resolution, State, Status};
use rusqlite::{Params, Row, params};

use crate::Db;
use crate::row::{Columns, to_json};
use crate::scope::{IN_SCOPE, indexed_flow_condition, scope_params};
use crate::turns::read_conflict;

/// The condition that `parent_task` keeps its children waiting, because its worker is still running
/// or has failed.
const HOLDS_CHILDREN: &str = "(parent_task.lease IS NOT NULL
    OR parent_task.attention_code IN ('worker', 'malformed', 'timeout', 'stopped')
    OR json_extract(parent_task.denied, '$.is_agent'))";

/// Lists the statuses, since SQLite would not use its index for `status != 'closed'`.
const NOT_CLOSED: &str = "status IN ('open', 'in_progress', 'review', 'queued', 'blocked')";

/// Which tasks a listing has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskSelection {
    All,
    /// Those that have not closed.
    Unfinished,
}

/// Reads the columns of `tasks` that make up a task's state. It is the inverse of `put_state`.
fn read_state(row: &Row) -> rusqlite::Result<State> {
    let reason = row.optional_parsed("attention_code")?;
    let attention = match (reason, row.get("attention_message")?) {
        (Some(code), Some(message)) => Some(Attention { code, message }),
        _ => None,
    };
    // A task of a reverted flow is stored as landed, because the flow's branch still has it.
    let stored = row.optional_parsed("resolution")?;
    let resolution = if row.get("reverted")? {
        Some(Resolution::Reverted)
    } else {
        stored
    };
    Ok(State {
        status: row.parsed("status")?,
        resolution,
        given_up: row.get("given_up")?,
        attention,
        commit_reverted: stored == Some(Resolution::Reverted),
    })
}

/// Reads a task without the fields that other tables hold.
fn read_task(row: &Row) -> rusqlite::Result<Task> {
    let blocking_lock_file: Option<String> = row.get("blocking_lock_file")?;
    let is_denied = row.get::<_, Option<String>>("denied")?.is_some();
    Ok(Task {
        id: row.text("id")?,
        title: row.get("title")?,
        description: row.get("description")?,
        state: read_state(row)?,
        priority: row.get("priority")?,
        repo: row.optional_text("repo")?,
        flow: row.optional_text("flow")?,
        parent: row.optional_text("parent")?,
        depends_on: Vec::new(),
        notes: Vec::new(),
        acceptance: row.json("acceptance")?,
        touchpoints: row.json("touchpoints")?,
        slice: row.get("slice")?,
        agent: row.get("agent")?,
        changes_tests: row.get("changes_tests")?,
        base: row.optional_text("base")?,
        metadata: row.json("metadata")?,
        created_at: row.get("created_at")?,
        updated_at: row.get("updated_at")?,
        attempts: row.get("attempts")?,
        usage: Usage::default(),
        patch_set: row.optional_text("patch_set")?,
        denials: Vec::new(),
        waits_for_turn: None,
        conflict: read_conflict(row)?,
        conflict_count: row.get("conflict_count")?,
        denied: if is_denied {
            Some(row.json("denied")?)
        } else {
            None
        },
        waiting: row.get("waiting")?,
        is_taken: row.get("taken")?,
        blocking_lock_file: blocking_lock_file.map(PathBuf::from),
        abandoned_dependency: None,
        attempts_before: row.get("attempts_before")?,
        next_step: row.parsed("next_step")?,
        kind: row.json("duty")?,
    })
}

fn read_note(row: &Row) -> rusqlite::Result<Note> {
    Ok(Note {
        at: row.get("at")?,
        author: row.get("author")?,
        text: row.get("text")?,
    })
}

impl Db<'_> {
    /// Returns only the state of a task, if there is such a task.
    pub(crate) fn state_of(&self, id: &TaskId) -> Result<Option<State>> {
        let sql = "SELECT status, resolution, reverted, given_up, attention_code, attention_message
                   FROM tasks WHERE id = ?";
        self.one(sql, [id.as_str()], read_state)
    }

    /// Runs a query for rows of `tasks`, and completes each task from the other tables.
    fn select_tasks(&self, sql: &str, params: impl Params) -> Result<Vec<Task>> {
        let mut tasks = self.all(sql, params, read_task)?;
        for task in &mut tasks {
            task.usage = self.usage_of_task(&task.id)?;
            task.depends_on = self.prerequisites(&task.id)?;
            task.notes = self.notes(&task.id)?;
            task.denials = self.denials_of(task)?;
            if task.state.reason() == Some(Reason::Dependency) {
                task.abandoned_dependency = self.abandoned_dependency(&task.id)?;
            }
            if task.state.status == Status::Open
                && let Some(parent) = &task.parent
                && self.holds_children(parent)?
            {
                task.waiting = true;
            }
        }
        self.add_turn_waits(&mut tasks)?;
        Ok(tasks)
    }

    fn notes(&self, id: &TaskId) -> Result<Vec<Note>> {
        let sql = "SELECT * FROM notes WHERE task = ? ORDER BY rowid";
        self.all(sql, [id.as_str()], read_note)
    }

    /// Returns whether the children of `parent` have to wait, because its worker is still running
    /// or has failed.
    fn holds_children(&self, parent: &TaskId) -> Result<bool> {
        let sql = format!("SELECT 1 FROM tasks parent_task WHERE id = ? AND {HOLDS_CHILDREN}");
        self.exists(&sql, [parent.as_str()])
    }

    pub fn find_task(&self, id: &TaskId) -> Result<Option<Task>> {
        let mut found = self.select_tasks("SELECT * FROM tasks WHERE id = ?", [id.as_str()])?;
        Ok(found.pop())
    }

    /// Returns the task, or fails with `unknown_task`.
    pub fn task(&self, id: &TaskId) -> Result<Task> {
        self.find_task(id)?.ok_or_else(|| {
            Error::usage(Code::UnknownTask, format!("there is no task `{id}`"))
                .hint("`orc task list --all` shows the ids")
        })
    }

    /// Returns the tasks in `scope`, oldest first, including those that have closed.
    pub fn all_tasks(&self, scope: &Scope) -> Result<Vec<Task>> {
        self.tasks(scope, TaskSelection::All)
    }

    /// Returns the tasks in `scope` that have not closed, oldest first.
    pub fn unfinished_tasks(&self, scope: &Scope) -> Result<Vec<Task>> {
        self.tasks(scope, TaskSelection::Unfinished)
    }

    /// Returns the selected tasks in `scope`, oldest first.
    pub fn tasks(&self, scope: &Scope, selection: TaskSelection) -> Result<Vec<Task>> {
        let status = match selection {
            TaskSelection::All => "TRUE",
            TaskSelection::Unfinished => NOT_CLOSED,
        };
        let flow = indexed_flow_condition(scope);
        let sql =
            format!("SELECT * FROM tasks WHERE {status} AND {flow} AND {IN_SCOPE} ORDER BY seq");
        self.select_tasks(&sql, scope_params(scope))
    }

    /// Returns up to `limit` of [`tasks`](Self::tasks), starting after the task `after`.
    pub fn tasks_after(
        &self,
        scope: &Scope,
        selection: TaskSelection,
        after: Option<&TaskId>,
        limit: u32,
    ) -> Result<Vec<Task>> {
        let sql = format!(
            "SELECT * FROM tasks WHERE seq > coalesce((SELECT seq FROM tasks WHERE id = ?4), -1)
             AND (?5 OR status != 'closed') AND {IN_SCOPE} ORDER BY seq LIMIT ?6"
        );
        let [tasks, flow, repos] = scope_params(scope);
        let after = after.map(TaskId::as_str);
        let with_closed = selection == TaskSelection::All;
        self.select_tasks(&sql, params![tasks, flow, repos, after, with_closed, limit])
    }

    /// Returns a page of the tasks whose id, title or repo contains `text`.
    ///
    /// Unfinished tasks come first, and then those that changed last.
    pub fn search_tasks(
        &self,
        status: Option<Status>,
        text: &str,
        skip: u32,
        limit: u32,
    ) -> Result<Vec<Task>> {
        let sql = "
            SELECT * FROM tasks WHERE (?1 IS NULL OR status = ?1)
            AND instr(lower(id || ' ' || title || ' ' || coalesce(repo, '')), lower(?2))
            ORDER BY status = 'closed', iif(status = 'closed', updated_at, '') DESC, priority, seq
            LIMIT ?3 OFFSET ?4";
        let status = status.map(|status| status.to_string());
        self.select_tasks(sql, params![status, text, limit, skip])
    }

    /// Returns the tasks with `status`, most urgent first.
    pub fn tasks_in(&self, status: Status, scope: &Scope) -> Result<Vec<Task>> {
        let sql = format!(
            "SELECT * FROM tasks WHERE status = '{status}' AND {IN_SCOPE} ORDER BY priority, seq"
        );
        self.select_tasks(&sql, scope_params(scope))
    }

    /// Returns the tasks that could start now, most urgent first.
    pub fn ready(&self, scope: &Scope, limit: Option<u32>) -> Result<Vec<Task>> {
        let sql = format!(
            "SELECT * FROM tasks INDEXED BY tasks_ready
             WHERE status = 'open' AND waiting = 0 AND attention_code IS NULL
             AND NOT EXISTS (SELECT 1 FROM tasks parent_task
                             WHERE parent_task.id = tasks.parent AND {HOLDS_CHILDREN})
             AND id NOT IN (SELECT value FROM json_each(?5))
             AND {IN_SCOPE} ORDER BY priority, seq LIMIT ?4"
        );
        let [tasks, flow, repos] = scope_params(scope);
        // To SQLite, a negative limit means that there is no limit.
        let limit = limit.map_or(-1, i64::from);
        let not_yet = to_json(&self.waiting_for_turn(scope)?);
        self.select_tasks(&sql, params![tasks, flow, repos, limit, not_yet])
    }

    /// Returns the number of tasks with each status that occurs in `scope`.
    pub fn count_tasks(&self, scope: &Scope) -> Result<BTreeMap<Status, u32>> {
        let flow = indexed_flow_condition(scope);
        let sql = format!(
            "SELECT status, count(*) AS n FROM tasks WHERE {flow} AND {IN_SCOPE} GROUP BY status"
        );
        let counts = self.all(&sql, scope_params(scope), |row| {
            Ok((row.parsed("status")?, row.get("n")?))
        })?;
        Ok(counts.into_iter().collect())
    }

    /// Returns the tasks that wait for a person.
    pub fn held_tasks(&self, scope: &Scope) -> Result<Vec<Task>> {
        let sql = format!(
            "SELECT * FROM tasks WHERE attention_code IS NOT NULL AND {IN_SCOPE} ORDER BY seq"
        );
        self.select_tasks(&sql, scope_params(scope))
    }

    /// Returns the number of tasks that wait for a person.
    pub fn count_held(&self) -> Result<u32> {
        let sql = "SELECT count(*) FROM tasks WHERE attention_code IS NOT NULL";
        Ok(self.value(sql, [])?.unwrap_or(0))
    }

    /// Returns the tasks that wait for a person because of `reason`.
    pub fn held_for(&self, reason: Reason, scope: &Scope) -> Result<Vec<TaskId>> {
        let sql = format!("SELECT id FROM tasks WHERE attention_code = '{reason}' AND {IN_SCOPE}");
        self.names(&sql, scope_params(scope))
    }

    /// Returns the tasks that are held because a fetch has failed.
    pub fn held_for_fetch(&self, scope: &Scope) -> Result<Vec<TaskId>> {
        let sql = format!(
            "SELECT id FROM tasks WHERE attention_code = 'sync' AND waits_for_fetch AND {IN_SCOPE}"
        );
        self.names(&sql, scope_params(scope))
    }

    /// Returns the tasks that have closed since the event with the id `since`, in that order.
    pub fn closed_since(&self, since: i64, scope: &Scope) -> Result<Vec<Task>> {
        let sql = format!(
            "SELECT * FROM tasks
             JOIN (SELECT task, max(id) AS closing FROM events
                   WHERE id > ?4 AND kind LIKE 'closed:%' GROUP BY task) ON task = id
             WHERE status = 'closed' AND {IN_SCOPE} ORDER BY closing"
        );
        let [tasks, flow, repos] = scope_params(scope);
        self.select_tasks(&sql, params![tasks, flow, repos, since])
    }

    /// Returns how many of the task's ancestors a worker has split.
    ///
    /// An imported backlog's own hierarchy does not count.
    pub fn depth(&self, id: &TaskId) -> Result<u32> {
        let sql = "
            WITH RECURSIVE ancestors (id) AS (
                SELECT parent FROM tasks WHERE id = ?
                UNION SELECT parent FROM tasks JOIN ancestors USING (id))
            SELECT count(*) FROM ancestors WHERE id IN (SELECT task FROM attempts)";
        Ok(self.value(sql, [id.as_str()])?.unwrap_or(0))
    }
}
