//! The groups of flags that several commands share.

use std::num::NonZeroU32;

use orc_engine::ops::flow::Until;
use orc_engine::ops::run::Options;
use orc_engine::ops::start::OnCollision;
use orc_engine::workspace::RepoChoice;
use orc_model::config::Autonomy;
use orc_model::config::nomad::RunnerKind;
use orc_model::names::RepoName;

/// The help text of an optional argument that names a flow.
pub const FLOW_HELP: &str =
    "The flow's branch or id; optional in its worktree, or when only one flow is in progress";

#[derive(clap::Args, Default)]
#[group(multiple = false)]
pub struct Repos {
    /// Use these repos, separated by commas
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    repos: Vec<String>,
    /// Use this repo; may be repeated
    #[arg(long, value_name = "NAME")]
    repo: Vec<String>,
    /// Use every repo of the workspace
    #[arg(long)]
    all_repos: bool,
    /// Use the repo that the current folder is in
    #[arg(long)]
    this_repo: bool,
}

impl Repos {
    pub fn choice(&self) -> RepoChoice {
        if self.all_repos {
            return RepoChoice::All;
        }
        if self.this_repo {
            return RepoChoice::This;
        }
        let listed = self.repos.iter().map(|name| name.trim());
        let repeated = self.repo.iter().map(String::as_str);
        let names: Vec<_> = listed.chain(repeated).map(RepoName::new).collect();
        if names.is_empty() {
            RepoChoice::Unspecified
        } else {
            RepoChoice::Named(names)
        }
    }
}

#[derive(clap::Args)]
pub struct Workers {
    /// Number of workers that run at once
    #[arg(long, value_name = "N")]
    workers: Option<NonZeroU32>,
    /// Agent for the tasks that do not name one
    #[arg(long)]
    agent: Option<String>,
    /// L0 runs nothing, L1 proposes a diff, L2 writes and waits for you, L3 lands what passes
    #[arg(long, value_name = "LEVEL", value_parser = parse_autonomy)]
    autonomy: Option<Autonomy>,
    /// Where workers and checks run: local or nomad
    #[arg(long, value_parser = parse_runner)]
    runner: Option<RunnerKind>,
    /// Reset the spending that counts against the budget to zero
    #[arg(long)]
    reset_budget: bool,
}

impl Workers {
    pub fn options(self) -> Options {
        Options {
            workers: self.workers,
            agent: self.agent,
            autonomy: self.autonomy,
            runner: self.runner,
            reset_budget: self.reset_budget,
            keep_watching: false,
        }
    }
}

pub fn parse_autonomy(text: &str) -> Result<Autonomy, &'static str> {
    text.parse().map_err(|_| "use L0, L1, L2 or L3")
}

fn parse_runner(text: &str) -> Result<RunnerKind, &'static str> {
    text.parse().map_err(|_| "use local or nomad")
}

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct Ending {
    /// Land the flow and clean up, through pull requests where the base branch requires them
    #[arg(long)]
    land: bool,
    /// Open linked pull requests, and leave them open
    #[arg(long)]
    ship: bool,
}

impl Ending {
    pub fn until(&self) -> Option<Until> {
        if self.land {
            Some(Until::Landed)
        } else if self.ship {
            Some(Until::Shipped)
        } else {
            None
        }
    }
}

#[derive(clap::Args, Default)]
pub struct Collisions {
    /// What to do if the branch already exists and has commits of its own
    #[arg(long, value_name = "CHOICE")]
    on_collision: Option<CollisionChoice>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum CollisionChoice {
    /// Add a number to the branch name in every repo
    SuffixAll,
    /// Add the repo's name to the branch name in the repos that collide
    SuffixConflicting,
    /// Build on the existing branch
    Adopt,
    /// Change nothing
    Abort,
}

impl Collisions {
    pub fn choice(&self) -> Option<OnCollision> {
        Some(match self.on_collision? {
            CollisionChoice::SuffixAll => OnCollision::SuffixAll,
            CollisionChoice::SuffixConflicting => OnCollision::SuffixConflicting,
            CollisionChoice::Adopt => OnCollision::Adopt,
            CollisionChoice::Abort => OnCollision::Abort,
        })
    }
}

// The flags of `flow`, `debug` and `fan-out`. A doc comment here would replace their summaries.
#[derive(clap::Args)]
pub struct NewFlow {
    #[command(flatten)]
    pub repos: Repos,
    #[command(flatten)]
    pub ending: Ending,
    #[command(flatten)]
    pub collisions: Collisions,
    #[command(flatten)]
    pub workers: Workers,
}
