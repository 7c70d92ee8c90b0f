//! Listens on a local port, and serves the dashboard there.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use orc_engine::Workspace;
use orc_engine::ops::dashboard;
use orc_model::error::{Code, Error, Result};
use orc_sys::process::Cancel;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::routes;
use super::state::Shared;

pub struct Dashboard {
    listener: TcpListener,
    port: u16,
    token: String,
}

impl Dashboard {
    /// Listens on `port` of the loopback address. Port 0 means any free port.
    pub fn bind(port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
            Error::failed(Code::Port, format!("cannot listen on port {port}: {error}"))
                .hint("pass another port, or omit --port to use any free one")
        })?;
        let port = listener.local_addr().map_err(cannot_serve)?.port();
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(cannot_serve)?;
        let token = format!("{:032x}", u128::from_be_bytes(secret));
        Ok(Self {
            listener,
            port,
            token,
        })
    }

    /// Returns the address to open in a browser.
    ///
    /// The token is in the path, because a browser would send a cookie to every port of this machine.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.token)
    }

    /// Serves until `cancel` fires.
    pub fn serve(self, ws: &Workspace, cancel: Cancel) -> Result<()> {
        let (change_sender, changes) = watch::channel(());
        let shared = Arc::new(Shared {
            host: ws.host().clone(),
            token: self.token,
            cancel,
            changes,
        });
        let stop = CancellationToken::new();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(cannot_serve)?;
        self.listener.set_nonblocking(true).map_err(cannot_serve)?;

        // Whichever of the store's watcher and the HTTP server ends first stops the other.
        std::thread::scope(|scope| {
            let watcher = scope.spawn(|| {
                let _stop_server = stop.drop_guard_ref();
                dashboard::watch(ws, &shared.cancel, || change_sender.send_replace(()))
            });
            let served = runtime.block_on(serve_http(self.listener, &shared, &stop));
            shared.cancel.cancel();
            match watcher.join() {
                Ok(watched) => watched?,
                Err(panic) => std::panic::resume_unwind(panic),
            }
            served.map_err(cannot_serve)
        })
    }
}

async fn serve_http(
    listener: TcpListener,
    shared: &Arc<Shared>,
    stop: &CancellationToken,
) -> io::Result<()> {
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let server = axum::serve(listener, routes::router(shared)).into_future();
    stop.run_until_cancelled(server).await.unwrap_or(Ok(()))
}

fn cannot_serve(error: impl std::fmt::Display) -> Error {
    Error::failed(Code::Io, format!("cannot serve the dashboard: {error}"))
}
