//! `orc mcp` runs the MCP server on stdin and stdout.

use orc_engine::ops::worktree::Client;
use orc_model::config::Autonomy;
use orc_model::error::Result;
use orc_model::text::plain;
use orc_sys::host::Host;

use crate::args::parse_autonomy;
use crate::exit::Exit;
use crate::output::print_stderr;

#[derive(clap::Args)]
pub struct Args {
    /// L0 allows nothing, L1 reads and proposes, L2 writes and runs, L3 also merges what passes
    #[arg(long, value_name = "LEVEL", value_parser = parse_autonomy)]
    autonomy: Option<Autonomy>,
    /// Let the client decide on patch sets on your behalf
    #[arg(long)]
    reviewer: bool,
}

pub fn run(host: Host, args: &Args, yes: bool) -> Result<Exit> {
    let ws = orc_engine::ops::open(host)?;
    // Stdin belongs to the client, so the user cannot be asked.
    if let Some(untrusted) = ws.untrusted_config() {
        if !yes {
            return Err(untrusted
                .hint("read orc.toml, then run `orc mcp --yes </dev/null` once to accept it"));
        }
        print_stderr(plain(&untrusted.message));
        ws.trust_config()?;
    }
    let client = Client::new(ws, args.autonomy, args.reviewer)?;
    orc_serve::mcp::serve(client, std::io::stdin(), std::io::stdout())?;
    Ok(Exit::Done)
}
