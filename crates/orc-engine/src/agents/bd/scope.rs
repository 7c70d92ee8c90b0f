//! Decides which tasks a worker may see and change: its own task, and that task's children.

use std::cell::Cell;

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, TaskId};
use orc_model::records::Task;
use orc_model::task::{Reason, Status};
use orc_store::Db;

/// What the worker has said of its own task. It changes no state in the store.
#[derive(Clone, Copy, PartialEq)]
pub enum Claim {
    InProgress,
    Blocked,
}

/// One worker's view of the store, during one command.
pub struct Scope<'a> {
    pub db: &'a Db<'a>,
    /// The worker's own task.
    pub own: &'a Task,
    /// The branch that the task and its children land on.
    pub base: Option<&'a Branch>,
    pub claim: &'a Cell<Claim>,
}

pub fn refusal(message: impl Into<String>) -> Error {
    Error::failed(Code::Refused, message)
}

impl Scope<'_> {
    pub fn is_own(&self, id: &TaskId) -> bool {
        *id == self.own.id
    }

    pub fn contains(&self, task: &Task) -> bool {
        self.is_own(&task.id) || task.parent.as_ref() == Some(&self.own.id)
    }

    /// Returns a task in scope. The refusal does not reveal whether any other task exists.
    pub fn task(&self, id: &TaskId) -> Result<Task> {
        match self.db.find_task(id)? {
            Some(task) if self.contains(&task) => Ok(task),
            _ => Err(refusal(format!(
                "{id} is neither your task ({}) nor a child of it",
                self.own.id
            ))),
        }
    }

    /// Returns a child that has not started, and that nobody but a worker has blocked.
    pub fn unstarted_child(&self, id: &TaskId) -> Result<Task> {
        let task = self.task(id)?;
        let is_waiting = matches!(task.state.status, Status::Open | Status::Blocked);
        let is_untouched = task.attempts == 0
            && task
                .state
                .reason()
                .is_none_or(|reason| reason == Reason::Worker);
        if self.is_own(id) || !is_waiting || !is_untouched {
            return Err(refusal(format!(
                "that can be changed only for a child that has not started, which {id} is not"
            )));
        }
        Ok(task)
    }
}
