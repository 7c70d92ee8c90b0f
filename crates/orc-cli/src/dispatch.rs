//! Prepares what each command needs, such as an open workspace, and runs the command.

use std::path::Path;

use clap::CommandFactory;
use orc_engine::Workspace;
use orc_engine::ops::notify;
use orc_engine::ops::report::{HistoryPoint, present_point, record_failed_run};
use orc_engine::ops::ship::Stacking;
use orc_model::error::{Code, Error, Kind, Result};
use orc_model::text::gist;
use orc_sys::host::Host;

use crate::cli::{Cli, Command};
use crate::commands::{
    address, allow, cleanup, code_review, completions, config_schema, context, debug, decide, demo,
    diff, doctor, env, fan_out, flow, init, land, log, man, mcp, plan, qa, replay, report, restore,
    resume, run, ship, start, status, task, ui,
};
use crate::exit::Exit;
use crate::open::{ask_for_trust, with_trusted_config, with_workspace};
use crate::output::{Format, note};

pub fn run(cli: Cli) -> Result<Exit> {
    let host = host(cli.global.dir.as_deref())?;
    let format = cli.global.format();
    let yes = cli.global.yes;
    if may_be_first_command(&cli.command) {
        init::offer(&host, yes)?;
    }
    match cli.command {
        // These need no workspace, or open it in a way of their own.
        Command::Completions(args) => Ok(completions::run(Cli::command(), &args)),
        Command::ConfigSchema => Ok(config_schema::run()),
        Command::Context(args) => context::run(&host, &args, format),
        Command::Demo(args) => demo::run(&host, &args, format),
        Command::Doctor => doctor::run(&host, format),
        Command::Init(args) => init::run(&host, &args, yes, format),
        Command::Man(args) => man::run(Cli::command(), &host, &args, format),
        Command::Mcp(args) => mcp::run(host, &args, yes),
        Command::Restore(args) => restore::run(host, &args, format),
        // A start runs nothing but `setup`, so without one it needs no trust.
        command @ Command::Start(_) => with_workspace(host, |ws| {
            if ws.has_setup() {
                ask_for_trust(ws, yes)?;
            }
            run_and_notify(ws, command, yes, format)
        }),
        command if runs_configured_commands(&command) => {
            with_trusted_config(host, yes, |ws| run_and_notify(ws, command, yes, format))
        }
        command => with_workspace(host, |ws| run_and_notify(ws, command, yes, format)),
    }
}

fn host(dir: Option<&Path>) -> Result<Host> {
    let exe = std::env::current_exe().map_err(|error| {
        Error::failed(
            Code::Io,
            format!("cannot find the path of the orc binary: {error}"),
        )
    })?;
    #[expect(
        clippy::disallowed_methods,
        reason = "the environment is read once, into `Host`"
    )]
    let variables = std::env::vars_os();
    Host::new(dir.unwrap_or(Path::new(".")), exe, variables)
}

/// Returns whether a new user may start with `command`, so that it offers to write `orc.toml`.
fn may_be_first_command(command: &Command) -> bool {
    matches!(
        command,
        Command::Flow(_) | Command::Debug(_) | Command::FanOut(_)
    )
}

/// Returns whether `command` may run something that `orc.toml` names, so that the file must be trusted.
fn runs_configured_commands(command: &Command) -> bool {
    match command {
        Command::Plan(args) => args.check.is_none(),
        Command::Task(
            task::Args::Take { .. } | task::Args::Submit { .. } | task::Args::Revert(_),
        ) => true,
        Command::Cleanup(_)
        | Command::Diff(_)
        | Command::Env(env::Args::Down(_) | env::Args::Logs(_))
        | Command::Log(_)
        | Command::Report(_)
        | Command::Status(_)
        | Command::Task(_) => false,
        _ => true,
    }
}

/// Returns the name of `command` if people leave it running, so that the notify hook reports its end.
fn long_running_name(command: &Command) -> Option<&'static str> {
    match command {
        Command::Address(_) => Some("address"),
        Command::Debug(_) => Some("debug"),
        Command::FanOut(_) => Some("fan-out"),
        Command::Flow(_) => Some("flow"),
        Command::Resume(_) => Some("resume"),
        Command::Run(_) => Some("run"),
        _ => None,
    }
}

fn run_and_notify(ws: &Workspace, command: Command, yes: bool, format: Format) -> Result<Exit> {
    let Some(name) = long_running_name(&command) else {
        return run_in_workspace(ws, command, yes, format);
    };
    let start = present_point(ws)?;
    let result = run_in_workspace(ws, command, yes, format);
    if let Err(error) = &result
        && error.kind != Kind::Usage
    {
        record_failed_run(ws, &start, error);
    }
    notify_end(ws, name, &result, &start);
    result
}

fn run_in_workspace(ws: &Workspace, command: Command, yes: bool, format: Format) -> Result<Exit> {
    match command {
        Command::Address(args) => address::run(ws, args, yes, format),
        Command::Allow(args) => allow::run(ws, args, format),
        Command::Cleanup(args) => cleanup::run(ws, &args, format),
        Command::CodeReview(args) => code_review::run(ws, &args, yes, format),
        Command::Debug(args) => debug::run(ws, args, yes, format),
        Command::Decide(args) => decide::run(ws, &args, format),
        Command::Diff(args) => diff::run(ws, &args, format),
        Command::Env(args) => env::run(ws, &args, format),
        Command::FanOut(args) => fan_out::run(ws, args, yes, format),
        Command::Flow(args) => flow::run(ws, args, yes, format),
        Command::Land(args) => land::run(ws, &args, yes, format),
        Command::Log(args) => log::run(ws, &args, format),
        Command::Plan(args) => plan::run(ws, args, yes, format),
        Command::Qa(args) => qa::run(ws, args, format),
        Command::Replay(args) => replay::run(ws, &args, format),
        Command::Report(args) => report::run(ws, &args, format),
        Command::Resume(args) => resume::run(ws, args, yes, format),
        Command::Run(args) => run::run(ws, args, format),
        Command::Ship(args) => ship::run(ws, args, yes, format),
        Command::StackPr(args) => ship::open_pulls(ws, args, Stacking::All, yes, format),
        Command::Start(args) => start::run(ws, args, yes, format),
        Command::Status(args) => status::run(ws, &args, format),
        Command::Task(args) => task::run(ws, args, format),
        Command::Ui(args) => ui::run(ws, &args, format),
        Command::Completions(_)
        | Command::ConfigSchema
        | Command::Context(_)
        | Command::Demo(_)
        | Command::Doctor
        | Command::Init(_)
        | Command::Man(_)
        | Command::Mcp(_)
        | Command::Restore(_) => unreachable!("`run` handles the commands that need no workspace"),
    }
}

/// Tells the notify hook how the command `name` ended, unless it ended with a usage error.
fn notify_end(ws: &Workspace, name: &str, result: &Result<Exit>, start: &HistoryPoint) {
    let (outcome, exit) = match result {
        Ok(Exit::Done) => ("has finished".into(), Exit::Done),
        Ok(exit) => ("has stopped, and waits for you".into(), *exit),
        Err(error) if error.kind == Kind::Usage => return,
        Err(error) => (
            format!("has stopped: {}", gist(&error.message)),
            Exit::from(error.kind),
        ),
    };
    if let Err(error) = notify::ended(ws, &format!("orc {name} {outcome}"), exit.code(), start) {
        note(&error.message);
    }
}
