//! Chooses the real port behind each TCP port that a job binds, so that jobs never clash.
//!
//! A job gets the port that it asks for if that is free. Otherwise it gets another, and its own
//! connections are led there.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self, UnixListener};

use socket2::{Domain, Socket, Type};

/// How many ports a job keeps reserved. Each takes a descriptor, so older ones are given up.
const MAX_RESERVATIONS: usize = 128;

#[derive(Default)]
pub struct Ports {
    /// The real port for each port that the job has bound.
    real: HashMap<u16, u16>,
    reservations: VecDeque<UnixListener>,
}

impl Ports {
    /// Returns the real port for a port that the job has bound.
    pub fn real(&self, port: u16) -> Option<u16> {
        self.real.get(&port).copied()
    }

    /// Records a port that the kernel has chosen for the job.
    pub fn add_real(&mut self, port: u16) {
        self.real.insert(port, port);
    }

    /// Returns the real port that stands for `port` for the rest of the job.
    pub fn assign(&mut self, port: u16) -> io::Result<u16> {
        if let Some(real) = self.real(port) {
            return Ok(real);
        }
        let is_available = self.reserve(port) && try_bind(port).is_ok();
        let real = if is_available { port } else { try_bind(0)? };
        self.real.insert(port, real);
        Ok(real)
    }

    /// Keeps other jobs from taking `port`, and returns false if one has it. Binding the port
    /// would not do: with `SO_REUSEADDR` both succeed, and the second fails only as it listens.
    fn reserve(&mut self, port: u16) -> bool {
        let Ok(reservation) = reservation(port) else {
            return false;
        };
        if self.reservations.len() == MAX_RESERVATIONS {
            self.reservations.pop_front();
        }
        self.reservations.push_back(reservation);
        true
    }
}

/// Tells whether a job has reserved `port`.
pub fn is_reserved(port: u16) -> bool {
    reservation(port).is_err()
}

/// Binds an abstract unix socket that is named after `port`. Like the port, that name is shared
/// by all users of this network, and is freed when its holder dies.
fn reservation(port: u16) -> io::Result<UnixListener> {
    let name = net::SocketAddr::from_abstract_name(format!("orc-port-{port}"))?;
    UnixListener::bind_addr(&name)
}

/// Binds `port` at all addresses for a moment, and returns it. For 0, the kernel chooses one.
fn try_bind(port: u16) -> io::Result<u16> {
    let (socket, address) = match Socket::new(Domain::IPV6, Type::STREAM, None) {
        Ok(socket) => {
            socket.set_only_v6(false)?;
            (socket, SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)))
        }
        Err(_) => {
            let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
            (socket, SocketAddr::from((Ipv4Addr::UNSPECIFIED, port)))
        }
    };
    socket.bind(&address.into())?;
    bound_port(&socket)
}

pub fn bound_port(socket: &Socket) -> io::Result<u16> {
    let address = socket.local_addr()?.as_socket();
    Ok(address.ok_or(io::ErrorKind::InvalidInput)?.port())
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_port_in_use_is_replaced_by_the_same_other_port_each_time() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let mut ports = Ports::default();
        let real = ports.assign(port).unwrap();
        assert_ne!(real, port);
        drop(listener);
        assert_eq!(ports.assign(port).unwrap(), real);
    }

    #[test]
    fn two_jobs_do_not_get_one_port_even_before_either_has_bound_it() {
        let port = try_bind(0).unwrap();
        let (mut first, mut second) = (Ports::default(), Ports::default());
        first.assign(port).unwrap();
        assert!(is_reserved(port));
        assert_ne!(second.assign(port).unwrap(), port);
    }
}
