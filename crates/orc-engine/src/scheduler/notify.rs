//! Runs the user's `notify` hook. It runs outside the sandbox, and its failure stops nothing.

use std::io::Write;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use orc_model::error::{Code, Error, Result};
use orc_model::names::TaskId;
use orc_model::records::{Scope, Task};
use orc_model::report::Report;
use orc_model::task::Reason;
use orc_model::text::{headline, plain};
use orc_store::HistoryPoint;
use orc_sys::files::IoContext;
use orc_sys::process::{End, Job, Program};
use orc_sys::progress::Watch;
use serde::Serialize;

use crate::report;
use crate::workspace::Workspace;

const TIME_LIMIT: Duration = Duration::from_secs(10);

/// How much of the hook's output is kept, to explain a failure.
const MAX_OUTPUT: usize = 1000;

/// Linux starts no program with a variable of 128 KiB. The JSON on stdin has the whole message.
const MAX_VARIABLE: usize = 100 << 10;

#[derive(Clone, Copy, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum Event {
    Attention,
    Ended,
    /// A run with `--watch` has done all that it can for now.
    Idle,
}

/// What the hook reads on its standard input.
#[derive(Serialize)]
struct Notice<'a> {
    event: Event,
    message: String,
    workspace: String,
    task: Option<&'a Task>,
    exit: Option<u8>,
    /// The report as Markdown. It has no limit, so it is never put in a variable.
    report: Option<String>,
}

impl Notice<'_> {
    /// Returns what the hook is told of `event`. The caller adds the task, the exit code or the
    /// report.
    fn new(ws: &Workspace, event: Event, message: &str) -> Self {
        Self {
            event,
            message: plain(message),
            workspace: ws.root().display().to_string(),
            task: None,
            exit: None,
            report: None,
        }
    }

    /// Returns a notice that carries `report`, and has its counts after the message.
    fn with_report(ws: &Workspace, event: Event, message: &str, report: &Report) -> Self {
        Self {
            report: Some(report::to_markdown(ws, report)),
            ..Self::new(ws, event, &format!("{message} ({})", report.headline()))
        }
    }
}

/// Tells the hook that `task` waits for a person, unless it did so for the same reason `before`.
pub(super) fn attention(ws: &Workspace, before: &Task, task: &Task, watch: Watch) {
    let Some(attention) = &task.state.attention else {
        return;
    };
    if before.state.reason() == Some(attention.code) {
        return;
    }
    let Task { id, title, .. } = task;
    let message = match attention.code {
        Reason::Question => format!(
            "{id} ({title}) asks: {}\nAnswer with `orc task answer {id} -m TEXT`",
            attention.message
        ),
        _ => format!(
            "{id} ({title}) waits for you: {}",
            headline(&attention.message)
        ),
    };
    if let Err(error) = send(
        ws,
        &Notice {
            task: Some(task),
            ..Notice::new(ws, Event::Attention, &message)
        },
    ) {
        watch.notice(&error.message);
    }
}

/// Tells the hook that a command that ran agents has ended with the exit code `exit`, and what has
/// happened since its `start`.
pub fn ended(ws: &Workspace, message: &str, exit: u8, start: &HistoryPoint) -> Result<()> {
    if ws.config.hooks.notify.is_none() {
        return Ok(());
    }
    // The hook has to hear of the end even if that was because the store cannot be read.
    let mut notice = match report::gather(ws, start) {
        Ok((report, _)) => Notice::with_report(ws, Event::Ended, message, &report),
        Err(_) => Notice::new(ws, Event::Ended, message),
    };
    notice.exit = Some(exit);
    send(ws, &notice)
}

/// Tells the hook each time that a run which never ends has run out of work.
pub(super) struct IdleNotices {
    /// Where the last notice's report has ended.
    reported: HistoryPoint,
    /// The last event at the time of the last look for news.
    last_event_seen: i64,
    /// The tasks that waited for a person at the last notice, each with its attention code. A task
    /// that is tried again and stops for the same reason is no news.
    waiting: Vec<(TaskId, String)>,
}

