//! Tasks, their leases, their notes and their events.

use std::collections::BTreeMap;

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, FlowId, Owner, PatchSetId, RepoName, TaskId};
use orc_model::records::{Event, EventKind, Note, Scope, Step, Task, Worktree};
use orc_model::task::{Attention, Change, Reason, Resolution, State, Status};
use orc_model::task_kind::TaskKind;
use rusqlite::{Row, params};

use crate::row::{Columns, json};
use crate::{Db, now};

#[derive(Clone, Debug, Default)]
pub struct NewTask {
    /// By default the next of orc's own ids.
    pub id: Option<TaskId>,
    pub parent: Option<TaskId>,
    pub base: Option<Branch>,
    pub metadata: serde_json::Map<String, serde_json::Value>,
    pub title: String,
    pub description: String,
    pub acceptance: Vec<String>,
    pub touchpoints: Vec<String>,
    pub priority: u8,
    pub repo: Option<RepoName>,
    pub flow: Option<FlowId>,
    pub slice: Option<u32>,
    pub agent: Option<String>,
    pub kind: TaskKind,
}

/// The right to work on a task. It is void once the task has changed state.
#[derive(Debug)]
pub struct Lease {
    pub task: Task,
    token: String,
}

/// A task that is named brings its children.
const IN_SCOPE: &str = "(?1 IS NULL OR id IN (WITH RECURSIVE named (id) AS (
                            SELECT value FROM json_each(?1) UNION SELECT below.id FROM tasks below JOIN named ON below.parent = named.id)
                        SELECT id FROM named)) AND (?2 IS NULL OR flow = ?2) \
                        AND (?3 IS NULL OR repo IN (SELECT value FROM json_each(?3)))";

/// A child waits while its parent, `above`, is at work or has failed.
const HOLDS_CHILDREN: &str =
    "(above.lease IS NOT NULL OR above.attention_code IN ('worker', 'malformed', 'timeout'))";

fn scope_params(scope: &Scope) -> [Option<String>; 3] {
    [
        scope.tasks.as_ref().map(json),
        scope.flow.as_ref().map(FlowId::to_string),
        scope.repos.as_ref().map(json),
    ]
}

fn state(row: &Row) -> rusqlite::Result<State> {
    let attention = row
        .maybe_word("attention_code")?
        .zip(row.get("attention_message")?);
    Ok(State {
        status: row.word("status")?,
        resolution: if row.get("reverted")? {
            Some(Resolution::Reverted)
        } else {
            row.maybe_word("resolution")?
        },
        given_up: row.get("given_up")?,
        attention: attention.map(|(code, message)| Attention { code, message }),
    })
}

fn task(row: &Row) -> rusqlite::Result<Task> {
    Ok(Task {
        id: row.name("id")?,
        title: row.get("title")?,
        description: row.get("description")?,
        state: state(row)?,
        priority: row.get("priority")?,
        repo: row.maybe("repo")?,
        flow: row.maybe("flow")?,
        parent: row.maybe("parent")?,
        depends_on: Vec::new(),
        notes: Vec::new(),
        acceptance: row.json("acceptance")?,
        touchpoints: row.json("touchpoints")?,
        slice: row.get("slice")?,
        agent: row.get("agent")?,
        base: row.maybe("base")?,
        metadata: row.json("metadata")?,
        created_at: row.get("created_at")?,
        updated_at: row.get("updated_at")?,
        attempts: row.get("attempts")?,
        usage: Default::default(),
        patch_set: row.maybe("patch_set")?,
        waiting: row.get("waiting")?,
        attempts_before: row.get("attempts_before")?,
        next_step: row.word("next_step")?,
        kind: row.json("duty")?,
    })
}

