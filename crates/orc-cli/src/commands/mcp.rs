//! `orc mcp`.

use orc_engine::ops::worktree::Client;
use orc_model::config::Autonomy;
use orc_model::error::Result;
use orc_model::text::plain;
use orc_sys::host::Host;

use crate::Exit;
use crate::output::tell;

#[derive(clap::Args)]
pub struct Args {
    /// L0 allows nothing, L1 reads and proposes, L2 writes and runs, L3 also merges what passes
    #[arg(long, value_name = "LEVEL", value_parser = super::run::level)]
    autonomy: Option<Autonomy>,
    /// Let the client decide on patch sets in your place
    #[arg(long)]
    reviewer: bool,
}

pub fn run(host: Host, args: &Args, yes: bool) -> Result<Exit> {
    let ws = orc_engine::ops::open(host)?;
    // Stdin is the client's, so nothing is asked there.
    match ws.untrusted_config() {
        Some(doubt) if yes => {
            tell(plain(&doubt.message));
            ws.trust_config()?;
        }
        Some(doubt) => {
            return Err(
                doubt.hint("read it, then run `orc mcp --yes </dev/null` once to accept it")
            );
        }
        None => {}
    }
    orc_serve::mcp::serve(
        Client::new(ws, args.autonomy, args.reviewer)?,
        std::io::stdin(),
        std::io::stdout(),
    )?;
    Ok(Exit::Done)
}
