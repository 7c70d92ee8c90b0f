//! `orc replay` rebuilds branches without the commits that a remote has dropped.

use orc_engine::Workspace;
use orc_engine::ops::replay::{self, Choice};
use orc_model::error::Result;

use crate::exit::Exit;
use crate::output::Format;
use crate::{live, render};

#[derive(clap::Args)]
pub struct Args {
    /// Rebuild only this flow's branches and their base branches; by default, all of them
    flow: Option<String>,
    /// Rewrite nothing, and from now on treat the dropped commits as your own unpushed commits
    #[arg(long)]
    keep: bool,
}

pub fn run(ws: &Workspace, args: &Args, format: Format) -> Result<Exit> {
    let choice = if args.keep {
        Choice::Keep
    } else {
        Choice::LeaveOut
    };
    let replayed =
        live::with_progress(|watch| replay::replay(ws, args.flow.as_deref(), choice, watch))?;
    format.report(&replayed, |replayed| {
        if replayed.is_empty() {
            return "No branch has a commit that its remote has dropped.".into();
        }
        render::landing::replayed(replayed)
    });
    Ok(Exit::Done)
}
