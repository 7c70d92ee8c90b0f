//! Finds the task, the patch set, the flow or the saved work that a user has named.
//!
//! An imported task keeps the id that its tracker gave it, which may also be the id of an older
//! patch set or of saved work. Such an id is refused, and `task:ID`, `patch-set:ID` or `saved:ID`
//! says which one is meant.
//!
//! A flow's branch can have the name of such an id too. The id wins, because orc prints commands
//! with ids in them, and `flow:NAME` means the flow.

use orc_model::error::{Code, Error, Result};
use orc_model::names::{PatchSetId, TaskId};
use orc_model::records::{Flow, PatchSet, Saved, Task};
use orc_model::suggest;
use orc_store::Db;

use super::provenance::{self, Source};
use crate::workspace::Workspace;

pub(super) enum Named {
    Task(Box<Task>),
    PatchSet(Box<PatchSet>),
}

pub(super) enum NamedOrFlow {
    Named(Named),
    Flow(Box<Flow>),
}

/// Returns the task, the patch set or the flow with the name `name`, or else the task or the flow
/// that has landed the commit with that name.
pub(super) fn require_with_flows(ws: &Workspace, name: &str) -> Result<NamedOrFlow> {
    if let Some(flow) = name.strip_prefix("flow:") {
        return Ok(NamedOrFlow::Flow(ws.flow(Some(flow))?.into()));
    }
    if let Some(named) = ws.store.read(|db| find(db, name))? {
        return Ok(NamedOrFlow::Named(named));
    }
    if let Ok(flow) = ws.flow(Some(name)) {
        return Ok(NamedOrFlow::Flow(flow.into()));
    }
    let source = provenance::source_of(ws, name)?;
    ws.store.read(|db| match source {
        Some(Source::Task(id)) => Ok(NamedOrFlow::Named(Named::Task(db.task(&id)?.into()))),
        Some(Source::Flow(id)) => Ok(NamedOrFlow::Flow(db.flow(&id)?.into())),
        None => Err(unknown_name(db, name)?),
    })
}

fn unknown_name(db: &Db, name: &str) -> Result<Error> {
    let flows = db.flows()?;
    let hint = match suggest::nearest(name, flows.iter().map(|flow| flow.branch.as_str())) {
        Some(nearest) => format!("did you mean the flow `{nearest}`?"),
        None => "`orc task list --all` shows the ids, and `orc status` the flows".into(),
    };
    let message =
        format!("there is no task `{name}`, and no patch set, flow or landed commit of that name");
    Ok(Error::usage(Code::UnknownTask, message).hint(hint))
}

/// Returns a note for the user if `name` means a task or a patch set, although a flow has it too.
pub fn note_on_hidden_flow(ws: &Workspace, name: &str) -> Result<Option<String>> {
    if ws.flow(Some(name)).is_err() {
        return Ok(None);
    }
    let kind = match ws.store.read(|db| find(db, name))? {
        Some(Named::Task(_)) => "task",
        Some(Named::PatchSet(_)) => "patch set",
        None => return Ok(None),
    };
    Ok(Some(format!(
        "this is the {kind} `{name}`; write `flow:{name}` for the flow of that name"
    )))
}

/// Returns `None` if neither a task nor a patch set has the id.
pub(super) fn find(db: &Db, name: &str) -> Result<Option<Named>> {
    if let Some(id) = name.strip_prefix("task:") {
        return Ok(Some(Named::Task(db.task(&TaskId::new(id))?.into())));
    }
    if let Some(id) = name.strip_prefix("patch-set:") {
        return Ok(Some(Named::PatchSet(
            db.patch_set(&PatchSetId::new(id))?.into(),
        )));
    }
    match (
        db.find_task(&TaskId::new(name))?,
        db.find_patch_set(&PatchSetId::new(name))?,
    ) {
        (None, None) => Ok(None),
        (Some(task), None) => Ok(Some(Named::Task(task.into()))),
        (None, Some(patch_set)) => Ok(Some(Named::PatchSet(patch_set.into()))),
        (Some(task), Some(patch_set)) => {
            let owner = patch_set
                .task
                .map_or("a flow".into(), |id| format!("task {id}"));
            let message = format!(
                "`{name}` is the id of both the task \"{}\" and a patch set of {owner}",
                task.title
            );
            Err(Error::usage(Code::AmbiguousId, message).hint(format!(
                "write `task:{name}` for the task, or `patch-set:{name}` for the patch set"
            )))
        }
    }
}

/// Works like [`find`], but an unknown id is an error.
pub(super) fn require(db: &Db, name: &str) -> Result<Named> {
    find(db, name)?.ok_or_else(|| {
        Error::usage(
            Code::UnknownTask,
            format!("there is no task `{name}`, and no patch set with that id"),
        )
        .hint("run `orc task list --all` to see the ids")
    })
}

/// Returns the entry of `all` that `name` means: the one with that id, or the latest of the task
/// with that id.
pub(super) fn find_saved<'a>(db: &Db, all: &'a [Saved], name: &str) -> Result<Option<&'a Saved>> {
    let with_id = |id: &str| all.iter().rfind(|saved| saved.id.as_str() == id);
    let latest_of_task = |id: &str| {
        all.iter()
            .rfind(|saved| saved.task == Some(TaskId::new(id)))
    };
    if let Some(id) = name.strip_prefix("saved:") {
        return Ok(with_id(id));
    }
    if let Some(id) = name.strip_prefix("task:") {
        return Ok(latest_of_task(id));
    }
    let Some(saved) = with_id(name) else {
        return Ok(latest_of_task(name));
    };
    if let Some(task) = db.find_task(&TaskId::new(name))? {
        let message = format!(
            "`{name}` is the id of both the task \"{}\" and saved work in repo `{}`",
            task.title, saved.repo
        );
        return Err(Error::usage(Code::AmbiguousId, message).hint(format!(
            "write `task:{name}` for the task's latest work, or `saved:{name}` for the saved work with that id"
        )));
    }
    Ok(Some(saved))
}

impl Named {
    /// Returns the patch set itself, or the task's latest one.
    pub(super) fn patch_set(self, db: &Db) -> Result<PatchSet> {
        match self {
            Self::PatchSet(patch_set) => Ok(*patch_set),
            Self::Task(task) => match &task.patch_set {
                Some(id) => db.patch_set(id),
                None => Err(Error::failed(
                    Code::NoPatchSet,
                    format!("{} has no patch set", task.id),
                )
                .hint(format!("see `orc log {}`", task.id.unambiguous()))),
            },
        }
    }
}
