//! `orc task` adds, lists and changes tasks.

mod add;
mod answer;
mod close;
mod list;
mod show;

use orc_engine::Workspace;
use orc_engine::ops::task::{self, TaskSelection};
use orc_model::error::Result;
use orc_model::names::TaskId;

use self::list::{Filter, labels};
use self::show::describe;
use super::beads;
use crate::exit::Exit;
use crate::output::Format;
use crate::render::task::label;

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
    /// Reopen stopped tasks, so that they run again
    Retry {
        /// Ids of the tasks
        #[arg(required = true, value_name = "ID")]
        ids: Vec<TaskId>,
    },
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
        Args::Retry { ids } => {
            let tasks = task::retry(ws, &ids)?;
            format.report(&tasks, |tasks| labels("Ready for `orc run`:", tasks));
        }
        Args::Close(args) => close::run(ws, &args, format)?,
        Args::Beads(args) => return beads::run(ws, args, format),
    }
    Ok(Exit::Done)
}
