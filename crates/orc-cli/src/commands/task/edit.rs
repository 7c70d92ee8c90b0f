//! `orc task edit` changes a task's title, and the fields that `orc task add` sets.

use orc_engine::Workspace;
use orc_engine::ops::task::{self, Edit};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{RepoName, TaskId};

use super::show::describe;
use crate::output::{Format, note};

#[derive(clap::Args)]
pub struct Args {
    /// Id of the task
    id: TaskId,
    /// New title
    #[arg(value_name = "TITLE", conflicts_with = "title")]
    new_title: Option<String>,
    /// New title, as a flag
    #[arg(long)]
    title: Option<String>,
    /// Repo to work in; work in another repo stays saved, and the task starts afresh
    #[arg(long)]
    repo: Option<RepoName>,
    /// Land on this flow's branch
    #[arg(long)]
    flow: Option<String>,
    /// What the worker should know
    #[arg(long, short, allow_hyphen_values = true)]
    description: Option<String>,
    /// Condition that must hold when the task is done; may be repeated, and replaces all others
    #[arg(long, value_name = "LINE")]
    acceptance: Option<Vec<String>>,
    /// Task that must close first; may be repeated, and replaces all others
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    depends_on: Option<Vec<TaskId>>,
    /// Priority, from 0 (most urgent) to 4
    #[arg(long, short, value_parser = clap::value_parser!(u8).range(0..=4))]
    priority: Option<u8>,
    /// Let the task change what existing tests expect, without a review
    #[arg(long)]
    changes_tests: bool,
    /// Agent that works on this task
    #[arg(long)]
    agent: Option<String>,
    /// Field to empty; may be repeated
    #[arg(long, value_name = "FIELD", value_delimiter = ',')]
    clear: Vec<Field>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Field {
    Repo,
    Flow,
    Description,
    Acceptance,
    DependsOn,
    ChangesTests,
    Agent,
}

pub fn run(ws: &Workspace, args: Args, format: Format) -> Result<()> {
    let clear = &args.clear;
    let edit = Edit {
        title: args.title.or(args.new_title),
        priority: args.priority,
        repo: set_or_clear(args.repo.map(Some), Field::Repo, clear)?,
        flow: set_or_clear(args.flow.map(Some), Field::Flow, clear)?,
        description: set_or_clear(args.description, Field::Description, clear)?,
        acceptance: set_or_clear(args.acceptance, Field::Acceptance, clear)?,
        depends_on: set_or_clear(args.depends_on, Field::DependsOn, clear)?,
        changes_tests: set_or_clear(
            args.changes_tests.then_some(true),
            Field::ChangesTests,
            clear,
        )?,
        agent: set_or_clear(args.agent.map(Some), Field::Agent, clear)?,
    };
    let edited = task::edit(ws, &args.id, &edit)?;
    format.report(&edited, |edited| describe(&edited.task));
    if format == Format::Text {
        for warning in &edited.warnings {
            note(warning);
        }
    }
    Ok(())
}

/// Returns the value that was `given`, or the empty value if `field` is among those to `clear`.
fn set_or_clear<T: Default>(given: Option<T>, field: Field, clear: &[Field]) -> Result<Option<T>> {
    if !clear.contains(&field) {
        return Ok(given);
    }
    if given.is_some() {
        return Err(
            Error::usage(Code::Usage, "a field cannot be both set and cleared")
                .hint("leave it out of --clear; a new value replaces the old one"),
        );
    }
    Ok(Some(T::default()))
}
