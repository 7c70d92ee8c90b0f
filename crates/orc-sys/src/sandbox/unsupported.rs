//! Stands in for the sandbox on systems other than Linux.

use std::io;

use orc_model::error::Error;

use super::{Isolation, Rules, Support, unavailable};

pub fn support() -> Result<Support, String> {
    Err("orc's sandbox needs Linux".into())
}

pub fn isolation(_is_network_open: bool) -> Result<Isolation, Error> {
    Ok(support().map_err(unavailable)?.isolation)
}

pub fn confined<T: Send>(_: &Rules, _: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    Err(io::ErrorKind::Unsupported.into())
}
