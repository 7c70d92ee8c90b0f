//! `orc task revert` undoes one task that has landed.

use orc_engine::Workspace;
use orc_engine::ops::task::{self, RevertRequest, Reverted};
use orc_model::error::Result;
use orc_model::names::TaskId;
use orc_model::task::Status;

use crate::live;
use crate::output::{Format, join};
use crate::render::landing::land_command;
use crate::render::task::{explain_all, label, task_command};

#[derive(clap::Args)]
pub struct Args {
    /// Id of the task
    id: TaskId,
    /// Open the task again, so that a worker redoes it
    #[arg(long)]
    reopen: bool,
    /// Reason for the revert; it goes into the commit, and the next worker reads it
    #[arg(long, short, allow_hyphen_values = true)]
    message: Option<String>,
    /// If the revert is pushed, also publish your own commits on the local base
    #[arg(long)]
    with_local_commits: bool,
}

pub fn run(ws: &Workspace, args: Args, format: Format) -> Result<()> {
    let request = RevertRequest {
        reopen: args.reopen,
        reason: args.message.unwrap_or_default(),
        with_local_commits: args.with_local_commits,
    };
    let reverted = live::with_progress(|watch| task::revert(ws, &args.id, &request, watch))?;
    let held = task::held_by(ws, &[args.id])?;
    let mut text = describe(&reverted);
    if reverted.task.state.status != Status::Closed {
        let run = task_command("run", &reverted.task.id);
        text += &format!("The task is open again. Next: {run}\n");
    } else if reverted.on_flow_branch {
        let flow = ws.flow(Some(reverted.branch.as_str()))?;
        text += &format!(
            "That is a flow's branch. Once it is finished: {}\n",
            land_command(ws, &flow)
        );
    }
    if !held.is_empty() {
        text += &format!("These tasks cannot run now:\n{}", explain_all(&held));
    }
    format.report(&reverted, |_| text);
    Ok(())
}

fn describe(reverted: &Reverted) -> String {
    let branch = &reverted.branch;
    let mut text = format!("Reverted {}\n", label(&reverted.task));
    text += &match &reverted.commit {
        Some(commit) => format!("  on `{branch}` as {}", commit.short()),
        None => format!("  `{branch}` had lost its change already, so no commit was needed"),
    };
    text += if reverted.pushed {
        ", and pushed\n"
    } else {
        "\n"
    };
    if !reverted.landed_dependents.is_empty() {
        text += &format!(
            "These tasks depend on it, and stay landed because the checks pass: {}\n",
            join(&reverted.landed_dependents, ", ")
        );
    }
    text
}
