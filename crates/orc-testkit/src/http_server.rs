//! A web server on loopback that stands for a host outside the sandbox, and records its requests.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

/// Answers every request with status 200 and the same body.
///
/// It also acts as a proxy that answers for every host itself, and so connects to nothing.
pub struct HttpServer {
    pub address: SocketAddr,
    requests: Arc<Mutex<Vec<String>>>,
}

impl HttpServer {
    /// Starts a server on `127.0.0.1`, which to orc is a port on this machine.
    pub fn local(body: impl Into<Vec<u8>>) -> Self {
        Self::at("127.0.0.1", body)
    }

    /// Starts a server on `127.0.0.2`, which orc allows, refuses and learns like any other host.
    pub fn remote(body: impl Into<Vec<u8>>) -> Self {
        Self::at("127.0.0.2", body)
    }

    /// Starts a server on a free port of `host`, which has to be a loopback address.
    pub fn at(host: &str, body: impl Into<Vec<u8>>) -> Self {
        assert!(host.starts_with("127."), "{host} is not on loopback");
        let listener = TcpListener::bind((host, 0)).unwrap();
        let server = Self {
            address: listener.local_addr().unwrap(),
            requests: Arc::default(),
        };
        let body = Arc::new(body.into());
        let requests = Arc::downgrade(&server.requests);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(requests) = requests.upgrade() else {
                    return;
                };
                let body = Arc::clone(&body);
                thread::spawn(move || answer(&client, &body, &requests));
            }
        });
        server
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// Returns the URL of `path`, which starts with a slash.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// Returns the requests so far, each with its headers and its body.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn answer(mut client: &TcpStream, body: &[u8], requests: &Mutex<Vec<String>>) -> io::Result<()> {
    let mut reader = BufReader::new(client);
    loop {
        let request = read_request(&mut reader)?;
        let is_tunnel = request.starts_with("CONNECT ");
        requests.lock().unwrap().push(request);
        if !is_tunnel {
            break;
        }
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    }
    let length = body.len();
    let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n");
    client.write_all(head.as_bytes())?;
    client.write_all(body)
}

fn read_request(reader: &mut impl BufRead) -> io::Result<String> {
    let mut request = String::new();
    let mut length = 0;
    while !request.ends_with("\r\n\r\n") {
        let mut line = String::new();
        if reader.read_line(&mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if let Some(value) = line.to_ascii_lowercase().strip_prefix("content-length:") {
            length = value.trim().parse().map_err(io::Error::other)?;
        }
        request.push_str(&line);
    }
    reader.take(length).read_to_string(&mut request)?;
    Ok(request)
}
