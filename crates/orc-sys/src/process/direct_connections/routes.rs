//! Gives `lo` the routes and addresses with which a job's lookups and connections work. The layouts
//! are in rtnetlink(7).

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::os::fd::OwnedFd;

use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};

/// The loopback is the first interface of every network.
const LOOPBACK_INDEX: u32 = 1;

/// glibc takes an IP version for unused while `127.0.0.1` or `::1` is its only address, and then
/// fails lookups for that version with `AI_ADDRCONFIG`, even of `localhost`.
const SECOND_IPV4: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 54);
const SECOND_IPV6: Ipv6Addr = Ipv6Addr::new(0xfd6f, 0x7263, 0, 0, 0, 0, 0, 1);

const HEADER_SIZE: usize = 16;

/// These two are from `linux/fib_rules.h`.
const FRA_IP_PROTO: u16 = 22;
const FR_ACT_UNREACHABLE: u8 = 7;

/// Adds the routes and addresses. Those of `allowed` that lie in 127.0.0.0/8 then count as foreign too.
pub fn add_all(allowed: &[IpAddr]) -> io::Result<()> {
    let socket = socket_with(
        AddressFamily::NETLINK,
        SocketType::RAW,
        SocketFlags::CLOEXEC,
        None,
    )?;
    add_route(&socket, Ipv4Addr::UNSPECIFIED, 0, libc::RT_TABLE_MAIN)?;
    for address in allowed {
        if let IpAddr::V4(address) = *address
            && address.is_loopback()
            && address != Ipv4Addr::LOCALHOST
        {
            add_route(&socket, address, 32, libc::RT_TABLE_LOCAL)?;
        }
    }
    // In a kernel without routing rules, such a datagram is dropped in silence instead.
    let _ = reject_foreign_udp(&socket);
    // The machine may have no IPv6.
    let _ = add_address(&socket, libc::AF_INET6, &SECOND_IPV6.octets(), 128);
    add_address(&socket, libc::AF_INET, &SECOND_IPV4.octets(), 8)
}

/// Adds an address to `lo`, which is usable at once.
fn add_address(socket: &OwnedFd, family: i32, address: &[u8], prefix_length: u8) -> io::Result<()> {
    let flags = libc::IFA_F_NODAD as u8;
    let mut message = vec![family as u8, prefix_length, flags, libc::RT_SCOPE_HOST];
    message.extend(LOOPBACK_INDEX.to_ne_bytes());
    add_attribute(&mut message, libc::IFA_LOCAL, address);
    request(socket, libc::RTM_NEWADDR, &message)
}

/// Adds a route through `lo` that is not of the type `local`. Linux delivers packets on such a
/// route to a socket that waits for them, and sends no reset if there is none.
fn add_route(socket: &OwnedFd, to: Ipv4Addr, prefix_length: u8, table: u8) -> io::Result<()> {
    let mut route = vec![libc::AF_INET as u8, prefix_length, 0, 0, table];
    route.extend([libc::RTPROT_STATIC, libc::RT_SCOPE_LINK, libc::RTN_UNICAST]);
    route.extend([0; 4]);
    add_attribute(&mut route, libc::RTA_DST, &to.octets());
    add_attribute(&mut route, libc::RTA_OIF, &LOOPBACK_INDEX.to_ne_bytes());
    add_attribute(&mut route, libc::RTA_PREFSRC, &Ipv4Addr::LOCALHOST.octets());
    request(socket, libc::RTM_NEWROUTE, &route)
}

/// Makes UDP fail at once unless it stays on the loopback, whose own rule comes first.
fn reject_foreign_udp(socket: &OwnedFd) -> io::Result<()> {
    let mut rule = vec![libc::AF_INET as u8, 0, 0, 0, 0, 0, 0, FR_ACT_UNREACHABLE];
    rule.extend([0; 4]);
    add_attribute(&mut rule, FRA_IP_PROTO, &[libc::IPPROTO_UDP as u8]);
    request(socket, libc::RTM_NEWRULE, &rule)
}

fn add_attribute(message: &mut Vec<u8>, kind: u16, value: &[u8]) {
    message.extend((4 + value.len() as u16).to_ne_bytes());
    message.extend(kind.to_ne_bytes());
    message.extend(value);
    message.resize(message.len().next_multiple_of(4), 0);
}

/// Asks the kernel to create what `body` describes, and waits for its answer.
fn request(socket: &OwnedFd, kind: u16, body: &[u8]) -> io::Result<()> {
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_ACK | libc::NLM_F_CREATE) as u16;
    let mut message = Vec::new();
    message.extend(((HEADER_SIZE + body.len()) as u32).to_ne_bytes());
    message.extend(kind.to_ne_bytes());
    message.extend(flags.to_ne_bytes());
    message.resize(HEADER_SIZE, 0);
    message.extend(body);
    rustix::io::write(socket, &message)?;

    // The answer has a negated error number after its header, and the rest is cut off.
    let mut answer = [0; HEADER_SIZE + 4];
    rustix::io::read(socket, &mut answer)?;
    let [.., a, b, c, d] = answer;
    match i32::from_ne_bytes([a, b, c, d]) {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(-code)),
    }
}
