//! `orc task close` gives tasks up, or marks them as done elsewhere.

use orc_engine::Workspace;
use orc_engine::ops::task::{self, Closing};
use orc_model::error::Result;
use orc_model::names::TaskId;

use super::list::labels;
use crate::output::{Format, note};
use crate::{live, render};

#[derive(clap::Args)]
pub struct Args {
    /// Ids of the tasks
    #[arg(required = true, value_name = "ID")]
    ids: Vec<TaskId>,
    /// The work was done elsewhere or was not needed, so tasks that depend on these can run
    #[arg(long)]
    done: bool,
    /// Reason for closing the tasks
    #[arg(long, short)]
    message: Option<String>,
}

pub fn run(ws: &Workspace, args: &Args, format: Format) -> Result<()> {
    let closing = if args.done {
        Closing::Done
    } else {
        Closing::GiveUp
    };
    let closed = task::close(ws, &args.ids, closing, args.message.as_deref())?;
    for kept in live::with_progress(|watch| task::remove_finished_worktrees(ws, watch))? {
        note(&kept);
    }
    let blocked = if args.done {
        Vec::new()
    } else {
        task::held_by(ws, &args.ids)?
    };
    format.report(&closed, |closed| {
        let mut text = labels("Closed", closed);
        if !blocked.is_empty() {
            text += "\nThese tasks cannot run now:\n";
            text += &render::task::explain_all(&blocked);
        }
        text
    });
    Ok(())
}
