//! `orc resume` continues a flow from its current phase.

use std::path::PathBuf;

use orc_engine::Workspace;
use orc_engine::ops::flow::FlowDriver;
use orc_engine::ops::resume::{self, Report, Request};
use orc_model::error::Result;

use super::drive_flow;
use crate::args::{Collisions, Ending, FLOW_HELP, Repos, Workers};
use crate::exit::Exit;
use crate::output::Format;
use crate::{live, render};

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = FLOW_HELP)]
    flow: Option<String>,
    #[command(flatten)]
    repos: Repos,
    /// Follow this plan from now on; by default, whichever copy of the plan you edited
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Accept a change to the cross-repo contract
    #[arg(long)]
    refreeze: bool,
    #[command(flatten)]
    ending: Ending,
    #[command(flatten)]
    collisions: Collisions,
    #[command(flatten)]
    workers: Workers,
}

pub fn run(ws: &Workspace, args: Args, yes: bool, format: Format) -> Result<Exit> {
    let request = Request {
        flow: args.flow,
        repos: args.repos.choice(),
        plan: args.plan,
        refreeze: args.refreeze,
        options: args.workers.options(),
    };
    if let Some(driver) = FlowDriver::find(ws, request.flow.as_deref(), args.ending.until())? {
        return drive_flow::drive(ws, driver, &request, &args.collisions, yes, format);
    }
    let report = live::with_progress(|watch| resume::resume(ws, &request, watch))?;
    format.report(&report, |report| describe(ws, report));
    Ok(render::run::exit(&report.run))
}

fn describe(ws: &Workspace, report: &Report) -> String {
    let edits = render::plan::edits(report.plan.as_ref());
    if report.landed.is_empty() {
        edits + &render::run::summary(ws, &report.run)
    } else {
        edits + &render::landing::landed(&report.flow, &report.landed)
    }
}
