//! `orc fan-out`.

use orc_engine::Workspace;
use orc_engine::ops::flow::{Purpose, Request};
use orc_model::error::Result;
use orc_model::names::Branch;

use super::flow;
use super::flow::Common;
use crate::Exit;
use crate::output::Out;

#[derive(clap::Args)]
pub struct Args {
    /// What an agent is to do in each repo; with --exec, the subject of the commits
    #[arg(required_unless_present = "exec")]
    prompt: Option<String>,
    /// Run this shell command in place of an agent; its exit code counts
    #[arg(long, value_name = "COMMAND")]
    exec: Option<String>,
    /// The flow's branch; with that of an unfinished fan-out, its failed repos run again
    #[arg(long)]
    branch: Branch,
    #[command(flatten)]
    common: Common,
}

pub fn run(
    ws: &Workspace,
    Args {
        prompt,
        exec,
        branch,
        common,
    }: Args,
    yes: bool,
    out: Out,
) -> Result<Exit> {
    let request = Request {
        exec,
        branch: Some(branch),
        ..Request::new(Purpose::FanOut, prompt.unwrap_or_default())
    };
    flow::begin(ws, request, common, yes, out)
}
