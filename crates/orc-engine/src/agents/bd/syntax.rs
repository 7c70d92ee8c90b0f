//! Declares the command lines that a worker's `bd` accepts. The doc comments are its help text.

use clap::{Args, Parser, Subcommand};
use orc_model::names::TaskId;

/// orc's bd, for your own task and its children.
#[derive(Parser)]
#[command(name = "bd", bin_name = "bd", version, args_override_self = true)]
pub struct CommandLine {
    #[arg(long, global = true)]
    pub json: bool,
    #[arg(long, short, global = true, hide = true)]
    pub quiet: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show a task; by default your own
    Show { ids: Vec<TaskId> },
    /// List your task and its children
    #[command(alias = "children")]
    List {
        /// Only the children of this task
        parent: Option<TaskId>,
    },
    /// Report a task's status: in_progress, done, blocked or open
    SetState {
        id: TaskId,
        state: String,
        #[arg(long)]
        reason: Option<String>,
    },
    /// Add a note
    #[command(alias = "comment")]
    Note {
        id: TaskId,
        #[arg(required = true, allow_negative_numbers = true)]
        text: Vec<String>,
    },
    /// Change a task
    Update(Update),
    /// Create a child task
    #[command(alias = "new")]
    Create(Create),
    /// Manage dependencies between tasks
    #[command(subcommand)]
    Dep(Dep),
    /// Refused: orc closes a task when its work has landed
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
    pub id: TaskId,
    #[arg(long)]
    pub claim: bool,
    #[arg(long, short)]
    pub status: Option<String>,
    #[arg(long, value_name = "KEY=VALUE")]
    pub set_metadata: Vec<String>,
    #[arg(long, alias = "append-notes", allow_hyphen_values = true)]
    pub notes: Option<String>,
    #[command(flatten)]
    pub fields: Fields,
}

#[derive(Args)]
pub struct Create {
    #[arg(value_name = "TITLE", conflicts_with = "title")]
    pub name: Option<String>,
    #[command(flatten)]
    pub fields: Fields,
    /// Always your own task
    #[arg(long)]
    pub parent: Option<TaskId>,
    /// Other children that must close first
    #[arg(long, value_delimiter = ',')]
    pub deps: Vec<TaskId>,
    #[arg(long = "type", short = 't', hide = true)]
    pub kind: Option<String>,
    /// Print only the id
    #[arg(long)]
    pub silent: bool,
}

#[derive(Args, Default, PartialEq)]
pub struct Fields {
    #[arg(long, allow_hyphen_values = true)]
    pub title: Option<String>,
    #[arg(long, short, allow_hyphen_values = true)]
    pub description: Option<String>,
    #[arg(long, allow_hyphen_values = true)]
    pub acceptance: Option<String>,
    /// 0 to 4, or P0 to P4
    #[arg(long, short, value_parser = parse_priority)]
    pub priority: Option<u8>,
}

#[derive(Subcommand)]
pub enum Dep {
    /// Make the first task wait for the second
    Add {
        id: TaskId,
        depends_on: TaskId,
        #[arg(long = "type", short = 't', default_value = "blocks", value_parser = ["blocks"])]
        kind: String,
    },
}

fn parse_priority(text: &str) -> Result<u8, &'static str> {
    match text.trim_start_matches(['P', 'p']).parse() {
        Ok(priority @ 0..=4) => Ok(priority),
        _ => Err("use 0 to 4"),
    }
}
