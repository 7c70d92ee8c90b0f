//! Reads the kernel's tables of sockets under `/proc/net`.

use std::fs::File;
use std::io::{self, BufRead, BufReader};

const TCP_TABLES: [&str; 2] = ["/proc/net/tcp", "/proc/net/tcp6"];
const TCP_CONNECTING: u8 = 0x02;
const TCP_LISTENING: u8 = 0x0A;

/// The kernel walks its whole table of connections to fill a large buffer. This holds one row.
const READ_SIZE: usize = 256;

/// Identifies a socket, whichever process holds it.
pub type Inode = u64;

#[derive(Debug, PartialEq, Eq)]
pub struct TcpRow {
    port: u16,
    state: u8,
    inode: Inode,
}

impl TcpRow {
    pub fn is_connecting(&self) -> bool {
        self.state == TCP_CONNECTING
    }

    fn parse(line: &str) -> Option<Self> {
        let fields: Vec<&str> = line.split_whitespace().collect();
        let (_, port) = fields.get(1)?.split_once(':')?;
        Some(Self {
            port: u16::from_str_radix(port, 16).ok()?,
            state: u8::from_str_radix(fields.get(3)?, 16).ok()?,
            inode: fields.get(9)?.parse().ok()?,
        })
    }
}

/// Returns the sockets that listen on `port`, at any address.
pub fn tcp_listeners(port: u16) -> io::Result<Vec<Inode>> {
    let mut listeners = Vec::new();
    for table in TCP_TABLES {
        for line in lines(table)? {
            let Some(row) = TcpRow::parse(&line?) else {
                continue;
            };
            // The listeners come first.
            if row.state != TCP_LISTENING {
                break;
            }
            if row.port == port {
                listeners.push(row.inode);
            }
        }
    }
    Ok(listeners)
}

/// Returns the row of a TCP socket, which it has only while it listens or has a peer.
pub fn tcp_row(inode: Inode) -> io::Result<Option<TcpRow>> {
    for table in TCP_TABLES {
        for line in lines(table)? {
            if let Some(row) = TcpRow::parse(&line?)
                && row.inode == inode
            {
                return Ok(Some(row));
            }
        }
    }
    Ok(None)
}

/// Returns the lines of a table. A machine without IPv6 has no table for it.
fn lines(table: &str) -> io::Result<impl Iterator<Item = io::Result<String>>> {
    let reader = match File::open(table) {
        Ok(file) => Some(BufReader::with_capacity(READ_SIZE, file)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    Ok(reader.into_iter().flat_map(BufRead::lines))
}

#[derive(Debug, PartialEq, Eq)]
pub struct UnixRow {
    pub inode: Inode,
    /// The socket's type, such as `SOCK_STREAM`.
    pub kind: libc::c_int,
    pub is_connected: bool,
    /// The name to which it is bound, with `@` for each zero byte.
    pub name: String,
}

impl UnixRow {
    fn parse(line: &str) -> Option<Self> {
        let mut fields = Vec::new();
        let mut rest = line;
        for _ in 0..7 {
            let text = rest.trim_start();
            let (field, after) = text.split_once(' ').unwrap_or((text, ""));
            fields.push(field);
            rest = after;
        }
        Some(Self {
            inode: fields[6].parse().ok()?,
            kind: libc::c_int::from_str_radix(fields[4], 16).ok()?,
            is_connected: fields[5] == "03",
            name: rest.to_owned(),
        })
    }
}

pub fn unix_rows() -> io::Result<Vec<UnixRow>> {
    let table = std::fs::read("/proc/net/unix")?;
    let table = String::from_utf8_lossy(&table);
    Ok(table.split('\n').filter_map(UnixRow::parse).collect())
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_listener_is_found_by_its_port_and_its_connections_are_not() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let client = TcpStream::connect(address).unwrap();
        let _accepted = listener.accept().unwrap();
        let inode = rustix::fs::fstat(&listener).unwrap().st_ino;
        assert_eq!(tcp_listeners(address.port()).unwrap(), [inode]);
        let row = tcp_row(rustix::fs::fstat(&client).unwrap().st_ino).unwrap();
        assert!(!row.unwrap().is_connecting());
    }

    #[test]
    fn the_name_of_a_unix_socket_may_hold_spaces() {
        let row = UnixRow::parse("00000000: 00000002 00000000 00010000 0001 01   812 @a b@");
        let expected = UnixRow {
            inode: 812,
            kind: libc::SOCK_STREAM,
            is_connected: false,
            name: "@a b@".into(),
        };
        assert_eq!(row, Some(expected));
    }
}
