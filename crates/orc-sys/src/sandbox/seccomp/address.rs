//! Decodes and encodes the socket addresses in a job's memory.

use std::ffi::OsStr;
use std::io;
use std::net::{SocketAddr, SocketAddrV6};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::io::Errno;

use super::call::Call;

#[derive(Debug, PartialEq, Eq)]
pub enum Address {
    Ip(SocketAddr),
    UnixPath(PathBuf),
    /// The name of an abstract unix socket, without its leading zero byte.
    UnixAbstract(Vec<u8>),
}

impl Address {
    /// Copies the address of a call of `bind` or `connect`.
    pub fn of_call(call: &Call) -> io::Result<Self> {
        let length = call.int(2) as usize;
        if length > size_of::<libc::sockaddr_storage>() {
            return Err(Errno::INVAL.into());
        }
        Ok(Self::decode(&call.read(1, length)?)?)
    }

    fn decode(bytes: &[u8]) -> Result<Self, Errno> {
        let family = u16::from_ne_bytes(field(bytes, 0)?);
        match family.into() {
            libc::AF_INET => {
                let port = u16::from_be_bytes(field(bytes, 2)?);
                Ok(Self::Ip((field::<4>(bytes, 4)?, port).into()))
            }
            libc::AF_INET6 => {
                let port = u16::from_be_bytes(field(bytes, 2)?);
                let ip = field::<16>(bytes, 8)?.into();
                let scope = field(bytes, 24).map_or(0, u32::from_ne_bytes);
                Ok(Self::Ip(SocketAddrV6::new(ip, port, 0, scope).into()))
            }
            libc::AF_UNIX => match &bytes[2..] {
                [] => Err(Errno::INVAL),
                [0, name @ ..] => Ok(Self::UnixAbstract(name.to_vec())),
                path => {
                    let path = path.split(|byte| *byte == 0).next().unwrap_or(path);
                    Ok(Self::UnixPath(OsStr::from_bytes(path).into()))
                }
            },
            _ => Err(Errno::AFNOSUPPORT),
        }
    }
}

fn field<const LENGTH: usize>(bytes: &[u8], offset: usize) -> Result<[u8; LENGTH], Errno> {
    let rest = bytes.get(offset..).unwrap_or_default();
    rest.first_chunk().copied().ok_or(Errno::INVAL)
}

/// Returns `address` as a `sockaddr_in` or a `sockaddr_in6`.
pub fn encode(address: SocketAddr) -> Vec<u8> {
    let mut bytes = Vec::new();
    match address {
        SocketAddr::V4(address) => {
            bytes.extend((libc::AF_INET as u16).to_ne_bytes());
            bytes.extend(address.port().to_be_bytes());
            bytes.extend(address.ip().octets());
            bytes.resize(size_of::<libc::sockaddr_in>(), 0);
        }
        SocketAddr::V6(address) => {
            bytes.extend((libc::AF_INET6 as u16).to_ne_bytes());
            bytes.extend(address.port().to_be_bytes());
            bytes.extend(address.flowinfo().to_ne_bytes());
            bytes.extend(address.ip().octets());
            bytes.extend(address.scope_id().to_ne_bytes());
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ip_address_is_decoded_only_if_it_is_whole() {
        for text in ["127.0.0.1:3000", "[::ffff:127.0.0.2]:80"] {
            let address = text.parse().unwrap();
            let bytes = encode(address);
            assert_eq!(Address::decode(&bytes), Ok(Address::Ip(address)));
            assert_eq!(Address::decode(&bytes[..7]), Err(Errno::INVAL));
        }
        assert_eq!(Address::decode(&[]), Err(Errno::INVAL));
    }

    #[test]
    fn a_path_ends_at_a_zero_byte_and_an_abstract_name_does_not() {
        let family = (libc::AF_UNIX as u16).to_ne_bytes();
        let decode = |name: &[u8]| Address::decode(&[&family, name].concat());
        assert_eq!(decode(b"a/b\0c"), Ok(Address::UnixPath("a/b".into())));
        assert_eq!(decode(b"\0a\0"), Ok(Address::UnixAbstract(b"a\0".into())));
    }
}
