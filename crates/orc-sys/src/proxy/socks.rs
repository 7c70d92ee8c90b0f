//! Opens a tunnel through a SOCKS5 proxy of the user's, as RFC 1928 and RFC 1929 describe.

use std::io::{self, Read, Write};
use std::net::{IpAddr, TcpStream};

use orc_model::sandbox::Endpoint;

const VERSION: u8 = 5;
const LOGIN_VERSION: u8 = 1;
const SUCCESS: u8 = 0;
const CONNECT: u8 = 1;

const NO_LOGIN: u8 = 0;
const PASSWORD_LOGIN: u8 = 2;

const IPV4: u8 = 1;
const NAME: u8 = 3;
const IPV6: u8 = 4;

/// Asks the proxy at the other end of `stream` to connect it to `to`. `credentials` are a user name
/// and a password.
pub(super) fn open_tunnel(
    mut stream: &TcpStream,
    to: &Endpoint,
    credentials: Option<&(Vec<u8>, Vec<u8>)>,
) -> io::Result<()> {
    log_in(stream, credentials)?;
    let (kind, host) = match to.address() {
        Some(IpAddr::V4(address)) => (IPV4, address.octets().to_vec()),
        Some(IpAddr::V6(address)) => (IPV6, address.octets().to_vec()),
        None => (NAME, with_length(to.host.as_bytes())?),
    };
    let start = [VERSION, CONNECT, 0, kind];
    stream.write_all(&[&start[..], &host, &to.port.to_be_bytes()].concat())?;

    let [_, status, _, kind] = read_bytes(stream)?;
    if status != SUCCESS {
        return Err(io::Error::other(format!(
            "it answered SOCKS error {status}"
        )));
    }
    // The reply ends with the address and the port from which the proxy has connected.
    let [address_length] = match kind {
        IPV4 => [4],
        IPV6 => [16],
        _ => read_bytes(stream)?,
    };
    stream.read_exact(&mut vec![0; usize::from(address_length) + 2])
}

fn log_in(mut stream: &TcpStream, credentials: Option<&(Vec<u8>, Vec<u8>)>) -> io::Result<()> {
    match credentials {
        Some(_) => stream.write_all(&[VERSION, 2, NO_LOGIN, PASSWORD_LOGIN])?,
        None => stream.write_all(&[VERSION, 1, NO_LOGIN])?,
    }
    match (read_bytes(stream)?, credentials) {
        ([VERSION, NO_LOGIN], _) => Ok(()),
        ([VERSION, PASSWORD_LOGIN], Some((user, password))) => {
            let login = [
                vec![LOGIN_VERSION],
                with_length(user)?,
                with_length(password)?,
            ];
            stream.write_all(&login.concat())?;
            match read_bytes(stream)? {
                [_, SUCCESS] => Ok(()),
                _ => Err(io::Error::other(
                    "it rejected the user name or the password",
                )),
            }
        }
        _ => Err(io::Error::other("it asks for another kind of login")),
    }
}

fn with_length(field: &[u8]) -> io::Result<Vec<u8>> {
    let Ok(length) = u8::try_from(field.len()) else {
        return Err(io::Error::other("a name or password is too long for SOCKS"));
    };
    Ok([&[length], field].concat())
}

fn read_bytes<const N: usize>(mut stream: &TcpStream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes)?;
    Ok(bytes)
}
