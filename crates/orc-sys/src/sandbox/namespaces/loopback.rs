//! Listens on the loopback of the network that this process is in.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};

/// The proxy's port in a job's own network. It is the same for every job, because build tools redo
/// their work when the proxy's variables change. It lies above the ports of outgoing connections.
pub const PROXY_PORT: u16 = 61080;

/// Listens on `port` of 127.0.0.1, and of ::1 unless the machine has no IPv6.
pub fn listen_on_loopback(port: u16) -> io::Result<Vec<TcpListener>> {
    let mut listeners = vec![TcpListener::bind((Ipv4Addr::LOCALHOST, port))?];
    if let Ok(listener) = TcpListener::bind((Ipv6Addr::LOCALHOST, port)) {
        listeners.push(listener);
    }
    Ok(listeners)
}
