//! `orc env` starts, shows or stops a flow's services.

use std::path::Path;

use orc_engine::Workspace;
use orc_engine::ops::env::{self, Health, Report, ServiceState, Status};
use orc_model::error::Result;
use orc_model::text::plain;

use crate::args::FLOW_HELP;
use crate::exit::Exit;
use crate::live;
use crate::output::{Format, or_dash, orc_command, short_path, table};

#[derive(clap::Subcommand)]
pub enum Args {
    /// Start the services and leave them running; restart them if the flow has changed
    Up(FlowArg),
    /// Show the services, their ports and whether they are ready
    Status(FlowArg),
    /// Stop the services, with every process that they started
    Down(FlowArg),
}

#[derive(clap::Args)]
pub struct FlowArg {
    #[arg(help = FLOW_HELP)]
    flow: Option<String>,
}

pub fn run(ws: &Workspace, args: &Args, format: Format) -> Result<Exit> {
    let report = live::with_progress(|watch| match args {
        Args::Up(arg) => env::up(ws, arg.flow.as_deref(), watch),
        Args::Status(arg) => env::status(ws, arg.flow.as_deref(), watch),
        Args::Down(arg) => env::down(ws, arg.flow.as_deref(), watch),
    })?;
    format.report(&report, |report| describe(args, report, &ws.host().cwd));
    Ok(Exit::Done)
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
