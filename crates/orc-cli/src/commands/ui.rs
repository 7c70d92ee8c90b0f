//! `orc ui`.

use orc_engine::Workspace;
use orc_model::error::Result;
use orc_serve::ui::Dashboard;
use orc_sys::process::Cancel;

use crate::Exit;
use crate::output::{DIM, Out, paint, say, tell};

#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1; by default any that is free
    #[arg(long, value_name = "N")]
    port: Option<u16>,
}

pub fn run(ws: &Workspace, args: &Args, out: Out) -> Result<Exit> {
    let (cancel, dashboard) = (
        Cancel::on_signals()?,
        Dashboard::bind(args.port.unwrap_or(0))?,
    );
    // On one line either way, as the reader cannot wait for the end.
    say(if out.json {
        serde_json::json!({ "url": dashboard.url() }).to_string()
    } else {
        dashboard.url()
    });
    tell(paint(
        DIM,
        "Anyone on this machine who has that URL can decide in your place. Ctrl-C stops it.",
    ));
    dashboard.serve(ws, cancel).map(|()| Exit::Done)
}
