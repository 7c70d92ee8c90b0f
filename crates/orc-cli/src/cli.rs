//! The definition of the command line. Each command's own arguments are in its file under `commands`.

use std::path::PathBuf;

use crate::commands::{
    address, allow, cleanup, code_review, completions, context, debug, decide, demo, diff, env,
    fan_out, flow, init, land, log, man, mcp, plan, qa, replay, report, restore, resume, run, ship,
    start, status, task, ui,
};
use crate::output::Format;

/// Runs coding agents in parallel across git repos, verifies and lands their work.
#[derive(clap::Parser)]
#[command(name = "orc", version, max_term_width = 110)]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// Run as if orc was started in DIR
    #[arg(short = 'C', value_name = "DIR", global = true)]
    pub dir: Option<PathBuf>,
    /// Print the result, or the error, as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Answer yes to confirmations; this never chooses repos or resolves a branch collision
    #[arg(long, short, global = true)]
    pub yes: bool,
}

impl Global {
    pub fn format(&self) -> Format {
        if self.json {
            Format::Json
        } else {
            Format::Text
        }
    }
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Take an example change through the real pipeline, with no API key and no network
    Demo(demo::Args),
    /// Write orc.toml, with checks that orc has found and tried in each repo
    Init(init::Args),
    /// Show which workspace or repo the current folder is in
    Context(context::Args),
    /// Take a goal through every phase: plan, start, implement, QA and, if you ask, landing
    Flow(flow::Args),
    /// Diagnose a bug, write a regression test that fails, then fix the bug
    Debug(debug::Args),
    /// Run one prompt or shell command in each repo, as one flow
    FanOut(fan_out::Args),
    /// Test a flow against its running services, and save the evidence
    Qa(qa::Args),
    /// Have an agent draft a plan, or validate an existing plan
    Plan(plan::Args),
    /// Check git, the agents, the database and each repo, and say how to fix any problem
    Doctor,
    /// Start a flow: create a branch and worktree in each repo, and tasks from a plan
    Start(start::Args),
    /// Add, list and change tasks
    #[command(subcommand)]
    Task(task::Args),
    /// Work through ready tasks with parallel workers
    Run(run::Args),
    /// Continue a flow from its current phase, applying any edits to its plan
    Resume(resume::Args),
    /// Start, show or stop a flow's services
    #[command(subcommand)]
    Env(env::Args),
    /// Show what has happened since you last looked, what waits for you, and the flows
    Status(status::Args),
    /// Write what has landed, what waits and what it has cost, as Markdown
    Report(report::Args),
    /// Serve a dashboard to your browser
    Ui(ui::Args),
    /// Show the history of a task or a flow, with the output of workers and checks
    Log(log::Args),
    /// Show the diff of a task, of a flow, or of a patch set, which is one version of a task's work
    Diff(diff::Args),
    /// Ship, send back or reject patch sets
    Decide(decide::Args),
    /// Let jobs use a host, port, path or variable that the sandbox refuses, and release the tasks that wait for it
    Allow(allow::Args),
    /// Open or update a flow's linked pull requests
    Ship(ship::Args),
    /// Open a stack of pull requests for a flow, with one pull request for each slice
    StackPr(ship::Common),
    /// Address the review comments and CI failures on a flow's pull requests
    Address(address::Args),
    /// Have an agent review a flow, or several pull requests, as one change
    CodeReview(code_review::Args),
    /// Land a flow on the base branch of each repo, in merge order, or merge its pull requests
    Land(land::Args),
    /// Rebuild local branches without the commits that a force push removed from the remote
    Replay(replay::Args),
    /// Remove the branches and worktrees of flows that have landed
    Cleanup(cleanup::Args),
    /// List saved work, or restore it to a branch
    Restore(restore::Args),
    /// Let another agent create worktrees and merge verified work, over MCP on stdin and stdout
    Mcp(mcp::Args),
    /// Print a shell script that completes orc's commands and flags
    Completions(completions::Args),
    /// Print the man page, or write one for each command
    Man(man::Args),
    /// Print the JSON Schema of orc.toml, for use in an editor
    ConfigSchema,
}
