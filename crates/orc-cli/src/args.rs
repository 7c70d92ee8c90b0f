//! The command line, and the flags that commands share.

use std::path::PathBuf;

use clap::{Args, Parser};
use orc_engine::workspace::RepoChoice;
use orc_model::names::RepoName;

use crate::commands::Command;

/// Runs coding agents in parallel across git repos, verifies and lands their work.
#[derive(Parser)]
#[command(name = "orc", version, max_term_width = 110)]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Global {
    /// Run as if started in DIR
    #[arg(short = 'C', value_name = "DIR", global = true)]
    pub dir: Option<PathBuf>,
    /// Print the result, or the error, as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Answer confirmations with yes; never chooses repos or settles a collision
    #[arg(long, short, global = true)]
    pub yes: bool,
}

#[derive(Args, Default)]
#[group(multiple = false)]
pub struct Repos {
    /// These repos, with commas between
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    repos: Vec<String>,
    /// This repo; may be repeated
    #[arg(long, value_name = "NAME")]
    repo: Vec<String>,
    /// Every repo of the workspace
    #[arg(long)]
    all_repos: bool,
    /// The repo that the current folder is in
    #[arg(long)]
    this_repo: bool,
}

impl Repos {
    pub fn choice(&self) -> RepoChoice {
        let listed = self.repos.iter().map(|name| name.trim());
        let named: Vec<_> = listed
            .chain(self.repo.iter().map(String::as_str))
            .map(RepoName::new)
            .collect();
        match self {
            Self {
                all_repos: true, ..
            } => RepoChoice::All,
            Self {
                this_repo: true, ..
            } => RepoChoice::This,
            _ if named.is_empty() => RepoChoice::Unsaid,
            _ => RepoChoice::Named(named),
        }
    }
}
