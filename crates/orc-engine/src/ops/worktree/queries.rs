//! The client's methods that need no worktree: lookups, listings, the status, and changes to tasks.

use orc_model::error::Result;
use orc_model::names::{PatchSetId, TaskId, WorktreeId};
use orc_model::records::{Scope, Task, Worktree};
use orc_model::report::Report;
use orc_model::task::Status;
use orc_store::TaskSelection;
use orc_sys::progress::Watch;

use super::client::Client;
use super::method::Method;
use super::pages::bad_cursor;
use crate::ops::{report, status, task};

impl Client {
    /// Returns the worktree that a patch set came from, for an error to name.
    pub fn origin_of(&self, id: &PatchSetId) -> Option<WorktreeId> {
        let patch_set = self.ws.store.read(|db| db.patch_set(id)).ok()?;
        self.worktree_of(&patch_set.task?)
    }

    pub fn worktree_of(&self, task: &TaskId) -> Option<WorktreeId> {
        let worktree = self.ws.store.read(|db| db.worktree_of(task)).ok()?;
        worktree.map(|worktree| worktree.id)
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

    pub fn answer_task(&self, id: &TaskId, text: &str) -> Result<Task> {
        self.admit(Method::AnswerTask)?;
        let request = task::AnswerRequest {
            task: id,
            text,
            author: "an MCP client",
            seen: None,
        };
        task::answer(&self.ws, &request)
    }

    /// Edits a task. Only a reviewer may take away from what it asks for.
    pub fn edit_task(&self, id: &TaskId, edit: &task::Edit) -> Result<task::Edited> {
        self.admit(Method::EditTask)?;
        let editor = if self.is_reviewer {
            task::Editor::Person
        } else {
            task::Editor::Client
        };
        task::edit_as(&self.ws, id, edit, editor)
    }

    pub fn stop_task(&self, id: &TaskId, watch: Watch) -> Result<Task> {
        self.admit(Method::StopTask)?;
        let mut stopped =
            task::stop_as(&self.ws, std::slice::from_ref(id), "an MCP client", watch)?;
        Ok(stopped.remove(0))
    }

    pub fn retry_task(&self, id: &TaskId) -> Result<Task> {
        self.admit(Method::RetryTask)?;
        task::retry_for_client(&self.ws, id)
    }

    /// Returns up to `limit` tasks that follow the task `after`, and the number of all tasks that
    /// match.
    pub fn list_tasks(
        &self,
        scope: &Scope,
        selection: TaskSelection,
        after: Option<&TaskId>,
        limit: usize,
    ) -> Result<(Vec<Task>, usize)> {
        self.admit(Method::ListTasks)?;
        let limit = u32::try_from(limit).unwrap_or(u32::MAX);
        self.ws.store.read(|db| {
            if let Some(after) = after
                && db.find_task(after)?.is_none()
            {
                return Err(bad_cursor(after.as_str()));
            }
            let mut counts = db.count_tasks(scope)?;
            if selection == TaskSelection::Unfinished {
                counts.remove(&Status::Closed);
            }
            let total: u32 = counts.values().sum();
            Ok((
                db.tasks_after(scope, selection, after, limit)?,
                total as usize,
            ))
        })
    }

    pub fn status(&self, flow: Option<&str>) -> Result<status::Report> {
        self.admit(Method::Status)?;
        let (status, _) = status::status_with_news(&self.ws, flow)?;
        Ok(status)
    }

    pub fn report(&self, since: Option<&str>) -> Result<Report> {
        self.admit(Method::Report)?;
        report::report(&self.ws, since)
    }
}
