//! `orc task` adds, lists and changes tasks.

use orc_engine::Workspace;
use orc_engine::ops::task::{self, Closing, TaskSelection};
use orc_model::error::Result;
use orc_model::names::{RepoName, TaskId};
use orc_model::records::{Scope, Task};
use orc_model::task::DEFAULT_PRIORITY;

use super::beads;
use crate::args::Repos;
use crate::exit::Exit;
use crate::output::{BOLD, DIM, Format, indent, local_time, paint};
use crate::render;
use crate::render::task::label;

#[derive(clap::Subcommand)]
pub enum Args {
    /// Add a task
    Add(AddArgs),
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
    Close(CloseArgs),
    #[command(flatten)]
    Beads(beads::Args),
}

#[derive(clap::Args)]
pub struct AddArgs {
    /// One line, which becomes the subject of the commit
    title: String,
    /// Repo to work in; by default the one you are in, or none
    #[arg(long)]
    repo: Option<RepoName>,
    /// Land on this flow's branch instead of the base branch
    #[arg(long)]
    flow: Option<String>,
    /// What the worker should know
    #[arg(
        long,
        short,
        default_value = "",
        hide_default_value = true,
        allow_hyphen_values = true
    )]
    description: String,
    /// Condition that must hold when the task is done; may be repeated
    #[arg(long, value_name = "LINE")]
    acceptance: Vec<String>,
    /// Task that must close first; may be repeated
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    depends_on: Vec<TaskId>,
    /// Priority, from 0 (most urgent) to 4
    #[arg(long, short, default_value_t = DEFAULT_PRIORITY)]
    #[arg(value_parser = clap::value_parser!(u8).range(0..=4))]
    priority: u8,
    /// Let the task change what existing tests expect, without a review
    #[arg(long)]
    changes_tests: bool,
    /// Agent that works on this task
    #[arg(long)]
    agent: Option<String>,
}

#[derive(clap::Args)]
pub struct CloseArgs {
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

#[derive(clap::Args)]
pub struct Filter {
    /// List only this flow's tasks
    #[arg(long)]
    flow: Option<String>,
    #[command(flatten)]
    repos: Repos,
    /// List at most N tasks
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
}

impl Filter {
    fn scope(&self, ws: &Workspace) -> Result<Scope> {
        task::filter(ws, &self.repos.choice(), self.flow.as_deref())
    }
}

pub fn run(ws: &Workspace, args: Args, format: Format) -> Result<Exit> {
    match args {
        Args::Add(args) => add(ws, args, format)?,
        Args::List { all, filter } => {
            let selection = if all {
                TaskSelection::All
            } else {
                TaskSelection::Unfinished
            };
            list(ws, &filter, selection, format)?;
        }
        Args::Ready(filter) => {
            let tasks = task::ready(ws, &filter.scope(ws)?, filter.limit)?;
            format.report(&tasks, |tasks| table_or(tasks, "No task is ready."));
        }
        Args::Show { id } => format.report(&task::show(ws, &id)?, describe),
        Args::Note { id, text } => {
            let task = task::note(ws, &id, &text)?;
            format.report(&task, |task| format!("Noted on {}", label(task)));
        }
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
        Args::Close(args) => close(ws, &args, format)?,
        Args::Beads(args) => return beads::run(ws, args, format),
    }
    Ok(Exit::Done)
}

fn add(ws: &Workspace, args: AddArgs, format: Format) -> Result<()> {
    let request = task::Add {
        title: args.title,
        description: args.description,
        acceptance: args.acceptance,
        priority: args.priority,
        repo: args.repo,
        flow: args.flow,
        depends_on: args.depends_on,
        agent: args.agent,
        changes_tests: args.changes_tests,
    };
    let task = task::add(ws, request)?;
    format.report(&task, |task| {
        let mut text = format!("Added {}", label(task));
        if task.repo.is_none() {
            text +=
                "\nThe task has no repo, so it cannot land any change. Pass --repo to name one.";
        }
        text
    });
    Ok(())
}

fn list(ws: &Workspace, filter: &Filter, selection: TaskSelection, format: Format) -> Result<()> {
    let mut tasks = task::list(ws, &filter.scope(ws)?, selection)?;
    if let Some(limit) = filter.limit {
        tasks.truncate(limit as usize);
    }
    let when_empty = if selection == TaskSelection::All {
        "No tasks. Run `orc task add TITLE` to add one."
    } else {
        "No open tasks. Pass --all to include closed ones."
    };
    format.report(&tasks, |tasks| table_or(tasks, when_empty));
    Ok(())
}

fn close(ws: &Workspace, args: &CloseArgs, format: Format) -> Result<()> {
    let closing = if args.done {
        Closing::Done
    } else {
        Closing::GiveUp
    };
    let closed = task::close(ws, &args.ids, closing, args.message.as_deref())?;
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

fn table_or(tasks: &[Task], when_empty: &str) -> String {
    if tasks.is_empty() {
        return when_empty.into();
    }
    render::task::list(tasks)
}

/// Returns a line for each task that starts with `prefix`.
fn labels(prefix: &str, tasks: &[Task]) -> String {
    tasks
        .iter()
        .map(|task| format!("{prefix} {}\n", label(task)))
        .collect()
}

/// Returns everything that is known about a task.
fn describe(task: &Task) -> String {
    let mut text = label(task) + "\n" + &describe_fields(task);
    text += &section("Description", &task.description);
    let acceptance: String = task
        .acceptance
        .iter()
        .map(|line| format!("- {line}\n"))
        .collect();
    text += &section("Acceptance", &acceptance);
    let notes: String = task
        .notes
        .iter()
        .map(|note| format!("{}, {}: {}\n", local_time(&note.at), note.author, note.text))
        .collect();
    text += &section("Notes", &notes);
    if !task.denials.is_empty() {
        let heading = paint(BOLD, "Refused by the sandbox");
        text += &format!("\n{heading}\n{}", render::denials::list(&task.denials));
    }
    if let Some(attention) = &task.state.attention {
        text += &section("Waits for you", &attention.message);
    }
    if let Some(step) = render::task::next_step(task) {
        text += &format!("\nNext: {step}");
    }
    text
}

fn describe_fields(task: &Task) -> String {
    let fields = [
        ("status", Some(render::task::status(task))),
        ("priority", Some(task.priority.to_string())),
        ("flow", task.flow.as_ref().map(ToString::to_string)),
        ("parent", task.parent.as_ref().map(ToString::to_string)),
        ("after", render::task::dependencies(task)),
        ("agent", task.agent.clone()),
        (
            "attempts",
            (task.attempts > 0).then(|| task.attempts.to_string()),
        ),
        ("used", render::task::usage(&task.usage)),
        (
            "patch set",
            task.patch_set.as_ref().map(ToString::to_string),
        ),
    ];
    let mut text = String::new();
    for (name, value) in fields {
        if let Some(value) = value {
            text += &format!(
                "  {} {}",
                paint(DIM, format!("{name:<9}")),
                indent("", &value)
            );
        }
    }
    text
}

fn section(heading: &str, body: &str) -> String {
    if body.is_empty() {
        return String::new();
    }
    format!("\n{}\n{}", paint(BOLD, heading), indent("  ", body))
}
