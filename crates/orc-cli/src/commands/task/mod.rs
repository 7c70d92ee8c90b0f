//! `orc task` adds, lists and changes tasks.

mod add;
mod answer;
mod close;
mod edit;
mod list;
mod retry;
mod revert;
mod show;
mod take;

use orc_engine::Workspace;
use orc_engine::ops::task::{self, TaskSelection};
use orc_model::error::Result;
use orc_model::names::TaskId;

use self::list::Filter;
use self::show::describe;
use super::beads;
use crate::exit::Exit;
use crate::live;
use crate::output::Format;
use crate::render::task::{explain_all, label};

#[derive(clap::Subcommand)]
pub enum Args {
    /// Add a task
    Add(add::Args),
    /// List the tasks that are not closed
    List {
        /// Include closed tasks
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        filter: Filter,
    },
    /// List the tasks that could start now, most urgent first
    Ready(Filter),
    /// Show one task in full
    Show {
        /// Id of the task
        id: TaskId,
    },
    /// Change a task's title or other fields
    Edit(edit::Args),
    /// Add a note, which the task's next worker will see
    Note {
        /// Id of the task
        id: TaskId,
        /// Text of the note
        text: String,
    },
    /// Answer a worker's question, so that it goes on where it stopped
    Answer(answer::Args),
    /// Make a task wait for other tasks
    Depend {
        /// Id of the task that should wait
        id: TaskId,
        /// Task that must close first; may be repeated
        #[arg(long, value_name = "ID", required = true, value_delimiter = ',')]
        on: Vec<TaskId>,
        /// Remove the dependency instead of adding it
        #[arg(long)]
        remove: bool,
    },
    /// End the attempts of running tasks, and keep their work
    Stop {
        /// Ids of the tasks
        #[arg(required = true, value_name = "ID")]
        ids: Vec<TaskId>,
    },
    /// Reopen stopped tasks, so that they run again
    Retry(retry::Args),
    /// Open a task's work in a worktree, to finish it by hand
    Take {
        /// Id of the task
        id: TaskId,
    },
    /// Check and land the commits that you have made for a task
    Submit {
        /// Id of the task
        id: TaskId,
    },
    /// Undo a task that has landed, if the checks pass without it
    Revert(revert::Args),
    /// Give tasks up, or mark them as done elsewhere; their work stays saved
    Close(close::Args),
    #[command(flatten)]
    Beads(beads::Args),
}

pub fn run(ws: &Workspace, args: Args, format: Format) -> Result<Exit> {
    match args {
        Args::Add(args) => add::run(ws, args, format)?,
        Args::List { all, filter } => {
            let selection = if all {
                TaskSelection::All
            } else {
                TaskSelection::Unfinished
            };
            list::run(ws, &filter, selection, format)?;
        }
        Args::Ready(filter) => list::ready(ws, &filter, format)?,
        Args::Show { id } => format.report(&task::show(ws, &id)?, describe),
        Args::Note { id, text } => {
            let task = task::note(ws, &id, &text)?;
            format.report(&task, |task| format!("Noted on {}", label(task)));
        }
        Args::Answer(args) => answer::run(ws, &args, format)?,
        Args::Depend { id, on, remove } => {
            let task = if remove {
                task::remove_dependencies(ws, &id, &on)?
            } else {
                task::add_dependencies(ws, &id, &on)?
            };
            format.report(&task, describe);
        }
        Args::Edit(args) => edit::run(ws, args, format)?,
        Args::Stop { ids } => {
            let tasks = live::with_progress(|watch| task::stop(ws, &ids, watch))?;
            format.report(&tasks, |tasks| format!("Stopped:\n{}", explain_all(tasks)));
        }
        Args::Retry(args) => retry::run(ws, &args, format)?,
        Args::Take { id } => take::take(ws, &id, format)?,
        Args::Submit { id } => return take::submit(ws, &id, format),
        Args::Revert(args) => revert::run(ws, args, format)?,
        Args::Close(args) => close::run(ws, &args, format)?,
        Args::Beads(args) => return beads::run(ws, args, format),
    }
    Ok(Exit::Done)
}
