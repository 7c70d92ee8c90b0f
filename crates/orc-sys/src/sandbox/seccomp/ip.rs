//! Decides where a job's IP sockets may connect, and binds and connects them.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use orc_model::sandbox::{Connection, ConnectionOutcome, Endpoint, HostRule, Network};
use rustix::io::Errno;
use socket2::Socket;

use super::address::{self, Address};
use super::call::{Answer, Call};
use super::ports::{self, Ports};
use super::servers::Servers;
use super::socket_tables::{self, Inode};
use super::sockets::{self, CallerSocket, Protocol, Sockets};

/// How many different connections are reported, so that a job cannot fill the supervisor's memory.
const MAX_REPORTED: usize = 500;

/// How long a connection between two sockets on the loopback may take.
const RELAY_TIMEOUT: Duration = Duration::from_secs(5);

/// A firewall may redirect the ports below this one at other addresses of the loopback, as Docker
/// does for its resolver. A connection to the job's own server could then end elsewhere.
const FIRST_UNPRIVILEGED_PORT: u16 = 1024;

/// Where orc's proxy serves the job, on `127.0.0.1`.
#[derive(Clone, Copy)]
pub struct ProxyPort {
    /// The port that the job's variables name.
    pub advertised: u16,
    pub real: u16,
}

/// What the supervisor passes on to orc.
pub enum NetworkEvent {
    /// The job has tried to reach something outside its sandbox.
    Tried(Connection),
    /// The job has connected to an allowed address, and orc's proxy has to carry the traffic.
    Forward(TcpStream, Endpoint),
}

pub struct IpSockets {
    network: Network,
    proxy_port: Option<ProxyPort>,
    local_ports: Vec<u16>,
    ports: Ports,
    /// The addresses that the job has asked for, of the sockets that have got another port.
    requested: HashMap<Inode, SocketAddr>,
    reported: BTreeSet<Endpoint>,
    /// The user's servers on the loopback that the job was refused.
    refused_on_loopback: BTreeSet<Endpoint>,
    report: Box<dyn Fn(NetworkEvent) + Send>,
}

impl IpSockets {
    pub fn new(
        network: &Network,
        proxy_port: Option<ProxyPort>,
        report: Box<dyn Fn(NetworkEvent) + Send>,
    ) -> Self {
        Self {
            network: network.clone(),
            proxy_port,
            local_ports: network.local_ports(),
            ports: Ports::default(),
            requested: HashMap::new(),
            reported: BTreeSet::new(),
            refused_on_loopback: BTreeSet::new(),
            report,
        }
    }

    /// Answers `bind` on a TCP socket.
    pub fn answer_bind(
        &mut self,
        call: &Call,
        socket: &CallerSocket,
        sockets: &Sockets,
        servers: &Servers,
    ) -> io::Result<Answer> {
        let (Ok(Address::Ip(requested)), Some(copy)) =
            (Address::of_call(call), sockets.copy_of(socket.inode))
        else {
            return Ok(Answer::Continue);
        };
        let port = requested.port();
        // Other programs look for a service at the port that it has asked for.
        if self.network.is_open || servers.is_service() || self.local_ports.contains(&port) {
            return Ok(Answer::Continue);
        }
        if port == 0 {
            copy.bind(&requested.into())?;
            self.ports.add_real(ports::bound_port(copy)?);
            return Ok(Answer::Return(0));
        }
        let mut real = requested;
        real.set_port(self.ports.assign(port)?);
        copy.bind(&real.into())?;
        if real != requested {
            self.requested.insert(socket.inode, requested);
        }
        Ok(Answer::Return(0))
    }

    /// Answers `getsockname`, so that a server sees the port that it has asked for.
    pub fn answer_getsockname(&self, call: &Call) -> io::Result<Answer> {
        if self.requested.is_empty() {
            return Ok(Answer::Continue);
        }
        let socket = CallerSocket::of_call(call).ok();
        let Some(requested) = socket.and_then(|socket| self.requested.get(&socket.inode)) else {
            return Ok(Answer::Continue);
        };
        let bytes = address::encode(*requested);
        let capacity = call.read(2, size_of::<u32>())?;
        let capacity = u32::from_ne_bytes(capacity.try_into().map_err(|_| Errno::FAULT)?);
        call.write(1, &bytes[..bytes.len().min(capacity as usize)])?;
        call.write(2, &(bytes.len() as u32).to_ne_bytes())?;
        Ok(Answer::Return(0))
    }

