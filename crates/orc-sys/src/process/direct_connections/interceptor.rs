//! Answers a job's lookups, and the first packets of its connections, in orc.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddrV4, TcpListener, TcpStream, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, LazyLock};

use orc_model::sandbox::{Endpoint, Network};
use socket2::Socket;

use super::dns::Query;
use super::name_files::own_names;
use super::packet::Syn;
use super::socket_source::SocketSource;
use crate::process::control::receive_file;
use crate::proxy::Proxy;

/// The first of the addresses that stand for names. Its range is reserved for tests of networks.
const FIRST_NAME_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);

/// These bound the memory and the descriptors that one job takes from orc.
const MAX_NAMES: usize = 4096;
const MAX_LISTENERS: usize = 256;

/// No query and no first packet is larger.
const BUFFER_SIZE: usize = 2048;

pub struct Interceptor {
    resolver: Arc<UdpSocket>,
    packets: Socket,
    source: Arc<SocketSource>,
    /// The allowed names that the job has looked up, in the order of their addresses.
    names: Vec<String>,
    listening: BTreeSet<SocketAddrV4>,
}

impl Interceptor {
    /// Takes over the socket that [`set_up`](super::set_up) has handed to orc. It also shows `proxy`
    /// the way to the job's own servers.
    pub fn new(supervisor: OwnedFd, proxy: &Proxy) -> io::Result<Self> {
        let resolver = UdpSocket::from(receive_file(&supervisor, &mut [0])?);
        let packets = Socket::from(receive_file(&supervisor, &mut [0])?);
        resolver.set_nonblocking(true)?;
        packets.set_nonblocking(true)?;
        let interceptor = Self {
            resolver: Arc::new(resolver),
            packets,
            source: Arc::new(SocketSource::new(supervisor.into())?),
            names: Vec::new(),
            listening: BTreeSet::new(),
        };
        let source = Arc::clone(&interceptor.source);
        let network = proxy.network().clone();
        let for_names = network.clone();
        let names = LazyLock::new(move || own_names(&for_names));
        proxy.set_own_servers(move |to| connect_to_own_server(&source, &network, &names, to));
        Ok(interceptor)
    }

    /// Returns the sockets to poll for input.
    pub fn sockets(&self) -> [BorrowedFd<'_>; 2] {
        [self.resolver.as_fd(), self.packets.as_fd()]
    }

    /// Answers a waiting query and a waiting packet, if there are any. Returns a new listener if
    /// the packet needed one, with the endpoint to which its connections lead.
    pub fn serve(&mut self, proxy: &Proxy) -> Option<(TcpListener, Endpoint)> {
        self.answer_query(proxy);
        self.answer_packet(proxy)
    }

    fn answer_query(&mut self, proxy: &Proxy) {
        let mut buffer = [0; BUFFER_SIZE];
        let Ok((length, client)) = self.resolver.recv_from(&mut buffer) else {
            return;
        };
        let Some(query) = Query::parse(&buffer[..length]) else {
            return;
        };
        let name = query.name.clone();
        let asks_for_address = query.asks_for_address();
        let resolver = Arc::clone(&self.resolver);
        let answer = move |address| {
            let _ = resolver.send_to(&query.answer(address), client);
        };
        if !asks_for_address {
            answer(None);
        } else if is_below_localhost(&name) && !proxy.network().names_host(&name) {
            answer(Some(Ipv4Addr::LOCALHOST));
        } else if proxy.allows_lookup(&name) {
            let address = self.address_for(&name);
            proxy.look_up(name, move |exists| {
                answer(if exists { address } else { None })
            });
        } else {
            answer(None);
        }
    }

    fn answer_packet(&mut self, proxy: &Proxy) -> Option<(TcpListener, Endpoint)> {
        let mut buffer = [0; BUFFER_SIZE];
        let length = (&self.packets).read(&mut buffer).ok()?;
        let syn = Syn::parse(&buffer[..length])?;
        let address = *syn.to.ip();
        let is_own = address.is_loopback() && !proxy.network().names_host(&address.to_string());
        if is_own {
            return None;
        }
        // The packet may have arrived just before the listener was opened.
        if self.listening.contains(&syn.to) {
            self.send(&syn.repeat(), syn.to);
            return None;
        }
        let endpoint = Endpoint::new(&self.host_at(address), syn.to.port());
        if proxy.allows(&endpoint)
            && self.listening.len() < MAX_LISTENERS
            && let Ok(listener) = self.source.listen(syn.to)
        {
            self.listening.insert(syn.to);
            self.send(&syn.repeat(), syn.to);
            return Some((listener, endpoint));
        }
        self.send(&syn.reset(), syn.from);
        None
    }

    /// Sends a packet into the job's network. If that fails, the job repeats its own.
    fn send(&self, packet: &[u8], to: SocketAddrV4) {
        let _ = self.packets.send_to(packet, &to.into());
    }

    /// Returns the address that stands for `name` in this job.
    fn address_for(&mut self, name: &str) -> Option<Ipv4Addr> {
        if !self.names.iter().any(|known| known == name) && self.names.len() < MAX_NAMES {
            self.names.push(name.into());
        }
        let index = self.names.iter().position(|known| known == name)?;
        Some(Ipv4Addr::from_bits(
            FIRST_NAME_ADDRESS.to_bits() + index as u32,
        ))
    }

    /// Returns the name for which `address` stands, or else the address itself.
    fn host_at(&self, address: Ipv4Addr) -> String {
        let index = address.to_bits().wrapping_sub(FIRST_NAME_ADDRESS.to_bits());
        match self.names.get(index as usize) {
            Some(name) => name.clone(),
            None => address.to_string(),
        }
    }
}

fn is_below_localhost(name: &str) -> bool {
    name == "localhost" || name.ends_with(".localhost")
}

/// Connects to `to` in the job's network, if it stands for the job's loopback and something listens
/// there. `own_names` are the names in the job's `/etc/hosts`.
fn connect_to_own_server(
    source: &SocketSource,
    network: &Network,
    own_names: &[(IpAddr, String)],
    to: &Endpoint,
) -> Option<TcpStream> {
    if network.has_rule_for(to) {
        return None;
    }
    let mut addresses = Vec::new();
    if to.is_localhost() || is_below_localhost(&to.host) {
        addresses.extend([
            IpAddr::from(Ipv4Addr::LOCALHOST),
            Ipv6Addr::LOCALHOST.into(),
        ]);
    } else if !network.names_host(&to.host) {
        let named = own_names.iter().filter(|(_, name)| *name == to.host);
        addresses.extend(named.map(|(address, _)| *address));
        addresses.extend(to.address().filter(IpAddr::is_loopback));
    }
    for address in addresses {
        if let Ok(stream) = source.connect(address, to.port) {
            return Some(stream);
        }
    }
    None
}
