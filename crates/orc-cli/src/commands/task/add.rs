//! `orc task add` adds a task.

use orc_engine::Workspace;
use orc_engine::ops::task;
use orc_model::error::Result;
use orc_model::names::{RepoName, TaskId};
use orc_model::task::DEFAULT_PRIORITY;

use crate::output::Format;
use crate::render::task::label;

#[derive(clap::Args)]
pub struct Args {
    /// One line; the subject of the commit, unless the worker writes its own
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

pub fn run(ws: &Workspace, args: Args, format: Format) -> Result<()> {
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
