//! Gives orc new sockets in a job's network, which only the job's supervisor can create.

use std::io::{self, Read, Write};
use std::net::{IpAddr, SocketAddr, SocketAddrV4, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use socket2::{Domain, Socket, Type};

use crate::process::control::{receive_file, send_file};

/// A request is one byte, which names the version of IP.
const IPV4: u8 = 4;
const IPV6: u8 = 6;

/// How long the supervisor, or a server of the job's, may take to answer.
const TIMEOUT: Duration = Duration::from_secs(5);

const BACKLOG: i32 = 512;

/// Answers orc's requests on `stream`, on a thread that lasts as long as the supervisor.
pub fn serve(mut stream: UnixStream) -> io::Result<()> {
    thread::Builder::new().spawn(move || -> io::Result<()> {
        loop {
            let mut request = [0];
            stream.read_exact(&mut request)?;
            let domain = match request {
                [IPV6] => Domain::IPV6,
                _ => Domain::IPV4,
            };
            match Socket::new(domain, Type::STREAM, None) {
                Ok(socket) => send_file(&stream, &[0], socket.as_fd())?,
                // An answer without a socket is an error to orc.
                Err(_) => stream.write_all(&[0])?,
            }
        }
    })?;
    Ok(())
}

/// orc's end of the stream that [`serve`] answers.
pub struct SocketSource(Mutex<UnixStream>);

impl SocketSource {
    pub fn new(stream: UnixStream) -> io::Result<Self> {
        stream.set_read_timeout(Some(TIMEOUT))?;
        Ok(Self(Mutex::new(stream)))
    }

    /// Listens in the job's network on `address`, although no interface has that address.
    pub fn listen(&self, address: SocketAddrV4) -> io::Result<TcpListener> {
        let socket = self.new_socket(IPV4)?;
        // orc may do this, and take any port, because its user owns the job's namespaces.
        socket.set_ip_transparent_v4(true)?;
        socket.set_reuse_address(true)?;
        socket.bind(&address.into())?;
        socket.listen(BACKLOG)?;
        Ok(socket.into())
    }

    /// Connects to a server in the job's network.
    pub fn connect(&self, address: IpAddr, port: u16) -> io::Result<TcpStream> {
        let socket = self.new_socket(if address.is_ipv4() { IPV4 } else { IPV6 })?;
        socket.connect_timeout(&SocketAddr::new(address, port).into(), TIMEOUT)?;
        socket.set_tcp_nodelay(true)?;
        Ok(socket.into())
    }

    fn new_socket(&self, version: u8) -> io::Result<Socket> {
        let mut stream = self.0.lock();
        stream.write_all(&[version])?;
        Ok(receive_file(&*stream, &mut [0])?.into())
    }
}
