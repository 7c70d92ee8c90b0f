//! Runs the user's `notify` hook. It runs outside the sandbox, and its failure stops nothing.

use std::io::Write;
use std::ops::ControlFlow;
use std::time::Duration;

use orc_model::error::{Code, Error, Result};
use orc_model::records::Task;
use orc_model::text::{headline, plain};
use orc_sys::files::IoContext;
use orc_sys::process::{End, Job, Program};
use orc_sys::progress::Watch;

use crate::workspace::Workspace;

const LIMIT: Duration = Duration::from_secs(10);

/// For a task that has just stopped, if it now waits for a person and did not do so for the same reason `before`.
pub(crate) fn attention(ws: &Workspace, before: &Task, task: &Task, watch: Watch) {
    let Some(attention) = task
        .state
        .attention
        .as_ref()
        .filter(|_| before.state.reason() != task.state.reason())
    else {
        return;
    };
    let message = format!(
        "{} ({}) waits for you: {}",
        task.id,
        task.title,
        headline(&attention.message)
    );
    if let Err(error) = send(ws, "attention", &message, Some(task), None) {
        watch.notice(&error.message);
    }
}

/// For a command that ran agents. `exit` is its exit code.
pub fn ended(ws: &Workspace, message: &str, exit: u8) -> Result<()> {
    send(ws, "ended", message, None, Some(exit))
}

fn send(
    ws: &Workspace,
    event: &str,
    message: &str,
    task: Option<&Task>,
    exit: Option<u8>,
) -> Result<()> {
    // The sandbox is there only once a tracked configuration has been trusted.
    let Some(command) = ws
        .config
        .hooks
        .notify
        .as_ref()
        .filter(|_| ws.sandbox().is_ok())
    else {
        return Ok(());
    };
    let (message, root) = (plain(message), ws.root().to_string_lossy());
    let notice = serde_json::json!({"event": event, "message": message, "workspace": root, "task": task, "exit": exit});
    let mut input = tempfile::NamedTempFile::new().at("write", "a temporary file")?;
    writeln!(input, "{notice}").at("write", input.path())?;
    // Not in the workspace, where a relative path could name a script that a worker has written.
    let mut program = Program::new(
        command.argv(&[]),
        ws.host().home().unwrap_or("/".as_ref()),
        &ws.host().env,
    );
    program
        .set("ORC_EVENT", event)
        .set("ORC_MESSAGE", message)
        .set("ORC_WORKSPACE_ROOT", ws.root());
    program.set("ORC_TASK", task.map_or("", |task| task.id.as_str()));
    let (job, mut said) = (
        Job {
            stdin: Some(input.path().into()),
            ..Job::new(program, LIMIT)
        },
        Vec::new(),
    );
    let end = job.run(ws.host(), |_, bytes| {
        said.extend(bytes.iter().take(1000_usize.saturating_sub(said.len())));
        ControlFlow::Continue(())
    })?;
    let how = match end {
        End::Exited(0) => return Ok(()),
        End::Exited(code) => format!("exit code {code}"),
        _ => format!("no result within {} s", LIMIT.as_secs()),
    };
    Err(Error::failed(
        Code::Hook,
        format!(
            "the `notify` hook failed ({how}): {}",
            headline(&String::from_utf8_lossy(&said))
        ),
    ))
}
