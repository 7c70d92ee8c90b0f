//! Answers for a service in its supervisor, which shares the service's network.

use std::io::{self, Write};
use std::net::{Ipv4Addr, Ipv6Addr, TcpStream};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::thread;

use super::import::Importer;
use super::protocol::{Audience, Request, read_request};
use crate::process::control::send_file;

struct Exporter {
    importer: Arc<Importer>,
    orc_ports: Vec<u16>,
    published_ports: Vec<u16>,
}

/// Offers the service's ports, on a thread that lasts as long as this process.
///
/// `orc_ports` and the ports of `importer` are in the same network, but are not the service's. The
/// machine gets only `published_ports`, or all ports if there are none of those.
pub fn export(
    importer: Arc<Importer>,
    orc_ports: Vec<u16>,
    published_ports: Vec<u16>,
) -> io::Result<()> {
    let listener = UnixListener::bind(importer.folder().own_socket())?;
    let exporter = Arc::new(Exporter {
        importer,
        orc_ports,
        published_ports,
    });
    thread::Builder::new().spawn(move || {
        for stream in listener.incoming().flatten() {
            let exporter = exporter.clone();
            // A connection to a busy service may take long.
            let _ = thread::Builder::new().spawn(move || exporter.answer(stream));
        }
    })?;
    Ok(())
}

impl Exporter {
    /// Answers one request. On an error the client finds the stream closed.
    fn answer(&self, mut stream: UnixStream) -> io::Result<()> {
        match read_request(&stream)? {
            Request::List(audience) => {
                let mut ports = self.importer.ports_of_other_listeners()?;
                ports.retain(|port| !self.orc_ports.contains(port));
                if audience == Audience::Machine && !self.published_ports.is_empty() {
                    ports.retain(|port| self.published_ports.contains(port));
                }
                stream.write_all(&serde_json::to_vec(&ports)?)
            }
            Request::Connect(port) => {
                let connection = TcpStream::connect((Ipv4Addr::LOCALHOST, port))
                    .or_else(|_| TcpStream::connect((Ipv6Addr::LOCALHOST, port)))?;
                send_file(stream, &[0], connection.as_fd())
            }
        }
    }
}
