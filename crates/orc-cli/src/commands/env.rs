//! `orc env` starts, shows or stops a flow's services, prints their logs, or runs a command beside them.

use std::io::{IsTerminal, Write};
use std::ops::ControlFlow;
use std::path::Path;

use orc_engine::Workspace;
use orc_engine::ops::env::{self, Exec, ExecPlace, Health, LogLine, Report, ServiceState, Status};
use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_model::text::plain;
use orc_sys::process::Stream;

use crate::args::FLOW_HELP;
use crate::exit::Exit;
use crate::live;
use crate::output::{Format, or_dash, orc_command, print_json, short_path, table};

#[derive(clap::Subcommand)]
pub enum Args {
    /// Serve the files that the flow's worktrees have now; restart the services if anything changed
    Up(FlowArg),
    /// Show the services, their ports and whether they are ready
    Status(FlowArg),
    /// Print what the services have written since their last start, also after they have stopped
    Logs(LogsArgs),
    /// Run a command in a served tree, in the sandbox, with the services' variables
    Exec(ExecArgs),
    /// Stop the services, with every process that they started; their ports and data are kept
    Down(FlowArg),
}

#[derive(clap::Args)]
pub struct FlowArg {
    #[arg(help = FLOW_HELP)]
    flow: Option<String>,
}

#[derive(clap::Args)]
pub struct LogsArgs {
    #[arg(help = FLOW_HELP)]
    flow: Option<String>,
    /// Print only the output of this service
    #[arg(long, short, value_name = "NAME")]
    service: Option<String>,
    /// Keep printing until the services are down
    #[arg(long, short, conflicts_with = "json")]
    follow: bool,
}

#[derive(clap::Args)]
pub struct ExecArgs {
    #[arg(help = FLOW_HELP)]
    flow: Option<String>,
    /// Run in this service's tree, with its variables
    #[arg(long, short, value_name = "NAME")]
    service: Option<String>,
    /// Run in this repo's tree, with the variables on which its services agree
    #[arg(long, value_name = "NAME", conflicts_with = "service")]
    repo: Option<String>,
    /// The program and its arguments; orc exits with its exit code
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

pub fn run(ws: &Workspace, args: &Args, format: Format) -> Result<Exit> {
    let report = match args {
        Args::Up(arg) => live::with_progress(|watch| env::up(ws, arg.flow.as_deref(), watch))?,
        Args::Status(arg) => {
            live::with_progress(|watch| env::status(ws, arg.flow.as_deref(), watch))?
        }
        Args::Down(arg) => live::with_progress(|watch| env::down(ws, arg.flow.as_deref(), watch))?,
        Args::Logs(args) => return logs(ws, args, format),
        Args::Exec(args) => return exec(ws, args, format),
    };
    format.report(&report, |report| describe(args, report, &ws.host().cwd));
    Ok(Exit::Done)
}

fn logs(ws: &Workspace, args: &LogsArgs, format: Format) -> Result<Exit> {
    let (flow, service) = (args.flow.as_deref(), args.service.as_deref());
    let render = |lines: &[LogLine]| {
        let mut text = String::new();
        for LogLine { service, line } in lines {
            match args.service {
                Some(_) => text += &format!("{line}\n"),
                None => text += &plain(&format!("{service} | {line}\n")),
            }
        }
        text
    };
    let printed = live::with_progress(|watch| {
        if args.follow {
            return env::follow_logs(ws, flow, service, watch, |lines| {
                pass_through(std::io::stdout(), render(lines).as_bytes())
            });
        }
        format.report(&env::logs(ws, flow, service, watch)?, |logs| {
            render(&logs.lines)
        });
        Ok(())
    });
    match (printed, flow, service) {
        (Err(error), Some(name), None) if ws.flow(flow).is_err() => Err(error.hint(format!(
            "`orc status` lists the flows; if `{name}` is a service, pass `--service {name}`"
        ))),
        (printed, ..) => printed.map(|()| Exit::Done),
    }
}

/// Runs the command. With `--json`, its output is collected and printed at the end.
fn exec(ws: &Workspace, args: &ExecArgs, format: Format) -> Result<Exit> {
    let repo = args.repo.as_deref().map(RepoName::new);
    let command = Exec {
        place: match (&args.service, &repo) {
            (Some(service), _) => ExecPlace::Service(service),
            (None, Some(repo)) => ExecPlace::Repo(repo),
            (None, None) => ExecPlace::Implied(None),
        },
        argv: args.command.clone(),
        input: Box::new(std::io::stdin()),
    };
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let output = |stream: Stream, bytes: &[u8]| {
        match (format, stream) {
            (Format::Text, Stream::Stdout) => return pass_through(std::io::stdout(), bytes),
            (Format::Text, _) => return pass_through(std::io::stderr(), bytes),
            (Format::Json, Stream::Stdout) => stdout.extend_from_slice(bytes),
            (Format::Json, _) => stderr.extend_from_slice(bytes),
        }
        ControlFlow::Continue(())
    };
    let code =
        live::with_progress(|watch| env::exec(ws, args.flow.as_deref(), command, watch, output))?;
    if format == Format::Json {
        print_json(&serde_json::json!({
            "exit_code": code,
            "stdout": String::from_utf8_lossy(&stdout),
            "stderr": String::from_utf8_lossy(&stderr),
        }));
    }
    Ok(Exit::OfCommand(u8::try_from(code).unwrap_or(u8::MAX)))
}

/// Writes a job's `bytes` as they are, except that they may not control a terminal. Returns `Break`
/// if nobody reads them any more.
fn pass_through(mut stream: impl Write + IsTerminal, bytes: &[u8]) -> ControlFlow<()> {
    let written = if stream.is_terminal() {
        stream.write_all(plain(&String::from_utf8_lossy(bytes)).as_bytes())
    } else {
        stream.write_all(bytes)
    };
    match written.and_then(|()| stream.flush()) {
        Ok(()) => ControlFlow::Continue(()),
        Err(_) => ControlFlow::Break(()),
    }
}

fn describe(args: &Args, report: &Report, cwd: &Path) -> String {
    let state = match (report.status, args) {
        (Status::Ready, Args::Up(_)) if !report.changed => "are already up",
        (Status::Ready, _) => "are up",
        (Status::Provisioning, _) => "are starting",
        (Status::Partial, _) => "are only partly up",
        (Status::Failed, _) => "did not come up",
        (Status::Down, Args::Down(_)) if !report.changed => "were not up",
        (Status::Down, _) => "are down",
    };
    let mut text = plain(&format!("The services of `{}` {state}.\n", report.flow));
    if report.status != Status::Down && !report.services.is_empty() {
        text += &describe_services(&report.services, cwd);
    }
    if report.stale {
        text += "The flow or its configuration has changed since the services started.\n";
    }
    if report.stale || report.status == Status::Partial {
        text += &format!(
            "→ run {} to restart them\n",
            orc_command("env up", &report.flow)
        );
    }
    text
}

fn describe_services(services: &[ServiceState], cwd: &Path) -> String {
    let rows = services.iter().map(|service| {
        let log = service.log.as_ref().map(|log| short_path(log, cwd));
        [
            service.name.clone(),
            service.repo.to_string(),
            service.health.to_string(),
            or_dash(service.url()),
            or_dash(log),
        ]
    });
    let mut text = table(["Service", "Repo", "State", "Address", "Log"], rows);
    for service in services {
        if service.health == Health::Failed {
            text += &plain(&format!("{}: {}\n", service.name, service.detail));
        }
    }
    text
}
