//! The dashboard: pages that are rendered here, and one script that keeps them current.

mod actions;
mod diff;
mod flow;
mod frame;
mod graph;
mod guard;
mod overview;
mod routes;
mod task;
mod tasks;
mod timeline;
mod words;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use orc_engine::Workspace;
use orc_engine::ops::board;
use orc_model::error::{Code, Error, Result};
use orc_sys::host::Host;
use orc_sys::process::Cancel;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub struct Dashboard {
    listener: TcpListener,
    port: u16,
    token: String,
}

/// What every request has.
struct Shared {
    host: Host,
    token: String,
    /// Ends a landing that a button has begun.
    cancel: Cancel,
    changes: watch::Receiver<()>,
    stop: CancellationToken,
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::failed(Code::Io, format!("cannot serve the dashboard: {error}"))
}

impl Dashboard {
    /// Port 0 is any that is free.
    pub fn bind(port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
            Error::failed(Code::Port, format!("cannot listen on port {port}: {error}"))
                .hint("choose another, or leave --port out")
        })?;
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(failed)?;
        let token = format!("{:032x}", u128::from_be_bytes(secret));
        Ok(Self {
            port: listener.local_addr().map_err(failed)?.port(),
            listener,
            token,
        })
    }

    /// The token is in the path and in no cookie, as a browser would send that to every port of this machine.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.token)
    }

    /// Serves until `cancel` fires.
    pub fn serve(self, ws: &Workspace, cancel: Cancel) -> Result<()> {
        let ((changed, changes), stop) = (watch::channel(()), CancellationToken::new());
        let shared = Arc::new(Shared {
            host: ws.host().clone(),
            token: self.token,
            cancel,
            changes,
            stop,
        });
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(failed)?;
        self.listener.set_nonblocking(true).map_err(failed)?;
        std::thread::scope(|scope| {
            let watcher = scope.spawn(|| {
                let _stop = shared.stop.drop_guard_ref();
                board::watch(ws, &shared.cancel, || changed.send_replace(()))
            });
            let served = runtime.block_on(async {
                let listener = tokio::net::TcpListener::from_std(self.listener)?;
                let serving = axum::serve(listener, routes::all(&shared));
                shared
                    .stop
                    .run_until_cancelled(serving.into_future())
                    .await
                    .unwrap_or(Ok(()))
            });
            shared.cancel.cancel();
            watcher
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                .and(served.map_err(failed))
        })
    }
}
