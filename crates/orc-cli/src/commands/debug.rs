//! `orc debug`.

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
    /// What goes wrong, and how to see it
    symptom: String,
    /// The flow's branch; by default made from the symptom
    #[arg(long)]
    branch: Option<Branch>,
    #[command(flatten)]
    common: Common,
}

pub fn run(
    ws: &Workspace,
    Args {
        symptom,
        branch,
        common,
    }: Args,
    yes: bool,
    out: Out,
) -> Result<Exit> {
    flow::begin(
        ws,
        Request {
            branch,
            ..Request::new(Purpose::Debug, symptom)
        },
        common,
        yes,
        out,
    )
}