impl Db<'_> {
    pub fn add_task(&self, new: &NewTask) -> Result<TaskId> {
        let id = match &new.id {
            Some(id) => id.clone(),
            None => self.next_id("t")?,
        };
        self.execute(
            "INSERT INTO tasks (id, title, description, acceptance, touchpoints, priority, repo, flow, slice, agent,
                                parent, base, metadata, created_at, updated_at, duty)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?14, ?14, ?15)",
            params![
                id.as_str(),
                new.title,
                new.description,
                json(&new.acceptance),
                json(&new.touchpoints),
                new.priority,
                new.repo.as_ref().map(RepoName::as_str),
                new.flow.as_ref().map(FlowId::as_str),
                new.slice,
                new.agent,
                new.parent.as_ref().map(TaskId::as_str),
                new.base.as_ref().map(Branch::as_str),
                json(&new.metadata),
                now(),
                json(&new.kind)
            ],
        )?;
        self.event(&id, EventKind::Created, &new.title)?;
        Ok(id)
    }

    /// Replaces what a worker is told of the task.
    pub fn rewrite_task(&self, id: &TaskId, new: &NewTask) -> Result<()> {
        self.execute(
            "UPDATE tasks SET title = ?, description = ?, acceptance = ?, touchpoints = ?, agent = ?, priority = ?,
                              updated_at = ? WHERE id = ?",
            params![
                new.title,
                new.description,
                json(&new.acceptance),
                json(&new.touchpoints),
                new.agent,
                new.priority,
                now(),
                id.as_str()
            ],
        )?;
        self.event(id, EventKind::Edited, &new.title)
    }

    pub fn set_metadata(
        &self,
        id: &TaskId,
        metadata: &serde_json::Map<String, serde_json::Value>,
    ) -> Result<()> {
        let sql = "UPDATE tasks SET metadata = ?, updated_at = ? WHERE id = ?";
        self.execute(sql, [&json(metadata), &now(), id.as_str()])
            .map(drop)
    }

    /// How many splits by a worker lie above the task. A backlog's own hierarchy does not count.
    pub fn depth(&self, id: &TaskId) -> Result<u32> {
        let sql = "WITH RECURSIVE above (id) AS (
                       SELECT parent FROM tasks WHERE id = ? UNION SELECT parent FROM tasks JOIN above USING (id))
                   SELECT count(*) FROM above WHERE id IN (SELECT task FROM attempts)";
        Ok(self
            .one(sql, [id.as_str()], |row| row.get(0))?
            .unwrap_or_default())
    }

    pub fn set_kind(&self, id: &TaskId, kind: &TaskKind) -> Result<()> {
        self.execute(
            "UPDATE tasks SET duty = ? WHERE id = ?",
            [&json(kind), id.as_str()],
        )
        .map(drop)
    }

    pub fn set_slice(&self, id: &TaskId, slice: Option<u32>) -> Result<()> {
        self.execute(
            "UPDATE tasks SET slice = ? WHERE id = ?",
            params![slice, id.as_str()],
        )
        .map(drop)
    }

    fn select_tasks(&self, sql: &str, params: impl rusqlite::Params) -> Result<Vec<Task>> {
        let mut tasks = self.all(sql, params, task)?;
        for task in &mut tasks {
            task.usage = self.usage_of_task(&task.id)?;
            task.depends_on = self.prerequisites(&task.id)?;
            if let Some(parent) = task
                .parent
                .as_ref()
                .filter(|_| task.state.status == Status::Open)
            {
                let sql = format!("SELECT 1 FROM tasks above WHERE id = ? AND {HOLDS_CHILDREN}");
                task.waiting |= self.one(&sql, [parent.as_str()], |_| Ok(()))?.is_some();
            }
            task.notes = self.all(
                "SELECT * FROM notes WHERE task = ? ORDER BY rowid",
                [task.id.as_str()],
                |row| {
                    Ok(Note {
                        at: row.get("at")?,
                        author: row.get("author")?,
                        text: row.get("text")?,
                    })
                },
            )?;
        }
        Ok(tasks)
    }

    pub fn find_task(&self, id: &TaskId) -> Result<Option<Task>> {
        Ok(self
            .select_tasks("SELECT * FROM tasks WHERE id = ?", [id.as_str()])?
            .pop())
    }

    pub fn task(&self, id: &TaskId) -> Result<Task> {
        self.find_task(id)?.ok_or_else(|| {
            Error::usage(Code::UnknownTask, format!("there is no task `{id}`"))
                .hint("`orc task list --all` shows the ids")
        })
    }

    /// In the order of their making.
    pub fn tasks(&self, scope: &Scope, with_closed: bool) -> Result<Vec<Task>> {
        let open = if with_closed {
            "TRUE"
        } else {
            "status IN ('open', 'in_progress', 'review', 'queued', 'blocked')"
        };
        let flow = if scope.flow.is_some() {
            "flow = ?2"
        } else {
            "TRUE"
        };
        let sql =
            format!("SELECT * FROM tasks WHERE {open} AND {flow} AND {IN_SCOPE} ORDER BY seq");
        self.select_tasks(&sql, scope_params(scope))
    }

    /// Up to `limit` of [`tasks`](Self::tasks), from the one that was made after `after`.
    pub fn tasks_after(
        &self,
        scope: &Scope,
        with_closed: bool,
        after: Option<&TaskId>,
        limit: u32,
    ) -> Result<Vec<Task>> {
        let sql = format!(
            "SELECT * FROM tasks WHERE seq > coalesce((SELECT seq FROM tasks WHERE id = ?4), -1)
             AND (?5 OR status != 'closed') AND {IN_SCOPE} ORDER BY seq LIMIT ?6"
        );
        let [tasks, flow, repos] = scope_params(scope);
        self.select_tasks(
            &sql,
            params![
                tasks,
                flow,
                repos,
                after.map(TaskId::as_str),
                with_closed,
                limit
            ],
        )
    }

    /// A page of the tasks whose id, title or repo has `text` in it: the unfinished first, then the latest to change.
    pub fn search_tasks(
        &self,
        status: Option<Status>,
        text: &str,
        skip: u32,
        limit: u32,
    ) -> Result<Vec<Task>> {
        let sql = "SELECT * FROM tasks WHERE (?1 IS NULL OR status = ?1)
                   AND instr(lower(id || ' ' || title || ' ' || coalesce(repo, '')), lower(?2))
                   ORDER BY status = 'closed', iif(status = 'closed', updated_at, '') DESC, priority, seq LIMIT ?3 OFFSET ?4";
        self.select_tasks(
            sql,
            params![status.map(|status| status.to_string()), text, limit, skip],
        )
    }

    /// Most urgent first.
    pub fn tasks_in(&self, status: Status, scope: &Scope) -> Result<Vec<Task>> {
        let sql = format!(
            "SELECT * FROM tasks WHERE status = '{status}' AND {IN_SCOPE} ORDER BY priority, seq"
        );
        self.select_tasks(&sql, scope_params(scope))
    }

    /// The tasks that could start now, most urgent first.
    pub fn ready(&self, scope: &Scope, limit: Option<u32>) -> Result<Vec<Task>> {
        let sql = format!(
            "SELECT * FROM tasks INDEXED BY tasks_ready WHERE status = 'open' AND waiting = 0 AND attention_code IS NULL
             AND NOT EXISTS (SELECT 1 FROM tasks above WHERE above.id = tasks.parent AND {HOLDS_CHILDREN})
             AND {IN_SCOPE} ORDER BY priority, seq LIMIT ?4"
        );
        let [tasks, flow, repos] = scope_params(scope);
        self.select_tasks(
            &sql,
            params![tasks, flow, repos, limit.map_or(-1, i64::from)],
        )
    }

    pub fn count_tasks(&self, scope: &Scope) -> Result<BTreeMap<Status, u32>> {
        let flow = if scope.flow.is_some() {
            "flow = ?2"
        } else {
            "TRUE"
        };
        let sql = format!(
            "SELECT status, count(*) AS n FROM tasks WHERE {flow} AND {IN_SCOPE} GROUP BY status"
        );
        Ok(self
            .all(&sql, scope_params(scope), |row| {
                Ok((row.word("status")?, row.get("n")?))
            })?
            .into_iter()
            .collect())
    }

    /// The tasks that wait for a person.
    pub fn held_tasks(&self, scope: &Scope) -> Result<Vec<Task>> {
        let sql = format!(
            "SELECT * FROM tasks WHERE attention_code IS NOT NULL AND {IN_SCOPE} ORDER BY seq"
        );
        self.select_tasks(&sql, scope_params(scope))
    }

    pub fn count_held(&self) -> Result<u32> {
        Ok(self
            .one(
                "SELECT count(*) FROM tasks WHERE attention_code IS NOT NULL",
                [],
                |row| row.get(0),
            )?
            .unwrap_or_default())
    }

    pub fn held_for(&self, reason: Reason, scope: &Scope) -> Result<Vec<TaskId>> {
        let sql = format!("SELECT id FROM tasks WHERE attention_code = '{reason}' AND {IN_SCOPE}");
        self.names(&sql, scope_params(scope))
    }

    /// Applies a change of state, with its event, and passes its effect on to the tasks that depend on this one.
    pub fn change(&self, id: &TaskId, change: &Change, detail: &str) -> Result<Task> {
        let before = self.task(id)?;
        let Some(after) = before.state.after(change) else {
            let message = format!(
                "{id} is {}, so that cannot be done to it",
                before.state.status
            );
            return Err(
                Error::usage(Code::WrongState, message).hint(format!("see `orc task show {id}`"))
            );
        };
        // What would go back to a worker goes back to the client whose worktree has it.
        let is_clients = after == State::OPEN && self.worktree_of(id)?.is_some();
        let after = if is_clients {
            State {
                status: Status::InProgress,
                ..after
            }
        } else {
            after
        };
        self.put_state(id, &after)?;
        let (kind, message) = match change {
            Change::Lease | Change::Release | Change::Retry => (EventKind::Reopened, detail),
            Change::Ship => (EventKind::Queued, detail),
            Change::Hold(reason, message) => (EventKind::Held(*reason), message.as_str()),
            Change::GiveUp => (EventKind::Closed(Resolution::Done), detail),
            Change::Close(resolution) => (EventKind::Closed(*resolution), detail),
        };
        if !matches!(change, Change::Lease) && after != before.state {
            self.event(id, kind, message)?;
        }
        if let Change::Hold(
            Reason::Sync | Reason::Conflict | Reason::Worker | Reason::Setup,
            message,
        ) = change
        {
            self.note(id, "orc", message)?;
        }
        self.refresh_around(id)?;
        if let Some(flow) = &before.flow {
            self.refresh_phase(flow)?;
        }
        self.task(id)
    }

    pub(super) fn put_state(&self, id: &TaskId, state: &State) -> Result<()> {
        self.execute(
            "UPDATE tasks SET status = ?, resolution = ?, given_up = ?, attention_code = ?, attention_message = ?,
                              owner = NULL, lease = NULL, updated_at = ? WHERE id = ?",
            params![
                state.status.to_string(),
                state.resolution.map(|resolution| resolution.to_string()),
                state.given_up,
                state.reason().map(|reason| reason.to_string()),
                state.attention.as_ref().map(|attention| &attention.message),
                now(),
                id.as_str()
            ],
        )
        .map(drop)
    }

    pub fn lease(&self, id: &TaskId, owner: &Owner) -> Result<Lease> {
        let lease = Lease {
            task: self.change(id, &Change::Lease, "")?,
            token: ulid::Ulid::generate().to_string(),
        };
        self.execute(
            "UPDATE tasks SET owner = ?, lease = ? WHERE id = ?",
            [owner.as_str(), &lease.token, id.as_str()],
        )?;
        Ok(lease)
    }

    /// A lease for judging a worktree's task. It has no owner, so the task stays the client's if this process dies.
    pub fn client_lease(&self, worktree: &Worktree) -> Result<Lease> {
        let lease = Lease {
            task: self.task(&worktree.task)?,
            token: ulid::Ulid::generate().to_string(),
        };
        self.execute(
            "UPDATE tasks SET lease = ? WHERE id = ?",
            [&lease.token, worktree.task.as_str()],
        )
        .map(|_| lease)
    }

    /// Whether some orc has a worker on a task in `scope`.
    pub fn is_being_run(&self, scope: &Scope) -> Result<bool> {
        let sql = format!(
            "SELECT 1 FROM tasks WHERE status = 'in_progress' AND owner IS NOT NULL AND {IN_SCOPE}"
        );
        Ok(self.one(&sql, scope_params(scope), |_| Ok(()))?.is_some())
    }

    pub fn holds(&self, lease: &Lease) -> Result<bool> {
        let sql = "SELECT 1 FROM tasks WHERE id = ? AND lease = ?";
        Ok(self
            .one(sql, [lease.task.id.as_str(), &lease.token], |_| Ok(()))?
            .is_some())
    }

    /// Every leased task, with the process that has it.
    pub fn leases(&self) -> Result<Vec<(TaskId, Owner)>> {
        let sql = "SELECT id, owner FROM tasks WHERE status = 'in_progress' AND owner IS NOT NULL";
        self.all(sql, [], |row| Ok((row.name("id")?, row.name("owner")?)))
    }

    pub fn set_work(&self, id: &TaskId, patch_set: Option<&PatchSetId>) -> Result<()> {
        let sql = "UPDATE tasks SET patch_set = ? WHERE id = ?";
        self.execute(sql, params![patch_set.map(PatchSetId::as_str), id.as_str()])
            .map(drop)
    }

    pub fn set_next_step(&self, id: &TaskId, step: Step) -> Result<()> {
        self.execute(
            "UPDATE tasks SET next_step = ? WHERE id = ?",
            [&step.to_string(), id.as_str()],
        )
        .map(drop)
    }

    /// Gives the task its full number of attempts again.
    pub fn renew_attempts(&self, id: &TaskId) -> Result<()> {
        self.execute(
            "UPDATE tasks SET attempts_before = attempts WHERE id = ?",
            [id.as_str()],
        )
        .map(drop)
    }

    pub fn note(&self, id: &TaskId, author: &str, text: &str) -> Result<()> {
        self.execute(
            "INSERT INTO notes VALUES (?, ?, ?, ?)",
            [id.as_str(), &now(), author, text],
        )
        .map(drop)
    }

    pub fn event(&self, id: &TaskId, kind: EventKind, message: &str) -> Result<()> {
        let sql = "INSERT INTO events (at, task, flow, kind, message) SELECT ?, id, flow, ?, ? FROM tasks WHERE id = ?";
        self.execute(sql, [&now(), &kind.to_string(), message, id.as_str()])
            .map(drop)
    }

    pub fn events_of_task(&self, id: &TaskId) -> Result<Vec<Event>> {
        self.all(
            "SELECT * FROM events WHERE task = ? ORDER BY id",
            [id.as_str()],
            event,
        )
    }

    /// The id of the latest event; later ones have higher ids.
    pub fn last_event(&self) -> Result<i64> {
        Ok(self
            .one("SELECT coalesce(max(id), 0) FROM events", [], |row| {
                row.get(0)
            })?
            .unwrap_or_default())
    }

    /// The tasks in `scope` that have closed since the event `since`, in that order.
    pub fn closed_since(&self, since: i64, scope: &Scope) -> Result<Vec<Task>> {
        let sql = format!(
            "SELECT * FROM tasks JOIN (SELECT task, max(id) AS closing FROM events WHERE id > ?4 AND kind LIKE 'closed:%'
                                       GROUP BY task) ON task = id
             WHERE status = 'closed' AND {IN_SCOPE} ORDER BY closing"
        );
        let [tasks, flow, repos] = scope_params(scope);
        self.select_tasks(&sql, params![tasks, flow, repos, since])
    }
}

pub(super) fn event(row: &Row) -> rusqlite::Result<Event> {
    Ok(Event {
        at: row.get("at")?,
        task: row.maybe("task")?,
        kind: row.name("kind")?,
        message: row.get("message")?,
    })
}
