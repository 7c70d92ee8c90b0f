//! The MCP server: worktrees and the gate for an outside agent, over a pair of streams.

mod call;
mod failure;
mod framing;
mod handler;
mod methods;
mod order;
mod pages;
mod params;
mod sizes;
mod transport;

use std::io::{Read, Write};
use std::time::Duration;

use orc_engine::ops::worktree::Client;
use orc_model::error::{Code, Error, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use self::handler::Handler;
use self::transport::Streams;

/// Before a method's name, this makes it a plain JSON-RPC method.
const PREFIX: &str = "slate.";
/// How long a server that was told to stop waits for a client that is not reading.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// Serves until `input` has ended and all is answered, or until a signal has cancelled what was under way.
pub fn serve(
    client: Client,
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
) -> Result<()> {
    let failed = |error: std::io::Error| Error::failed(Code::Io, format!("cannot serve: {error}"));
    // Dropping the runtime waits for the engine's threads, so a cancelled call still gets to tidy up.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(failed)?;
    let served = runtime.block_on(async {
        let stop = CancellationToken::new();
        for kind in [
            SignalKind::terminate(),
            SignalKind::interrupt(),
            SignalKind::hangup(),
        ] {
            let (mut signals, stop) = (signal(kind)?, stop.clone());
            tokio::spawn(async move {
                signals.recv().await;
                stop.cancel();
            });
        }
        let (streams, flushed) = Streams::open(input, output, stop.clone());
        // Directly, because a plain request needs no `initialize` before it.
        rmcp::service::serve_directly(Handler::new(client, stop.clone()), streams, None)
            .waiting()
            .await?;
        tokio::select! {
            _ = flushed => {}
            () = async { stop.cancelled().await; tokio::time::sleep(LAST_WORDS).await } => {}
        }
        Ok(())
    });
    served.map_err(failed)
}
