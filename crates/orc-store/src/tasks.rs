//! Creates tasks, and changes what they say. Their states change in `task_state`.

use orc_model::error::Result;
use orc_model::names::{Branch, FlowId, PatchSetId, RepoName, TaskId};
use orc_model::records::{EventKind, Step};
use orc_model::task_kind::TaskKind;
use rusqlite::params;

use crate::row::to_json;
use crate::{Db, now};

#[derive(Clone, Debug, Default)]
pub struct NewTask {
    /// The id of an imported task. Without one, the task gets the next of orc's own ids.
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
    pub changes_tests: bool,
    pub kind: TaskKind,
}

impl Db<'_> {
    /// Stores an open task with its `created` event, and returns its id, which is the next
    /// `t-<number>` unless `new` has one. The caller adds its dependencies.
    pub fn add_task(&self, new: &NewTask) -> Result<TaskId> {
        let id = match &new.id {
            Some(id) => id.clone(),
            None => self.next_id("t")?,
        };
        // The column `duty` holds the task's kind.
        self.execute(
            "INSERT INTO tasks (id, title, description, acceptance, touchpoints, priority, repo,
                                flow, slice, agent, parent, base, metadata, created_at, updated_at,
                                duty, changes_tests)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?14, ?14, ?15, ?16)",
            params![
                id.as_str(),
                new.title,
                new.description,
                to_json(&new.acceptance),
                to_json(&new.touchpoints),
                new.priority,
                new.repo.as_ref().map(RepoName::as_str),
                new.flow.as_ref().map(FlowId::as_str),
                new.slice,
                new.agent,
                new.parent.as_ref().map(TaskId::as_str),
                new.base.as_ref().map(Branch::as_str),
                to_json(&new.metadata),
                now(),
                to_json(&new.kind),
                new.changes_tests
            ],
        )?;
        self.event(&id, EventKind::Created, &new.title)?;
        Ok(id)
    }

    /// Replaces what a worker is told of the task, with its agent and its priority.
    pub fn rewrite_task(&self, id: &TaskId, new: &NewTask) -> Result<()> {
        self.execute(
            "UPDATE tasks SET title = ?, description = ?, acceptance = ?, touchpoints = ?,
                              agent = ?, priority = ?, changes_tests = ?, updated_at = ?
             WHERE id = ?",
            params![
                new.title,
                new.description,
                to_json(&new.acceptance),
                to_json(&new.touchpoints),
                new.agent,
                new.priority,
                new.changes_tests,
                now(),
                id.as_str()
            ],
        )?;
        self.event(id, EventKind::Edited, &new.title)
    }

    /// Replaces all of the task's metadata, and records no event.
    pub fn set_metadata(
        &self,
        id: &TaskId,
        metadata: &serde_json::Map<String, serde_json::Value>,
    ) -> Result<()> {
        let sql = "UPDATE tasks SET metadata = ?, updated_at = ? WHERE id = ?";
        self.execute(sql, [&to_json(metadata), &now(), id.as_str()])
    }

    pub fn set_kind(&self, id: &TaskId, kind: &TaskKind) -> Result<()> {
        let sql = "UPDATE tasks SET duty = ? WHERE id = ?";
        self.execute(sql, [&to_json(kind), id.as_str()])
    }

    pub fn set_slice(&self, id: &TaskId, slice: Option<u32>) -> Result<()> {
        let sql = "UPDATE tasks SET slice = ? WHERE id = ?";
        self.execute(sql, params![slice, id.as_str()])
    }

    /// Sets the patch set that is the task's latest work.
    pub fn set_latest_patch_set(&self, id: &TaskId, patch_set: Option<&PatchSetId>) -> Result<()> {
        let sql = "UPDATE tasks SET patch_set = ? WHERE id = ?";
        self.execute(sql, params![patch_set.map(PatchSetId::as_str), id.as_str()])
    }

    pub fn set_next_step(&self, id: &TaskId, step: Step) -> Result<()> {
        let sql = "UPDATE tasks SET next_step = ? WHERE id = ?";
        self.execute(sql, [&step.to_string(), id.as_str()])
    }

    /// Gives the task its full number of attempts and of conflicts again.
    pub fn renew_attempts(&self, id: &TaskId) -> Result<()> {
        let sql = "UPDATE tasks SET attempts_before = attempts, conflict_count = 0, conflict = NULL
                   WHERE id = ?";
        self.execute(sql, [id.as_str()])
    }

    /// Adds a note to the task.
    pub fn note(&self, id: &TaskId, author: &str, text: &str) -> Result<()> {
        let sql = "INSERT INTO notes VALUES (?, ?, ?, ?)";
        self.execute(sql, [id.as_str(), &now(), author, text])
    }
}
