//! The commands, a file each.

mod address;
mod beads;
mod cleanup;
mod code_review;
mod completions;
mod config_schema;
mod context;
mod debug;
mod decide;
mod demo;
mod diff;
mod doctor;
mod env;
mod fan_out;
mod flow;
mod init;
mod land;
mod log;
mod man;
mod mcp;
mod plan;
mod qa;
mod replay;
mod restore;
mod resume;
mod run;
mod ship;
mod start;
mod status;
mod task;
mod ui;

use std::path::Path;

use clap::Subcommand;
use orc_engine::ops::notify;
use orc_engine::ops::ship::Stacking;
use orc_engine::{Workspace, damaged_files};
use orc_model::error::{Code, Error, Kind, Result};
use orc_model::text::{gist, plain};
use orc_sys::host::Host;

use crate::args::Cli;
use crate::output::{Out, WAITS, paint, tell};
use crate::{Exit, prompts};

#[derive(Subcommand)]
pub enum Command {
    /// Take an example change through the real pipeline, with no key and no network
    Demo(demo::Args),
    /// Write orc.toml, with checks proposed from each repo's manifests
    Init(init::Args),
    /// Say which workspace or repo this is
    Context(context::Args),
    /// Take a goal through every phase: plan, start, implement, QA and, if you ask, landing
    Flow(flow::Args),
    /// Diagnose a fault, see a regression test fail, then fix it
    Debug(debug::Args),
    /// Run one prompt or shell command in each repo, as one flow
    FanOut(fan_out::Args),
    /// Check a flow against its running services, and keep the evidence
    Qa(qa::Args),
    /// Have an agent draft a plan, or validate one
    Plan(plan::Args),
    /// Check git, the agents, the store and each repo, and say how to mend what is wrong
    Doctor,
    /// Start a flow: a branch and worktree in each repo, and tasks from a plan
    Start(start::Args),
    /// Add, list and change tasks
    #[command(subcommand)]
    Task(task::Args),
    /// Work through ready tasks with parallel workers
    Run(run::Args),
    /// Carry a flow on from its phase, taking in edits to its plan
    Resume(resume::Args),
    /// Start, show or stop a flow's services
    #[command(subcommand)]
    Env(env::Args),
    /// Show the flows, and what waits for you
    Status(status::Args),
    /// Serve a dashboard to your browser
    Ui(ui::Args),
    /// Show a task's history and its workers' output
    Log(log::Args),
    /// Show a patch set
    Diff(diff::Args),
    /// Ship, send back or reject patch sets
    Decide(decide::Args),
    /// Open or update a flow's linked pull requests
    Ship(ship::Args),
    /// Ship a flow as stacks of pull requests, one for each slice
    StackPr(ship::Common),
    /// Work on the review comments and red CI of a flow's pull requests
    Address(address::Args),
    /// Have an agent review a flow, or pull requests, as one change
    CodeReview(code_review::Args),
    /// Land a flow on the base of each repo, in merge order, or merge its pull requests
    Land(land::Args),
    /// Rebuild local branches without the commits that a remote has force-pushed away
    Replay(replay::Args),
    /// Remove the branches and worktrees of what has landed
    Cleanup(cleanup::Args),
    /// List saved work, or bring some back
    Restore(restore::Args),
    /// Serve worktrees and the gate to another agent, over MCP on stdin and stdout
    Mcp(mcp::Args),
    /// Print a script that completes orc's commands and flags in a shell
    Completions(completions::Args),
    /// Print the man page, or write one for each command
    Man(man::Args),
    /// Print the JSON Schema of orc.toml, for an editor
    ConfigSchema,
}

