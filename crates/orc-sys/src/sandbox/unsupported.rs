//! Stands in for the sandbox on systems other than Linux.

use std::io;

use super::{Rules, Support};

pub fn support() -> Result<Support, String> {
    Err("orc's sandbox needs Linux".into())
}

pub fn confined<T: Send>(_: &Rules, _: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    Err(io::ErrorKind::Unsupported.into())
}
