//! `orc env`.

use orc_engine::Workspace;
use orc_engine::ops::env;
use orc_engine::ops::env::{Report, Status};
use orc_model::error::Result;
use orc_model::text::plain;

use crate::output::{Out, or_dash, path, table, word};
use crate::{Exit, advice, live};

#[derive(clap::Subcommand)]
pub enum Args {
    /// Start the services and leave them running; restart them if the flow has moved on
    Up(Which),
    /// Show the services, their ports and whether they are ready
    Status(Which),
    /// Stop the services, with every process that they started
    Down(Which),
}

#[derive(clap::Args)]
pub struct Which {
    /// A branch or id
    flow: Option<String>,
}

pub fn run(ws: &Workspace, args: &Args, out: Out) -> Result<Exit> {
    let report = live::watching(|watch| match args {
        Args::Up(which) => env::up(ws, which.flow.as_deref(), watch),
        Args::Status(which) => env::status(ws, which.flow.as_deref(), watch),
        Args::Down(which) => env::down(ws, which.flow.as_deref(), watch),
    })?;
    out.report(&report, |report| render(ws, args, report));
    Ok(Exit::Done)
}

fn render(ws: &Workspace, args: &Args, report: &Report) -> String {
    let standing = match (report.status, args) {
        (Status::Ready, Args::Up(_)) if !report.changed => "are already up",
        (Status::Ready, _) => "are up",
        (Status::Provisioning, _) => "are starting",
        (Status::Partial, _) => "are only partly up",
        (Status::Failed, _) => "did not come up",
        (Status::Down, Args::Down(_)) if !report.changed => "were not up",
        (Status::Down, _) => "are down",
    };
    let mut text = plain(&format!("The services of `{}` {standing}.\n", report.flow));
    if report.status != Status::Down && !report.services.is_empty() {
        let rows = report.services.iter().map(|it| {
            let log = it.log.as_ref().map(|log| path(log, &ws.host().cwd));
            [
                it.name.clone(),
                it.repo.to_string(),
                it.health.to_string(),
                or_dash(it.url()),
                or_dash(log),
            ]
        });
        text += &table(["Service", "Repo", "State", "Address", "Log"], rows);
        let failed = report
            .services
            .iter()
            .filter(|service| service.health == env::Health::Failed);
        text.extend(
            failed.map(|service| plain(&format!("{}: {}\n", service.name, service.detail))),
        );
    }
    if report.stale {
        text += "The flow or its configuration has moved on since they started.\n";
    }
    if report.stale || report.status == Status::Partial {
        text += &format!(
            "→ {} restarts them\n",
            advice::command(format!("orc env up {}", word(report.flow.as_str())))
        );
    }
    text
}
