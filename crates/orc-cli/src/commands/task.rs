//! `orc task`.

use std::fmt::Write;

use orc_engine::Workspace;
use orc_engine::ops::task;
use orc_model::error::Result;
use orc_model::names::{RepoName, TaskId};
use orc_model::records::Task;

use super::beads;
use crate::args::Repos;
use crate::output::{BOLD, DIM, Out, indent, or_dash, paint, table, time};
use crate::{Exit, advice};

#[derive(clap::Subcommand)]
pub enum Args {
    /// Add a task
    Add {
        /// One line, for the subject of the commit that will land
        title: String,
        /// The repo to work in; by default the one you are in, or none
        #[arg(long)]
        repo: Option<RepoName>,
        /// Land on this flow's branch, not on the base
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
        /// Something that must hold when the task is done; may be repeated
        #[arg(long, value_name = "LINE")]
        acceptance: Vec<String>,
        /// A task that must close first; may be repeated
        #[arg(long, value_name = "ID", value_delimiter = ',')]
        depends_on: Vec<TaskId>,
        /// From 0, the most urgent, to 4
        #[arg(long, short, default_value_t = orc_model::task::DEFAULT_PRIORITY, value_parser = clap::value_parser!(u8).range(0..=4))]
        priority: u8,
        /// The agent for this task
        #[arg(long)]
        agent: Option<String>,
    },
    /// List the tasks that have not closed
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
        /// The task
        id: TaskId,
    },
    /// Add a note, which the task's next worker will see
    Note {
        /// The task
        id: TaskId,
        /// The note
        text: String,
    },
    /// Make a task wait for others
    Depend {
        /// The task that is to wait
        id: TaskId,
        /// The task that must close first; may be repeated
        #[arg(long, value_name = "ID", required = true, value_delimiter = ',')]
        on: Vec<TaskId>,
        /// Take the dependency away
        #[arg(long)]
        remove: bool,
    },
    /// Let tasks that have stopped run again
    Retry {
        /// The tasks
        #[arg(required = true, value_name = "ID")]
        ids: Vec<TaskId>,
    },
    /// Give tasks up, or mark them as done elsewhere; their work stays saved
    Close {
        /// The tasks
        #[arg(required = true, value_name = "ID")]
        ids: Vec<TaskId>,
        /// The work was done elsewhere or was not needed, so tasks that depend on these can run
        #[arg(long)]
        done: bool,
        /// Why
        #[arg(long, short)]
        message: Option<String>,
    },
    #[command(flatten)]
    Beads(beads::Args),
}

#[derive(clap::Args)]
pub struct Filter {
    /// Only this flow's tasks
    #[arg(long)]
    flow: Option<String>,
    #[command(flatten)]
    repos: Repos,
    /// At most this many
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
}

pub fn run(ws: &Workspace, args: Args, out: Out) -> Result<Exit> {
    let scope = |filter: &Filter| task::filter(ws, &filter.repos.choice(), filter.flow.as_deref());
    let list_or = |tasks: Vec<Task>, empty: &str| {
        out.report(&tasks, |tasks| {
            if tasks.is_empty() {
                empty.into()
            } else {
                listing(tasks)
            }
        })
    };
    let each = |verb: &str, tasks: Vec<Task>| {
        out.report(&tasks, |tasks| {
            tasks
                .iter()
                .map(|task| format!("{verb} {}\n", advice::label(task)))
                .collect()
        });
    };
    match args {
        Args::Add {
            title,
            repo,
            flow,
            description,
            acceptance,
            depends_on,
            priority,
            agent,
        } => {
            let added = task::add(
                ws,
                task::Add {
                    title,
                    description,
                    acceptance,
                    priority,
                    repo,
                    flow,
                    depends_on,
                    agent,
                },
            )?;
            let aside = if added.repo.is_none() {
                "\nIt has no repo, so nothing of it will land; --repo names one."
            } else {
                ""
            };
            out.report(&added, |task| {
                format!("Added {}{aside}", advice::label(task))
            });
        }
        Args::List { all, filter } => {
            let mut tasks = task::list(ws, &scope(&filter)?, all)?;
            tasks.truncate(filter.limit.map_or(usize::MAX, |limit| limit as usize));
            list_or(
                tasks,
                if all {
                    "No tasks. `orc task add TITLE` adds one."
                } else {
                    "No open tasks. --all includes closed ones."
                },
            );
        }
        Args::Ready(filter) => list_or(
            task::ready(ws, &scope(&filter)?, filter.limit)?,
            "No task is ready.",
        ),
        Args::Show { id } => out.report(&task::show(ws, &id)?, in_full),
        Args::Note { id, text } => out.report(&task::note(ws, &id, &text)?, |task| {
            format!("Noted on {}", advice::label(task))
        }),
        Args::Depend { id, on, remove } => {
            out.report(&task::depend(ws, &id, &on, remove)?, in_full)
        }
        Args::Retry { ids } => each("Ready for `orc run`:", task::retry(ws, &ids)?),
        Args::Close {
            ids,
            done: true,
            message,
        } => {
            each(
                "Closed",
                task::close(ws, &ids, task::Closing::Done, message.as_deref())?,
            );
        }
        Args::Close {
            ids,
            done: false,
            message,
        } => {
            let closed = task::close(ws, &ids, task::Closing::GiveUp, message.as_deref())?;
            let held = task::held_by(ws, &ids)?;
            out.report(&closed, |closed| given_up(closed, &held));
        }
        Args::Beads(args) => return beads::run(ws, args, out),
    }
    Ok(Exit::Done)
}

