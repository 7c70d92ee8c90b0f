//! `orc fan-out` runs a flow that makes the same change in each repo.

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
    /// What an agent should do in each repo; with --exec, the subject of the commits
    #[arg(required_unless_present = "exec")]
    prompt: Option<String>,
    /// Run this shell command instead of an agent; a repo fails if the command fails
    #[arg(long, value_name = "COMMAND")]
    exec: Option<String>,
    /// Name of the flow's branch; name an unfinished fan-out to rerun its failed repos
    #[arg(long)]
    branch: Branch,
    #[command(flatten)]
    flags: NewFlow,
}

pub fn run(ws: &Workspace, args: Args, yes: bool, format: Format) -> Result<Exit> {
    let request = Request {
        exec: args.exec,
        branch: Some(args.branch),
        ..Request::new(Purpose::FanOut, args.prompt.unwrap_or_default())
    };
    drive_flow::begin(ws, request, args.flags, yes, format)
}
