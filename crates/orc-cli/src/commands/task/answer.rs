//! `orc task answer` answers the question of a task's worker.

use orc_engine::Workspace;
use orc_engine::ops::task::{self, AnswerRequest};
use orc_model::error::Result;
use orc_model::names::TaskId;
use orc_model::records::Task;

use crate::output::{Format, command, orc_command};
use crate::render::task::label;

#[derive(clap::Args)]
pub struct Args {
    /// Id of the task
    id: TaskId,
    /// Your answer, which the worker gets in the conversation in which it asked
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    message: String,
}

pub fn run(ws: &Workspace, args: &Args, format: Format) -> Result<()> {
    let request = AnswerRequest {
        task: &args.id,
        text: &args.message,
        author: &ws.host().user(),
        seen: None,
    };
    let task = task::answer(ws, &request)?;
    format.report(&task, |task| {
        format!(
            "Answered {}\nNext, unless orc is running already: {}",
            label(task),
            command_to_go_on(ws, task)
        )
    });
    Ok(())
}

/// Returns the command that runs the task, and the rest of its flow if it has one.
fn command_to_go_on(ws: &Workspace, task: &Task) -> String {
    let flow = task.flow.as_ref();
    match flow.and_then(|id| ws.flow(Some(id.as_str())).ok()) {
        Some(flow) => orc_command("resume", &flow.branch),
        // The task waits for the children that its worker has filed, which have to run first.
        None if task.waiting => command("orc run"),
        None => orc_command("run", &task.id),
    }
}
