//! A person's edits to a task: where it is done, and what its plan said before.

use orc_model::error::Result;
use orc_model::names::{Branch, FlowId, RepoName, TaskId};
use orc_model::records::{Step, Task};
use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::row::{Columns, to_json};
use crate::{Db, Findings};

/// The fields of a task that both its plan and a person can set.
#[derive(Serialize, Deserialize)]
struct PlannedText {
    title: String,
    description: String,
    acceptance: Vec<String>,
    agent: Option<String>,
    changes_tests: bool,
}

impl Db<'_> {
    /// Remembers what a task of a plan says, before a person first edits it.
    pub fn remember_planned_text(&self, task: &Task) -> Result<()> {
        let text = PlannedText {
            title: task.title.clone(),
            description: task.description.clone(),
            acceptance: task.acceptance.clone(),
            agent: task.agent.clone(),
            changes_tests: task.changes_tests,
        };
        let sql = "UPDATE tasks SET planned_text = ? WHERE id = ? AND planned_text IS NULL";
        self.execute(sql, [&to_json(&text), task.id.as_str()])
    }

    pub fn forget_planned_text(&self, id: &TaskId) -> Result<()> {
        let sql = "UPDATE tasks SET planned_text = NULL WHERE id = ?";
        self.execute(sql, [id.as_str()])
    }

    /// Returns `task` without a person's edits, so that they are not taken for an edit of the plan.
    pub fn as_planned(&self, task: Task) -> Result<Task> {
        let sql = "SELECT planned_text FROM tasks WHERE id = ? AND planned_text IS NOT NULL";
        let planned: Option<PlannedText> =
            self.one(sql, [task.id.as_str()], |row| row.json("planned_text"))?;
        let Some(planned) = planned else {
            return Ok(task);
        };
        Ok(Task {
            title: planned.title,
            description: planned.description,
            acceptance: planned.acceptance,
            agent: planned.agent,
            changes_tests: planned.changes_tests,
            ..task
        })
    }

    /// Gives the task another repo, flow or base branch, and updates both flows and the tasks that
    /// wait for it.
    pub fn move_task(
        &self,
        task: &Task,
        repo: Option<&RepoName>,
        flow: Option<&FlowId>,
        base: Option<&Branch>,
    ) -> Result<()> {
        self.execute(
            "UPDATE tasks SET repo = ?1, flow = ?2, base = ?3, slice = iif(flow IS ?2, slice, NULL)
             WHERE id = ?4",
            params![
                repo.map(RepoName::as_str),
                flow.map(FlowId::as_str),
                base.map(Branch::as_str),
                task.id.as_str()
            ],
        )?;
        // A reverted task would otherwise go back to the branch of its revert when it is reopened.
        self.execute(
            "UPDATE task_reverts SET next_flow = ?, next_base = ? WHERE task = ?",
            params![
                flow.map(FlowId::as_str),
                base.map(Branch::as_str),
                task.id.as_str()
            ],
        )?;
        if let Some(old) = &task.flow {
            self.refresh_phase(old)?;
        }
        if let Some(new) = flow {
            self.reopen_flow(new)?;
        }
        self.refresh_around_all(std::slice::from_ref(&task.id))
    }

    /// Makes the task's next worker start from the target, without any earlier work.
    pub fn start_over(&self, id: &TaskId) -> Result<()> {
        self.set_latest_patch_set(id, None)?;
        self.set_shown_patch_set(id, None)?;
        self.set_next_step(id, Step::Work)?;
        self.update_findings(id, |findings| *findings = Findings::default())?;
        self.renew_attempts(id)?;
        self.forget_interrupted_attempt(id)
    }

    /// Keeps the next worker from going on in the tree of an interrupted attempt, which no longer
    /// has the task's latest work.
    pub fn forget_interrupted_attempt(&self, id: &TaskId) -> Result<()> {
        let sql = "UPDATE tasks SET continues = NULL WHERE id = ?";
        self.execute(sql, [id.as_str()])
    }

    /// Keeps the task's saved work so far listed even after the task has landed.
    pub fn keep_saved_work_listed(&self, id: &TaskId) -> Result<()> {
        let sql = "UPDATE saved SET has_asides = 1 WHERE task = ?";
        self.execute(sql, [id.as_str()])
    }
}
