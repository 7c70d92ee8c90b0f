//! Leases ports to services.
//!
//! A lease is a lock on a file, so it holds across workspaces and ends with its holder.

use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::path::Path;

use orc_model::error::{Code, Error, Result};

use crate::files::Lock;

/// This range is below the ports that systems give to outgoing connections, which could otherwise
/// take a leased port before its service binds it.
const PORTS: Range<u16> = 20000..32000;

/// Returns a free port, with the lock in `folder` that reserves it.
pub fn lease(folder: &Path) -> Result<(u16, Lock)> {
    // Other users do not see these locks. A random start makes a clash with them unlikely.
    let start = (ulid::Ulid::generate().random() % PORTS.len() as u128) as usize;
    for port in PORTS.cycle().skip(start).take(PORTS.len()) {
        if let Some(lock) = Lock::try_take(&folder.join(port.to_string()))?
            && is_free(port)
        {
            return Ok((port, lock));
        }
    }
    let last = PORTS.end - 1;
    let message = format!(
        "no port from {} to {last} is free on 127.0.0.1",
        PORTS.start
    );
    Err(Error::failed(Code::NoPort, message))
}

fn is_free(port: u16) -> bool {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()
}
