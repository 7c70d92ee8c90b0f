//! Forwards connections to a server on loopback, and can simulate an outage of that server.

use std::io;
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

pub struct Relay {
    pub address: SocketAddr,
    /// The accepted connections, or `None` while the relay is closed.
    clients: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl Relay {
    pub fn to(server: SocketAddr) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let relay = Self {
            address: listener.local_addr().unwrap(),
            clients: Arc::new(Mutex::new(Some(Vec::new()))),
        };
        let clients = Arc::downgrade(&relay.clients);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(clients) = clients.upgrade() else {
                    return;
                };
                if let Some(clients) = &mut *clients.lock().unwrap() {
                    let server = TcpStream::connect(server).unwrap();
                    forward(&client, &server);
                    forward(&server, &client);
                    clients.push(client);
                }
            }
        });
        relay
    }

    /// Opens or closes the relay, and cuts its present connections in either case. While it is
    /// closed, it hangs up on new ones.
    pub fn set_open(&self, is_open: bool) {
        let new_clients = if is_open { Some(Vec::new()) } else { None };
        let old_clients = std::mem::replace(&mut *self.clients.lock().unwrap(), new_clients);
        for client in old_clients.unwrap_or_default() {
            let _ = client.shutdown(Shutdown::Both);
        }
    }
}

fn forward(from: &TcpStream, to: &TcpStream) {
    let mut from = from.try_clone().unwrap();
    let mut to = to.try_clone().unwrap();
    thread::spawn(move || {
        let _ = io::copy(&mut from, &mut to);
        to.shutdown(Shutdown::Both)
    });
}
