//! `orc flow` takes a goal from a plan to a landing.

use std::path::PathBuf;

use orc_engine::Workspace;
use orc_engine::ops::flow::{Purpose, Request};
use orc_model::error::Result;
use orc_model::names::Branch;

use super::drive_flow;
use crate::args::NewFlow;
use crate::exit::Exit;
use crate::output::Format;

#[derive(clap::Args)]
pub struct Args {
    /// What you want, in a sentence or a page
    #[arg(required_unless_present = "plan")]
    goal: Option<String>,
    /// Follow this plan instead of having an agent write one
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Have an agent write a design document for you to accept before it plans
    #[arg(long, conflicts_with = "plan")]
    rfc: bool,
    /// Name of the flow's branch; by default derived from the goal
    #[arg(long)]
    branch: Option<Branch>,
    #[command(flatten)]
    flags: NewFlow,
}

pub fn run(ws: &Workspace, args: Args, yes: bool, format: Format) -> Result<Exit> {
    let request = Request {
        plan_file: args.plan,
        rfc: args.rfc,
        branch: args.branch,
        ..Request::new(Purpose::Flow, args.goal.unwrap_or_default())
    };
    drive_flow::begin(ws, request, args.flags, yes, format)
}
