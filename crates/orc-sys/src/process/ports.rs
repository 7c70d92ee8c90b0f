//! Leases ports. A lease is a lock on a file, so it holds across workspaces and ends with its holder.

use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::path::Path;

use orc_model::error::{Code, Error, Result};

use crate::files::Lock;

/// Below the ports that systems give to outgoing connections, one of which could take a port before its service.
const PORTS: Range<u16> = 20000..32000;

pub fn lease(folder: &Path) -> Result<(u16, Lock)> {
    // Other users do not see these locks, and are less likely to start from the same place.
    let start = (ulid::Ulid::generate().random() % PORTS.len() as u128) as usize;
    for port in PORTS.cycle().skip(start).take(PORTS.len()) {
        if let Some(lock) = Lock::try_take(&folder.join(port.to_string()))?
            && is_free(port)
        {
            return Ok((port, lock));
        }
    }
    Err(Error::failed(
        Code::NoPort,
        format!(
            "no port from {} to {} is free on 127.0.0.1",
            PORTS.start,
            PORTS.end - 1
        ),
    ))
}

fn is_free(port: u16) -> bool {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()
}