fn given_up(closed: &[Task], held: &[Task]) -> String {
    let mut text = String::new();
    for task in closed {
        let _ = writeln!(text, "Closed {}", advice::label(task));
    }
    if !held.is_empty() {
        let _ = write!(
            text,
            "\nThese tasks cannot run now:\n{}",
            advice::explain_all(held)
        );
    }
    text
}

fn dependencies(task: &Task) -> Option<String> {
    (!task.depends_on.is_empty()).then(|| {
        task.depends_on
            .iter()
            .map(TaskId::as_str)
            .collect::<Vec<_>>()
            .join(" ")
    })
}

pub fn listing(tasks: &[Task]) -> String {
    let row = |task: &Task| {
        let (repo, after) = (or_dash(task.repo.as_ref()), or_dash(dependencies(task)));
        [
            task.id.to_string(),
            advice::standing(task),
            format!("P{}", task.priority),
            repo,
            after,
            task.title.clone(),
        ]
    };
    table(
        ["task", "status", "", "repo", "after", "title"],
        tasks.iter().map(row),
    )
}

fn in_full(task: &Task) -> String {
    let mut text = advice::label(task) + "\n";
    let facts = [
        ("status", Some(advice::standing(task))),
        ("priority", Some(task.priority.to_string())),
        ("flow", task.flow.as_ref().map(ToString::to_string)),
        ("parent", task.parent.as_ref().map(ToString::to_string)),
        ("after", dependencies(task)),
        ("agent", task.agent.clone()),
        (
            "attempts",
            (task.attempts > 0).then(|| task.attempts.to_string()),
        ),
        ("used", advice::usage(&task.usage)),
        (
            "patch set",
            task.patch_set.as_ref().map(ToString::to_string),
        ),
    ];
    for (name, value) in facts {
        text.extend(value.map(|value| {
            format!(
                "  {} {}",
                paint(DIM, format!("{name:<9}")),
                indent("", &value)
            )
        }));
    }
    let notes = task
        .notes
        .iter()
        .map(|note| format!("{}, {}: {}\n", time(&note.at), note.author, note.text));
    let sections = [
        ("Description", task.description.clone()),
        (
            "Acceptance",
            task.acceptance
                .iter()
                .map(|line| format!("- {line}\n"))
                .collect(),
        ),
        ("Notes", notes.collect()),
        (
            "Waits for you",
            task.state
                .attention
                .as_ref()
                .map(|attention| attention.message.clone())
                .unwrap_or_default(),
        ),
    ];
    for (heading, body) in sections.iter().filter(|(_, body)| !body.is_empty()) {
        let _ = write!(text, "\n{}\n{}", paint(BOLD, heading), indent("  ", body));
    }
    text.extend(advice::next_step(task).map(|step| format!("\nNext: {step}")));
    text
}
