//! `orc ui` serves the dashboard.

use orc_engine::Workspace;
use orc_model::error::Result;
use orc_serve::ui::Dashboard;
use orc_sys::process::Cancel;

use crate::exit::Exit;
use crate::output::{DIM, Format, paint, print_stderr, print_stdout};

#[derive(clap::Args)]
pub struct Args {
    /// Port to listen on at 127.0.0.1; by default any free port
    #[arg(long, value_name = "N")]
    port: Option<u16>,
}

pub fn run(ws: &Workspace, args: &Args, format: Format) -> Result<Exit> {
    let cancel = Cancel::on_signals()?;
    let dashboard = Dashboard::bind(args.port.unwrap_or(0))?;
    // The JSON is on one line too, because its reader cannot wait for the output to end.
    match format {
        Format::Text => print_stdout(dashboard.url()),
        Format::Json => print_stdout(serde_json::json!({ "url": dashboard.url() })),
    }
    print_stderr(paint(
        DIM,
        "Anyone on this machine who has that URL can approve work as you. Press Ctrl-C to stop.",
    ));
    dashboard.serve(ws, cancel)?;
    Ok(Exit::Done)
}
