//! `orc task list` and `orc task ready` list tasks.

use orc_engine::Workspace;
use orc_engine::ops::task::{self, TaskSelection};
use orc_model::error::Result;
use orc_model::records::{Scope, Task};

use crate::args::Repos;
use crate::output::Format;
use crate::render;
use crate::render::task::label;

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

pub fn run(
    ws: &Workspace,
    filter: &Filter,
    selection: TaskSelection,
    format: Format,
) -> Result<()> {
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

pub fn ready(ws: &Workspace, filter: &Filter, format: Format) -> Result<()> {
    let tasks = task::ready(ws, &filter.scope(ws)?, filter.limit)?;
    format.report(&tasks, |tasks| table_or(tasks, "No task is ready."));
    Ok(())
}

fn table_or(tasks: &[Task], when_empty: &str) -> String {
    if tasks.is_empty() {
        return when_empty.into();
    }
    render::task::list(tasks)
}

/// Returns a line for each task that starts with `prefix`.
pub fn labels(prefix: &str, tasks: &[Task]) -> String {
    tasks
        .iter()
        .map(|task| format!("{prefix} {}\n", label(task)))
        .collect()
}