pub fn run(Cli { global, command }: Cli) -> Result<Exit> {
    let exe = std::env::current_exe()
        .map_err(|error| Error::failed(Code::Io, format!("cannot find orc itself: {error}")))?;
    let host = Host::new(
        global.dir.as_deref().unwrap_or(Path::new(".")),
        exe,
        std::env::vars_os(),
    )?;
    let out = Out { json: global.json };
    match command {
        Command::Demo(args) => demo::run(&host, args, out),
        Command::Init(args) => init::run(&host, &args, out),
        Command::Context(args) => context::run(&host, &args, out),
        Command::Start(args) => in_workspace(host, |ws| start::run(ws, args, global.yes, out)),
        Command::Task(args) => in_workspace(host, |ws| task::run(ws, args, out)),
        Command::Run(args) => with_sandbox(
            host,
            global.yes,
            announced("run", |ws| run::run(ws, args, out)),
        ),
        Command::Plan(args) if args.check.is_some() => {
            in_workspace(host, |ws| plan::run(ws, args, global.yes, out))
        }
        Command::Plan(args) => {
            with_sandbox(host, global.yes, |ws| plan::run(ws, args, global.yes, out))
        }
        Command::Flow(args) => initialized(
            host,
            global.yes,
            announced("flow", |ws| flow::run(ws, args, global.yes, out)),
        ),
        Command::Debug(args) => initialized(
            host,
            global.yes,
            announced("debug", |ws| debug::run(ws, args, global.yes, out)),
        ),
        Command::FanOut(args) => initialized(
            host,
            global.yes,
            announced("fan-out", |ws| fan_out::run(ws, args, global.yes, out)),
        ),
        Command::Qa(args) => with_sandbox(host, global.yes, |ws| qa::run(ws, args, out)),
        Command::Resume(args) => with_sandbox(
            host,
            global.yes,
            announced("resume", |ws| resume::run(ws, args, global.yes, out)),
        ),
        Command::Status(args) => in_workspace(host, |ws| status::run(ws, &args, out)),
        Command::Env(args @ env::Args::Down(_)) => {
            in_workspace(host, |ws| env::run(ws, &args, out))
        }
        Command::Env(args) => with_sandbox(host, global.yes, |ws| env::run(ws, &args, out)),
        Command::Log(args) => in_workspace(host, |ws| log::run(ws, &args, out)),
        Command::Diff(args) => in_workspace(host, |ws| diff::run(ws, &args, out)),
        Command::Decide(args) => with_sandbox(host, global.yes, |ws| decide::run(ws, &args, out)),
        Command::Land(args) => {
            with_sandbox(host, global.yes, |ws| land::run(ws, &args, global.yes, out))
        }
        Command::Replay(args) => with_sandbox(host, global.yes, |ws| replay::run(ws, &args, out)),
        Command::Ship(args) => {
            with_sandbox(host, global.yes, |ws| ship::run(ws, args, global.yes, out))
        }
        Command::StackPr(args) => with_sandbox(host, global.yes, |ws| {
            ship::open(ws, args, Stacking::All, global.yes, out)
        }),
        Command::Address(args) => with_sandbox(
            host,
            global.yes,
            announced("address", |ws| address::run(ws, args, global.yes, out)),
        ),
        Command::CodeReview(args) => with_sandbox(host, global.yes, |ws| {
            code_review::run(ws, &args, global.yes, out)
        }),
        Command::Cleanup(args) => in_workspace(host, |ws| cleanup::run(ws, &args, out)),
        Command::Restore(args) => restore::run(host, &args, out),
        Command::Mcp(args) => mcp::run(host, &args, global.yes),
        Command::Ui(args) => with_sandbox(host, global.yes, |ws| ui::run(ws, &args, out)),
        Command::Completions(args) => Ok(completions::run(&args)),
        Command::Man(args) => man::run(&host, &args, out),
        Command::ConfigSchema => Ok(config_schema::run()),
        Command::Doctor => doctor::run(&host, out),
    }
}

fn in_workspace(host: Host, run: impl FnOnce(&Workspace) -> Result<Exit>) -> Result<Exit> {
    with_fresh_views(host, |ws| {
        if let Some(loss) = orc_engine::ops::unlisted::explain_missing_store(ws)? {
            tell(format!(
                "{} {}",
                paint(WAITS, "note:"),
                plain(&loss.in_full())
            ));
        }
        run(ws)
    })
}

fn with_fresh_views(host: Host, run: impl FnOnce(&Workspace) -> Result<Exit>) -> Result<Exit> {
    let ws = orc_engine::ops::open(host)?;
    // Before the command, which may run for hours, and after it for what was damaged in the meantime.
    let mut told = Vec::new();
    warn_of_damaged_files(&ws, &mut told);
    let result = run(&ws);
    warn_of_damaged_files(&ws, &mut told);
    // The views can be made again, so the command has not failed for want of them.
    if let Err(error) = orc_engine::ops::refresh_views(&ws) {
        tell(format!(
            "{} the files under .orc are out of date: {}",
            paint(WAITS, "note:"),
            plain(&error.message)
        ));
    }
    result
}

fn warn_of_damaged_files(ws: &Workspace, told: &mut Vec<String>) {
    for fault in damaged_files(&ws.place) {
        if !told.contains(&fault.message) {
            tell(format!(
                "{} {}",
                paint(WAITS, "warning:"),
                plain(&fault.in_full())
            ));
            told.push(fault.message);
        }
    }
}

/// For the commands that run something from the configuration.
fn with_sandbox(
    host: Host,
    yes: bool,
    run: impl FnOnce(&Workspace) -> Result<Exit>,
) -> Result<Exit> {
    in_workspace(host, |ws| {
        if let Some(doubt) = ws.untrusted_config().filter(|_| yes || prompts::can_ask()) {
            tell(plain(&doubt.message));
            if !yes && !prompts::confirm("Accept this orc.toml?")? {
                return Err(prompts::cancelled());
            }
            ws.trust_config()?;
        }
        for ignored in ws.ignored_config_keys() {
            tell(format!(
                "{} {}",
                paint(WAITS, "note:"),
                plain(&ignored.in_full())
            ));
        }
        run(ws)
    })
}

/// For the commands that may be a user's first.
fn initialized(
    host: Host,
    yes: bool,
    run: impl FnOnce(&Workspace) -> Result<Exit>,
) -> Result<Exit> {
    init::offer(&host, yes)?;
    with_sandbox(host, yes, run)
}

/// For the commands that people leave running. The hook hears how each ends, unless that is over its usage.
fn announced(
    name: &str,
    run: impl FnOnce(&Workspace) -> Result<Exit>,
) -> impl FnOnce(&Workspace) -> Result<Exit> {
    move |ws| {
        let result = run(ws);
        let (how, exit) = match &result {
            Err(error) if error.kind == Kind::Usage => return result,
            Err(error) => (
                format!("has stopped: {}", gist(&error.message)),
                if error.kind == Kind::Failed {
                    Exit::Failed
                } else {
                    Exit::NeedsPerson
                },
            ),
            Ok(Exit::Done) => ("has finished".into(), Exit::Done),
            Ok(exit) => ("has stopped, and waits for you".into(), *exit),
        };
        if let Err(error) = notify::ended(ws, &format!("orc {name} {how}"), exit as u8) {
            tell(format!(
                "{} {}",
                paint(WAITS, "note:"),
                plain(&error.message)
            ));
        }
        result
    }
}
