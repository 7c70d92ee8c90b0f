//! Runs the user's `notify` hook. It runs outside the sandbox, and its failure stops nothing.

use std::io::Write;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use orc_model::error::{Code, Error, Result};
use orc_model::records::Task;
use orc_model::task::Reason;
use orc_model::text::{headline, plain};
use orc_sys::files::IoContext;
use orc_sys::process::{End, Job, Program};
use orc_sys::progress::Watch;
use serde::Serialize;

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
}

/// What the hook reads on its standard input.
#[derive(Serialize)]
struct Notice<'a> {
    event: Event,
    message: String,
    workspace: String,
    task: Option<&'a Task>,
    exit: Option<u8>,
}

impl Notice<'_> {
    /// Returns what the hook is told of `event`. The caller adds the task or the exit code.
    fn new(ws: &Workspace, event: Event, message: &str) -> Self {
        Self {
            event,
            message: plain(message),
            workspace: ws.root().display().to_string(),
            task: None,
            exit: None,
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

/// Tells the hook that a command that ran agents has ended with the exit code `exit`.
pub fn ended(ws: &Workspace, message: &str, exit: u8) -> Result<()> {
    send(
        ws,
        &Notice {
            exit: Some(exit),
            ..Notice::new(ws, Event::Ended, message)
        },
    )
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
