//! A task's history and its workers' output, or a flow's history.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::time::Duration;

use orc_model::error::{Code, Error, Result};
use orc_model::names::TaskId;
use orc_model::records::{Attempt, Decision, Event, Flow, PatchSet, Task};
use orc_model::task::Status;
use orc_sys::files::IoContext;
use orc_sys::process::Cancel;
use serde::Serialize;

use super::lookup::Named;
use super::provenance::{LandingRecord, Source};
use super::{lookup, provenance};
use crate::workspace::Workspace;

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum History {
    Task(Box<TaskHistory>),
    Flow {
        flow: Box<Flow>,
        landings: Vec<LandingRecord>,
        events: Vec<Event>,
    },
}

#[derive(Debug, Serialize)]
pub struct TaskHistory {
    pub task: Task,
    pub attempts: Vec<Logged>,
    pub patch_sets: Vec<PatchSet>,
    pub decisions: Vec<Decision>,
    pub landing: Option<LandingRecord>,
    pub events: Vec<Event>,
}

#[derive(Debug, Serialize)]
pub struct Logged {
    #[serde(flatten)]
    pub attempt: Attempt,
    /// The file with the worker's output.
    pub log: PathBuf,
}

impl Logged {
    /// The last `bytes` of the output, and whether more came before.
    pub fn last_output(&self, bytes: u64) -> Result<(Vec<u8>, bool)> {
        let skipped = self
            .log
            .metadata()
            .map_or(0, |file| file.len().saturating_sub(bytes));
        Ok((self.output(skipped)?, skipped > 0))
    }

    /// The output from byte `offset` on.
    pub fn output(&self, offset: u64) -> Result<Vec<u8>> {
        let Ok(mut file) = File::open(&self.log) else {
            return Ok(Vec::new());
        };
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(offset))
            .and_then(|_| file.read_to_end(&mut bytes))
            .at("read", &self.log)?;
        Ok(bytes)
    }
}

/// `name` is the id of a task or of a patch set, or names a flow or a landed commit.
pub fn history(ws: &Workspace, name: &str) -> Result<History> {
    let (owner, flow) = match ws.store.read(|db| lookup::find(db, name))? {
        Some(Named::Task(task)) => (Some(task.id), None),
        Some(Named::PatchSet(patch_set)) => (patch_set.task, patch_set.flow),
        None => (None, None),
    };
    let source = match (
        owner,
        ws.flow(Some(flow.as_ref().map_or(name, |id| id.as_str()))),
    ) {
        (Some(id), _) => Source::Task(id),
        (None, Ok(flow)) => Source::Flow(flow.id),
        _ => provenance::source_of(ws, name)?.ok_or_else(|| {
            Error::usage(
                Code::UnknownTask,
                format!("there is no task `{name}`, and no flow or landed commit of that name"),
            )
            .hint("`orc task list --all` shows the ids")
        })?,
    };
    match source {
        Source::Task(id) => Ok(History::Task(of_task(ws, &id)?.into())),
        Source::Flow(id) => ws.store.read(|db| {
            Ok(History::Flow {
                flow: db.flow(&id)?.into(),
                landings: provenance::of_flow(db, &id)?,
                events: db.events_of_flow(&id)?,
            })
        }),
    }
}

pub fn of_task(ws: &Workspace, id: &TaskId) -> Result<TaskHistory> {
    let logged = |attempt: Attempt| Logged {
        log: ws
            .store
            .dir()
            .join(orc_exec::machine::log_path(&attempt.id)),
        attempt,
    };
    ws.store.read(|db| {
        Ok(TaskHistory {
            landing: db
                .task(id)?
                .patch_set
                .map(|id| provenance::of_patch_set(db, &id))
                .transpose()?
                .flatten(),
            task: db.task(id)?,
            attempts: db.attempts(id)?.into_iter().map(logged).collect(),
            patch_sets: db.patch_sets(id)?,
            decisions: db.decisions(id)?,
            events: db.events_of_task(id)?,
        })
    })
}

/// Shows the history again whenever there may be more of it, until the task closes or waits for a person.
pub fn follow(
    ws: &Workspace,
    id: &TaskId,
    cancel: &Cancel,
    mut show: impl FnMut(&TaskHistory) -> Result<()>,
) -> Result<()> {
    let presence = ws.presence()?;
    while !cancel.is_cancelled() {
        crate::recovery::recover(ws)?;
        let history = of_task(ws, id)?;
        show(&history)?;
        let state = &history.task.state;
        if state.status == Status::Closed || state.attention.is_some() {
            break;
        }
        // Output goes to a file, which rings nobody.
        presence.wait(
            Some(cancel),
            (state.status == Status::InProgress).then_some(Duration::from_millis(200)),
        );
    }
    Ok(())
}
