//! orc's end of a job's control socket. It takes over the listeners that the supervisor has opened
//! for the job, and gives their connections to the proxy.

use std::net::{Shutdown, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use orc_model::sandbox::{Endpoint, Network};

use super::control::{self, Handover};
#[cfg(target_os = "linux")]
use super::direct_connections::Interceptor;
use crate::host::Env;
use crate::proxy::{ConnectionLog, Proxy};

pub(super) struct Gateway {
    /// The supervisor's stdin. It stops the job when this closes, as it also does when orc dies.
    control: Option<UnixStream>,
    /// The proxy, unless the job has no sandbox or no network.
    proxy: Option<Proxy>,
    listeners: Vec<Listener>,
    log: ConnectionLog,
    #[cfg(target_os = "linux")]
    interceptor: Option<Interceptor>,
}

struct Listener {
    socket: TcpListener,
    /// Where its connections lead. Without this, each one says so itself, in HTTP.
    target: Option<Endpoint>,
}

impl Gateway {
    /// Prepares to serve a job that may reach `network`. `env` is orc's own environment.
    pub fn new(
        control: UnixStream,
        network: Option<&Network>,
        env: &Env,
        log: ConnectionLog,
    ) -> Self {
        Self {
            control: Some(control),
            proxy: network.map(|network| Proxy::new(network, env, log.clone())),
            listeners: Vec::new(),
            log,
            #[cfg(target_os = "linux")]
            interceptor: None,
        }
    }

    /// Returns the sockets to poll for input.
    pub fn sockets(&self) -> Vec<BorrowedFd<'_>> {
        let listeners = self
            .listeners
            .iter()
            .map(|listener| listener.socket.as_fd());
        let control = self.control.iter().map(AsFd::as_fd);
        let sockets = listeners.chain(control);
        #[cfg(target_os = "linux")]
        let sockets = sockets.chain(self.interceptor.iter().flat_map(Interceptor::sockets));
        sockets.collect()
    }

    /// Serves each of the [`sockets`](Self::sockets) for which `is_ready` is true.
    pub fn serve(&mut self, is_ready: &[bool]) {
        let (listeners_ready, others_ready) = is_ready.split_at(self.listeners.len());
        for (listener, is_ready) in self.listeners.iter().zip(listeners_ready) {
            if *is_ready && let Some(proxy) = &self.proxy {
                listener.accept(proxy);
            }
        }
        #[cfg(target_os = "linux")]
        if others_ready.contains(&true) {
            self.serve_direct_connections();
        }
        if others_ready.first() == Some(&true)
            && let Some(control) = &self.control
        {
            match control::receive(control) {
                Some((what, file)) => self.take_over(what, file),
                None => self.control = None,
            }
        }
    }

    /// Closes the supervisor's input. The job keeps its network while it shuts down.
    pub fn tell_supervisor_to_stop(&self) {
        if let Some(control) = &self.control {
            let _ = control.shutdown(Shutdown::Write);
        }
    }

    /// Takes what a supervisor that has exited sent last, such as the connections that it refused.
    pub fn read_last_messages(&mut self) {
        if let Some(control) = self.control.take()
            && control.set_nonblocking(true).is_ok()
        {
            while let Some((what, file)) = control::receive(&control) {
                self.take_over(what, file);
            }
        }
    }

    fn take_over(&mut self, what: Handover, file: Option<OwnedFd>) {
        match (what, file) {
            (Handover::Tried(connection), _) => self.log.record(connection),
            (Handover::Proxy, Some(file)) => self.listen(file, None),
            (Handover::LocalPort(port), Some(file)) => {
                self.listen(file, Some(Endpoint::new("localhost", port)));
            }
            (Handover::Direct(to), Some(file)) => {
                if let Some(proxy) = &self.proxy {
                    proxy.forward(file.into(), to);
                }
            }
            #[cfg(target_os = "linux")]
            (Handover::Interceptor, Some(file)) => {
                if let Some(proxy) = &self.proxy {
                    self.interceptor = Interceptor::new(file, proxy).ok();
                }
            }
            // The kernel drops the file if orc has too many open.
            (_, None) => {}
        }
    }

    #[cfg(target_os = "linux")]
    fn serve_direct_connections(&mut self) {
        if let (Some(interceptor), Some(proxy)) = (&mut self.interceptor, &self.proxy)
            && let Some((listener, target)) = interceptor.serve(proxy)
        {
            self.listen(listener.into(), Some(target));
        }
    }

    fn listen(&mut self, socket: OwnedFd, target: Option<Endpoint>) {
        let socket = TcpListener::from(socket);
        // A client may give up between the poll and the accept, which would then block.
        if socket.set_nonblocking(true).is_ok() {
            self.listeners.push(Listener { socket, target });
        }
    }
}

impl Listener {
    /// Gives one waiting connection to `proxy`, which serves it on a thread.
    fn accept(&self, proxy: &Proxy) {
        let Ok((client, _)) = self.socket.accept() else {
            return;
        };
        // On macOS, a connection inherits the listener's mode.
        let _ = client.set_nonblocking(false);
        match &self.target {
            Some(target) => proxy.forward(client, target.clone()),
            None => proxy.serve_http(client),
        }
    }
}
