//! Reads a task's history with its workers' output, or a flow's history.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::time::Duration;

use orc_exec::machine::log_path;
use orc_model::error::{Code, Error, Result};
use orc_model::names::TaskId;
use orc_model::records::{Attempt, CheckResult, Decision, Event, Flow, PatchSet, Task};
use orc_model::task::Status;
use orc_sys::files::IoContext;
use orc_sys::process::Cancel;
use serde::Serialize;

use super::lookup::Named;
use super::provenance::{LandingRecord, Source};
use super::{lookup, provenance};
use crate::workspace::Workspace;

const OUTPUT_POLL_INTERVAL: Duration = Duration::from_millis(200);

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

/// The end of a worker's output.
pub struct OutputTail {
    pub bytes: Vec<u8>,
    /// Whether more output came before it.
    pub is_cut: bool,
}

impl Logged {
    /// Returns the last `bytes` of the output.
    pub fn last_output(&self, bytes: u64) -> Result<OutputTail> {
        let skipped = self
            .log
            .metadata()
            .map_or(0, |file| file.len().saturating_sub(bytes));
        Ok(OutputTail {
            bytes: self.output(skipped)?,
            is_cut: skipped > 0,
        })
    }

    /// Returns the output from byte `offset` on. It is empty if there is no log.
    pub fn output(&self, offset: u64) -> Result<Vec<u8>> {
        let Ok(mut file) = File::open(&self.log) else {
            return Ok(Vec::new());
        };
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(offset)).at("read", &self.log)?;
        file.read_to_end(&mut bytes).at("read", &self.log)?;
        Ok(bytes)
    }
}

/// Returns the history of `name`, which is the id of a task or a patch set, the name of a flow, or
/// a landed commit.
pub fn history(ws: &Workspace, name: &str) -> Result<History> {
    match find_source(ws, name)? {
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

/// Returns the task or the flow that `name` stands for.
fn find_source(ws: &Workspace, name: &str) -> Result<Source> {
    let mut flow_name = name.to_owned();
    match ws.store.read(|db| lookup::find(db, name))? {
        Some(Named::Task(task)) => return Ok(Source::Task(task.id)),
        Some(Named::PatchSet(patch_set)) => {
            if let Some(task) = patch_set.task {
                return Ok(Source::Task(task));
            }
            if let Some(flow) = patch_set.flow {
                flow_name = flow.to_string();
            }
        }
        None => {}
    }
    if let Ok(flow) = ws.flow(Some(&flow_name)) {
        return Ok(Source::Flow(flow.id));
    }
    provenance::source_of(ws, name)?.ok_or_else(|| {
        let message =
            format!("there is no task `{name}`, and no flow or landed commit of that name");
        Error::usage(Code::UnknownTask, message).hint("`orc task list --all` shows the ids")
    })
}

/// Reads all that the store has of a task, with the path of each attempt's log.
pub fn of_task(ws: &Workspace, id: &TaskId) -> Result<TaskHistory> {
    let with_log = |attempt: Attempt| Logged {
        log: ws.store.dir().join(log_path(&attempt.id)),
        attempt,
    };
    ws.store.read(|db| {
        let task = db.task(id)?;
        let landing = match &task.patch_set {
            Some(patch_set) => provenance::of_patch_set(db, patch_set)?,
            None => None,
        };
        Ok(TaskHistory {
            task,
            landing,
            attempts: db.attempts(id)?.into_iter().map(with_log).collect(),
            patch_sets: db.patch_sets(id)?,
            decisions: db.decisions(id)?,
            events: db.events_of_task(id)?,
        })
    })
}

/// Returns all that a check has printed, as far as its log has kept it.
pub fn whole_output(ws: &Workspace, check: &CheckResult) -> String {
    let bytes = std::fs::read(ws.store.dir().join(&check.log)).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Shows the history again whenever there may be more of it, until the task closes or waits for a
/// person.
///
/// It also runs recovery each time, so that the task of a dead orc does not seem to run for ever.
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
        // A worker's output goes to a file, which wakes nobody, so it is polled while the worker
        // runs.
        let is_running = state.status == Status::InProgress;
        presence.wait(Some(cancel), is_running.then_some(OUTPUT_POLL_INTERVAL));
    }
    Ok(())
}
