//! Leases ports to services.
//!
//! A lease is a lock on a file, so it holds across workspaces and ends with its holder. A
//! port can also be *kept* for a later lease, which no other lease then gets.

use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use orc_model::error::{Code, Error, Result};

use crate::files::{self, IoContext, Lock};

/// This range is below the ports that systems give to outgoing connections, which could otherwise
/// take a leased port before its service binds it.
const PORTS: Range<u16> = 20000..32000;

/// Returns a free port, with the lock in `folder` that reserves it.
pub fn lease(folder: &Path) -> Result<(u16, Lock)> {
    // Other users do not see these locks. A random start makes a clash with them unlikely.
    let start = (ulid::Ulid::generate().random() % PORTS.len() as u128) as usize;
    for port in PORTS.cycle().skip(start).take(PORTS.len()) {
        if !kept_marker(folder, port).exists()
            && let Some(lock) = lease_exactly(folder, port)?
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

/// Returns the lock in `folder` that reserves `port`, or `None` if the port is in use.
pub fn lease_exactly(folder: &Path, port: u16) -> Result<Option<Lock>> {
    match Lock::try_take(&folder.join(port.to_string()))? {
        Some(lock) if is_free(port) => Ok(Some(lock)),
        _ => Ok(None),
    }
}

/// Keeps `port` from being chosen for a lease in `folder`, for as long as the file `owner` exists.
pub fn keep_port(folder: &Path, port: u16, owner: &Path) -> Result<()> {
    let marker = kept_marker(folder, port);
    files::remove(&marker)?;
    symlink(owner, &marker).at("create", &marker)
}

fn kept_marker(folder: &Path, port: u16) -> PathBuf {
    folder.join(format!("{port}.kept"))
}

fn is_free(port: u16) -> bool {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()
}
