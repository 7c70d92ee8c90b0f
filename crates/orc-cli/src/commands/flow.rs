//! `orc flow` takes a goal from a plan to a landing.

use std::path::{Path, PathBuf};

use orc_engine::Workspace;
use orc_engine::ops::flow::{Purpose, Request};
use orc_engine::ops::plan;
use orc_model::error::Result;
use orc_model::names::Branch;

use super::drive_flow;
use crate::args::NewFlow;
use crate::exit::Exit;
use crate::output::Format;
use crate::prompts;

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
    let mut goal = args.goal.unwrap_or_default();
    let mut plan_file = args.plan;
    if let Some(path) = &plan_file
        && let Some(text) = plan::text_without_slices(ws, path)?
        && (yes || (prompts::can_ask() && prompts::confirm(&planner_offer(path))?))
    {
        goal = format!("{goal}\n\n{text}");
        plan_file = None;
    }
    let request = Request {
        plan_file,
        rfc: args.rfc,
        branch: args.branch,
        ..Request::new(Purpose::Flow, goal)
    };
    drive_flow::begin(ws, request, args.flags, yes, format)
}

fn planner_offer(path: &Path) -> String {
    format!(
        "{} lists no slices. Have the planner divide it into some?",
        path.display()
    )
}
