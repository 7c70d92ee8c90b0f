//! Changes tasks by hand: adds a note or a dependency, or closes them.

use std::collections::HashSet;

use orc_model::error::{Code, Error, Result};
use orc_model::names::TaskId;
use orc_model::records::Task;
use orc_model::task::{Change, Resolution};
use orc_store::{Db, Store};

use super::guards::{refuse_long_text, refuse_while_landing};
use crate::workspace::Workspace;

/// Changes all of the tasks or none, and returns them as they are afterwards. A repeated id counts
/// once.
pub(super) fn change_each(
    store: &Store,
    ids: &[TaskId],
    change: impl Fn(&Db, Task) -> Result<()>,
) -> Result<Vec<Task>> {
    let mut seen = HashSet::new();
    let ids: Vec<&TaskId> = ids.iter().filter(|id| seen.insert(*id)).collect();
    // An unknown id is refused by a read, because a write would create the store.
    for id in &ids {
        store.read(|db| db.task(id))?;
    }
    store.write(|db| {
        for id in &ids {
            change(db, db.task(id)?)?;
        }
        ids.iter().map(|id| db.task(id)).collect()
    })
}

fn change_one(ws: &Workspace, id: &TaskId, change: impl Fn(&Db) -> Result<()>) -> Result<Task> {
    let mut changed = change_each(&ws.store, std::slice::from_ref(id), |db, _| change(db))?;
    Ok(changed.remove(0))
}

/// Adds a note from the user to the task.
pub fn note(ws: &Workspace, id: &TaskId, text: &str) -> Result<Task> {
    if text.trim().is_empty() {
        return Err(Error::usage(Code::EmptyNote, "the note is empty"));
    }
    refuse_long_text("the note", text.len())?;
    change_one(ws, id, |db| db.note(id, &ws.host().user(), text))
}

/// Makes the task depend on each of `prerequisites`.
pub fn add_dependencies(ws: &Workspace, id: &TaskId, prerequisites: &[TaskId]) -> Result<Task> {
    change_one(ws, id, |db| {
        for prerequisite in prerequisites {
            db.task(prerequisite)?;
            db.add_edge(id, prerequisite)?;
        }
        db.refuse_cycles([id.clone()])
    })
}

/// Makes the task no longer depend on any of `prerequisites`.
pub fn remove_dependencies(ws: &Workspace, id: &TaskId, prerequisites: &[TaskId]) -> Result<Task> {
    change_one(ws, id, |db| {
        for prerequisite in prerequisites {
            db.task(prerequisite)?;
            db.remove_edge(id, prerequisite)?;
        }
        db.refuse_cycles([id.clone()])
    })
}

/// What a person means by closing a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Closing {
    /// Its work will not be done, so the tasks that depend on it wait for a person.
    GiveUp,
    /// Its work was done elsewhere, or none was needed, so the tasks that depend on it can run.
    Done,
}

/// Closes tasks by hand. A worker on one of them is stopped, and its work is saved.
pub fn close(
    ws: &Workspace,
    ids: &[TaskId],
    closing: Closing,
    why: Option<&str>,
) -> Result<Vec<Task>> {
    let user = ws.host().user();
    change_each(&ws.store, ids, |db, task| {
        refuse_while_landing(db, &task)?;
        let id = &task.id;
        if let Some(why) = why {
            db.note(id, &user, why)?;
        }
        match closing {
            Closing::GiveUp => {
                db.change(id, &Change::GiveUp, &format!("given up by {user}"))?;
            }
            Closing::Done => {
                // A task that was closed without its work has to be reopened first.
                if task.state.is_undone() {
                    db.change(id, &Change::Retry, "its work was done elsewhere")?;
                }
                db.change(
                    id,
                    &Change::Close(Resolution::Done),
                    &format!("closed as done by {user}"),
                )?;
            }
        }
        Ok(())
    })
}
