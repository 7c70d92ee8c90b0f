//! `orc report` prints what has happened, and what waits, as Markdown.

use orc_engine::Workspace;
use orc_engine::ops::report;
use orc_model::error::Result;

use crate::exit::Exit;
use crate::output::Format;

#[derive(clap::Args)]
pub struct Args {
    /// Report from this local time on, such as 8h, 2d, 18:00, yesterday or "2026-03-01 18:00" [default: 24h]
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
}

pub fn run(ws: &Workspace, args: &Args, format: Format) -> Result<Exit> {
    let found = report::report(ws, args.since.as_deref())?;
    format.report(&found, |found| report::to_markdown(ws, found));
    Ok(Exit::Done)
}