impl IdleNotices {
    pub(super) fn from_now(ws: &Workspace) -> Result<Self> {
        ws.store.read(|db| {
            let reported = db.present_point()?;
            Ok(Self {
                last_event_seen: reported.last_event,
                reported,
                waiting: db.attention_codes()?,
            })
        })
    }

    /// Sends a notice if no task in `scope` can go on, and one has landed or has begun to wait
    /// since the last notice.
    pub(super) fn send_if_due(&mut self, ws: &Workspace, scope: &Scope, watch: Watch) {
        if ws.config.hooks.notify.is_some()
            && let Err(error) = self.try_send_if_due(ws, scope)
        {
            watch.notice(&error.message);
        }
    }

    fn try_send_if_due(&mut self, ws: &Workspace, scope: &Scope) -> Result<()> {
        let (last_event, has_work, waiting) = ws.store.read(|db| {
            let has_work = db.is_being_run(scope)? || !db.ready(scope, Some(1))?.is_empty();
            Ok((db.last_event()?, has_work, db.attention_codes()?))
        })?;
        if has_work || last_event == self.last_event_seen {
            return Ok(());
        }
        self.last_event_seen = last_event;
        let (report, end) = report::gather(ws, &self.reported)?;
        let has_landed = !report.landed.is_empty();
        let has_new_wait = waiting.iter().any(|task| !self.waiting.contains(task));
        self.waiting = waiting;
        if !has_landed && !has_new_wait {
            return Ok(());
        }
        self.reported = end;
        let message = "orc run has done all that it can for now";
        send(ws, &Notice::with_report(ws, Event::Idle, message, &report))
    }
}

/// Runs the `notify` hook outside the sandbox, with `notice` as JSON on its stdin and in variables.
/// It does nothing if there is no hook, or if the configuration is not trusted.
fn send(ws: &Workspace, notice: &Notice) -> Result<()> {
    let Some(command) = &ws.config.hooks.notify else {
        return Ok(());
    };
    // There is a sandbox only once a tracked configuration has been trusted.
    if ws.sandbox().is_err() {
        return Ok(());
    }
    let mut input = tempfile::NamedTempFile::new().at("write", "a temporary file")?;
    writeln!(input, "{}", serde_json::json!(notice)).at("write", input.path())?;
    // It does not run in the workspace, where a relative path could name a script that a worker has
    // written.
    let folder = ws.host().home().unwrap_or(Path::new("/"));
    let mut program = Program::new(command.argv(&[]), folder, &ws.host().env);
    program.set("ORC_EVENT", notice.event.to_string());
    let message = &notice.message;
    program.set(
        "ORC_MESSAGE",
        &message[..message.floor_char_boundary(MAX_VARIABLE)],
    );
    program.set("ORC_WORKSPACE_ROOT", ws.root());
    program.set("ORC_TASK", notice.task.map_or("", |task| task.id.as_str()));
    // The file is removed when this function returns.
    let mut report_file = tempfile::Builder::new()
        .suffix(".md")
        .tempfile()
        .at("write", "a temporary file")?;
    let report = notice.report.as_deref().unwrap_or_default();
    write!(report_file, "{report}").at("write", report_file.path())?;
    program.set("ORC_REPORT_FILE", report_file.path());

    let job = Job {
        stdin: Some(input.path().into()),
        ..Job::new(program, TIME_LIMIT)
    };
    let mut output = Vec::new();
    let end = job.run(ws.host(), |_, bytes| {
        let room = MAX_OUTPUT.saturating_sub(output.len());
        output.extend(bytes.iter().take(room));
        ControlFlow::Continue(())
    })?;
    let how = match end {
        End::Exited(0) => return Ok(()),
        End::Exited(code) => format!("exit code {code}"),
        _ => format!("no result within {} s", TIME_LIMIT.as_secs()),
    };
    let output = String::from_utf8_lossy(&output);
    Err(Error::failed(
        Code::Hook,
        format!("the `notify` hook failed ({how}): {}", headline(&output)),
    ))
}
