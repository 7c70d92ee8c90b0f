//! Runs the MCP server on a pair of streams.

use std::io::{self, Read, Write};
use std::time::Duration;

use orc_engine::ops::worktree::Client;
use orc_model::error::{Code, Error, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::handler::Handler;
use super::transport::Streams;

/// How long a server that was told to stop waits for a client that is not reading.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// Serves until `input` has ended and every request is answered, or until a signal cancels them.
pub fn serve(
    client: Client,
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
) -> Result<()> {
    // Dropping the runtime waits for the engine's threads, so a cancelled call can still clean up.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(cannot_serve)?;
    runtime
        .block_on(serve_until_stopped(client, input, output))
        .map_err(cannot_serve)
}

async fn serve_until_stopped(
    client: Client,
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
) -> io::Result<()> {
    let stop = CancellationToken::new();
    cancel_on_signals(&stop)?;
    let (streams, flushed) = Streams::open(input, output, stop.clone());
    // This skips rmcp's handshake, because a plain request needs no `initialize` before it.
    let service = rmcp::service::serve_directly(Handler::new(client, stop.clone()), streams, None);
    service.waiting().await?;

    let flush_timeout = async {
        stop.cancelled().await;
        tokio::time::sleep(FLUSH_TIMEOUT).await;
    };
    tokio::select! {
        _ = flushed => {}
        () = flush_timeout => {}
    }
    Ok(())
}

fn cancel_on_signals(stop: &CancellationToken) -> io::Result<()> {
    for kind in [
        SignalKind::terminate(),
        SignalKind::interrupt(),
        SignalKind::hangup(),
    ] {
        let mut signals = signal(kind)?;
        let stop = stop.clone();
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
        });
    }
    Ok(())
}

fn cannot_serve(error: io::Error) -> Error {
    Error::failed(Code::Io, format!("cannot run the MCP server: {error}"))
}
