//! Reads a task's history with its workers' output, or a flow's history.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::time::Duration;

use orc_exec::checks::EXCERPT;
use orc_exec::machine::log_path;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{FlowId, TaskId};
use orc_model::records::{Attempt, CheckResult, Decision, Event, Flow, PatchSet, Scope, Task};
use orc_model::retention::PRUNED_LOG;
use orc_model::task::Status;
use orc_sys::files::IoContext;
use orc_sys::process::Cancel;
use serde::Serialize;

use super::lookup::{Named, NamedOrFlow};
use super::provenance::{LandingRecord, Source};
use super::{lookup, provenance};
use crate::workspace::Workspace;

const OUTPUT_POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum History {
    Task(Box<TaskHistory>),
    Flow(Box<FlowHistory>),
}

#[derive(Debug, Serialize)]
pub struct FlowHistory {
    pub flow: Flow,
    pub landings: Vec<LandingRecord>,
    /// The events of the flow and of its tasks.
    pub events: Vec<Event>,
    pub tasks: Vec<TaskHistory>,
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
    /// Whether that file is gone, because the task landed long ago.
    pub log_pruned: bool,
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

    /// Returns the output from byte `offset` on. It is empty if there is no log, and a notice if
    /// the log has been pruned.
    pub fn output(&self, offset: u64) -> Result<Vec<u8>> {
        let Ok(mut file) = File::open(&self.log) else {
            let is_pruned = offset == 0 && self.log_pruned;
            return Ok(if is_pruned { PRUNED_LOG } else { "" }.into());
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
    let source = match lookup::require_with_flows(ws, name)? {
        NamedOrFlow::Flow(flow) => Source::Flow(flow.id),
        NamedOrFlow::Named(Named::Task(task)) => Source::Task(task.id),
        NamedOrFlow::Named(Named::PatchSet(patch_set)) => match (patch_set.task, patch_set.flow) {
            (Some(task), _) => Source::Task(task),
            (None, Some(flow)) => Source::Flow(flow),
            (None, None) => {
                let message = format!("patch set `{name}` belongs to no task and no flow");
                return Err(Error::usage(Code::UnknownTask, message)
                    .hint(format!("run `orc diff {name}` to see it")));
            }
        },
    };
    match source {
        Source::Task(id) => {
            let mut history = of_task(ws, &id)?;
            add_passing_output_to_task(ws, &mut history);
            Ok(History::Task(history.into()))
        }
        Source::Flow(id) => {
            let mut history = of_flow(ws, &id)?;
            for task in &mut history.tasks {
                add_passing_output_to_task(ws, task);
            }
            for landing in &mut history.landings {
                add_passing_output(ws, &mut landing.checks);
            }
            Ok(History::Flow(history.into()))
        }
    }
}

fn add_passing_output_to_task(ws: &Workspace, history: &mut TaskHistory) {
    for patch_set in &mut history.patch_sets {
        add_passing_output(ws, &mut patch_set.checks);
    }
    if let Some(landing) = &mut history.landing {
        add_passing_output(ws, &mut landing.checks);
    }
}

/// Gives each check that has passed the end of its output, which the store has only for a failure.
fn add_passing_output(ws: &Workspace, checks: &mut [CheckResult]) {
    for check in checks.iter_mut().filter(|check| check.passed) {
        let whole = whole_output(ws, check);
        let start = whole.ceil_char_boundary(whole.len().saturating_sub(EXCERPT));
        check.output = whole[start..].to_owned();
    }
}

/// Reads all that the store has of a flow and of its tasks.
pub fn of_flow(ws: &Workspace, id: &FlowId) -> Result<FlowHistory> {
    let scope = Scope {
        flow: Some(id.clone()),
        ..Scope::default()
    };
    let mut tasks = Vec::new();
    for task in ws.store.read(|db| db.all_tasks(&scope))? {
        tasks.push(of_task(ws, &task.id)?);
    }
    ws.store.read(|db| {
        Ok(FlowHistory {
            flow: db.flow(id)?,
            landings: provenance::of_flow(db, id)?,
            events: db.events_of_flow(id)?,
            tasks,
        })
    })
}

/// Reads all that the store has of a task, with the path of each attempt's log.
pub fn of_task(ws: &Workspace, id: &TaskId) -> Result<TaskHistory> {
    ws.store.read(|db| {
        let task = db.task(id)?;
        let has_landed = task.state.has_landed();
        let with_log = |attempt: Attempt| {
            let log = ws.store.dir().join(log_path(&attempt.id));
            Logged {
                log_pruned: has_landed && !log.exists(),
                log,
                attempt,
            }
        };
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

/// Returns all that a check has printed, as far as its log has kept it. Once the log has been
/// removed, this is the end of the output, which the store has.
pub fn whole_output(ws: &Workspace, check: &CheckResult) -> String {
    match std::fs::read(ws.store.dir().join(&check.log)) {
        Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            // The output of a check that has passed may have been filled in from here.
            format!(
                "{PRUNED_LOG}{}",
                check.output.trim_start_matches(PRUNED_LOG)
            )
        }
        Err(_) => check.output.clone(),
    }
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

/// Shows the events of a flow again whenever there may be more, until none of its tasks can go on
/// without a person.
pub fn follow_flow(
    ws: &Workspace,
    id: &FlowId,
    cancel: &Cancel,
    mut show: impl FnMut(&[Event]),
) -> Result<()> {
    let scope = Scope {
        flow: Some(id.clone()),
        ..Scope::default()
    };
    let can_go_on = |task: &Task| task.state.attention.is_none() && !task.waiting;
    let presence = ws.presence()?;
    while !cancel.is_cancelled() {
        crate::recovery::recover(ws)?;
        let (events, tasks) = ws
            .store
            .read(|db| Ok((db.events_of_flow(id)?, db.unfinished_tasks(&scope)?)))?;
        show(&events);
        if !tasks.iter().any(can_go_on) {
            break;
        }
        presence.wait(Some(cancel), None);
    }
    Ok(())
}
