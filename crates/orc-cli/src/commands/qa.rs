//! `orc qa` tests a flow against its running services.

use std::path::Path;

use orc_engine::Workspace;
use orc_engine::ops::qa::{self, Report, Request, Verdict};
use orc_model::error::Result;
use orc_model::names::Branch;

use crate::args::{FLOW_HELP, Repos};
use crate::exit::Exit;
use crate::output::{BOLD, Format, orc_command, paint};
use crate::{live, render};

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = FLOW_HELP)]
    flow: Option<String>,
    #[command(flatten)]
    repos: Repos,
    /// Also have an agent test the acceptance criteria
    #[arg(long)]
    walk: bool,
    /// Agent that tests the acceptance criteria
    #[arg(long)]
    agent: Option<String>,
}

pub fn run(ws: &Workspace, args: Args, format: Format) -> Result<Exit> {
    let flow = ws.flow(args.flow.as_deref())?;
    let request = Request {
        repos: args.repos.choice(),
        walk: args.walk,
        agent: args.agent,
    };
    let report = live::with_progress(|watch| qa::qa(ws, &flow, &request, watch))?;
    format.report(&report, |report| {
        describe(report, &flow.branch, &ws.host().cwd)
    });
    if report.verdict == Verdict::Fail {
        return Ok(Exit::Failed);
    }
    Ok(Exit::Done)
}

fn describe(report: &Report, flow: &Branch, cwd: &Path) -> String {
    let mut text = render::qa::report(report, cwd);
    if report.tasks.is_empty() {
        return text;
    }
    text += &format!("\n{}\n", paint(BOLD, "Tasks to fix the failures"));
    for task in &report.tasks {
        text += &format!("  {}\n", render::task::label(task));
    }
    text + &format!("\nNext: {}", orc_command("resume", flow))
}
