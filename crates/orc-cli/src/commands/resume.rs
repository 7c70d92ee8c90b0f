//! `orc resume`.

use std::path::PathBuf;

use orc_engine::Workspace;
use orc_engine::ops::flow::FlowDriver;
use orc_engine::ops::resume;
use orc_engine::ops::resume::{Report, Request};
use orc_model::error::Result;
use orc_model::suggest::quoted;

use super::flow::Ending;
use super::run::{Workers, exit, summary};
use super::start::Collisions;
use crate::args::Repos;
use crate::output::Out;
use crate::{Exit, live};

#[derive(clap::Args)]
pub struct Args {
    /// A branch or id; not needed in the flow's worktree, or when only one is in progress
    flow: Option<String>,
    #[command(flatten)]
    repos: Repos,
    /// The plan from now on; by default, whichever copy of it you have edited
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

pub fn run(ws: &Workspace, args: Args, yes: bool, out: Out) -> Result<Exit> {
    let request = Request {
        flow: args.flow,
        repos: args.repos.choice(),
        plan: args.plan,
        refreeze: args.refreeze,
        options: args.workers.options(),
    };
    if let Some(drive) = FlowDriver::find(ws, request.flow.as_deref(), args.ending.until())? {
        return super::flow::follow(ws, drive, &request, &args.collisions, yes, out);
    }
    let report = live::watching(|watch| resume::resume(ws, &request, watch))?;
    out.report(&report, |report| render(ws, report));
    Ok(exit(&report.run))
}

pub fn edits(report: &Report) -> String {
    let mut text = String::new();
    if let Some(plan) = &report.plan {
        let kinds = [
            ("added", &plan.added),
            ("changed", &plan.changed),
            ("removed", &plan.removed),
            ("left closed", &plan.stay_closed),
        ];
        let changes: Vec<_> = kinds
            .iter()
            .filter(|(_, ids)| !ids.is_empty())
            .map(|(what, ids)| format!("{what} {}", quoted(*ids)))
            .collect();
        text += &format!(
            "The plan was edited: {}.\n",
            if changes.is_empty() {
                "the same slices".into()
            } else {
                changes.join("; ")
            }
        );
    }
    text
}

fn render(ws: &Workspace, report: &Report) -> String {
    let text = edits(report);
    if report.landed.is_empty() {
        text + &summary(ws, &report.run)
    } else {
        text + &super::land::render(&report.flow, &report.landed)
    }
}
