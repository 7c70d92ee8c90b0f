//! Declares the command lines that a worker's `bd` accepts. The doc comments are its help text.
//!
//! Agents know the real `bd` of the beads tracker, so the names and aliases are those of that
//! program. A few of its options mean nothing to orc. They are accepted and hidden, so that a
//! command that uses one does not fail.

use clap::{Args, Parser, Subcommand};
use orc_model::names::TaskId;

const LOWEST_PRIORITY: u8 = 4;

/// Show and change your own task and its children. This is orc's version of `bd`.
#[derive(Parser)]
#[command(name = "bd", bin_name = "bd", version, args_override_self = true)]
pub struct CommandLine {
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Print nothing unless the command fails
    #[arg(long, short, global = true, hide = true)]
    pub quiet: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show tasks in full
    Show {
        /// The tasks to show; by default, your own
        ids: Vec<TaskId>,
    },
    /// List your task and its children
    #[command(alias = "children")]
    List {
        /// List only the children of this task
        parent: Option<TaskId>,
    },
    /// Report the status of a task
    SetState {
        /// Your own task or one of its children
        id: TaskId,
        /// One of in_progress, done, blocked and open; or KEY=VALUE, which is stored as metadata
        state: String,
        /// Why the task has this status; it is added as a note
        #[arg(long)]
        reason: Option<String>,
    },
    /// Add a note to a task
    #[command(alias = "comment")]
    Note {
        /// Your own task or one of its children
        id: TaskId,
        /// The text of the note; several arguments are joined with spaces
        #[arg(required = true, allow_negative_numbers = true)]
        text: Vec<String>,
    },
    /// Change the status, notes or metadata of a task, or reword a child that has not started
    Update(Update),
    /// Create a child task, which your own task then waits for
    #[command(alias = "new")]
    Create(Create),
    /// Manage dependencies between tasks
    #[command(subcommand)]
    Dep(Dep),
    /// This always fails, because only orc closes a task, once its work has landed
    // The arguments are parsed only so that the worker is told that, and not that an argument is unknown.
    #[command(hide = true)]
    Close {
        ids: Vec<TaskId>,
        #[arg(long, short, allow_hyphen_values = true)]
        reason: Option<String>,
        #[arg(long, short)]
        force: bool,
    },
}

#[derive(Args)]
pub struct Update {
    /// Your own task or one of its children
    pub id: TaskId,
    /// Set the status to in_progress
    #[arg(long)]
    pub claim: bool,
    /// Set the status to in_progress, done, blocked or open
    #[arg(long, short)]
    pub status: Option<String>,
    /// Store a value in the metadata; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    pub set_metadata: Vec<String>,
    /// Add a note
    #[arg(long, alias = "append-notes", allow_hyphen_values = true)]
    pub notes: Option<String>,
    #[command(flatten)]
    pub fields: Fields,
}

#[derive(Args)]
pub struct Create {
    /// The title of the new task
    #[arg(value_name = "TITLE", conflicts_with = "title")]
    pub positional_title: Option<String>,
    #[command(flatten)]
    pub fields: Fields,
    /// The parent of the new task, which can only be your own task
    #[arg(long)]
    pub parent: Option<TaskId>,
    /// Other children that must close before this one starts, separated by commas
    #[arg(long, value_delimiter = ',')]
    pub deps: Vec<TaskId>,
    /// This is ignored, because orc has no issue types
    #[arg(long = "type", short = 't', hide = true)]
    pub issue_type: Option<String>,
    /// Print only the id of the new task
    #[arg(long)]
    pub silent: bool,
}

// These options are shared by `create` and `update`. A doc comment here would replace the help of
// both.
#[derive(Args, Default, PartialEq)]
pub struct Fields {
    /// The title, which becomes the subject of the commit
    #[arg(long, allow_hyphen_values = true)]
    pub title: Option<String>,
    /// What the worker of the task is to do
    #[arg(long, short, allow_hyphen_values = true)]
    pub description: Option<String>,
    /// The acceptance criteria, one on each line
    #[arg(long, allow_hyphen_values = true)]
    pub acceptance: Option<String>,
    /// The priority, from 0 (most urgent) to 4; P0 to P4 mean the same
    #[arg(long, short, value_parser = parse_priority)]
    pub priority: Option<u8>,
}

#[derive(Subcommand)]
pub enum Dep {
    /// Make the first task wait for the second
    Add {
        /// The task that waits: your own, or a child that has not started
        id: TaskId,
        /// The child that must close first
        depends_on: TaskId,
        /// The type of the dependency
        #[arg(long = "type", short = 't', default_value = "blocks", value_parser = ["blocks"])]
        kind: String,
    },
}

/// Parses a priority that is written as `2`, `P2` or `p2`.
fn parse_priority(text: &str) -> Result<u8, &'static str> {
    let digits = text.trim_start_matches(['P', 'p']);
    match digits.parse() {
        Ok(priority) if priority <= LOWEST_PRIORITY => Ok(priority),
        _ => Err("a priority is a number from 0 (most urgent) to 4"),
    }
}
