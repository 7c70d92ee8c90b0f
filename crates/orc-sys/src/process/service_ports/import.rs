//! Listens in this process's network on each port on which a service listens in its own.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::net::{Shutdown, shutdown};

use super::listening::listening_ports;
use super::protocol::{self, Audience, SocketFolder};
use crate::proxy::relay;

/// How often the services are asked for their ports.
const REFRESH_INTERVAL: Duration = Duration::from_millis(200);

/// How long to pause when a connection cannot be accepted, as for lack of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(20);

/// Dropping it closes its ports.
pub struct Importer {
    folder: SocketFolder,
    audience: Audience,
    ports: Mutex<BTreeMap<u16, ImportedPort>>,
    /// This is held during a refresh, so that an older answer never replaces a newer one.
    refreshing: Mutex<()>,
}

struct ImportedPort {
    /// The socket of the service to which the port leads.
    service: PathBuf,
    listeners: Vec<Arc<TcpListener>>,
}

impl Importer {
    /// Opens the ports on which the services in `folder` listen now, and keeps following them.
    pub fn start(folder: SocketFolder, audience: Audience) -> io::Result<Arc<Self>> {
        let importer = Arc::new(Self {
            folder,
            audience,
            ports: Mutex::default(),
            refreshing: Mutex::default(),
        });
        importer.refresh();
        let weak = Arc::downgrade(&importer);
        thread::Builder::new().spawn(move || {
            loop {
                thread::sleep(REFRESH_INTERVAL);
                match weak.upgrade() {
                    Some(importer) => importer.refresh(),
                    None => return,
                }
            }
        })?;
        Ok(importer)
    }

    /// Opens and closes ports to match the services. A port that is taken here is left alone.
    pub fn refresh(&self) {
        let _refreshing = self.refreshing.lock();
        let mut wanted = BTreeMap::new();
        for service in self.folder.other_sockets() {
            // A service that has ended leaves its socket behind.
            for port in protocol::list_ports(&service, self.audience).unwrap_or_default() {
                wanted.entry(port).or_insert_with(|| service.clone());
            }
        }
        let mut ports = self.ports.lock();
        ports.retain(|port, imported| wanted.get(port) == Some(&imported.service));
        for (port, service) in wanted {
            if !ports.contains_key(&port)
                && let Ok(imported) = ImportedPort::open(port, service)
            {
                ports.insert(port, imported);
            }
        }
    }

    pub(super) fn folder(&self) -> &SocketFolder {
        &self.folder
    }

    /// Returns the ports on which anything else listens in this network.
    pub(super) fn ports_of_other_listeners(&self) -> io::Result<Vec<u16>> {
        let imported = self.ports.lock();
        let mut ports = listening_ports()?;
        ports.retain(|port| !imported.contains_key(port));
        Ok(ports)
    }
}

impl ImportedPort {
    fn open(port: u16, service: PathBuf) -> io::Result<Self> {
        let listeners = listen_on_loopback(port)?;
        let imported = Self {
            service,
            listeners: listeners.into_iter().map(Arc::new).collect(),
        };
        for listener in &imported.listeners {
            let (listener, service) = (listener.clone(), imported.service.clone());
            thread::Builder::new().spawn(move || relay_connections(&listener, &service, port))?;
        }
        Ok(imported)
    }
}

impl Drop for ImportedPort {
    /// Stops listening at once, which also wakes the threads that wait for a connection.
    fn drop(&mut self) {
        for listener in &self.listeners {
            let _ = shutdown(listener, Shutdown::Both);
        }
    }
}

/// Relays each connection to `port` of the service, until `listener` is shut down.
fn relay_connections(listener: &TcpListener, service: &Path, port: u16) {
    loop {
        match listener.accept() {
            Ok((client, _)) => {
                let service = service.to_owned();
                let _ = thread::Builder::new().spawn(move || {
                    if let Ok(server) = protocol::connect(&service, port) {
                        relay(client, server);
                    }
                });
            }
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => return,
            Err(_) => thread::sleep(ACCEPT_PAUSE),
        }
    }
}

/// Listens on `port` of 127.0.0.1, and of ::1 unless the machine has no IPv6.
pub fn listen_on_loopback(port: u16) -> io::Result<Vec<TcpListener>> {
    let mut listeners = vec![TcpListener::bind((Ipv4Addr::LOCALHOST, port))?];
    if let Ok(listener) = TcpListener::bind((Ipv6Addr::LOCALHOST, port)) {
        listeners.push(listener);
    }
    Ok(listeners)
}
