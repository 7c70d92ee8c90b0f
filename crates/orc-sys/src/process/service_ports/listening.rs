//! Finds the TCP ports on which something listens in this process's network.

use std::io;
use std::net::Ipv4Addr;

/// Returns the ports in ascending order.
pub fn listening_ports() -> io::Result<Vec<u16>> {
    #[cfg(target_os = "linux")]
    let mut ports = netlink::listening_ports().or_else(|_| ports_in_proc())?;
    #[cfg(not(target_os = "linux"))]
    let mut ports = ports_in_proc()?;
    ports.sort_unstable();
    ports.dedup();
    Ok(ports)
}

/// Reads the tables in `/proc`. That takes milliseconds, as the kernel goes through the connections
/// of the whole machine, so it is only for kernels without the module `tcp_diag`.
fn ports_in_proc() -> io::Result<Vec<u16>> {
    let mut table = std::fs::read_to_string("/proc/net/tcp")?;
    table.push_str(&std::fs::read_to_string("/proc/net/tcp6").unwrap_or_default());
    Ok(table.lines().filter_map(listening_port_in_row).collect())
}

fn listening_port_in_row(row: &str) -> Option<u16> {
    let columns: Vec<&str> = row.split_whitespace().collect();
    let [_, local_address, _, "0A", ..] = columns[..] else {
        return None;
    };
    let (address, port) = local_address.split_once(':')?;
    if address.len() == 8 && !is_localhost(u32::from_str_radix(address, 16).ok()?.to_ne_bytes()) {
        return None;
    }
    u16::from_str_radix(port, 16).ok()
}

/// Tells whether a listener on this IPv4 address serves `localhost`. orc listens on other addresses
/// in place of the hosts that a job may reach.
fn is_localhost(address: [u8; 4]) -> bool {
    matches!(
        Ipv4Addr::from(address),
        Ipv4Addr::LOCALHOST | Ipv4Addr::UNSPECIFIED
    )
}

/// Asks the kernel as `ss` does. The layouts are in sock_diag(7).
#[cfg(target_os = "linux")]
mod netlink {
    use std::io;

    use rustix::io::retry_on_intr;
    use rustix::net::{AddressFamily, SocketFlags, SocketType, netlink, socket_with};

    const SOCK_DIAG_BY_FAMILY: u16 = 20;
    const TCP_LISTEN: u32 = 10;
    const HEADER_SIZE: usize = 16;
    const REQUEST_SIZE: usize = HEADER_SIZE + 56;
    const PORT_OFFSET: usize = HEADER_SIZE + 4;
    const ADDRESS_OFFSET: usize = HEADER_SIZE + 8;

    pub fn listening_ports() -> io::Result<Vec<u16>> {
        let socket = socket_with(
            AddressFamily::NETLINK,
            SocketType::DGRAM,
            SocketFlags::CLOEXEC,
            Some(netlink::SOCK_DIAG),
        )?;
        let mut ports = Vec::new();
        let mut buffer = vec![0; 32 << 10];
        for family in [libc::AF_INET, libc::AF_INET6] {
            rustix::io::write(&socket, &request(family as u8))?;
            loop {
                let count = retry_on_intr(|| rustix::io::read(&socket, &mut buffer[..]))?;
                if read_messages(&buffer[..count], &mut ports)? {
                    break;
                }
            }
        }
        Ok(ports)
    }

    /// Returns the request for all listening TCP sockets of an address `family`.
    fn request(family: u8) -> Vec<u8> {
        let flags = (libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16;
        let mut request = Vec::new();
        request.extend((REQUEST_SIZE as u32).to_ne_bytes());
        request.extend(SOCK_DIAG_BY_FAMILY.to_ne_bytes());
        request.extend(flags.to_ne_bytes());
        request.resize(HEADER_SIZE, 0);
        request.extend([family, libc::IPPROTO_TCP as u8, 0, 0]);
        request.extend((1_u32 << TCP_LISTEN).to_ne_bytes());
        request.resize(REQUEST_SIZE, 0);
        request
    }

    /// Adds the port of each of `messages` to `ports`. Returns whether the answer is complete.
    fn read_messages(mut messages: &[u8], ports: &mut Vec<u16>) -> io::Result<bool> {
        while !messages.is_empty() {
            let length = u32::from_ne_bytes(field(messages, 0)?) as usize;
            let kind = u16::from_ne_bytes(field(messages, 4)?);
            if kind != SOCK_DIAG_BY_FAMILY {
                // Both the last message and an error begin with a negated error number.
                return match i32::from_ne_bytes(field(messages, HEADER_SIZE)?) {
                    0 => Ok(true),
                    code => Err(io::Error::from_raw_os_error(-code)),
                };
            }
            let is_ipv6 = field(messages, HEADER_SIZE)? == [libc::AF_INET6 as u8];
            if is_ipv6 || super::is_localhost(field(messages, ADDRESS_OFFSET)?) {
                ports.push(u16::from_be_bytes(field(messages, PORT_OFFSET)?));
            }
            let next = length.max(HEADER_SIZE).next_multiple_of(4);
            messages = messages.get(next..).unwrap_or_default();
        }
        Ok(false)
    }

    fn field<const SIZE: usize>(message: &[u8], offset: usize) -> io::Result<[u8; SIZE]> {
        let bytes = message.get(offset..).and_then(<[u8]>::first_chunk);
        bytes.copied().ok_or(io::ErrorKind::InvalidData.into())
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn both_ways_find_a_listener_and_not_its_client() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let client = TcpStream::connect(address).unwrap();
        for ports in [listening_ports().unwrap(), ports_in_proc().unwrap()] {
            assert!(ports.contains(&address.port()));
            assert!(!ports.contains(&client.local_addr().unwrap().port()));
        }
    }
}
