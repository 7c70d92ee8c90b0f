//! `orc debug` runs a flow that diagnoses and fixes a bug.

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
    /// What goes wrong, and how to reproduce it
    symptom: String,
    /// Name of the flow's branch; by default derived from the symptom
    #[arg(long)]
    branch: Option<Branch>,
    #[command(flatten)]
    flags: NewFlow,
}

pub fn run(ws: &Workspace, args: Args, yes: bool, format: Format) -> Result<Exit> {
    let request = Request {
        branch: args.branch,
        ..Request::new(Purpose::Debug, args.symptom)
    };
    drive_flow::begin(ws, request, args.flags, yes, format)
}
