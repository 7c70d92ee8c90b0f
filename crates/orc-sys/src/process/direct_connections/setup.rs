//! Prepares a job's own network, in its supervisor, for connections that do not use the proxy.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use orc_model::sandbox::Network;
use socket2::{Domain, Protocol, Socket, Type};

use super::{name_files, packet, routes, socket_source};
use crate::process::control::{Handover, hand_over, send_file};

const RESOLVER_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 53);
const DNS_PORT: u16 = 53;

/// Opens the sockets that an [`Interceptor`](super::Interceptor) needs, hands them to orc, and
/// directs the job's lookups and connections to them. The job's mounts must be in place.
pub fn set_up(network: &Network) -> io::Result<()> {
    let resolver = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
    // A job may run a DNS server of its own on all addresses.
    resolver.set_reuse_address(true)?;
    resolver.bind(&SocketAddr::from((RESOLVER_ADDRESS, DNS_PORT)).into())?;
    let packets = Socket::new(Domain::IPV4, Type::RAW, Some(Protocol::TCP))?;
    packets.set_header_included_v4(true)?;
    packets.attach_filter(&packet::SYN_FILTER)?;

    let (own_end, orc_end) = UnixStream::pair()?;
    send_file(&own_end, &[0], resolver.as_fd())?;
    send_file(&own_end, &[0], packets.as_fd())?;
    socket_source::serve(own_end)?;
    hand_over(Handover::Interceptor, orc_end)?;

    routes::add_all(&network.literal_addresses())?;
    name_files::replace(network, RESOLVER_ADDRESS)
}
