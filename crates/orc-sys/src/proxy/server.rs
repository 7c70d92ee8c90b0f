//! Serves each of a job's connections on a thread of its own.

use std::io;
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use orc_model::sandbox::{Endpoint, Network};

use super::connector::Connector;
use super::relay::relay_between;
use super::sockets::Sockets;
use super::{ConnectError, ConnectionLog, http};
use crate::host::Env;

/// How many connections one job may have open at once. Each takes two threads.
const MAX_CLIENTS: usize = 512;

/// The proxy of one job. Dropping it closes all the connections that it serves.
pub struct Proxy(Arc<Shared>);

struct Shared {
    connector: Connector,
    sockets: Sockets,
    clients: AtomicUsize,
}

impl Proxy {
    /// Creates a proxy, and starts no thread yet. `env` is orc's own environment, which may name
    /// the user's proxy.
    pub fn new(network: &Network, env: &Env, log: ConnectionLog) -> Self {
        Self(Arc::new(Shared {
            connector: Connector::new(network, env, log),
            sockets: Sockets::new(),
            clients: AtomicUsize::new(0),
        }))
    }

    /// Serves a client that sends `CONNECT` or a plain HTTP request. It returns at once.
    pub fn serve_http(&self, client: TcpStream) {
        self.spawn(client, |shared, client| {
            http::serve(client, &shared.connector, &shared.sockets)
        });
    }

    /// Joins `client` to `to` if the job may reach that, and otherwise hangs up. It returns at once.
    pub fn forward(&self, client: TcpStream, to: Endpoint) {
        // A refusal is recorded here, because the job may end before a thread has started.
        if !self.allows(&to) {
            return;
        }
        self.spawn(client, move |shared, client| {
            let server = shared.connector.connect(&to).map_err(io::Error::other)?;
            relay_between(client, &*shared.sockets.track(server)?);
            Ok(())
        });
    }

    /// Connects to `to` if the job may reach it, and records the attempt. It blocks, and the
    /// connection is the caller's to close.
    pub fn connect(&self, to: &Endpoint) -> Result<TcpStream, ConnectError> {
        self.0.connector.connect(to)
    }

    pub fn network(&self) -> &Network {
        self.0.connector.network()
    }

    /// Tells whether the job may ask for `to`, and records a refusal. It looks nothing up.
    pub fn allows(&self, to: &Endpoint) -> bool {
        self.0.connector.check_host(to).is_ok()
    }

    /// Tells whether the job may look `name` up, and records a refusal.
    pub fn allows_lookup(&self, name: &str) -> bool {
        self.0.connector.allows_lookup(name)
    }

    /// Finds out on a thread whether the job may look `name` up and it exists, and tells `answer`.
    pub fn look_up(&self, name: String, answer: impl FnOnce(bool) + Send + 'static) {
        // A resolver that gets no answer asks again.
        if let Some(slot) = ClientSlot::take(&self.0) {
            let look_up = move || answer(slot.shared().connector.can_resolve(&name));
            let _ = thread::Builder::new().spawn(look_up);
        }
    }

    /// Has HTTP requests try `connect` first, which reaches the job's own servers. Programs such as
    /// pip and Yarn ask the proxy even for those.
    pub fn set_own_servers(
        &self,
        connect: impl Fn(&Endpoint) -> Option<TcpStream> + Send + Sync + 'static,
    ) {
        self.0.connector.set_own_servers(Box::new(connect));
    }

    /// Runs `serve` on a new thread. It hangs up if the job has too many connections.
    fn spawn(
        &self,
        client: TcpStream,
        serve: impl FnOnce(&Shared, &TcpStream) -> io::Result<()> + Send + 'static,
    ) {
        let Some(slot) = ClientSlot::take(&self.0) else {
            return;
        };
        let Ok(client) = self.0.sockets.track(client) else {
            return;
        };
        // If anything fails, the client learns of it when its connection closes.
        let _ = thread::Builder::new().spawn(move || {
            // On macOS, an accepted socket does not block if its listener does not.
            client.set_nonblocking(false)?;
            client.set_nodelay(true)?;
            serve(slot.shared(), &client)
        });
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.0.sockets.close_all();
    }
}

/// Counts towards [`MAX_CLIENTS`] until it is dropped.
struct ClientSlot(Arc<Shared>);

impl ClientSlot {
    fn take(shared: &Arc<Shared>) -> Option<Self> {
        let slot = Self(Arc::clone(shared));
        if shared.clients.fetch_add(1, Ordering::Relaxed) >= MAX_CLIENTS {
            return None;
        }
        Some(slot)
    }

    fn shared(&self) -> &Shared {
        &self.0
    }
}

impl Drop for ClientSlot {
    fn drop(&mut self) {
        self.0.clients.fetch_sub(1, Ordering::Relaxed);
    }
}
