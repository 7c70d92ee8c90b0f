//! Passes connections on to a server on loopback, and can stand for an outage of it.

use std::io;
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

pub struct Relay {
    pub address: SocketAddr,
    /// The clients that it has taken on; `None` while it is closed.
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
                    pass_on(&client, &server);
                    pass_on(&server, &client);
                    clients.push(client);
                }
            }
        });
        relay
    }

    /// Either way it cuts the connections that it has. While closed, it hangs up on new ones.
    pub fn set_open(&self, is_open: bool) {
        let clients = std::mem::replace(&mut *self.clients.lock().unwrap(), is_open.then(Vec::new));
        clients
            .iter()
            .flatten()
            .for_each(|client| _ = client.shutdown(Shutdown::Both));
    }
}

fn pass_on(from: &TcpStream, to: &TcpStream) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    thread::spawn(move || {
        let _ = io::copy(&mut from, &mut to);
        to.shutdown(Shutdown::Both)
    });
}