    /// Answers `connect` on a TCP or UDP socket.
    pub fn answer_connect(
        &mut self,
        call: &Call,
        socket: &CallerSocket,
        mut to: SocketAddr,
        sockets: &mut Sockets,
        servers: &Servers,
    ) -> io::Result<Answer> {
        if self.network.is_open {
            return sockets::connect(call, sockets.take(call, socket)?, to.into(), ());
        }
        if matches!(socket.protocol, Protocol::Udp(_)) {
            return Err(Errno::NETUNREACH.into());
        }
        let copy = sockets.take(call, socket)?;
        let ip = to.ip().to_canonical();
        let endpoint = Endpoint::new(&ip.to_string(), to.port());

        if let Some(proxy_port) = self.proxy_port
            && ip == Ipv4Addr::LOCALHOST
            && to.port() == proxy_port.advertised
        {
            to.set_port(proxy_port.real);
            return sockets::connect(call, copy, to.into(), ());
        }
        if endpoint.is_localhost() && self.local_ports.contains(&to.port()) {
            let outcome = ConnectionOutcome::Allowed {
                is_on_this_machine: true,
            };
            self.report_once(endpoint, outcome);
            return sockets::connect(call, copy, to.into(), ());
        }
        if names_address(&self.network, ip, to.port()) {
            (self.report)(NetworkEvent::Forward(connect_to_relay(&copy)?, endpoint));
            return Ok(Answer::Return(0));
        }
        if !ip.is_loopback() && !ip.is_unspecified() {
            self.report_once(endpoint, ConnectionOutcome::Refused);
            return Err(Errno::NETUNREACH.into());
        }

        let real_port = self.ports.real(to.port()).unwrap_or(to.port());
        let listeners = socket_tables::tcp_listeners(real_port)?;
        let may_be_redirected = real_port < FIRST_UNPRIVILEGED_PORT && !endpoint.is_localhost();
        if servers.include_all(&listeners) && !may_be_redirected {
            to.set_port(real_port);
            return sockets::connect(call, copy, to.into(), ());
        }
        // Where nothing listens, or only another job, no setting would have helped.
        let is_users_server = !listeners.is_empty() && !ports::is_reserved(real_port);
        if is_users_server && self.refused_on_loopback.len() < MAX_REPORTED {
            self.refused_on_loopback.insert(endpoint);
        }
        Err(Errno::CONNREFUSED.into())
    }

    /// Reports the refusals on the loopback, once the job has ended. If the job went on to bind
    /// such a port, it was only waiting for its own server to start.
    pub fn report_loopback_refusals(&mut self) {
        for endpoint in std::mem::take(&mut self.refused_on_loopback) {
            if self.ports.real(endpoint.port).is_none() {
                self.report_once(endpoint, ConnectionOutcome::Refused);
            }
        }
    }

    fn report_once(&mut self, endpoint: Endpoint, outcome: ConnectionOutcome) {
        if self.reported.len() < MAX_REPORTED && self.reported.insert(endpoint.clone()) {
            (self.report)(NetworkEvent::Tried(Connection { endpoint, outcome }));
        }
    }
}

/// Tells whether `network` allows `ip` by its number. Names are reached only through the proxy.
fn names_address(network: &Network, ip: IpAddr, port: u16) -> bool {
    let is_ip = |host: &str| host.parse().is_ok_and(|it: IpAddr| it.to_canonical() == ip);
    let is_allowed = network.allowed.iter().any(|rule| match rule {
        HostRule::Host { host, port: only } => is_ip(host) && only.is_none_or(|only| only == port),
        HostRule::Subdomains { .. } | HostRule::LocalPort(_) => false,
    });
    let mut trusted = network.trusted.iter();
    is_allowed || trusted.any(|endpoint| is_ip(&endpoint.host) && endpoint.port == port)
}

/// Connects `socket`, which cannot leave the loopback, to a new socket there, and returns that.
fn connect_to_relay(socket: &Socket) -> io::Result<TcpStream> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let mut address = listener.local_addr()?;
    if socket.domain()? == socket2::Domain::IPV6 {
        socket.set_only_v6(false)?;
        address.set_ip(Ipv4Addr::LOCALHOST.to_ipv6_mapped().into());
    }
    match socket.connect(&address.into()) {
        Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => return Err(error),
        _ => {}
    }
    let own_port = ports::bound_port(socket)?;
    socket2::SockRef::from(&listener).set_read_timeout(Some(RELAY_TIMEOUT))?;
    loop {
        // Another user's process may have connected first.
        let (stream, peer) = listener.accept()?;
        if peer.port() == own_port {
            stream.set_read_timeout(None)?;
            return Ok(stream);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_allowed_only_by_a_rule_with_its_number() {
        let rules = ["127.0.0.2:81", "127.0.0.3", "example.invalid"];
        let network = Network {
            allowed: rules.map(|rule| rule.parse().unwrap()).into(),
            trusted: vec![Endpoint::new("127.0.0.4", 81)],
            learns: true,
            ..Network::default()
        };
        for (last_byte, port, expected) in [
            (2, 81, true),
            (2, 82, false),
            (3, 82, true),
            (4, 81, true),
            (4, 82, false),
            (5, 81, false),
        ] {
            let ip = IpAddr::from([127, 0, 0, last_byte]);
            assert_eq!(names_address(&network, ip, port), expected, "{ip}:{port}");
        }
    }
}
